"""Scoring binary learners from other libraries."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._inputs.handover import native, private_copy
from ...._inputs.tables import Table, take_rows
from ...._running.blocks import block_rows
from ....typing import Floats, Integers
from ..bank import Bank
from .adopted import AdoptedEstimator, LabelRule
from .conventions import offered_scores, read_scores
from .fast_scores import Shortcut, is_libsvm, shortcut_for


class SharedLearner(NamedTuple):
    """One binary learner of an estimator that holds them all."""

    estimator: Any
    column: int  # of its decision_function


class ExternalBank(Bank):
    """B fitted estimators, or one whose ``decision_function`` gives all B columns.

    Attributes
    ----------
    names
        The columns that they were fitted on, if that was a frame.
    factors
        What each estimator's decision scores are multiplied by.
    signed : bool
        Whether a learner without decision scores gives 2p - 1 for them, even if all have probabilities.
    columns
        For a precomputed kernel, the columns of X that each estimator reads.
    verbatim : bool
        Whether the estimators compute every score themselves, which keeps their own rounding.
    """

    estimators: tuple[Any, ...]
    n_learners: int
    names: tuple[Hashable, ...] | None
    factors: tuple[float, ...]
    signed: bool
    columns: tuple[Integers, ...] | None
    label_rule: LabelRule | None
    verbatim: bool
    shortcut: Shortcut | None

    def __init__(
        self,
        estimators: Sequence[Any],
        n_learners: int,
        names: Sequence[Hashable] | None,
        factors: Sequence[float],
        signed: bool = False,
        columns: Sequence[Integers] | None = None,
        label_rule: LabelRule | None = None,
        verbatim: bool = False,
    ) -> None:
        offers = [offered_scores(each) for each in estimators]
        shared = [kind for kind in ("decision", "probability") if all(kind in offer for offer in offers)]
        if len(estimators) < n_learners or not shared:
            shared = ["decision"]
        self._set(
            estimators=tuple(estimators),
            n_learners=n_learners,
            names=None if names is None else tuple(names),
            factors=tuple(factors),
            signed=signed,
            columns=None if columns is None else tuple(columns),
            label_rule=label_rule,
            verbatim=verbatim,
            kind=type(estimators[0]).__name__,
            score_types=tuple(sorted({*shared, "decision"} if signed else shared)),
            shortcut=None if columns or verbatim else shortcut_for(estimators),
        )
        self._set(adopted=None if label_rule is None else AdoptedEstimator(self, label_rule))

    def learners(self) -> tuple[Any, ...]:
        if len(self.estimators) == self.n_learners:
            return self.estimators
        return tuple(SharedLearner(self.estimators[0], j) for j in range(self.n_learners))

    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        if self.shortcut is not None and score_type != "probability":
            return self.shortcut.bank.block_size(table, width, score_type)
        return block_rows(width, 1 << 21)  # a call into another library costs as much as thousands of rows

    def scores(self, table: Table, rows: slice, point: int, score_type: str | None) -> Floats:
        names, shortcut = None if self.columns else self.names, self.shortcut
        if shortcut is None or score_type == "probability" or (scores := shortcut.scores(table, rows)) is None:
            return self.ask(native(table, rows, names), score_type)
        # An SVM's score is often 0 but for rounding, and Hamming decoding must read the estimator's own sign.
        if is_libsvm(self.estimators[0]) and (unsure := np.abs(scores) <= shortcut.doubt(table, rows)).any():
            close = np.flatnonzero(unsure.any(axis=1))
            scores[close] = self.ask(take_rows(native(table, rows, names), close), score_type)
        return scores

    def ask(self, X: Any, score_type: str | None) -> Floats:
        """The estimators' own scores: of that type, or for None of the type that each decides by."""
        width = self.n_learners // len(self.estimators)
        scores = np.empty((X.shape[0], self.n_learners), order="F")
        for j, (estimator, factor) in enumerate(zip(self.estimators, self.factors)):
            kind = score_type or (*offered_scores(estimator), "decision")[0]
            own = private_copy(X) if self.columns is None else X[:, self.columns[j]]
            scores[:, j * width : (j + 1) * width] = read_scores(estimator, own, len(scores), kind, width)
            if kind == "decision":
                scores[:, j * width : (j + 1) * width] *= factor
        return scores
