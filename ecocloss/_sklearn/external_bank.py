"""Scoring binary learners from other libraries."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._inputs.checks import flag, integer, listing
from .._inputs.frames import is_frame
from .._inputs.parameters import positive, shaped
from .._inputs.tables import Table, take_rows
from .._models.learners.bank import Bank
from .._running.blocks import block_rows
from .._stored import HoldsEstimators
from ..typing import Floats, Integers
from .adopted_ecoc import AdoptedEstimator, LabelRule
from .conventions import is_libsvm
from .fast_scores import FastScores, fast_scores_for
from .learner_scores import decision_scores, offered_scores, second_probability, sigmoid_input
from .native_input import input_for, native, private_copy, with_known_gaps


class SharedLearner(NamedTuple):
    """One binary learner of an estimator that holds them all."""

    estimator: Any
    column: int  # of its decision_function


class ExternalBank(Bank, HoldsEstimators):
    """B fitted estimators, or one whose ``decision_function`` gives all B columns.

    Attributes
    ----------
    names
        The columns that they were fitted on, if that was a frame.
    factors
        What each estimator's decision scores are multiplied by.
    signed : bool
        Whether the bank has decision scores even if its learners have only probabilities. They are 2p - 1.
    columns
        For a precomputed kernel, the columns of X that each estimator reads.
    label_rule : LabelRule or None
        The estimator that they were adopted from.
    verbatim : bool
        Whether the estimators compute every score themselves, which keeps their own rounding.
    log_odds_limits
        For each estimator that has only probabilities, a sigmoid reads its log-odds, cut off at this size. With
        None it reads the probabilities themselves.
    keeps_frames : bool
        Whether they may have been fitted on a frame though there are no `names`.
    like : frame or None
        The frame that they were fitted on, without its rows, if that is known.
    """

    estimators: tuple[Any, ...]
    n_learners: int
    names: tuple[Hashable, ...] | None
    factors: tuple[float, ...]
    signed: bool
    columns: tuple[Integers, ...] | None
    label_rule: LabelRule | None
    verbatim: bool
    log_odds_limits: tuple[float, ...] | None
    keeps_frames: bool
    like: Any
    fast: FastScores | None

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
        log_odds_limits: Sequence[float] | None = None,
        keeps_frames: bool = False,
        like: Any = None,
    ) -> None:
        estimators = _checked_estimators(estimators)
        n_learners = _checked_count(n_learners, estimators)
        one_each = (len(estimators),)
        if log_odds_limits is not None:
            log_odds_limits = tuple(positive(log_odds_limits, "log_odds_limits", one_each).tolist())
        if not (label_rule is None or isinstance(label_rule, LabelRule)):
            raise TypeError(f"label_rule must be a LabelRule or None, got {label_rule!r}")
        if not (like is None or is_frame(like)):
            raise TypeError(f"like must be a frame or None, got {like!r}")
        self._set(
            estimators=estimators,
            n_learners=n_learners,
            names=_checked_names(names),
            factors=tuple(shaped(factors, "factors", one_each).tolist()),
            signed=flag(signed, "signed"),
            columns=_checked_columns(columns, len(estimators)),
            label_rule=label_rule,
            verbatim=flag(verbatim, "verbatim"),
            log_odds_limits=log_odds_limits,
            keeps_frames=flag(keeps_frames, "keeps_frames"),
            like=like,
        )

        fast = None if self.columns or verbatim else fast_scores_for(estimators)
        if fast and fast.bank.n_learners != n_learners:
            raise ValueError(f"n_learners is {n_learners}, and the estimators give {fast.bank.n_learners} scores")
        self._set(
            kind=type(estimators[0]).__name__,
            score_types=self._common_score_types(),
            fast=fast,
            adopted=None if label_rule is None else AdoptedEstimator(label_rule, n_learners, fast),
        )

    @property
    def _is_shared(self) -> bool:
        """Whether one estimator holds several learners."""
        return len(self.estimators) < self.n_learners

    def _common_score_types(self) -> tuple[str, ...]:
        offers = [offered_scores(each) for each in self.estimators]
        if self._is_shared or not all("probability" in offer for offer in offers):
            return ("decision",)
        if self.signed or all("decision" in offer for offer in offers):
            return "decision", "probability"
        return ("probability",)

    def learners(self) -> tuple[Any, ...]:
        if self._is_shared:
            return tuple(SharedLearner(self.estimators[0], j) for j in range(self.n_learners))
        return self.estimators

    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        if self.fast and score_type != "probability":
            return self.fast.bank.block_size(table, width, score_type)
        return block_rows(width, 1 << 21)  # a call into another library costs as much as thousands of rows

    def scores(self, table: Table, point: int, score_type: str | None) -> Floats:
        fast = None if score_type == "probability" else self.fast
        scores = fast.scores(table) if fast else None
        if fast is None or scores is None:
            return self._own_scores(self._input(table), score_type)
        if is_libsvm(self.estimators[0]):
            # An SVM's score is often 0 but for rounding, and Hamming decoding must read the estimator's own sign.
            unsure = np.abs(scores) <= fast.error_bound(table)
            if unsure.any():
                close = np.flatnonzero(unsure.any(axis=1))
                scores[close] = self._own_scores(take_rows(self._input(table), close), score_type)
        return scores

    def _input(self, table: Table) -> Any:
        if self.columns:
            return native(table, None)
        if self.keeps_frames:
            return input_for(self.estimators[0], table, self.names)
        return with_known_gaps(native(table, self.names, self.like), self.estimators)

    def _own_scores(self, X: Any, score_type: str | None) -> Floats:
        """The scores as the estimators themselves compute them."""
        n_rows = X.shape[0]
        width = self.n_learners // len(self.estimators)
        scores = np.empty((n_rows, self.n_learners), order="F")
        for j, estimator in enumerate(self.estimators):
            own = private_copy(X) if self.columns is None else X[:, self.columns[j]]
            out = scores[:, j * width : (j + 1) * width]
            if score_type == "probability":
                out[:] = second_probability(estimator, own, n_rows)
            elif score_type == "decision" or self._is_shared:
                out[:] = decision_scores(estimator, own, n_rows, width)
                out *= self.factors[j]
            else:
                limit = self.log_odds_limits[j] if self.log_odds_limits else None
                out[:] = sigmoid_input(estimator, own, n_rows, self.factors[j], limit)
        return scores


def _checked_estimators(estimators: Any) -> tuple[Any, ...]:
    if not isinstance(estimators, list | tuple) or not estimators:
        raise TypeError(f"estimators must be a list of fitted estimators, got {estimators!r}")
    for each in estimators:
        if isinstance(each, type) or not (offered_scores(each) or hasattr(each, "predict")):
            raise TypeError(f"estimators must each have decision_function, predict_proba or predict, got {each!r}")
    return tuple(estimators)


def _checked_count(n_learners: Any, estimators: tuple[Any, ...]) -> int:
    """An estimator that holds all the learners has one for each of its classes, or for each pair of them."""
    n_learners = integer(n_learners, "n_learners")
    possible = {len(estimators)}
    if len(estimators) == 1 and hasattr(estimators[0], "decision_function"):
        K = len(getattr(estimators[0], "classes_", ()))
        if K > 2:
            possible = {K, K * (K - 1) // 2}
    if n_learners not in possible:
        raise ValueError(f"n_learners must be one of {sorted(possible)} for these estimators, got {n_learners}")
    return n_learners


def _checked_names(names: Any) -> tuple[Hashable, ...] | None:
    if names is None:
        return None
    if not isinstance(names, list | tuple | np.ndarray) or not all(isinstance(name, Hashable) for name in names):
        raise TypeError(f"names must be a list of column names, got {names!r}")
    if len(set(names)) < len(names):
        raise ValueError(f"names must be distinct, got {listing(names)}")
    return tuple(names)


def _checked_columns(columns: Any, n_estimators: int) -> tuple[Integers, ...] | None:
    if columns is None:
        return None
    if not isinstance(columns, list | tuple) or len(columns) != n_estimators:
        raise ValueError(f"columns must be a list with an entry for each of the {n_estimators} estimators")
    arrays = tuple(map(np.array, columns))
    if not all(each.ndim == 1 and each.dtype.kind in "iu" and (each >= 0).all() for each in arrays):
        raise ValueError("columns must each be a flat array of column numbers")
    return arrays
