"""Training the built-in linear learners on dense predictors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...._inputs.arrays import Array
from ....typing import Floats, Integers
from ..encoding import fit_encoding
from ..kernel.matrix import MAX_SHARED, products_of, typical_point
from ..problems import Problem, Problems
from ..standardising import Standardisation, standardisation
from ..template import Trainer
from .linear_bank import LinearBank
from .solve import MAX_CELLS, MAX_RANGE, Objective, solve

# The cells of a problem at which a second thread was measured to begin to help.
_SMALL_SVM = 1 << 19
_SMALL_LOGISTIC = 1 << 16


class Settings(NamedTuple):
    """A linear template, as its trainers need it."""

    objective: Callable[[float], Objective]  # for a learner of that many rows
    standardize: bool
    path: tuple[int, ...]

    @property
    def max_range(self) -> float:
        return 1e300 if self.standardize else MAX_RANGE

    def refusal(self, column: str, size: float) -> ValueError:
        """For a fit that no solver could certify, whose largest cell has that size and is in that column."""
        penalty = "a smaller C or a larger lambda"
        if self.standardize:
            return ValueError(f"a learner's optimum cannot be found with so slight a penalty; pass {penalty}")
        return ValueError(
            f"a learner's optimum cannot be found, as the penalty is too slight beside the largest cells of X: "
            f"{column} reaches {size:.3g}. Mend any wild cells, or pass standardize=True, {penalty}"
        )


class FittedPlane(NamedTuple):
    coef: Floats  # (L, p), where L is 1 without a path
    intercept: Floats  # (L,)
    frame: Standardisation

    def with_points_of(self, other: "FittedPlane", points: Array) -> "FittedPlane":
        """This path, with some points taken from another, and restated in this one's frame."""
        slopes = other.coef / other.frame.scale
        coef = np.where(points[:, None], slopes * self.frame.scale, self.coef)
        intercept = np.where(points, other.intercept + slopes @ (self.frame.mean - other.frame.mean), self.intercept)
        return FittedPlane(coef, intercept, self.frame)


class DenseTrainer(Trainer[FittedPlane]):
    def __init__(self, problems: Problems, settings: Settings) -> None:
        self.settings = settings
        data = problems.data
        self.table = data.kept_table()
        self.encoding = fit_encoding(data, problems.omit, settings.max_range)
        _check_size(problems, self.encoding.width, settings.path)
        self.coded = np.ascontiguousarray(self.encoding.encode(self.table)[0], np.float64)
        self.identity = Standardisation.identity(self.encoding.width)
        # If the rows are wider than they are many, their products are most of an SVM's work, and can be shared.
        n, p = self.coded.shape
        shares = problems.overlap and not (settings.standardize or settings.objective(n).logistic)
        self.products = products_of(self.coded, centred=False) if shares and n <= min(p, MAX_SHARED) else None

    @np.errstate(all="ignore")
    def fit(self, problem: Problem, like: FittedPlane | None = None) -> FittedPlane:
        X = self.coded if len(problem.rows) == len(self.coded) else self.coded[problem.rows]
        frame = self.identity
        if self.settings.standardize:
            frame = standardisation(X, problem.v, problem.counts, self.encoding.indicators)
            X = frame.applied_to(X)
        products = None if self.products is None else self.products[np.ix_(problem.rows, problem.rows)]
        solution = solve(X, problem.signs, problem.v, self.settings.objective(problem.n), products)
        if solution is None:
            sizes = np.abs(X - typical_point(X)).max(axis=0)
            raise self.settings.refusal(self.table.name(self.encoding.predictor_of(int(sizes.argmax()))), sizes.max())
        return FittedPlane(*solution, frame)

    def is_mostly_python(self, problem: Problem) -> bool:
        if self.products is not None:
            return False
        logistic = self.settings.objective(problem.n).logistic
        return len(problem.rows) * self.encoding.width < (_SMALL_LOGISTIC if logistic else _SMALL_SVM)

    def scores(self, learner: FittedPlane, rows: Integers) -> Floats:
        scores = learner.coef @ learner.frame.applied_to(self.coded[rows]).T + learner.intercept[:, None]
        return scores.reshape(*self.settings.path, len(rows))

    def bank(self, learners: list[FittedPlane]) -> LinearBank:
        shape = *self.settings.path, len(learners)
        coef = np.stack([each.coef for each in learners], axis=1).reshape(*shape, -1)
        intercept = np.stack([each.intercept for each in learners], axis=1).reshape(shape)
        mean, scale = np.stack([each.frame for each in learners], axis=1) if self.settings.standardize else (0, 1)
        return LinearBank(coef, intercept, mean, scale, self.encoding)


def _check_size(problems: Problems, width: int, path: tuple[int, ...]) -> None:
    n_rows = len(problems.data.rows)
    if width > 2 * problems.data.table.n_columns and n_rows * width > MAX_CELLS:
        raise ValueError(
            f"{n_rows} rows by {width} coded columns is too large: categories become a dense matrix, of at most 2^28 "
            "cells. Pass X as a sparse matrix, such as scikit-learn's OneHotEncoder makes"
        )
    n_learners = problems.coding.shape[1] * max(path, default=1)
    if n_learners * width > MAX_CELLS:
        raise ValueError(
            f"{n_learners} learners of {width} coefficients each are too large: a model of dense data holds at most "
            "2^28. Pass X as a sparse matrix, or choose a coding with fewer learners"
        )
