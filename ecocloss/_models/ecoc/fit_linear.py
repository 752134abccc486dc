"""Training the built-in linear learners."""

import numpy as np

from ..._inputs.arrays import Codes, Floats, is_sparse
from ..._inputs.checks import listing, warn
from .encoding import fit_encoding
from .learners import LinearLearner, Settings
from .linear import LinearBank
from .problems import Problem, Problems
from .solvers import MAX_RANGE, MAX_SIDE

_MAX_CELLS = 1 << 28  # of the dense matrix that sparse or categorical predictors may grow into


class LinearTrainer:
    """A `Trainer` of `LinearSVM` or `LinearLogistic` learners."""

    def __init__(self, settings: Settings, problems: Problems, omit: bool) -> None:
        self.settings, data = settings, problems.data
        _check_size(problems, data.table.n_columns)
        self.encoding = fit_encoding(data, omit, 1e300 if settings.standardize else MAX_RANGE)
        _check_size(problems, self.encoding.width)
        coded = self.encoding.encode(data.kept_table(), slice(None))[0]
        self.coded = np.asarray(coded.toarray() if is_sparse(coded) else coded, np.float64)

    def fit(self, problem: Problem, like: object = None) -> tuple[LinearLearner, bool]:
        return self.settings._fit(self.coded[problem.rows], problem.signs, problem.v)

    def scores(self, fitted: tuple[LinearLearner, bool], rows: Codes) -> Floats:
        learner = fitted[0]
        return (((self.coded[rows] - learner.mean) / learner.scale) @ learner.coef.T + learner.intercept).T

    def bank(self, fitted: list[tuple[LinearLearner, bool]]) -> LinearBank:
        learners, converged = zip(*fitted)
        if stopped := [j for j, done in enumerate(converged) if not done]:
            warn(
                f"the solver stopped short of the optimum for learners {listing(stopped)}; try standardize=True",
                RuntimeWarning,
            )
        return LinearBank.of(learners, self.encoding)


def _check_size(problems: Problems, width: int) -> None:
    table, n_rows = problems.data.table, len(problems.data.rows)
    tallest = np.einsum("k,kj->j", list(map(len, problems.data.members)), problems.coding != 0).max()
    grows = table.sparse or width > 2 * table.n_columns
    if min(tallest, width) > MAX_SIDE or (grows and n_rows * width > _MAX_CELLS):
        raise ValueError(
            f"{n_rows} rows by {width} coded columns is too large for the built-in learners, which work on a "
            f"dense matrix with at most {MAX_SIDE} rows or at most {MAX_SIDE} columns a learner; pass "
            "learner=sklearn.svm.LinearSVC() or sklearn.linear_model.SGDClassifier()"
        )
