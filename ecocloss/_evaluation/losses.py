"""The classification losses: one record says all that is true of each."""

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from .._inputs.arrays import Array
from .._inputs.checks import integer, option
from ..typing import Floats, Integers, LossFunction
from .scores import Scores, least_cost, proper_scores, true_scores

Terms = tuple[Floats | None, Integers | None]  # each row's term, or else the class whose cost it is
Reads = Literal["labels", "probabilities", "scores"]
ANYTHING: tuple[Reads, ...] = ("labels", "probabilities", "scores")

_SURPRISE = -math.log(0.05)  # the log loss of a clear mistake


class Loss(NamedTuple):
    """`terms` is called with the class scores, a block, its true classes and the cost."""

    name: str
    terms: Callable[[Scores, Any, Integers, Floats | None], Terms]
    reads: Reads = "scores"  # ECOC's scores are good for labels only
    takes_cost: bool = False
    curve: Callable[[Floats], Floats] | None = None  # the term against the true class's score, for two classes
    function: LossFunction | None = None  # a user's, which is the whole loss. The terms are then all the scores.
    top: int = 1  # how many of the best classes count as an answer
    # For intervals: the greatest term among K classes, or for a loss without a bound, the term of a clear mistake.
    bounded: bool = True
    worst: Callable[[int], float] = lambda K: 1.0


def _best_class(scores: Scores, block: Any, truth: Integers, cost: Floats | None) -> Terms:
    return None, scores.best(block)


def _prediction(scores: Scores, block: Any, truth: Integers, cost: Floats | None) -> Terms:
    return None, scores.best(block) if scores.cost is None else least_cost(scores, block, scores.cost)


def _within_top(k: int, scores: Scores, block: Any, truth: Integers, cost: Floats | None) -> Terms:
    hit, chosen = scores.within_top(block, truth, k)
    return None, np.where(hit & (chosen >= 0), truth, chosen)


def _least_cost(scores: Scores, block: Any, truth: Integers, cost: Floats | None) -> Terms:
    return None, least_cost(scores, block, cost, truth)


def _log_loss(scores: Scores, block: Any, truth: Integers, cost: Floats | None) -> Terms:
    return scores.log_losses(block, truth), None


@np.errstate(under="ignore")
def _cross_entropy(scores: Scores, block: Any, truth: Integers, cost: Floats | None) -> Terms:
    return scores.log_losses(block, truth) / scores.width, None


def _brier(scores: Scores, block: Any, truth: Integers, cost: Floats | None) -> Terms:
    return proper_scores(scores, block, truth, brier=True), None


@np.errstate(all="ignore")
def _all_scores(scores: Scores, block: Any, truth: Integers, cost: Floats | None) -> tuple[Array, Integers | None]:
    """The values; and the best classes too, for the caller to check, if some row may have none."""
    values = scores.values(block)
    in_doubt = scores.need_an_answer and not math.isfinite(values.sum())
    return values, scores.best(block) if in_doubt else None


def _margin(scores: Scores, block: Any, truth: Integers, cost: Floats | None) -> Terms:
    values, chosen = _all_scores(scores, block, truth, cost)
    return true_scores(values, truth, margin=True), chosen


def _of_true_score(name: str, curve: Callable[[Floats], Floats]) -> Loss:
    @np.errstate(all="ignore")
    def terms(scores: Scores, block: Any, truth: Integers, cost: Floats | None) -> Terms:
        values, chosen = _all_scores(scores, block, truth, cost)
        return curve(true_scores(values, truth)), chosen

    return Loss(name, terms, curve=curve, bounded=False, worst=lambda K: curve(np.array([-1.0])).item())


def _softplus(x: Floats) -> Floats:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


LOSSES = {
    loss.name: loss
    for loss in [
        Loss("classiferror", _best_class, "labels", curve=lambda m: np.where(m < 0, 1.0, 0.0)),
        Loss("classifcost", _best_class, "labels", takes_cost=True),
        Loss("mincost", _least_cost, "probabilities", takes_cost=True),
        _of_true_score("binodeviance", lambda m: _softplus(-2 * m)),
        _of_true_score("exponential", lambda m: np.exp(-m)),
        _of_true_score("hinge", lambda m: np.maximum(1 - m, 0)),
        _of_true_score("logit", lambda m: _softplus(-m)),
        _of_true_score("quadratic", lambda m: (1 - m) ** 2),
        Loss(
            "crossentropy",
            _cross_entropy,
            "probabilities",
            curve=lambda m: -np.log(m) / 2,
            bounded=False,
            worst=lambda K: _SURPRISE / K,
        ),
        Loss(
            "logloss", _log_loss, "probabilities", curve=lambda m: -np.log(m), bounded=False, worst=lambda K: _SURPRISE
        ),
        Loss("brier", _brier, "probabilities", curve=lambda m: 2 * (1 - m) ** 2, worst=lambda K: 2.0),
    ]
}
EDGE = Loss("edge", _margin)
PREDICTION = Loss("predict", _prediction, "labels")


def as_loss(loss_fun: Any, cost: Any, top: int = 1, *, offered: Collection[Reads] = ANYTHING) -> Loss:
    """Check `loss_fun`: that it reads one of the things `offered`, and the `cost` and the `top` passed with it."""
    if callable(loss_fun):
        loss = Loss("loss_fun", _all_scores, takes_cost=True, function=loss_fun)
    else:
        loss = _named_loss(loss_fun, cost, offered)
    top = integer(top, "top")
    if top == 1:
        return loss
    if loss.name != "classiferror":
        raise ValueError(f"top={top} is for loss_fun='classiferror' only, got loss_fun={loss_fun!r}")
    return loss._replace(terms=partial(_within_top, top), top=top)


def _named_loss(name: Any, cost: Any, offered: Collection[Reads]) -> Loss:
    loss = LOSSES.get(name) if type(name) is str else None
    if loss is None or loss.reads not in offered:  # it is in another letter case, or an error
        loss = LOSSES[option(name, "loss_fun", _names_reading(offered), f" or a callable{_hint(name, offered)}")]
    if cost is not None and not loss.takes_cost:
        readers = " or ".join(repr(each) for each in _names_reading(offered) if LOSSES[each].takes_cost)
        raise ValueError(f"loss_fun={loss.name!r} does not read cost; use {readers}, or drop cost=")
    return loss


def _names_reading(offered: Collection[Reads]) -> list[str]:
    return [name for name, loss in LOSSES.items() if loss.reads in offered]


def _hint(name: Any, offered: Collection[Reads]) -> str:
    """What may have been meant, where the scores are an output code's."""
    if "scores" in offered:
        return ""
    loss = LOSSES.get(name.lower()) if isinstance(name, str) else None
    if loss is not None and loss.reads == "probabilities":
        return (
            f" ({loss.name!r} needs class probabilities: fit a model with fit_posterior=True, "
            "or pass those of ecoc_posterior to classification_loss)"
        )
    return " (the loss that decodes the binary scores is chosen with binary_loss=)"
