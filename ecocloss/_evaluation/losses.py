"""The classification losses: one record says all that is true of each."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from .._inputs.checks import integer, option
from ..typing import Floats, Integers, LossFunction
from .decisions import least_cost, predicted
from .scores import ClassScores, true_scores
from .source import Block

Terms = tuple[Floats | None, Integers | None]  # each row's term, or else the class whose cost it is


class Loss(NamedTuple):
    """`terms` is called with the class scores, a block, its true classes and the cost."""

    name: str
    terms: Callable[[ClassScores, Block, Integers, Floats | None], Terms]
    reads: Literal["labels", "probabilities", "scores"] = "scores"  # ECOC's scores are good for labels only
    takes_cost: bool = False
    curve: Callable[[Floats], Floats] | None = None  # the term against the true class's score, for two classes
    function: LossFunction | None = None  # a user's, which is the whole loss
    top: int = 1  # how many of the best classes count as an answer


def _label(scores: ClassScores, block: Block, truth: Integers, cost: Floats | None) -> Terms:
    return None, scores.best(block)


def _within_top(k: int, scores: ClassScores, block: Block, truth: Integers, cost: Floats | None) -> Terms:
    hit, chosen = scores.within_top(block, truth, k)
    return None, np.where(hit & (chosen >= 0), truth, chosen)


def _least_cost(scores: ClassScores, block: Block, truth: Integers, cost: Floats | None) -> Terms:
    return None, least_cost(scores, block, cost)


@np.errstate(under="ignore")
def _cross_entropy(scores: ClassScores, block: Block, truth: Integers, cost: Floats | None) -> Terms:
    return scores.log_true(block, truth) / -block.source.n_classes, None


def _margin(scores: ClassScores, block: Block, truth: Integers, cost: Floats | None) -> Terms:
    values, chosen = scores.values_and_best(block)
    return true_scores(values, truth, margin=True), chosen


def _of_true_score(name: str, curve: Callable[[Floats], Floats]) -> Loss:
    @np.errstate(all="ignore")
    def terms(scores: ClassScores, block: Block, truth: Integers, cost: Floats | None) -> Terms:
        values, chosen = scores.values_and_best(block)
        return curve(true_scores(values, truth)), chosen

    return Loss(name, terms, curve=curve)


def _softplus(x: Floats) -> Floats:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


LOSSES = {
    loss.name: loss
    for loss in [
        Loss("classiferror", _label, "labels", curve=lambda m: np.where(m < 0, 1.0, 0.0)),
        Loss("classifcost", _label, "labels", takes_cost=True),
        Loss("mincost", _least_cost, "probabilities", takes_cost=True),
        _of_true_score("binodeviance", lambda m: _softplus(-2 * m)),
        _of_true_score("exponential", lambda m: np.exp(-m)),
        _of_true_score("hinge", lambda m: np.maximum(1 - m, 0)),
        _of_true_score("logit", lambda m: _softplus(-m)),
        _of_true_score("quadratic", lambda m: (1 - m) ** 2),
        Loss("crossentropy", _cross_entropy, "probabilities", curve=lambda m: -np.log(m) / 2),
    ]
}
EDGE = Loss("edge", _margin)
PREDICTION = Loss("predict", lambda scores, block, truth, cost: (None, predicted(scores, block)), "labels")


def as_loss(loss_fun: Any, cost: Any, top: int = 1, *, ecoc: bool = False) -> Loss:
    """Check `loss_fun`, and that it reads the `cost` and the `top` passed with it."""
    if (top := integer(top, "top")) != 1:
        loss = as_loss(loss_fun, cost, ecoc=ecoc)
        if loss.name != "classiferror":
            raise ValueError(f"top={top} is for loss_fun='classiferror' only, got loss_fun={loss_fun!r}")
        return loss._replace(terms=partial(_within_top, top), top=top)
    if callable(loss_fun):
        return Loss("loss_fun", _label, takes_cost=True, function=loss_fun)
    allowed = [name for name, loss in LOSSES.items() if loss.reads == "labels" or not ecoc]
    hint = " (the loss that decodes the binary scores is chosen with binary_loss=)" if ecoc else ""
    loss = LOSSES[option(loss_fun, "loss_fun", allowed, f" or a callable{hint}")]
    if cost is not None and not loss.takes_cost:
        readers = " or ".join(repr(name) for name in allowed if LOSSES[name].takes_cost)
        raise ValueError(f"loss_fun={loss.name!r} does not read cost; use {readers}, or drop cost=")
    return loss
