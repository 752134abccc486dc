"""The classification losses, and the per-class sums from which each is averaged."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._inputs.arrays import Array, Codes, Floats, floats, real_array
from .._inputs.checks import option
from .._inputs.labels import Classes
from .._inputs.weights import as_cost, as_prior, check_weights, full_cost, shares
from .._kernels import NO_CLASS, scalar
from .scores import Block, Scores, refuse_unanswered, true_scores

LossFunction = Callable[[Array, Floats, Floats, Floats], Any]


def _softplus(x: Floats) -> Floats:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


# Terms as functions of m, the true class's score.
MARGIN_LOSSES: dict[str, Callable[[Floats], Floats]] = {
    "binodeviance": lambda m: _softplus(-2 * m),
    "exponential": lambda m: np.exp(-m),
    "hinge": lambda m: np.maximum(1 - m, 0),
    "logit": lambda m: _softplus(-m),
    "quadratic": lambda m: (1 - m) ** 2,
}
LOSSES = ("classiferror", "classifcost", "mincost", *MARGIN_LOSSES, "crossentropy")
COST_LOSSES = ("classifcost", "mincost")
EDGE = "edge"

SCALE, WEIGHT, TOTAL, UNASSIGNED = range(4)  # the columns of a tally, as in tally.pxi


def loss_function(loss_fun: Any, cost: Any, *, ecoc: bool = False) -> str | LossFunction:
    """Check `loss_fun`, and that it reads the `cost` passed with it."""
    if callable(loss_fun):
        return loss_fun
    if ecoc and isinstance(loss_fun, str) and loss_fun.lower() in LOSSES[2:]:
        raise ValueError(
            f"loss_fun for ECOC must be 'classiferror', 'classifcost' or a callable, got {loss_fun!r}; "
            "the loss that decodes the binary scores is chosen with binary_loss="
        )
    name = option(loss_fun, "loss_fun", LOSSES[:2] if ecoc else LOSSES, " or a callable")
    if cost is not None and name not in COST_LOSSES:
        raise ValueError(f"loss_fun={name!r} does not read cost; use 'classifcost' or 'mincost', or drop cost=")
    return name


def new_tally(*shape: int) -> Floats:
    sums = np.zeros((*shape, 4))
    sums[..., SCALE] = 2.0**1000
    return sums


def merge_into(sums: Floats, other: Floats) -> None:
    scalar.merge_tallies(sums.reshape(-1, 4), other.reshape(-1, 4))


def merged(tallies: Iterable[Floats]) -> Floats:
    first, *others = tallies
    sums = first.copy()
    for other in others:
        merge_into(sums, other)
    return sums


class Measure:
    """What to average over the rows (a loss or the edge), and under which classes, prior and cost."""

    def __init__(self, function: str | LossFunction, classes: Classes, prior: Any, cost: Any) -> None:
        self.function = function
        self.classes = classes
        self.prior = as_prior(prior, classes)
        self.cost = as_cost(cost, classes) if callable(function) or function in COST_LOSSES else None

    def counted(self, truth: Codes, weights: Floats | None) -> Array:
        """Which rows have a label and some weight."""
        counted = truth != NO_CLASS
        if weights is not None:
            counted &= weights > 0
        if isinstance(self.prior, np.ndarray):
            counted &= self.prior[truth] > 0
        return counted

    def check_answers(self, chosen: Codes | None, scores: Scores, truth: Codes, weights: Floats | None) -> None:
        """Raise for a row without a class that counts, or give it to the model's likeliest class."""
        if chosen is not None and chosen.min() < 0:
            if scores.fallback is not None:
                chosen[chosen == NO_CLASS] = scores.fallback
            refuse_unanswered(chosen, self.prior is not None, self.counted(truth, weights))

    def add(self, sums: Floats, scores: Scores, block: Block, truth: Codes, weights: Floats | None) -> None:
        """Add one block to the (K, 4) tally `sums`."""
        chosen: Codes | None = None
        terms = None
        if self.function == "mincost":
            chosen = scores.least_cost(block, self.cost)
        elif self.function in ("classiferror", "classifcost"):
            chosen = scores.best(block)
        elif self.function == "crossentropy":
            terms = scores.log_true(block, truth)
            with np.errstate(under="ignore"):
                terms /= -len(self.classes)
        else:
            values, chosen = scores.values_and_best(block)
            terms = true_scores(values, truth, margin=self.function == EDGE)
            if self.function in MARGIN_LOSSES:
                with np.errstate(all="ignore"):
                    terms = MARGIN_LOSSES[self.function](terms)
        self.check_answers(chosen, scores, truth, weights)
        if not scalar.tally(sums, truth, weights, terms, chosen, self.cost):
            assert weights is not None
            check_weights(weights)

    @np.errstate(all="ignore")
    def multipliers(self, sums: Floats) -> tuple[Floats, Floats]:
        """What turns each class's sums into its part of the whole, and the prior in force. Not normalised."""
        scale, weight = sums[:, SCALE], sums[:, WEIGHT]
        if isinstance(self.prior, np.ndarray):
            present = np.where(weight > 0, self.prior, 0)
            if present.any():
                return np.where(present > 0, shares(present) / weight, 0), self.prior
        elif weight.any():
            common = np.where(weight > 0, scale.min() / scale, 0)
            return common, common * weight
        raise ValueError(
            "no row has any weight: a loss needs a row with a label, a positive sample_weight "
            "and a class whose prior is positive"
        )

    @np.errstate(all="ignore")
    def result(self, sums: Floats) -> float:
        """The weighted mean that a (K, 4) tally stands for."""
        multiplier, prior = self.multipliers(sums)
        likeliest = prior.argmax()
        forfeit = np.arange(len(prior)) != likeliest if self.cost is None else self.cost[:, likeliest]
        totals = sums[:, TOTAL] + sums[:, UNASSIGNED] * forfeit
        counts = self.prior > 0 if isinstance(self.prior, np.ndarray) else True
        parts = np.where(np.isfinite(totals), multiplier * totals, totals)  # inf stays inf, however light
        return float(parts.sum(where=counts) / (multiplier * sums[:, WEIGHT]).sum())

    def custom_result(self, values: Floats, truth: Codes, weights: Floats | None) -> float:
        """Call a user's loss on the rows that count."""
        assert callable(self.function)
        K = len(self.classes)
        sums = new_tally(K)
        scalar.tally(sums, truth, weights, None, truth, None)
        multiplier, _ = self.multipliers(sums)
        counted = self.counted(truth, weights)
        if not counted.all():
            values, truth, weights = values[counted], truth[counted], None if weights is None else weights[counted]
        with np.errstate(under="ignore"):
            W = shares((1 if weights is None else weights) * sums[truth, SCALE] * multiplier[truth])
        result = self.function(truth[:, None] == np.arange(K), values, W, full_cost(self.cost, K))
        name = "the result of loss_fun"
        if result is None or floats(real_array(result, name), name).shape != ():
            got = "None" if result is None else f"shape {np.shape(result)}"
            raise ValueError(f"loss_fun must return one number, got {got}")
        return float(result)
