"""Training kernel SVMs."""

from typing import NamedTuple

import numpy as np

from ...._inputs.arrays import Array, is_sparse
from ...._inputs.weights import shares
from ....typing import Floats, Integers, SVMKernel
from ..encoding import fit_encoding
from ..problems import Problem, Problems
from ..standardising import Standardisation, spread, standardisation
from ..template import Trainer, shape_of_path
from .dual import Dual
from .expansion import Shape, unit_for
from .kernel_bank import KernelBank
from .matrix import MAX_SHARED, WIDE, KernelMatrix, products_of, scores_of, typical_point
from .scale import automatic_scale

_MAX_CELLS = 1 << 26  # of the dense matrix that sparse or categorical predictors may grow into
_TOLERANCE = 1e-5  # on the margins; at libsvm's usual 1e-3 the solver's error shows beside MATLAB's scores
_SLACK = 1e-2  # a fit whose margins are further than this from optimal is refused
_MAX_STEPS = 10**7  # for each value of C, and 100 more for each row


class FittedSVM(NamedTuple):
    support: Integers  # among the training set's rows
    dual_coef: Floats  # (L, m), where L is 1 without a path
    intercept: Floats  # (L,)
    frame: Standardisation
    kernel_scale: float

    def with_points_of(self, other: "FittedSVM", points: Array) -> "FittedSVM":
        """This path, with some points taken from one that was fitted `like` it."""
        support, coef = spliced(self.support, self.dual_coef, other.support, other.dual_coef, points)
        return self._replace(
            support=support, dual_coef=coef, intercept=np.where(points, other.intercept, self.intercept)
        )


def spliced(
    places: Array, coef: Floats, other_places: Array, other_coef: Floats, points: Array
) -> tuple[Array, Floats]:
    """Two paths' (L, m) coefficients, each at its own m places, as one: the other's at the `points`."""
    union = np.union1d(places, other_places)
    joined = np.zeros((len(points), len(union)))
    joined[np.ix_(~points, union.searchsorted(places))] = coef[~points]
    joined[np.ix_(points, union.searchsorted(other_places))] = other_coef[points]
    return union, joined


class KernelTrainer(Trainer[FittedSVM]):
    """Fits the learners of a `KernelSVM`, whose settings it takes."""

    @np.errstate(all="ignore")
    def __init__(
        self,
        problems: Problems,
        *,
        kernel: SVMKernel,
        scale: float | str | None,
        C: float | tuple[float, ...],
        order: int,
        standardize: bool | None,
    ) -> None:
        self.kernel = kernel
        self.scale = scale
        self.rising_C = sorted(enumerate(C if isinstance(C, tuple) else [C]), key=lambda each: each[1])
        self.path = shape_of_path(C)
        self.order = order
        self.each_standardises = bool(standardize)

        data = problems.data
        self.truth = data.truth
        _check_size(problems, data.table.n_columns)
        self.encoding = fit_encoding(data, problems.omit, 1e300)
        _check_size(problems, self.encoding.width)
        coded = self.encoding.encode(data.kept_table())[0]
        self.coded = np.require(coded.toarray() if is_sparse(coded) else coded, np.float64, ["C", "A"])
        if self.each_standardises:
            return

        # The learners see the same points, so whatever depends on the points alone is done once.
        v = shares(data.weights)
        self.frame = Standardisation.identity(self.encoding.width)
        if standardize is None and scale is None:
            self.frame = standardisation(self.coded, v, data.counts, self.encoding.indicators)
        elif kernel == "linear":  # an offset only moves the intercept, where a large one would cancel
            far = np.abs(self.coded[0]) > 1000 * np.ptp(self.coded, axis=0)
            self.frame = self.frame._replace(mean=np.where(far, self.coded[0], 0))
        self.points = self.frame.applied_to(self.coded)
        self.spread = spread(self.points, v, data.counts) if scale is None else None
        self.products = None
        if problems.overlap and len(v) <= MAX_SHARED and self.encoding.width >= WIDE and kernel != "linear":
            self.products = products_of(self.points, centred=kernel == "gaussian")

    @np.errstate(all="ignore")
    def fit(self, problem: Problem, like: FittedSVM | None = None) -> FittedSVM:
        if self.each_standardises:
            own = self.coded[problem.rows]
            frame = like.frame if like else standardisation(own, problem.v, problem.counts, self.encoding.indicators)
            points = frame.applied_to(own)
            rows = np.arange(len(own))
        else:
            frame = self.frame
            points = self.points
            rows = problem.rows
        scale = self._choose_scale(points, rows, problem) if like is None else like.kernel_scale

        unit = unit_for(scale)
        shape = Shape.of(self.kernel, scale / unit, self.order)
        if unit == 1 and not shape.is_linear:
            coef, intercept = self._solve(self._matrix(points, rows, shape), problem, scale)
        else:
            own = points[rows] / unit
            centre = typical_point(own) if shape.is_linear else np.zeros(own.shape[1])  # it only moves the intercept
            own -= centre
            coef, intercept = self._solve(KernelMatrix(own, np.arange(len(own)), shape), problem, scale)
            intercept -= shape.gain * (coef @ own) @ centre
        used = np.nonzero(coef.any(axis=0))[0]
        return FittedSVM(problem.rows[used], coef.take(used, axis=1), intercept, frame, scale)

    def _matrix(self, points: Floats, rows: Integers, shape: Shape) -> KernelMatrix:
        return KernelMatrix(points, rows, shape, None if self.each_standardises else self.products)

    def _choose_scale(self, points: Floats, rows: Integers, problem: Problem) -> float:
        if isinstance(self.scale, float):
            return self.scale
        if self.scale == "auto":
            return automatic_scale(points, rows, problem)
        r = spread(points, problem.v, problem.counts) if self.each_standardises else self.spread
        if self.kernel != "gaussian":
            return r or 1.0
        # Where the sides overlap, the nearest row of the other side is too near to be the scale.
        return max((r or 0) / 2, automatic_scale(points, rows, problem))

    def _solve(self, matrix: KernelMatrix, problem: Problem, scale: float) -> tuple[Floats, Floats]:
        """The (L, n) coefficients and the (L,) intercepts. Each value of C starts from the next smaller one's."""
        dual = Dual(matrix, problem.signs)
        coef = np.empty((len(self.rising_C), len(problem.v)))
        intercept = np.empty(len(self.rising_C))
        for point, C in self.rising_C:
            box = C * problem.n * problem.v
            dual.solve(box, _tolerance(box, problem.signs), dual.steps + _MAX_STEPS + 100 * len(box))
            if dual.largest == np.inf:
                raise ValueError(
                    f"the {self.kernel} kernel overflows on X at the scale {scale:g}; "
                    "pass standardize=True or a larger scale"
                )
            if not _is_optimal(dual, box):
                raise ValueError(
                    f"the {self.kernel} kernel at the scale {scale:g}, with C={C:g}, is too ill-conditioned "
                    "on X for its optimum to be found; pass standardize=True, a larger scale or a smaller C"
                )
            coef[point] = dual.coef
            intercept[point] = dual.intercept
        return coef, intercept

    @np.errstate(all="ignore")
    def scores(self, learner: FittedSVM, rows: Integers) -> Floats:
        unit = unit_for(learner.kernel_scale)
        shape = Shape.of(self.kernel, learner.kernel_scale / unit, self.order)
        vectors = learner.frame.applied_to(self.coded[learner.support]) / unit
        X = learner.frame.applied_to(self.coded[rows]) / unit
        scores = np.array([scores_of(shape, vectors, coef, X) for coef in learner.dual_coef])
        return (scores + learner.intercept[:, None]).reshape(*self.path, len(rows))

    def bank(self, learners: list[FittedSVM]) -> KernelBank:
        """The pool of vectors is in order of class, so that a stretch of it concerns few learners."""
        used = np.zeros(len(self.truth), bool)
        for each in learners:
            used[each.support] = True
        pool = np.flatnonzero(used)
        pool = pool[np.argsort(self.truth[pool], kind="stable")]
        place = np.zeros(len(used), np.intp)
        place[pool] = np.arange(len(pool))

        if self.each_standardises:
            mean, scale = np.stack([each.frame for each in learners], axis=1)
        else:
            mean, scale = self.frame
        return KernelBank(
            vectors=self.coded[pool],
            support=[place[each.support] for each in learners],
            dual_coef=[each.dual_coef.reshape(*self.path, -1) for each in learners],
            intercept=np.transpose([each.intercept for each in learners]).reshape(*self.path, -1),
            mean=mean,
            scale=scale,
            kernel_scale=[each.kernel_scale for each in learners],
            kernel=[self.kernel] * len(learners),
            order=[self.order] * len(learners),
            encoding=self.encoding,
            raw=True,
        )


def _tolerance(box: Floats, signs: Floats) -> float:
    """Under a small C the scores vary by about the lighter side's multipliers, and a sigmoid magnifies that."""
    lighter_side = min(box[signs > 0].sum(), box[signs < 0].sum())
    return _TOLERANCE * float(np.clip(lighter_side, 1e-7, 1))  # any less would be lost in rounding margins of 1


def _is_optimal(dual: Dual, box: Floats) -> bool:
    """Where a large kernel's terms cancel, rounding can mislead the solver, so its residuals are worked out again."""
    total = dual.coef.dot(dual.signs)
    rounding = 2.0**-52 * dual.largest * total
    if rounding > _TOLERANCE:
        dual.residual[:] = dual.signs - dual.matrix.times(dual.coef)
        dual.measure(box * dual.signs)
    return bool(dual.violation <= _SLACK and rounding <= 100 * _SLACK and total > 0)


def _check_size(problems: Problems, width: int) -> None:
    table = problems.data.table
    n_rows = len(problems.data.rows)
    if (table.sparse or width > 2 * table.n_columns) and n_rows * width > _MAX_CELLS:
        raise ValueError(
            f"{n_rows} rows by {width} coded columns is too large for KernelSVM, which works on a dense matrix; "
            "pass sparse X with learner=LinearSVM() or learner=sklearn.svm.SVC()"
        )
