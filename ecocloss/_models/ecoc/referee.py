"""How an adopted estimator chooses its label."""

from typing import Any

import numpy as np

from ..._decoding.plan import Plan
from ..._decoding.rule import Rule
from ..._evaluation.scorer import best_class
from ..._inputs.arrays import Array, Codes
from ..._inputs.columns import as_column
from ..._inputs.labels import Classes
from ..._inputs.tables import Table, private_copy, take_rows
from ..._stored import Stored
from .bank import Bank

_ROUNDING = 1e-9  # a score this near to 0 may have the other sign as the estimator computes it


class Referee(Stored):
    """An estimator, and the `rule` that gives its labels from the binary scores; with None, it is asked every time.

    The rule is ``"nearest"`` (the nearest code word), ``"votes"`` (a tie goes to the first class) or
    ``"confidence"`` (a tie in votes goes to the largest sum of scores).
    """

    estimator: Any
    rule: str | None

    def __init__(self, estimator: Any, rule: str | None) -> None:
        self._set(estimator=estimator, rule=rule)

    def best(self, bank: Bank, plan: Plan, table: Table, rows: slice) -> Codes:
        if self.rule is None:
            return self._ask(table, rows, slice(None))
        score_type = bank.score_types[0]
        scores = bank.scores(table, rows, 0, score_type)
        chosen, votes = np.empty(len(scores), np.intp), Rule("hamming").numbers
        sums = Rule("linear" if score_type == "decision" else "quadratic").numbers
        if self.rule == "confidence":
            counts, totals = np.empty((2, len(scores), len(plan.coding)))
            plan.kernel.decode(votes, scores, counts, chosen)
            plan.kernel.decode(sums, scores, totals, None)
            totals[counts < np.take_along_axis(counts, chosen[:, None], axis=1)] = np.nan
            chosen = best_class(totals)
        else:
            plan.kernel.decode(votes if self.rule == "votes" else sums, scores, None, chosen)
        if self.rule != "nearest" and (doubtful := np.abs(scores) < _ROUNDING).any():
            close = np.flatnonzero(doubtful.any(axis=1))
            chosen[close] = self._ask(table, rows, close)
        return chosen

    def _ask(self, table: Table, rows: slice, among: Array | slice) -> Codes:
        X = take_rows(table.native(rows, getattr(self.estimator, "feature_names_in_", None)), among)
        labels = as_column(self.estimator.predict(private_copy(X)), "the estimator's prediction")
        return Classes(self.estimator.classes_).encode(labels, slice(None))
