"""A loss or the edge, under some classes, prior and cost."""

from typing import Any

import numpy as np

from .._inputs.arrays import Array, floats, real_array
from .._inputs.labels import Classes
from .._inputs.weights import as_cost, as_prior, full_cost
from .._kernels import NO_CLASS
from ..typing import Floats, Integers
from .decisions import answered
from .losses import Loss
from .ranking import how_many
from .scores import ClassScores
from .source import Block, Source
from .tally import Tally


class Measure:
    """What to average over the rows. A subclass may gather other sums, by `empty`, `summarise` and `result`."""

    keeps_rows = False  # whether the result depends on the order of the rows

    def __init__(self, loss: Loss, classes: Classes, prior: Any, cost: Any = None) -> None:
        how_many(loss.top, len(classes), "top")
        self.loss = loss
        self.classes = classes
        self.prior = as_prior(prior, classes)
        self.cost = as_cost(cost, classes) if loss.takes_cost else None

    def empty(self) -> Any:
        """Sums with nothing in them, to `merge` those of the blocks into."""
        return Tally(len(self.classes))

    def tally(self, scores: ClassScores, source: Source, rows: slice) -> list[Tally]:
        """The tally of a block of rows, at each point of the path."""
        truth, weights = self._labelling(Block(source, rows))
        if self.loss.reads == "probabilities" and not scores.normalised:
            truth = self._where_counted(truth, weights)  # the others need not hold probabilities
        tallies = []
        for point in range(source.n_points):
            block = Block(source, rows, point)
            terms, chosen = self.loss.terms(scores, block, truth, self.cost)
            self._check_answers(scores, block, chosen, truth, weights)
            tallies.append(self.summarise(truth, weights, terms, chosen))
        return tallies

    def summarise(self, truth: Integers, weights: Floats | None, terms: Floats | None, chosen: Integers | None) -> Any:
        """The sums of one block."""
        return self.empty().add(truth, weights, terms, chosen, self.cost)

    def result(self, tally: Any) -> Any:
        return tally.mean(self.prior, self.cost)

    def _labelling(self, block: Block) -> tuple[Integers, Floats | None]:
        weights = block.weights()
        return self.classes.encode(block.labels, block.rows, weights), weights

    def counted(self, truth: Integers, weights: Floats | None) -> Array:
        """Which rows have a label and some weight."""
        counted = truth != NO_CLASS
        if weights is not None:
            counted &= weights > 0
        if isinstance(self.prior, np.ndarray):
            counted &= self.prior[truth] > 0
        return counted

    def weighted_truth(self, everything: Block) -> tuple[Integers, Floats]:
        """All the rows' true classes, and their weights under the prior. These sum to 1, and are 0 for NO_CLASS."""
        truth, weights = self._labelling(everything)
        tally = Tally(len(self.classes)).add(truth, weights, None, truth, None)
        return truth, self.row_weights(tally, truth, weights)

    def row_weights(self, tally: Tally, truth: Integers, weights: Floats | None) -> Floats:
        """The weights under the prior of the rows that made the `tally`; 0 for those that do not count."""
        own = np.where(self.counted(truth, weights), 1.0 if weights is None else weights, 0)
        return tally.row_weights(truth, own, self.prior)

    def _where_counted(self, truth: Integers, weights: Floats | None) -> Integers:
        if (weights is None or weights.all()) and (not isinstance(self.prior, np.ndarray) or self.prior.all()):
            return truth
        return np.where(self.counted(truth, weights), truth, NO_CLASS)

    def _check_answers(
        self, scores: ClassScores, block: Block, chosen: Integers | None, truth: Integers, weights: Floats | None
    ) -> None:
        if chosen is not None and chosen.min() < 0:
            counted = self.counted(truth, weights)
            scores.check_answers(block, chosen, counted)
            answered(chosen, scores.fallback, counted, has_prior=self.prior is not None)

    # A user's function takes all the scores at once.

    def write_scores(self, scores: ClassScores, block: Block, out: Floats) -> None:
        out[:], chosen = scores.values_and_best(block)
        self._check_answers(scores, block, chosen, *self._labelling(block))

    def call_function(self, everything: Block, values: Floats) -> float:
        """Call it on the rows that count."""
        assert self.loss.function is not None
        truth, weights = self.weighted_truth(everything)
        counted = self.counted(truth, everything.weights())
        if not counted.all():
            values = values[counted]
            truth = truth[counted]
            weights = weights[counted]
        K = len(self.classes)
        is_true = truth[:, None] == np.arange(K)
        return _one_number(self.loss.function(is_true, values, weights, full_cost(self.cost, K)))


def _one_number(result: Any) -> float:
    if result is None:
        raise ValueError("loss_fun must return one number, got None")
    name = "the result of loss_fun"
    if floats(real_array(result, name), name).shape != ():
        raise ValueError(f"loss_fun must return one number, got shape {np.shape(result)}")
    return float(result)
