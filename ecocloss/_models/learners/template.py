"""The interface between fitting an ECOC model and a kind of binary learner."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import numpy as np

from ..._inputs.parameters import positive
from ..._stored import Stored
from ...typing import BinaryLossName, Floats, Integers
from ..training import TrainingSet
from .bank import Bank
from .problems import Problem, Problems

Fitted = TypeVar("Fitted")


class Trainer(ABC, Generic[Fitted]):
    """Fits one kind of learner to the problems of one training set. Several threads may call it at once."""

    @abstractmethod
    def fit(self, problem: Problem, like: Fitted | None = None) -> Fitted:
        """A fitted learner, which keeps any choices that were made in fitting the learner `like`."""

    @abstractmethod
    def scores(self, learner: Fitted, rows: Integers) -> Floats:
        """The scores that a sigmoid would read for some training rows: (n,), or (L, n) on a path."""

    @abstractmethod
    def bank(self, learners: list[Fitted]) -> Bank:
        """The fitted learners, held together as they are scored."""

    def is_mostly_python(self, problem: Problem) -> bool:
        """Whether its fit is many short NumPy calls, between which threads would only fight for the GIL."""
        return False

    def binary_loss(self, learners: list[Fitted]) -> BinaryLossName:
        """The loss that suits their scores, unless they get a sigmoid."""
        return "hinge"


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
    def judge(self, data: TrainingSet) -> None:
        """Refuse a table that this learner cannot read. It is called once, before any fold is trained."""

    @abstractmethod
    def trainer(self, problems: Problems) -> Trainer[Any]:
        """What fits this learner to those problems."""


def path_setting(value: Any, name: str) -> float | tuple[float, ...]:
    """A setting that is one positive number, or a path of them."""
    values = positive(value, name)
    if values.ndim > 1 or not values.size:
        raise ValueError(f"{name} must be a number or a non-empty sequence, got shape {values.shape}")
    return tuple(values.tolist()) if values.ndim else float(values)


def shape_of_path(setting: float | tuple[float, ...] | None) -> tuple[int, ...]:
    return (len(setting),) if isinstance(setting, tuple) else ()


class BuiltInTemplate(Template, Stored):
    """The settings of one of the package's own learners. Two with the same settings are equal."""

    def judge(self, data: TrainingSet) -> None:
        if not data.table.sparse:
            columns = np.flatnonzero(data.table.categorical(data.declared)).tolist()
            data.read_categories(j for j in columns if not _is_a_dummy(data, j))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(self._parameters().values()))


def _is_a_dummy(data: TrainingSet, j: int) -> bool:
    """To scikit-learn a boolean column is numbers, and its tools pass it on as any others: with noise, or averaged."""
    column = data.table.column(j)
    if not data.in_estimator or j in data.declared or column.declared:
        return False
    return all(type(value) is bool for value in column.distinct(3))
