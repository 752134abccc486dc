"""The interface between fitting an ECOC model and a kind of binary learner."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import numpy as np

from ..._inputs.parameters import positive
from ..._stored import Stored
from ...typing import BinaryLossName, Floats
from ..row_sets import RowSets
from ..training import TrainingSet
from .bank import Bank
from .problems import Batch, Problems

Fitted = TypeVar("Fitted")
Setting = float | tuple[float, ...]  # one value, or a path of them

_BATCH_CELLS = 1 << 20  # about 5 ms of solving, beside which Python's share is small


class Trainer(ABC, Generic[Fitted]):
    """Fits one kind of learner to the problems of one training set. Several threads may call it at once.

    What is `Fitted` holds the learners of a batch. If those can be several, or a path, it has two methods for their
    calibration: ``take(learners)`` gives some of them, and ``spliced(other, learners, where)`` replaces those with
    others of the same rows, at the points of the path that an (L, len(learners)) mask picks.
    """

    def batch_size(self, sizes: Floats) -> int:
        """How many learners to fit in one call, given the number of rows of each that there is to fit."""
        return 1

    @abstractmethod
    def fit(self, batch: Batch, like: Fitted | None = None) -> Fitted:
        """Fitted learners, which keep any choices that were made in fitting the learners `like`."""

    @abstractmethod
    def scores(self, learners: Fitted, sets: RowSets) -> Floats:
        """(L, N): what a sigmoid would read, for a set of training rows for each learner. L is 1 without a path."""

    def compact(self, learners: Fitted) -> Any:
        """What the bank needs of them, which is kept until all the batches are fitted."""
        return learners

    @abstractmethod
    def bank(self, parts: list[Any]) -> Bank:
        """The compact learners of every batch, held together as they are scored."""

    def binary_loss(self, parts: list[Any]) -> BinaryLossName:
        """The loss that suits their scores, unless they get a sigmoid."""
        return "hinge"


def batch_size(sizes: Floats, cells_in_row: float) -> int:
    """For a compiled solver. It never depends on the number of workers, and so neither does any result."""
    rows = sizes.mean()
    enough = _BATCH_CELLS / (rows * (cells_in_row + 16))  # a row itself costs about 16 cells
    shared = len(sizes) / 16  # so that workers finish together, and progress shows
    return max(int(min(max(enough, shared), (1 << 16) / rows)), 1)  # and the batch's arrays stay in the L2 cache


class Template(ABC):
    """How to train a binary learner, like MATLAB's templates.

    Attributes
    ----------
    path : tuple
        (L,) if it fits each point of a regularisation path.
    gives_log_odds : bool
        Whether its scores are log-odds, so that it has probabilities without being calibrated.
    reads_documents : bool
        Whether X may be a flat sequence of texts.
    """

    path: tuple[int, ...] = ()
    gives_log_odds = False
    reads_documents = False

    @abstractmethod
    def read_predictors(self, data: TrainingSet) -> None:
        """Find the categories that this learner reads, or refuse the table. It is called once, before any fold."""

    @abstractmethod
    def trainer(self, problems: Problems) -> Trainer[Any]:
        """What fits this learner to those problems."""


def path_setting(value: Any, name: str) -> Setting:
    """A setting that is one positive number, or a path of them."""
    values = positive(value, name)
    if values.ndim > 1 or not values.size:
        raise ValueError(f"{name} must be a number or a non-empty sequence, got shape {values.shape}")
    return tuple(values.tolist()) if values.ndim else float(values)


def shape_of_path(setting: Setting | None) -> tuple[int, ...]:
    return (len(setting),) if isinstance(setting, tuple) else ()


class BuiltInTemplate(Template, Stored):
    """The settings of one of the package's own learners. Two with the same settings are equal."""

    def read_predictors(self, data: TrainingSet) -> None:
        if not data.table.sparse:
            columns = np.flatnonzero(data.table.categorical(data.declared)).tolist()
            data.read_categories(j for j in columns if not _is_a_dummy(data, j))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(self._parameters().values()))


def _is_a_dummy(data: TrainingSet, j: int) -> bool:
    """To scikit-learn a boolean column is numbers, and its tools pass it on as any others: with noise, or averaged."""
    if not data.in_estimator or j in data.declared:
        return False
    column = data.table.column(j)
    return not column.declared and all(type(value) is bool for value in column.distinct(3))
