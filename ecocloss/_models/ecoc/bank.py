"""The interface between an ECOC model and its binary learners."""

from typing import Any

from ..._inputs.arrays import Floats
from ..._inputs.tables import Table
from ..._stored import Stored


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
