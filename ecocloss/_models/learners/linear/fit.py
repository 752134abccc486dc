"""Training the built-in linear learners."""

from typing import Any

import numpy as np

from ...._inputs.arrays import is_sparse
from ...._inputs.checks import listing, warn
from ....typing import Floats, Integers
from ..encoding import fit_encoding
from ..problems import Problem, Problems
from ..standardising import standardisation
from ..template import Trainer
from .bank import LinearBank, LinearLearner
from .conditioning import Conditioned, ConditionedSparse
from .solvers import MAX_RANGE, MAX_SIDE

_MAX_CELLS = 1 << 28  # of the dense matrix that sparse or categorical predictors may grow into


class LinearTrainer(Trainer[tuple[LinearLearner, bool]]):
    """A `Trainer` of `LinearSVM` or `LinearLogistic` learners."""

    def __init__(self, problems: Problems, solve: Any, total_weight: Any, standardize: bool) -> None:
        self._solve, self._total_weight, self.standardize, data = solve, total_weight, standardize, problems.data
        table = data.kept_table()
        # A sparse column with no cell costs the solvers nothing.
        empty = table.n_columns - len(np.unique(table.matrix.indices)) if table.sparse else 0
        _check_size(problems, table.n_columns, empty)
        self.encoding = fit_encoding(data, problems.omit, 1e300 if standardize else MAX_RANGE)
        _check_size(problems, self.encoding.width, empty)
        self.coded = self.encoding.encode(table, slice(None))[0].astype(np.float64, copy=False)

    def fit(self, problem: Problem, like: object = None) -> tuple[LinearLearner, bool]:
        return self._fit(self.coded[problem.rows], problem.signs, problem.v, problem.n, problem.counts)

    @np.errstate(all="ignore")
    def _fit(self, X: Any, signs: Floats, v: Floats, n: float, counts: Any) -> tuple[LinearLearner, bool]:
        """Fit to rows whose weights `v` sum to 1, and say whether the solver converged."""
        p = X.shape[1]
        mean, scale = (
            standardisation(X, v, counts, self.encoding.indicators) if self.standardize else (np.zeros(p), np.ones(p))
        )
        data: Conditioned
        if is_sparse(X):
            data = ConditionedSparse(type(X)((X.data / scale[X.indices], X.indices, X.indptr), X.shape))
        else:
            data = Conditioned((X - mean) / scale if self.standardize else X)
        totals = self._total_weight(n)
        solutions = [self._solve(data, signs, total * v) for total in np.atleast_1d(totals)]
        coef, intercept = map(np.array, zip(*(data.coefficients(solution.theta) for solution in solutions)))
        if is_sparse(X):  # centring would have filled it, and only moves the bias
            intercept += coef @ (mean / scale)
        point = slice(None) if np.ndim(totals) else 0
        converged = all(solution.converged and data.reproduces(solution.theta) for solution in solutions)
        return LinearLearner(coef[point], intercept[point], mean, scale), converged

    def scores(self, fitted: tuple[LinearLearner, bool], rows: Integers) -> Floats:
        learner = fitted[0]
        if is_sparse(self.coded):
            slopes = (learner.coef / learner.scale).T
            return (self.coded[rows] @ slopes + (learner.intercept - learner.mean @ slopes)).T
        return (((self.coded[rows] - learner.mean) / learner.scale) @ learner.coef.T + learner.intercept).T

    def bank(self, fitted: list[tuple[LinearLearner, bool]]) -> LinearBank:
        learners, converged = zip(*fitted)
        if stopped := [j for j, done in enumerate(converged) if not done]:
            warn(
                f"the solver stopped short of the optimum for learners {listing(stopped)}; try standardize=True",
                RuntimeWarning,
            )
        return LinearBank.of(learners, self.encoding)


def _check_size(problems: Problems, width: int, empty: int) -> None:
    table, n_rows = problems.data.table, len(problems.data.rows)
    tallest = int(np.einsum("k,kj->j", list(map(len, problems.data.members)), problems.coding != 0).max())
    side = min(tallest, width - empty)
    if table.sparse and (B := problems.coding.shape[1]) * width > _MAX_CELLS:
        raise ValueError(
            f"{B} learners of {width} coefficients each are too large for the built-in learners, which hold at "
            "most 2^28; drop the unused columns, or choose a coding with fewer learners"
        )
    cells = tallest * side if table.sparse else n_rows * width if width > 2 * table.n_columns else 0
    if side > MAX_SIDE or cells > _MAX_CELLS:
        raise ValueError(
            f"{n_rows} rows by {width - empty} coded columns is too large for the built-in learners, which need at "
            f"most {MAX_SIDE} rows or at most {MAX_SIDE} columns a learner, and a dense copy of at most 2^28 cells; "
            "pass learner=sklearn.svm.LinearSVC() or sklearn.linear_model.SGDClassifier()"
        )
