"""Training the built-in linear learners on sparse predictors, in time and memory that follow the nonzeros."""

from typing import NamedTuple

import numpy as np

from ...._inputs.arrays import Array
from ...._inputs.weights import shares
from ...._kernels import scalar
from ....typing import Floats, Integers
from ..kernel.fit import spliced
from ..problems import Problem, Problems
from ..standardising import Standardisation, column_peaks, standardisation
from ..summaries import check_ranges, summary_of
from ..template import Trainer
from .fit import FittedPlane, Settings
from .solve import solve
from .sparse_bank import SparseLinearBank


class FittedSparse(NamedTuple):
    places: Array  # (m,), among the columns that have a cell
    coef: Floats  # (L, m), where L is 1 without a path
    intercept: Floats  # (L,)
    frame: Standardisation | None  # of those m columns

    def with_points_of(self, other: "FittedSparse", points: Array) -> "FittedSparse":
        """This path, with some points taken from another of the same rows."""
        if self.frame is None or other.frame is None:
            places, coef = spliced(self.places, self.coef, other.places, other.coef, points)
            return FittedSparse(places, coef, np.where(points, other.intercept, self.intercept), None)
        # Standardised learners keep every column of their rows, so the two have the same places.
        own = FittedPlane(self.coef, self.intercept, self.frame)
        return FittedSparse(
            self.places, *own.with_points_of(FittedPlane(other.coef, other.intercept, other.frame), points)
        )


class SparseTrainer(Trainer[FittedSparse]):
    """Only the columns that have a cell exist here, and for each learner only those that its own rows have."""

    @np.errstate(all="ignore")
    def __init__(self, problems: Problems, settings: Settings) -> None:
        self.settings = settings
        self.omit = problems.omit
        data = problems.data
        self.table = data.table
        matrix = data.numbers(range(self.table.n_columns))
        self.columns, places = np.unique(matrix.indices, return_inverse=True)
        indptr = matrix.indptr.astype(np.intp)
        X = scalar.SparseRows(indptr, places.astype(np.int32), np.ascontiguousarray(matrix.data), len(self.columns))

        ranges, self.fill = summary_of(X, shares(data.weights))
        check_ranges(ranges, settings.max_range, self.table, self.columns)
        cells = np.where(np.isnan(X.data), np.nan_to_num(self.fill)[X.indices], X.data)
        self.X = scalar.SparseRows(indptr, X.indices, cells, len(self.columns))

    @np.errstate(all="ignore")
    def fit(self, problem: Problem, like: FittedSparse | None = None) -> FittedSparse:
        if len(problem.rows) == self.X.shape[0]:
            X = self.X
            places = np.arange(X.shape[1], dtype=np.int32)
        else:
            X, places = self.X.take(problem.rows)
        frame = None
        if self.settings.standardize:  # centring would fill the matrix, and only moves the intercept
            frame = standardisation(X, problem.v, problem.counts, np.False_)
            X = scalar.SparseRows(X.indptr, X.indices, X.data / frame.scale[X.indices], X.shape[1])

        solution = solve(X, problem.signs, problem.v, self.settings.objective(problem.n))
        if solution is None:
            sizes = column_peaks(X)
            raise self.settings.refusal(self.table.name(int(self.columns[places[sizes.argmax()]])), sizes.max())
        coef, intercept = solution
        if frame is not None:
            return FittedSparse(places, coef, intercept + coef @ (frame.mean / frame.scale), frame)
        used = np.nonzero(coef.any(axis=0))[0]
        return FittedSparse(places[used], coef.take(used, axis=1), intercept, None)

    def scores(self, learner: FittedSparse, rows: Integers) -> Floats:
        slopes = np.zeros((len(learner.coef), self.X.shape[1]))
        slopes[:, learner.places] = learner.coef if learner.frame is None else learner.coef / learner.frame.scale
        intercept = learner.intercept
        if learner.frame is not None:
            intercept = intercept - slopes[:, learner.places] @ learner.frame.mean
        X, places = self.X.take(rows)
        scores = np.array([X @ each[places] for each in slopes]) + intercept[:, None]
        return scores.reshape(*self.settings.path, len(rows))

    def bank(self, learners: list[FittedSparse]) -> SparseLinearBank:
        path = self.settings.path
        frames = [each.frame for each in learners if each.frame is not None]
        mean, scale = np.concatenate(frames, axis=1) if frames else (None, None)
        coef = np.concatenate([each.coef for each in learners], axis=1)
        return SparseLinearBank(
            n_predictors=self.table.n_columns,
            columns=self.columns,
            fill=self.fill,
            omit=self.omit,
            starts=np.cumsum([0, *(len(each.places) for each in learners)]),
            places=np.concatenate([each.places for each in learners]),
            coef=coef if path else coef[0],
            intercept=np.stack([each.intercept for each in learners], axis=1).reshape(*path, -1),
            mean=mean,
            scale=scale,
        )
