"""The linear learners' settings, and training them. _kernels/planes.pxi has the solvers."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from .... import _kernels
from ...._inputs.arrays import Array
from ...._inputs.checks import flag, option
from ...._kernels.scalar import SparseRows
from ....typing import Floats, Integers, Penalty, Vector
from ...moments import Standardisation, check_ranges, moments_of
from ...row_sets import RowSets, points_of, workspace
from ..encoding import fit_encoding
from ..problems import Batch, Problems
from ..template import BuiltInTemplate, Setting, Trainer, batch_size, path_setting, shape_of_path
from .conditioning import GAP, MAX_CELLS, Rotation, dense_part, fit_with_care, part_large_columns
from .linear_bank import LinearBank
from .sparse_bank import SparseLinearBank

MAX_RANGE = 1e300  # of a column, so that its deviation fits in float64
_MAX_RAW_RANGE = 1e100  # of one that is not standardised, so that its squares do
_CLOSE = 1e-9  # a gap on which the last resort would not improve

Loss = Literal["hinge", "logistic", "lasso"]


class LinearTemplate(BuiltInTemplate):
    """What the two linear learners share."""

    C: Setting | None
    lambdas: Setting | None
    standardize: bool
    loss: Loss

    def _configure(self, C: Any, lambdas: Any, standardize: bool, loss: Loss) -> None:
        if C is not None and lambdas is not None:
            raise ValueError("give C or lambdas, not both: each sets the penalty")
        self._set(
            C=None if C is None else path_setting(C, "C"),
            lambdas=None if lambdas is None else path_setting(lambdas, "lambdas"),
            standardize=flag(standardize, "standardize"),
            loss=loss,
        )
        self._set(path=shape_of_path(self.C or self.lambdas))

    def trainer(self, problems: Problems) -> "LinearTrainer":
        return (SparseTrainer if problems.data.table.sparse else DenseTrainer)(problems, self)


class LinearSVM(LinearTemplate):
    """A linear support vector machine with an unpenalised bias: libsvm's problem.

    With v the learner's row weights scaled to sum to 1 and n its row count, it minimises
    ``|beta|^2 / 2 + C n sum_i v_i hinge_i``, or, given `lambdas`, ``sum_i v_i hinge_i + lambda |beta|^2 / 2``.

    Parameters
    ----------
    C : float or sequence of floats, optional
        MATLAB's ``BoxConstraint``; 1 unless `lambdas` is given. A sequence fits a path, and every result gains a
        leading axis.
    lambdas : float or sequence of floats, optional
        MATLAB's ``Lambda``. A sequence fits a path.
    standardize : bool
        Centre and scale the numeric predictors, on each learner's own rows and weights.

    Examples
    --------
    >>> LinearSVM(C=10)
    LinearSVM(C=10.0, lambdas=None, standardize=False)
    """

    def __init__(
        self, *, C: float | Vector | None = None, lambdas: float | Vector | None = None, standardize: bool = False
    ) -> None:
        self._configure(C, lambdas, standardize, "hinge")


class LinearLogistic(LinearTemplate):
    """Logistic regression with an unpenalised bias: minimises ``sum_i v_i log(1 + exp(-y_i f_i)) + lambda penalty``.

    Parameters
    ----------
    C : float or sequence of floats, optional
        As for `LinearSVM`: lambda is 1 / (C n), for a learner of n rows. It is 1 unless `lambdas` is given.
    lambdas : float or sequence of floats, optional
        MATLAB's ``Lambda``. A sequence, here or for `C`, fits a path.
    penalty : {"ridge", "lasso"}
        ``|beta|^2 / 2``, or the sum of the coefficients' sizes. The lasso leaves many of them exactly 0.
    standardize : bool
        As for `LinearSVM`.

    Examples
    --------
    >>> LinearLogistic(lambdas=[0.1, 1], penalty="lasso")
    LinearLogistic(lambdas=(0.1, 1.0), penalty='lasso', standardize=False)
    """

    gives_log_odds = True
    penalty: Penalty

    def __init__(
        self,
        *,
        C: float | Vector | None = None,
        lambdas: float | Vector | None = None,
        penalty: Penalty = "ridge",
        standardize: bool = False,
    ) -> None:
        self._set(penalty=option(penalty, "penalty", ("ridge", "lasso")))
        self._configure(C, lambdas, standardize, "lasso" if self.penalty == "lasso" else "logistic")

    def __repr__(self) -> str:
        """Without the defaults that older formats lack, so that a stored template prints as it did."""
        return super().__repr__().replace("C=None, ", "").replace("penalty='ridge', ", "")


class Planes(NamedTuple):
    """Fitted learners. Each has a coefficient for every column of dense rows, or for those that its sparse rows use."""

    columns: RowSets
    coef: Floats  # (L, m), along the columns
    intercept: Floats  # (L, B)
    frame: Standardisation  # along the columns

    def take(self, learners: Integers) -> "Planes":
        columns, places = self.columns.subset(learners)
        frame = Standardisation(self.frame.mean[places], self.frame.scale[places])
        return Planes(columns, self.coef[:, places], self.intercept[:, learners], frame)

    def spliced(self, other: "Planes", learners: Integers, where: Array) -> "Planes":
        """The other's planes are restated in this one's frame."""
        own = self.take(learners)
        slopes = other.coef / other.frame.scale
        shift = own.columns.sums(slopes * (own.frame.mean - other.frame.mean))
        coef = self.coef.copy()
        intercept = self.intercept.copy()
        _, places = self.columns.subset(learners)
        coef[:, places] = np.where(own.columns.spread(where), slopes * own.frame.scale, own.coef)
        intercept[:, learners] = np.where(where, other.intercept + shift, own.intercept)
        return self._replace(coef=coef, intercept=intercept)

    def scores(self, X: "_kernels.solvers.Points", sets: RowSets) -> Floats:
        learners = self.columns.starts, self.columns.rows, self.coef / self.frame.scale, self.frame.mean
        products = _kernels.solvers.plane_scores(X, sets.starts, sets.rows, *learners, workspace())
        return products + sets.spread(self.intercept)


@np.errstate(all="ignore")
def fit_planes(
    X: "_kernels.solvers.Points",
    batch: Batch,
    totals: Floats,
    loss: Loss,
    refusal: Callable[[int, float], ValueError] | None,
    indicators: Array | None = None,
    alpha: Floats | None = None,
) -> Planes:
    """Minimise ``total * sum(v * loss) + penalty`` for each of the (B, L) `totals`, which all rise in the same order.

    With `indicators`, each learner standardises the other columns. `alpha` gets the (L, N) multipliers. If an optimum
    cannot be certified, `refusal` gets the column with the largest cell, and its size; or None takes what was found.
    """
    rising = totals[0].argsort()
    totals = np.ascontiguousarray(totals[:, rising])
    problems = batch.starts, batch.rows, batch.signs, batch.v, batch.counts, totals
    marks = None if indicators is None else indicators.view(np.uint8)
    ends, places, coef, frames, intercept, gaps = _kernels.solvers.fit_planes(
        X, *problems, _kernels.solvers.LOSSES.index(loss), marks, alpha, workspace()
    )
    planes = Planes(RowSets(ends, places), coef, intercept, Standardisation(*frames))
    if refusal:
        for point, j in np.argwhere(~(gaps <= _CLOSE)).tolist():
            own = planes.columns.span(j)
            if plane := _last_resort(X.matrix, batch, planes, j, totals[j, point], loss):
                coef[point, own], intercept[point, j] = plane
            elif not gaps[point, j] <= GAP:
                sizes = moments_of(X.matrix, np.ones(X.shape[0]), deviations=False).range[places[own]]
                raise refusal(int(places[own][sizes.argmax()]), sizes.max())
    if (rising[1:] > rising[:-1]).all():
        return planes
    given = rising.argsort()
    if alpha is not None:
        alpha[:] = alpha[given]
    return planes._replace(coef=coef[given], intercept=intercept[given])


def _last_resort(X: Any, batch: Batch, planes: Planes, j: int, total: float, loss: Loss) -> tuple[Floats, float] | None:
    """For learner j. The lasso has none, since a rotation would change its penalty."""
    own = planes.take(np.array([j]))
    rows = batch.span(j)
    dense = None if loss == "lasso" else dense_part(X, batch.rows[rows], own.columns.rows)
    if dense is None:
        return None
    return fit_with_care(own.frame.applied_to(dense), batch.signs[rows], total * batch.v[rows], loss)


class LinearTrainer(Trainer[Planes]):
    """A subclass reads the predictors and calls `use`, and marks the `indicators` of categories among the columns."""

    X: "_kernels.solvers.Points"
    indicators: Array
    rotation: Rotation | None

    def __init__(self, problems: Problems, template: LinearTemplate) -> None:
        self.template = template
        self.table = problems.data.table
        self.max_range = MAX_RANGE if template.standardize else _MAX_RAW_RANGE

    def use(self, matrix: Floats | SparseRows) -> None:
        self.X = points_of(matrix)
        may_rotate = isinstance(matrix, SparseRows) and not self.template.standardize and self.template.loss != "lasso"
        self.rotation = part_large_columns(self.X.matrix) if may_rotate else None

    @abstractmethod
    def predictor_of(self, column: int) -> int:
        """The predictor that one of the solver's columns comes from."""

    def batch_size(self, sizes: Floats) -> int:
        return batch_size(sizes, self.X.n_cells / self.X.shape[0])

    def fit(self, batch: Batch, like: Planes | None = None) -> Planes:
        indicators = self.indicators if self.template.standardize else None
        X = self.rotation.X if self.rotation else self.X
        planes = fit_planes(X, batch, self.totals(batch), self.template.loss, self._refusal, indicators)
        if self.rotation:
            self.rotation.undo(planes.columns, planes.coef, planes.intercept)
        return planes

    def totals(self, batch: Batch) -> Floats:
        """(B, L): the weight of the mean loss beside the penalty."""
        if self.template.lambdas is None:
            return np.outer(batch.n, self.template.C or 1.0)
        return np.tile(1 / np.atleast_1d(self.template.lambdas), (len(batch), 1))

    @np.errstate(all="ignore")
    def scores(self, learners: Planes, sets: RowSets) -> Floats:
        return learners.scores(self.X, sets)

    def _refusal(self, column: int, size: float) -> ValueError:
        penalty = "a smaller C or a larger lambda"
        if self.template.standardize:
            return ValueError(f"a learner's optimum cannot be found with so slight a penalty; pass {penalty}")
        return ValueError(
            "a learner's optimum cannot be found, as the penalty is too slight beside the largest cells of X: "
            f"{self.table.name(self.predictor_of(column))} reaches {size:.3g}. Mend any wild cells, or pass "
            f"standardize=True, {penalty}"
        )


class DenseTrainer(LinearTrainer):
    def __init__(self, problems: Problems, template: LinearTemplate) -> None:
        super().__init__(problems, template)
        self.encoding, coded = fit_encoding(problems.data, problems.omit, self.max_range)
        _check_size(problems, self.encoding.width, template.path)
        self.indicators = self.encoding.indicators
        self.use(_thinned(coded()))

    def predictor_of(self, column: int) -> int:
        return self.encoding.predictor_of(column)

    def compact(self, learners: Planes) -> tuple[Floats, Floats, Floats | None]:
        frame = None
        if self.template.standardize:
            frame = self._in_every_column(learners.columns, np.array(learners.frame), [0, 1])
        return self._in_every_column(learners.columns, learners.coef, 0), learners.intercept, frame

    def _in_every_column(self, columns: RowSets, values: Floats, others: Any) -> Floats:
        """(L, m) values along each learner's columns, as (L, B, p)."""
        p = self.encoding.width
        if isinstance(self.X.matrix, SparseRows):
            dense = np.empty((len(values), len(columns) * p))
            dense.T[:] = others
            dense[:, columns.spread(np.arange(len(columns)) * p) + columns.rows] = values
            values = dense
        return values.reshape(len(values), len(columns), p)

    def bank(self, parts: list[Any]) -> LinearBank:
        coef, intercept, frames = zip(*parts)
        path = self.template.path
        mean, scale = np.hstack(frames) if self.template.standardize else (0, 1)
        joined = np.hstack(coef).reshape(*path, -1, self.encoding.width)
        return LinearBank(joined, np.hstack(intercept).reshape(*path, -1), mean, scale, self.encoding)


def _thinned(X: Floats) -> Floats | SparseRows:
    """Dense rows, made sparse if that halves the work. A sparse cell costs about five dense ones."""
    sample = X[:: max(len(X) // 64, 1)]
    if X.shape[1] <= 64 or np.count_nonzero(sample) > sample.size / 10:
        return X
    rows, columns = np.divmod(np.flatnonzero(X != 0), X.shape[1])
    cells = X[rows, columns].astype(np.float64)
    return SparseRows(rows.searchsorted(np.arange(len(X) + 1)), columns.astype(np.int32), cells, X.shape[1])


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


class SparseTrainer(LinearTrainer):
    """Only the columns that have a cell exist here, so that time and memory follow the nonzeros."""

    def __init__(self, problems: Problems, template: LinearTemplate) -> None:
        super().__init__(problems, template)
        self.omit = problems.omit
        data = problems.data
        matrix = data.numbers(range(self.table.n_columns))
        self.columns, places = _used_columns(matrix.indices, self.table.n_columns)
        self.indicators = np.zeros(len(self.columns), bool)
        indptr = matrix.indptr.astype(np.intp)
        cells = np.ascontiguousarray(matrix.data)
        moments = moments_of(SparseRows(indptr, places, cells, len(self.columns)), data.weights, deviations=False)
        check_ranges(moments.range, self.max_range, self.table, self.columns)
        self.fill = moments.mean
        if np.isnan(cells).any():
            cells = np.where(np.isnan(cells), np.nan_to_num(self.fill)[places], cells)
        self.use(SparseRows(indptr, places, cells, len(self.columns)))

    def predictor_of(self, column: int) -> int:
        return int(self.columns[column])

    def compact(self, learners: Planes) -> tuple[RowSets, Floats, Floats, Floats | None]:
        if self.template.standardize:
            return learners.columns, learners.coef, learners.intercept, np.array(learners.frame)
        return *learners.columns.in_use(learners.coef), learners.intercept, None

    def bank(self, parts: list[Any]) -> SparseLinearBank:
        column_sets, coef, intercept, frames = zip(*parts)
        columns = RowSets.joined(column_sets)
        path = self.template.path
        mean, scale = np.hstack(frames) if self.template.standardize else (None, None)
        return SparseLinearBank(
            n_predictors=self.table.n_columns,
            columns=self.columns,
            fill=self.fill,
            omit=self.omit,
            starts=columns.starts,
            places=columns.rows,
            coef=np.hstack(coef) if path else np.hstack(coef)[0],
            intercept=np.hstack(intercept).reshape(*path, -1),
            mean=mean,
            scale=scale,
        )


def _used_columns(indices: Array, n_columns: int) -> tuple[Array, Array]:
    """The columns that have a cell, and each cell's place among them."""
    if n_columns > 16 * len(indices):  # sorting the cells is then less work than a table of the columns
        columns, places = np.unique(indices, return_inverse=True)
        return columns, places.astype(np.int32)
    used = np.zeros(n_columns, bool)
    used[indices] = True
    return np.flatnonzero(used), (used.cumsum(dtype=np.int32) - 1).take(indices)
