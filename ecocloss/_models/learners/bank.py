"""The interface between an ECOC model and its fitted binary learners."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..._decoding.plan import Plan
from ..._evaluation.scores import Scores
from ..._inputs.checks import RowError, integer, listing
from ..._inputs.tables import Table
from ..._running.blocks import block_rows
from ..._stored import Stored
from ...typing import Floats
from .encoding import Encoding


class Adopted(ABC):
    """The estimator that a model was adopted from, which has the last word on its results."""

    has_probabilities = False

    @abstractmethod
    def with_its_labels(self, neg_losses: Scores, transformed: Callable[[Table], Table], plan: Plan) -> Scores:
        """The same scores, of which the best is whichever class the estimator chooses for the `transformed` block."""

    @abstractmethod
    def posteriors(self, like: Scores, transformed: Callable[[Table], Table]) -> Scores:
        """The estimator's own, if it `has_probabilities`. They read X `like` the model's other scores."""

    @abstractmethod
    def names_in(self, X: Any, names: Sequence[Hashable]) -> list[Hashable]:
        """The columns of X that the estimator's recorded names stand for."""


class Bank(Stored, ABC):
    """B binary learners, held together as they are scored.

    Attributes
    ----------
    kind : str
        What the learners are, in a word.
    n_learners : int
    n_predictors : int or None
        How many columns they read, unless that is another library's business.
    path : tuple
        (L,) if there are learners for each point of a regularisation path.
    score_types : tuple
        ``"decision"``, ``"probability"`` or both.
    needs_table : bool
        Whether some predictors are not numbers.
    adopted
        The estimator that the learners were adopted from, or None.
    """

    kind: str
    n_learners: int
    n_predictors: int | None = None
    path: tuple[int, ...] = ()
    score_types: tuple[str, ...] = ("decision",)
    needs_table = False
    adopted: Adopted | None = None

    @abstractmethod
    def learners(self) -> tuple[Any, ...]:
        """Each of the B learners by itself."""

    @abstractmethod
    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        """How many rows to score at a time, when the caller holds `width` numbers for each."""

    @abstractmethod
    def scores(self, table: Table, point: int, score_type: str | None) -> Floats:
        """(n, B) scores of one of the `score_types`, or for None those that a sigmoid reads; in a new array."""

    def select(self, point: int) -> "Bank":
        """The learners at one point of the path, if they have one."""
        raise NotImplementedError

    def coded_predictors(self, names: Sequence[Any]) -> tuple[str, ...] | None:
        """The names of the columns that the learners read, given those of the predictors; None if unknown."""
        return None


class EncodedBank(Bank):
    """Learners that read the coded columns of an `Encoding`."""

    encoding: Encoding

    @abstractmethod
    def _coded_scores(self, coded: Any, point: int) -> Floats:
        """The scores of complete rows of coded columns, which may be sparse."""

    def _set_encoding(self, encoding: Any) -> int:
        """Returns the number of coded columns."""
        if not isinstance(encoding, Encoding):
            raise TypeError(f"encoding must be an Encoding, got {type(encoding).__name__}")
        self._set(encoding=encoding, n_predictors=len(encoding.levels), needs_table=encoding.needs_table)
        return encoding.width

    def coded_predictors(self, names: Sequence[Any]) -> tuple[str, ...]:
        return self.encoding.names(names)

    def scores(self, table: Table, point: int, score_type: str | None) -> Floats:
        coded, incomplete = self.encoding.encode(table)
        scores = self._coded_scores(coded, point)
        refuse_overflow(scores, self.kind)
        if incomplete is not None:
            scores[incomplete] = np.nan
        return scores


def refuse_overflow(scores: Floats, kind: str) -> None:
    finite = np.isfinite(scores)
    if np.count_nonzero(finite) < finite.size:
        raise RowError(int(finite.all(axis=1).argmin()), f"X is too large for this model: a {kind} score overflows")


def path_of(intercept: Any) -> tuple[int, ...]:
    """(L,) for the (L, B) intercepts of a path, and otherwise ()."""
    path = np.shape(intercept)[-2:-1]
    if path == (0,):
        raise ValueError("a path needs at least one point")
    return path


class PartialBank(Bank):
    """A fold's learners, of which only those of some `columns` had rows on both sides. The others abstain."""

    bank: Bank | None
    columns: tuple[int, ...]

    def __init__(self, bank: Bank | None, columns: Sequence[int], n_learners: int, path: Sequence[int]) -> None:
        if not (bank is None or isinstance(bank, Bank)):
            raise TypeError(f"bank must be a Bank or None, got {bank!r}")
        n_learners = integer(n_learners, "n_learners")
        columns = tuple(integer(j, "a column") for j in columns)
        n_trained = 0 if bank is None else bank.n_learners
        if not len(set(columns)) == len(columns) == n_trained or not all(0 <= j < n_learners for j in columns):
            raise ValueError(f"columns must be {n_trained} distinct numbers below {n_learners}, got {listing(columns)}")
        path = tuple(integer(length, "the length of the path") for length in path)
        if len(path) > 1 or not 0 < max(path, default=1) < 1 << 16 or (bank is not None and path != bank.path):
            raise ValueError(f"path must be () or (L,), and the same as the bank's; got {path}")
        self._set(bank=bank, columns=columns, n_learners=n_learners, path=path)
        if bank is None:
            self._set(kind="untrained", score_types=("decision", "probability"))
        else:
            self._set(kind=bank.kind, score_types=bank.score_types)
            self._set(needs_table=bank.needs_table, n_predictors=bank.n_predictors)

    def learners(self) -> tuple[Any, ...]:
        trained = dict(zip(self.columns, self.bank.learners() if self.bank else ()))
        return tuple(map(trained.get, range(self.n_learners)))

    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        return self.bank.block_size(table, width, score_type) if self.bank else block_rows(width)

    def scores(self, table: Table, point: int, score_type: str | None) -> Floats:
        scores = np.full((len(table), self.n_learners), np.nan)
        if self.bank:
            scores[:, self.columns] = self.bank.scores(table, point, score_type)
        return scores

    def select(self, point: int) -> Bank:
        return PartialBank(self.bank and self.bank.select(point), self.columns, self.n_learners, ())

    def coded_predictors(self, names: Sequence[Any]) -> tuple[str, ...] | None:
        return self.bank.coded_predictors(names) if self.bank else None
