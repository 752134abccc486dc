"""A loss gathered from chunks of rows."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from .._evaluation.given import GivenLabels, GivenScores, column_order, holds_labels, require_labels_suffice
from .._evaluation.losses import ANYTHING, as_loss
from .._evaluation.measures import checked_measure
from .._evaluation.rows import read_rows, summarise
from .._evaluation.scores import Scores
from .._evaluation.tally import Tally
from .._inputs.labels import as_classes
from .._running.blocks import ALONE
from .._stored import parameters_of, reduced, storable
from ..typing import Floats, LossName, Matrix, Prior
from .decoder import Decoder, check_classes, scores_of


@storable
class LossAccumulator:
    """A classification loss gathered from chunks of rows in any order, in O(K) memory.

    Parameters
    ----------
    classes : (K,) labels
    loss_fun : str
        The name of a loss of `classification_loss`. With a `decoder`, ``"classiferror"`` or ``"classifcost"``.
    prior, cost, top
        As for `classification_loss`.
    decoder : Decoder, optional
        With one, `update` takes binary scores, and decodes them without building the (n, K) matrix.

    Examples
    --------
    >>> total = LossAccumulator(["a", "b"], prior="uniform")
    >>> total.update(["a"], [[1, 0]]).update(["b", "b"], ["b", "a"]).result()
    0.25
    """

    def __init__(
        self,
        classes: Any,
        *,
        loss_fun: LossName = "classiferror",
        prior: Prior | None = None,
        cost: Matrix | None = None,
        top: int = 1,
        decoder: Decoder | None = None,
    ) -> None:
        if callable(loss_fun):
            raise TypeError("loss_fun must be a name: a callable needs all the scores at once")
        known = as_classes(classes)
        if decoder is not None:
            if not isinstance(decoder, Decoder):
                raise TypeError(f"decoder must be a Decoder, got {type(decoder).__name__}; pass Decoder(coding)")
            check_classes(decoder, known)
        loss = as_loss(loss_fun, cost, top, offered=ANYTHING if decoder is None else ["labels"])
        self._decoder = decoder
        self._measure = checked_measure(loss, known, prior, cost)
        self._tally = Tally(len(known))

    def update(self, y_true: Any, y_score: Any, sample_weight: Any = None) -> Self:
        """Add some rows. If that fails, nothing is added.

        Parameters
        ----------
        y_true : (n,) labels
            Rows with a missing label are left out.
        y_score : (n, K) class scores or (n,) predicted labels; with a decoder, (n, B) binary scores
        sample_weight : (n,) array, optional
            On the same scale in every chunk.
        """
        width = len(self._measure.classes) if self._decoder is None else self._decoder.coding.shape[1]
        if isinstance(y_score, list | tuple) and not y_score:
            y_score = np.empty((0, width))
        scores = self._scores_for(y_score)
        rows = read_rows(scores, y_score, y_true, sample_weight)
        if rows.lazy:
            raise TypeError("update takes rows in memory; pass Dask collections to classification_loss or ecoc_loss")
        if isinstance(rows.data, np.ndarray) and rows.data.shape[1:] != (width,):
            raise ValueError(f"y_score must have shape (n, {width}), got {np.shape(y_score)}")
        self._tally.merge(summarise(self._measure, scores, rows, ALONE))
        return self

    def _scores_for(self, y_score: Any) -> Scores:
        if self._decoder is not None:
            return scores_of(self._decoder)
        classes = self._measure.classes
        if not holds_labels(y_score):
            return GivenScores(len(classes), column_order(y_score, classes))
        require_labels_suffice(self._measure.loss)
        return GivenLabels(classes)

    def merge(self, other: LossAccumulator) -> Self:
        """Add the rows of another accumulator that has the same settings.

        Parameters
        ----------
        other : LossAccumulator
        """
        if not isinstance(other, LossAccumulator):
            raise TypeError(f"other must be a LossAccumulator, got {type(other).__name__}")
        theirs = other._settings()
        for name, ours in self._settings().items():
            if not _same(ours, theirs[name]):
                raise ValueError(f"other must have the same {name}, {ours!r}; got {theirs[name]!r}")
        self._tally.merge(other._tally)
        return self

    def result(self) -> float:
        """The loss of all the rows so far."""
        return self._measure.result(self._tally)

    def _settings(self) -> dict[str, Any]:
        measure = self._measure
        return {
            "classes": measure.classes.labels,
            "loss_fun": measure.loss.name,
            "prior": measure.prior,
            "cost": measure.cost,
            "top": measure.loss.top,
            "decoder": self._decoder,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return (*reduced(self, self._settings()), self._tally.sums.copy())

    def __setstate__(self, sums: Floats) -> None:
        self._tally.restore(sums)


def _same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if isinstance(first, Decoder) and isinstance(second, Decoder):
        return all(_same(getattr(first, name), getattr(second, name)) for name in parameters_of(first))
    return np.array_equal(first, second)
