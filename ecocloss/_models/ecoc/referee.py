"""How an adopted estimator chooses its label."""

from typing import Any

import numpy as np

from ..._decoding.decoder import Decoder
from ..._inputs.arrays import Array, Codes
from ..._inputs.columns import as_column
from ..._inputs.labels import Classes
from ..._inputs.tables import Table, private_copy, take_rows
from ..._stored import Stored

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

    def best(self, bank: Any, decoder: Decoder, table: Table, rows: slice) -> Codes:
        if self.rule is None:
            return self._ask(table, rows, slice(None))
        score_type = bank.score_types[0]
        scores = bank.scores(table, rows, 0, score_type)
        sums = decoder._with_rule("linear" if score_type == "decision" else "quadratic", "lossweighted", score_type)
        if self.rule == "nearest":
            return sums.decode(scores)
        votes = decoder._with_rule("hamming", "lossweighted", score_type)
        if self.rule == "votes":
            chosen = votes.decode(scores)
        else:
            counts = votes.neg_loss(scores)
            chosen = np.where(counts == counts.max(axis=1, keepdims=True), sums.neg_loss(scores), -np.inf).argmax(
                axis=1
            )
        if (doubtful := np.abs(scores) < _ROUNDING).any():
            close = np.flatnonzero(doubtful.any(axis=1))
            chosen[close] = self._ask(table, rows, close)
        return chosen

    def _ask(self, table: Table, rows: slice, among: Array | slice) -> Codes:
        X = take_rows(table.native(rows, getattr(self.estimator, "feature_names_in_", None)), among)
        labels = as_column(self.estimator.predict(private_copy(X)), "the estimator's prediction")
        return Classes(self.estimator.classes_).encode(labels, slice(None))
