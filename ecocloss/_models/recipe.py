"""The interface between checking a fit's arguments and training on some of its rows."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from .._inputs.checks import flag
from .._running.blocks import Run
from .base import Model
from .guesses import check_table
from .training import TrainingSet

M = TypeVar("M", bound=Model, covariant=True)


class Recipe(ABC, Generic[M]):
    """A fit's data and options, checked once.

    A fit function trains it on all of `data`. Cross-validation trains it on each fold of `data`, from several
    threads at once, so the options, and the table as a whole, are checked by the constructor.
    """

    def __init__(self, data: TrainingSet, check_data: bool) -> None:
        """The `data` must have read its categories."""
        self.data = data
        if flag(check_data, "check_data"):
            check_table(data)

    @abstractmethod
    def train(self, data: TrainingSet, run: Run) -> M:
        """The model of `data`, which is the recipe's own or a fold of it."""
