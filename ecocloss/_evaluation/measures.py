"""What a call adds up over its rows: a mean loss, a confusion matrix, or the rows' own terms.

A measure makes a summary of each block. Summaries merge in the order of the rows, and the measure makes the result.
"""

from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Array, floats, least, real_array
from .._inputs.columns import Column
from .._inputs.labels import Classes
from .._inputs.weights import Prior, as_cost, as_prior, check_weights, full_cost
from .._kernels import NO_CLASS, scalar
from ..typing import Floats, Integers
from .losses import PREDICTION, Loss
from .scores import Scores, how_many
from .tally import Tally


class Outcomes(NamedTuple):
    """What became of each row of a block. Its term is `terms`, or else the cost of `chosen`."""

    truth: Integers
    weights: Floats | None
    terms: Floats | None
    chosen: Integers | None


class Measure:
    """The weighted mean of a loss, under a checked prior and cost. Its summary is a `Tally`."""

    keeps_rows = False  # whether the result depends on the order of the rows

    def __init__(self, loss: Loss, classes: Classes, prior: Prior, cost: Floats | None = None) -> None:
        if loss.top != 1:
            how_many(loss.top, len(classes), "top")
        self.loss = loss
        self.classes = classes
        self.prior = prior
        self.cost = cost if loss.takes_cost else None

    def labelling(self, labels: Column, weights: Column | None) -> tuple[Integers, Floats | None]:
        """A block's class numbers and weights."""
        numbers = None if weights is None else np.ascontiguousarray(weights.numbers(), np.float64)
        return self.classes.encode(labels, numbers), numbers

    def outcomes(self, scores: Scores, block: Any, truth: Integers, weights: Floats | None) -> Outcomes:
        if not len(truth):  # not every source of scores takes a block without rows
            return Outcomes(truth, weights, None, truth)
        if self.loss.reads == "probabilities" and not scores.normalised:
            truth = self._where_counted(truth, weights)  # the others need not hold probabilities
        terms, chosen = self.loss.terms(scores, block, truth, self.cost)
        if chosen is not None and least(chosen) < 0:
            scores.answer(block, chosen, self.counted(truth, weights), has_prior=self.prior is not None)
        return Outcomes(truth, weights, terms, chosen)

    def summary(self, outcomes: Outcomes) -> Any:
        return Tally(len(self.classes.labels)).add(*outcomes, self.cost)

    def result(self, summary: Any) -> Any:
        return summary.mean(self.prior, self.cost)

    def result_of_path(self, summaries: list[Any]) -> Any:
        return np.array([self.result(summary) for summary in summaries])

    def counted(self, truth: Integers, weights: Floats | None) -> Array:
        """Which rows have a label and some weight."""
        counted = truth != NO_CLASS
        if weights is not None:
            counted &= weights > 0
        if isinstance(self.prior, np.ndarray):
            counted &= self.prior[truth] > 0
        return counted

    def row_weights(self, truth: Integers, weights: Floats | None) -> Floats:
        """The weights of all the rows under the prior. They sum to 1, and are 0 for those that do not count."""
        return Tally(len(self.classes)).add(truth, weights, None, truth, None).row_weights(truth, weights, self.prior)

    def _where_counted(self, truth: Integers, weights: Floats | None) -> Integers:
        if (weights is None or least(weights) > 0) and (not isinstance(self.prior, np.ndarray) or self.prior.all()):
            return truth
        return np.where(self.counted(truth, weights), truth, NO_CLASS)


def measure_of(loss: Loss, classes: Classes, prior: Prior, cost: Floats | None = None) -> Measure:
    """The measure whose result is that loss."""
    return (Measure if loss.function is None else UsersLoss)(loss, classes, prior, cost)


def checked_measure(loss: Loss, classes: Classes, prior: Any, cost: Any = None) -> Measure:
    """The same, from the prior and the cost as a caller passes them."""
    return measure_of(loss, classes, as_prior(prior, classes), as_cost(cost, classes))


class Pairs:
    """The weight of each pair of true and chosen class. A block's stay as rows, since K² may be far more than those."""

    def __init__(self, outcomes: Outcomes, n_classes: int) -> None:
        self.outcomes: Outcomes | None = outcomes
        self.n_classes = n_classes
        self.is_weighted = outcomes.weights is not None
        self._table: Floats | None = None

    def table(self) -> Floats:
        """(K + 1, K), as `add_pairs` of tally.pxi fills it."""
        if self._table is None:
            self._table = np.zeros((self.n_classes + 1, self.n_classes))
            self._add_to(self._table)
            self.outcomes = None
        return self._table

    def _add_to(self, table: Floats) -> None:
        if self.outcomes is None:
            with np.errstate(over="ignore"):
                table += self.table()
        else:
            truth, weights, _, chosen = self.outcomes
            assert chosen is not None
            scalar.add_pairs(table, truth, chosen, weights)

    def merge(self, other: "Pairs") -> None:
        other._add_to(self.table())


class Confusion(Measure):
    """The confusion matrix of the predictions."""

    def __init__(self, classes: Classes, prior: Any) -> None:
        super().__init__(PREDICTION, classes, as_prior(prior, classes))

    def summary(self, outcomes: Outcomes) -> Pairs:
        if outcomes.weights is not None:
            check_weights(outcomes.weights)
        return Pairs(outcomes, len(self.classes.labels))

    def result(self, summary: Pairs) -> Array:
        if self.prior is None and not summary.is_weighted:
            return summary.table()[:-1].astype(np.int64)
        return self._weighted(summary.table()[:-1], summary.table()[-1])

    @np.errstate(all="ignore")
    def _weighted(self, matrix: Floats, unclaimed: Floats) -> Floats:
        totals = np.column_stack([unclaimed, matrix]).sum(axis=1)
        if not np.isfinite(totals).all():
            raise ValueError("the sums of sample_weight are too large for float64; scale the weights down")
        if self.prior is None:
            return matrix

        # Taken as one row, each class gets the weight that the prior gives it.
        classes = np.arange(len(matrix))
        tally = Tally(len(matrix)).add(classes, totals, None, classes, None)
        class_weights = tally.row_weights(classes, totals, self.prior)
        matrix[:, tally.likeliest(self.prior)] += unclaimed
        return matrix / np.where(totals > 0, totals, 1)[:, None] * class_weights[:, None]


class Kept:
    """The outcomes of every block, and perhaps their tally.

    `order` puts the rows in their own order, if the blocks came in another, as the folds of a cross-validation do.
    """

    order: Integers | None = None

    def __init__(self, outcomes: Outcomes, tally: Any = None) -> None:
        self.blocks = [outcomes]
        self.tally = tally

    def merge(self, other: "Kept") -> None:
        self.blocks += other.blocks
        if self.tally and other.tally:
            self.tally.merge(other.tally)

    def joined(self) -> Outcomes:
        """Those of all the rows. Unless there were several blocks, their arrays may be the caller's own."""
        if len(self.blocks) == 1:
            return self.blocks[0]
        blocks = [block for block in self.blocks if len(block.truth)] or self.blocks
        truth, weights, terms, chosen = zip(*blocks)
        fields: Any = truth, weights, terms, chosen if terms[0] is None else [None]
        whole = [None if parts[0] is None else np.concatenate(parts) for parts in fields]
        return Outcomes._make(each if each is None or self.order is None else each[self.order] for each in whole)


class UsersLoss(Measure):
    """A user's function, which is called once, with all the scores of the rows that count."""

    keeps_rows = True

    def summary(self, outcomes: Outcomes) -> Kept:
        if outcomes.weights is not None:
            check_weights(outcomes.weights)
        return Kept(outcomes)

    def result(self, summary: Kept) -> float:
        assert self.loss.function is not None
        truth, given, values, _ = summary.joined()
        weights = self.row_weights(truth, given)
        counted = self.counted(truth, given)
        is_a_copy = len(summary.blocks) > 1
        summary.blocks.clear()  # the function may need their memory
        assert values is not None
        values = (values if is_a_copy and counted.all() else values[counted]).astype(np.float64, copy=False)
        K = len(self.classes)
        is_true = truth[counted, None] == np.arange(K)
        return _one_number(self.loss.function(is_true, values, weights[counted], full_cost(self.cost, K)))


def _one_number(result: Any) -> float:
    if result is None:
        raise ValueError("loss_fun must return one number, got None")
    name = "the result of loss_fun"
    if floats(real_array(result, name), name).shape != ():
        raise ValueError(f"loss_fun must return one number, got shape {np.shape(result)}")
    return float(result)
