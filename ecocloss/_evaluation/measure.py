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
    """What to average over the rows."""

    def __init__(self, loss: Loss, classes: Classes, prior: Any, cost: Any = None) -> None:
        how_many(loss.top, len(classes), "top")
        self.loss, self.classes, self.prior = loss, classes, as_prior(prior, classes)
        self.cost = as_cost(cost, classes) if loss.takes_cost else None

    def empty(self) -> Any:
        """Sums with nothing in them, to `merge` those of the blocks into."""
        return Tally(len(self.classes))

    def tally(self, scores: ClassScores, source: Source, rows: slice) -> list[Tally]:
        """The tally of a block of rows, at each point of the path."""
        truth, weights = self._labelling(Block(source, rows))
        tallies = []
        for point in range(source.n_points):
            terms, chosen = self.loss.terms(scores, Block(source, rows, point), truth, self.cost)
            self._check_answers(scores, chosen, truth, weights)
            tallies.append(self.summarise(truth, weights, terms, chosen))
        return tallies

    def summarise(self, truth: Integers, weights: Floats | None, terms: Floats | None, chosen: Integers | None) -> Any:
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

    def _check_answers(
        self, scores: ClassScores, chosen: Integers | None, truth: Integers, weights: Floats | None
    ) -> None:
        if chosen is not None and chosen.min() < 0:
            answered(chosen, scores.fallback, self.counted(truth, weights), has_prior=self.prior is not None)

    # A user's function takes all the scores at once.

    def write_scores(self, scores: ClassScores, block: Block, out: Floats) -> None:
        out[:], chosen = scores.values_and_best(block)
        self._check_answers(scores, chosen, *self._labelling(block))

    def call_function(self, everything: Block, values: Floats) -> float:
        """Call it on the rows that count."""
        assert self.loss.function is not None
        K, (truth, weights) = len(self.classes), self._labelling(everything)
        tally = self.empty().add(truth, weights, None, truth, None)
        tally.multipliers(self.prior)  # refuses rows without any weight
        if not (counted := self.counted(truth, weights)).all():
            values, truth, weights = values[counted], truth[counted], None if weights is None else weights[counted]
        W = tally.row_weights(truth, weights, self.prior)
        result = self.loss.function(truth[:, None] == np.arange(K), values, W, full_cost(self.cost, K))
        name = "the result of loss_fun"
        if result is None or floats(real_array(result, name), name).shape != ():
            got = "None" if result is None else f"shape {np.shape(result)}"
            raise ValueError(f"loss_fun must return one number, got {got}")
        return float(result)
