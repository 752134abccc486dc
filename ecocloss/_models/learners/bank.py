"""The interface between an ECOC model and its binary learners."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._inputs.tables import Table
from ..._running.blocks import block_rows
from ..._stored import Stored
from ...typing import Floats


class Bank(Stored):
    """B binary learners, held together as they are scored.

    Attributes
    ----------
    kind : str
        What the learners are, in a word.
    path : tuple
        (L,) if there are learners for each point of a regularisation path.
    score_types : tuple
        ``"decision"``, ``"probability"`` or both.
    needs_table : bool
        Whether some predictors are not numbers.
    referee
        For an adopted estimator, its own way to choose a label.
    """

    kind: str
    path: tuple[int, ...] = ()
    score_types: tuple[str, ...] = ("decision",)
    needs_table = False
    referee: Any = None

    def learners(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        """How many rows to score at a time, when the caller holds `width` numbers for each."""
        raise NotImplementedError

    def scores(self, table: Table, rows: slice, point: int, score_type: str | None) -> Floats:
        """(n, B) scores of one of the `score_types`, or for None of the type that each learner decides by."""
        raise NotImplementedError

    def select(self, point: int) -> "Bank":
        """The learners at one point of the path."""
        raise NotImplementedError


class PartialBank(Bank):
    """A fold's learners, of which only those of some `columns` had rows on both sides. The others abstain."""

    bank: Bank | None
    columns: tuple[int, ...]
    n_learners: int

    def __init__(self, bank: Bank | None, columns: Sequence[int], n_learners: int, path: tuple[int, ...]) -> None:
        self._set(bank=bank, columns=tuple(columns), n_learners=n_learners, path=path)
        if bank is None:
            self._set(kind="untrained", score_types=("decision", "probability"))
        else:
            self._set(kind=bank.kind, score_types=bank.score_types, needs_table=bank.needs_table)

    def learners(self) -> tuple[Any, ...]:
        trained = dict(zip(self.columns, self.bank.learners() if self.bank else ()))
        return tuple(map(trained.get, range(self.n_learners)))

    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        return self.bank.block_size(table, width, score_type) if self.bank else block_rows(width)

    def scores(self, table: Table, rows: slice, point: int, score_type: str | None) -> Floats:
        scores = np.full((len(range(table.n_rows)[rows]), self.n_learners), np.nan)
        if self.bank:
            scores[:, self.columns] = self.bank.scores(table, rows, point, score_type)
        return scores

    def select(self, point: int) -> Bank:
        return PartialBank(self.bank and self.bank.select(point), self.columns, self.n_learners, ())
