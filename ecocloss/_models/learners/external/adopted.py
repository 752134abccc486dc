"""How an adopted estimator chooses its label."""

from typing import Any

import numpy as np

from .... import _kernels
from ...._decoding.plan import Plan
from ...._decoding.rule import Rule
from ...._evaluation.scores import best_class
from ...._inputs.arrays import Array
from ...._inputs.columns import as_column
from ...._inputs.handover import native, private_copy
from ...._inputs.labels import Classes
from ...._inputs.tables import Table, take_rows
from ...._stored import Stored
from ....typing import Floats, Integers
from ..bank import Adopted
from .fast_scores import EPSILON


class LabelRule(Stored):
    """An estimator, and the `rule` that gives its labels from the binary scores; with None, it is asked every time.

    The rule is ``"largest"`` (score), ``"nearest"`` (code word), ``"votes"`` or ``"confidence"`` (a tie in votes goes
    to the largest sum of scores). Wherever rounding could change its outcome, the estimator is asked after all.
    """

    estimator: Any
    rule: str | None

    def __init__(self, estimator: Any, rule: str | None) -> None:
        self._set(estimator=estimator, rule=rule)


class AdoptedEstimator(Adopted):
    def __init__(self, bank: Any, label_rule: LabelRule) -> None:
        self.bank = bank
        self.estimator = label_rule.estimator
        self.rule = label_rule.rule

    @np.errstate(all="ignore")
    def predict(self, plan: Plan, table: Table, rows: slice) -> Integers:
        bank = self.bank
        if self.estimator is None:  # one-vs-rest, as format 1 stored it
            scores = bank.scores(table, rows, 0, kind := bank.score_types[0])
            return _decode(plan, "linear" if kind == "decision" else "quadratic", scores)
        shortcut = bank.shortcut
        if self.rule is None or shortcut is None or (found := shortcut.scores(table, rows)) is None:
            return self._ask(table, rows, slice(None))
        doubt = shortcut.doubt(table, rows)
        if self.rule == "largest":
            chosen, close = _leader(found, 2 * doubt)
        elif self.rule == "nearest":
            chosen, close = _nearest(plan, found, doubt)
        else:
            chosen, close = _most_votes(plan, found, doubt, self.rule == "confidence")
        if close.any():
            chosen[close] = self._ask(table, rows, np.flatnonzero(close))
        return chosen

    def _ask(self, table: Table, rows: slice, among: Array | slice) -> Integers:
        X = take_rows(native(table, rows, getattr(self.estimator, "feature_names_in_", None)), among)
        labels = as_column(self.estimator.predict(private_copy(X)), "the estimator's prediction")
        return Classes(self.estimator.classes_).encode(labels, slice(None))


def _decode(plan: Plan, binary_loss: str, scores: Floats, values: Floats | None = None) -> Integers:
    chosen = np.empty(len(scores), np.intp)
    plan.kernel.decode(Rule(binary_loss).numbers, scores, values, chosen)
    return chosen


def _leader(values: Floats, slack: Floats) -> tuple[Integers, Array]:
    """Each row's best class, and whether another is within the slack of it."""
    chosen = best_class(values)
    near = values >= np.take_along_axis(values, chosen[:, None], axis=1) - slack
    return chosen, np.einsum("ik->i", near, dtype=np.intp) != 1


def _nearest(plan: Plan, scores: Floats, doubt: Floats) -> tuple[Integers, Array]:
    totals = np.empty((len(scores), len(plan.coding)))
    _decode(plan, "linear", scores, totals)
    rounding = 8 * EPSILON * (1 + np.einsum("ij->i", np.abs(scores))[:, None]) ** 2  # it expands a squared distance
    return _leader(totals, 2 * doubt + scores.shape[1] * rounding)


def _most_votes(plan: Plan, scores: Floats, doubt: Floats, by_confidence: bool) -> tuple[Integers, Array]:
    chosen = np.empty(len(scores), np.intp)
    _kernels.vector.most_votes(scores, plan.pairs, len(plan.coding), doubt, by_confidence, chosen)
    return chosen, chosen < 0
