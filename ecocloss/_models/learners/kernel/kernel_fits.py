"""The settings of a kernel SVM, and training it."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from .... import _kernels
from ...._inputs.arrays import Array, is_sparse
from ...._inputs.checks import flag, option
from ...._inputs.parameters import positive
from ...._kernels.scalar import SparseRows
from ....typing import Floats, Integers, SVMKernel, Vector
from ...moments import Standardisation, moments_of, moments_of_sets
from ...row_sets import RowSets, points_of, workspace
from ..encoding import fit_encoding
from ..linear.conditioning import MAX_CELLS
from ..linear.linear_fits import MAX_RANGE, LinearSVM, Planes, SparseTrainer, fit_planes
from ..problems import Batch, Problems
from ..template import BuiltInTemplate, Setting, Trainer, batch_size, path_setting, shape_of_path
from .dual import MAX_SHARED, WIDE, Duals, Gram, free_residuals, products_of
from .expansion import unit_for
from .kernel_bank import KERNELS, KernelBank, polynomial_order

_TOLERANCE = 1e-5  # on the margins; at libsvm's usual 1e-3 the solver's error shows beside MATLAB's scores
_SLACK = 1e-2  # a fit whose margins are further than this from optimal is refused

_Solution = tuple[Floats, Floats, Floats | None]  # the coef, intercept and slopes of `SVMs`


class KernelSVM(BuiltInTemplate):
    """A kernel support vector machine, like MATLAB's ``templateSVM``.

    Row i has the box constraint ``C n v_i``, with n and v as for `LinearSVM`.

    Parameters
    ----------
    kernel : {"gaussian", "polynomial", "linear"}
        With ``u = x / scale``: ``exp(-|u - v|^2)``, ``(1 + u @ v)^order`` or ``u @ v``. ``"rbf"`` is the Gaussian.
    scale : float or "auto", optional
        MATLAB's ``KernelScale``. ``"auto"`` is MATLAB's rule: for each learner, the median distance from its +1 rows
        to the nearest -1 row. By default it follows r, the root of the summed variances of the columns: a Gaussian
        kernel takes the larger of r / 2 and ``"auto"``, and the others take r.
    C : float or sequence of floats
        MATLAB's ``BoxConstraint``. A sequence fits a path, and every result gains a leading axis.
    order : int
        MATLAB's ``PolynomialOrder``.
    standardize : bool or "once", optional
        True centres and scales the numeric predictors on each learner's own rows and weights, as MATLAB does.
        ``"once"`` does so on all the training rows, and is the default unless a `scale` is given.

    Notes
    -----
    ``scale="auto"`` ignores distances of 0. Of a side with more than 100 rows it takes 100 evenly spaced ones, where
    MATLAB draws a random sample.

    The solver works in float64, until every row's margin is within 1e-5 of an optimum's. A learner of over 1,024 rows
    may stop within 1e-3, which is libsvm's tolerance. A fit is refused if its kernel overflows, or if its margins
    cannot be brought within 0.01 in ten million steps. So is a score that overflows.

    A fit keeps the kernel of at most 4,096 rows at a time, in up to 180 MB for each worker. With many columns, the
    learners also share the products of the rows, in up to 300 MB.

    The linear kernel centres a column that lies very far from 0, even if nothing is standardised. On raw columns of
    very different sizes, one vector along the plane's normal may stand for its support vectors. On sparse X of over
    2^26 cells it gives linear learners, which have ``coef`` and no support vectors.

    Examples
    --------
    >>> KernelSVM(kernel="polynomial", order=2)
    KernelSVM(kernel='polynomial', scale=None, C=1.0, order=2, standardize=None)
    """

    kernel: SVMKernel
    scale: float | Literal["auto"] | None
    C: Setting
    order: int
    standardize: bool | Literal["once"] | None

    def __init__(
        self,
        *,
        kernel: SVMKernel | Literal["rbf"] = "gaussian",
        scale: float | Literal["auto"] | None = None,
        C: float | Vector = 1.0,
        order: int = 3,
        standardize: bool | Literal["once"] | None = None,
    ) -> None:
        name = option(kernel, "kernel", (*KERNELS, "rbf"))
        if isinstance(scale, str):
            scale = option(scale, "scale", ["auto"], ", a number or None")
        elif scale is not None:
            scale = float(positive(scale, "scale", ()))
        if isinstance(standardize, str):
            standardize = option(standardize, "standardize", ["once"], ", True, False or None")
        elif standardize is not None:
            standardize = flag(standardize, "standardize")
        self._set(
            kernel="gaussian" if name == "rbf" else name,
            scale=scale,
            C=path_setting(C, "C"),
            order=polynomial_order(order),
            standardize=standardize,
        )
        self._set(path=shape_of_path(self.C))

    @property
    def standardises_once(self) -> bool:
        return self.standardize == "once" or (self.standardize is None and self.scale is None)

    def trainer(self, problems: Problems) -> Trainer[Any]:
        if self.kernel != "linear":
            return KernelTrainer(problems, self)
        table = problems.data.table
        if table.sparse and _is_too_large(problems, table.n_columns, KernelTrainer.max_cells):
            return SparseLinearKernelTrainer(problems, self)
        return LinearKernelTrainer(problems, self)


class SVMs(NamedTuple):
    """Fitted learners, each with a coefficient for every one of its rows."""

    support: RowSets
    coef: Floats  # (L, N), along the support
    intercept: Floats  # (L, B)
    kernel_scale: Floats  # (B,)
    frames: Floats | None  # (2, B, p): the means and scales, if each learner has its own
    slopes: Floats | None  # (L, B, p), under a linear kernel: the coefficients of the rows as it sees them

    def take(self, learners: Integers) -> "SVMs":
        support, places = self.support.subset(learners)
        return SVMs(
            support,
            self.coef[:, places],
            self.intercept[:, learners],
            self.kernel_scale[learners],
            None if self.frames is None else self.frames[:, learners],
            None if self.slopes is None else self.slopes[:, learners],
        )

    def spliced(self, other: "SVMs", learners: Integers, where: Array) -> "SVMs":
        def merged(own: Any, others: Any, places: Integers, wanted: Array) -> Floats:
            values = own.copy()
            values[:, places] = np.where(wanted, others, own[:, places])
            return values

        support, places = self.support.subset(learners)
        return self._replace(
            coef=merged(self.coef, other.coef, places, support.spread(where)),
            intercept=merged(self.intercept, other.intercept, learners, where),
            slopes=None if self.slopes is None else merged(self.slopes, other.slopes, learners, where[..., None]),
        )


class KernelTrainer(Trainer[SVMs]):
    max_cells = 1 << 26  # of the dense matrix that sparse or categorical predictors may grow into

    @np.errstate(all="ignore")
    def __init__(self, problems: Problems, template: KernelSVM) -> None:
        self.template = template
        self.gaussian = template.kernel == "gaussian"
        data = problems.data
        self.truth = data.truth
        self._check_size(problems, data.table.n_columns)
        self.encoding, code = fit_encoding(data, problems.omit, MAX_RANGE)
        self._check_size(problems, self.encoding.width)
        coded = code()
        self.coded = np.require(coded.toarray() if is_sparse(coded) else coded, np.float64, ["C", "A"])

        # Unless each learner standardises, they all see the same X, and whatever depends on that is done once.
        self.frame = Standardisation.identity(self.encoding.width)
        self.products = None
        if template.standardize is not True and (template.standardises_once or template.scale is None):
            moments = moments_of(self.coded, data.weights, data.counts)
            if template.standardises_once:
                self.frame = Standardisation.of(moments, self.encoding.indicators)
            self.radius = _radius(moments.deviation / self.frame.scale)
        if template.kernel == "linear" and not (template.standardize or template.standardises_once):
            # An offset only moves the intercept, where a large one would cancel.
            far = np.abs(self.coded[0]) > 1000 * np.ptp(self.coded, axis=0)
            self.frame = self.frame._replace(mean=np.where(far, self.coded[0], 0))
        self.X = points_of(self.frame.applied_to(self.coded))
        n, p = self.coded.shape
        may_share = template.standardize is not True and template.kernel != "linear"
        if may_share and problems.overlap and n <= MAX_SHARED and p >= WIDE:
            self.products = products_of(self.X.matrix, centred=self.gaussian)

    def _check_size(self, problems: Problems, width: int) -> None:
        if _is_too_large(problems, width, self.max_cells):
            raise ValueError(
                f"{len(problems.data.rows)} rows by {width} coded columns is too large for KernelSVM, which works on "
                "a dense matrix; pass sparse X with learner=LinearSVM() or learner=sklearn.svm.SVC()"
            )

    def batch_size(self, sizes: Floats) -> int:
        """A row meets about one in ten of the others, which costs what 20 passes of a linear solver over them do."""
        width = self.encoding.width
        most = max((1 << 22) // int(sizes.max() * width), 1)  # so that their own copies of the rows take at most 32 MB
        return min(batch_size(sizes, width * (1 + sizes.mean() / 200)), most)

    @np.errstate(all="ignore")
    def fit(self, batch: Batch, like: SVMs | None = None) -> SVMs:
        scales, frames = self._choose(batch) if like is None else (like.kernel_scale, like.frames)
        gram, sets = self._gram(batch, scales, frames)
        totals = np.outer(batch.n, self.template.C)
        coef, intercept, slopes = self._solve(gram, sets, batch, totals, scales)
        return SVMs(batch, coef, intercept, scales, frames, slopes)

    def _choose(self, batch: Batch) -> tuple[Floats, Floats | None]:
        """The learners' kernel scales and frames."""
        scale = self.template.scale
        frames = None
        if self.template.standardize is True:
            moments = moments_of_sets(self.X, batch, batch.v, batch.counts)
            frames = np.array(Standardisation.of(moments, self.encoding.indicators))
        if isinstance(scale, float):
            return np.full(len(batch), scale), frames
        if scale is None:
            radius = np.full(len(batch), self.radius) if frames is None else _radius(moments.deviation / frames[1])
            if not self.gaussian:
                return np.where(radius > 0, radius, 1), frames
        gram, sets = self._gram(batch, np.ones(len(batch)), frames)
        problems = sets.starts, sets.rows, batch.signs, batch.counts
        automatic = _kernels.solvers.automatic_scales(gram.X, *problems, workspace())
        # Where the sides overlap, the nearest row of the other side is too near to be the scale.
        return automatic if scale == "auto" else np.fmax(radius / 2, automatic), frames

    def _gram(self, sets: RowSets, scales: Floats, frames: Floats | None) -> tuple[Gram, RowSets]:
        """The learners' kernels on some of the training rows, and the places of those in the `Gram`'s X."""
        units = _units(scales)
        shapes = np.empty((len(scales), 3))
        shapes[:] = (1, 1, self.template.order) if self.template.kernel == "polynomial" else (1, 0, 1)
        shapes[:, 0] = (units / scales) ** 2 * (-1 / math.log(2) if self.gaussian else 1)
        if frames is None and (units == 1).all():
            return Gram(self.X, self.products, self.gaussian, shapes), sets
        own = self.X.matrix[sets.rows]
        if frames is not None:
            own -= frames[0].repeat(sets.sizes, axis=0)
            own /= frames[1].repeat(sets.sizes, axis=0)
        if (units != 1).any():
            own /= sets.spread(units)[:, None]
        return Gram(points_of(own), None, self.gaussian, shapes), RowSets(sets.starts, np.arange(len(own)))

    def _solve(self, gram: Gram, sets: RowSets, batch: Batch, totals: Floats, scales: Floats) -> _Solution:
        """Each value of C starts from the next smaller one's solution."""
        rising = totals[0].argsort()
        totals = np.ascontiguousarray(totals.T[rising])
        bounds = batch.spread(totals) * (batch.v * batch.signs)
        # Under a small C the scores vary by about the lighter side's multipliers, and a sigmoid magnifies that. A
        # tolerance under 1e-12 would be lost in rounding margins of 1.
        lighter_side = totals * batch.side_sums(batch.v).reshape(-1, 2).min(axis=1)
        duals = gram.solve(sets, bounds, _TOLERANCE * lighter_side.clip(1e-7, 1))
        duals, optimal = _checked(duals, gram, sets, bounds)
        if not optimal.all():
            point, j = np.argwhere(~optimal)[0]
            C = np.atleast_1d(self.template.C)[rising[point]]
            raise self._refusal(scales[j], C, overflows=duals.largest[point, j] == np.inf)
        given = rising.argsort()
        # If a range of intercepts is optimal, this is its middle, as in MATLAB and libsvm.
        return duals.coef[given], ((duals.top + duals.bottom) / 2)[given], None

    def _refusal(self, scale: float, C: float, *, overflows: bool) -> ValueError:
        template = self.template
        advice = "" if template.standardize or template.standardises_once else "standardize=True, or "
        if overflows:
            return ValueError(
                f"the {template.kernel} kernel overflows on X at the scale {scale:g}; pass {advice}a larger scale"
            )
        return ValueError(
            f"the {template.kernel} kernel at the scale {scale:g}, with C={C:g}, is too ill-conditioned on X for its "
            f"optimum to be found; pass {advice}a larger scale or a smaller C"
        )

    @np.errstate(all="ignore")
    def scores(self, learners: SVMs, sets: RowSets) -> Floats:
        support, coef = learners.support.in_use(learners.coef)
        vectors, support = self._gram(support, learners.kernel_scale, learners.frames)
        gram, places = self._gram(sets, learners.kernel_scale, learners.frames)
        sums = gram.sums(places, vectors, support, coef)
        return sums + sets.spread(learners.intercept)

    def compact(self, learners: SVMs) -> SVMs:
        support, coef = learners.support.in_use(learners.coef)
        return learners._replace(support=support, coef=coef)

    def _vectors(self, rows: Integers) -> tuple[Floats, Integers]:
        """The distinct rows, and the place of each. In order of class, a stretch of them concerns few learners."""
        used = np.zeros(len(self.truth), bool)
        used[rows] = True
        pool = np.flatnonzero(used)
        pool = pool[np.argsort(self.truth[pool], kind="stable")]
        place = np.zeros(len(used), np.intp)
        place[pool] = np.arange(len(pool))
        return self.coded[pool], place[rows]

    def _terms(self, learners: SVMs) -> tuple[Floats, list[Integers], list[Floats]]:
        """The pool of vectors, and each learner's places in it and (L, m) coefficients."""
        vectors, places = self._vectors(learners.support.rows)
        spans = list(map(learners.support.span, range(len(learners.support))))
        return vectors, [places[own] for own in spans], [learners.coef[:, own] for own in spans]

    def bank(self, parts: list[SVMs]) -> KernelBank:
        supports, coef, intercept, scales, frames, slopes = zip(*parts)
        learners = SVMs(
            RowSets.joined(supports),
            np.hstack(coef),
            np.hstack(intercept),
            np.hstack(scales),
            None if frames[0] is None else np.hstack(frames),
            None if slopes[0] is None else np.hstack(slopes),
        )
        template = self.template
        vectors, support, dual_coef = self._terms(learners)
        mean, scale = self.frame if learners.frames is None else learners.frames
        return KernelBank(
            vectors=vectors,
            support=support,
            dual_coef=dual_coef if template.path else [each[0] for each in dual_coef],
            intercept=learners.intercept.reshape(*template.path, -1),
            mean=mean,
            scale=scale,
            kernel_scale=learners.kernel_scale,
            kernel=[template.kernel] * len(support),
            order=[template.order] * len(support),
            encoding=self.encoding,
            raw=True,
        )


def _radius(deviations: Floats) -> Floats:
    """The root of the summed variances of the columns."""
    return np.hypot.reduce(deviations, axis=-1)


def _units(scales: Floats) -> Floats:
    ordinary = unit_for(scales.min()) == unit_for(scales.max()) == 1
    return np.ones(len(scales)) if ordinary else np.array(list(map(unit_for, scales)))


def _is_too_large(problems: Problems, width: int, max_cells: int) -> bool:
    table = problems.data.table
    return (table.sparse or width > 2 * table.n_columns) and len(problems.data.rows) * width > max_cells


def _checked(duals: Duals, gram: Gram, sets: RowSets, bounds: Floats) -> tuple[Duals, Array]:
    """The duals, and which of them are optimal.

    Where a large kernel's terms cancel, rounding can mislead the solver, so its residuals are worked out again.
    """
    total = sets.sums(np.abs(duals.coef))
    rounding = 2.0**-52 * duals.largest * total
    doubtful = rounding > _TOLERANCE
    if doubtful.any():
        residual = np.copysign(1, bounds) - gram.sums(sets, gram, sets, duals.coef)
        rising, falling = free_residuals(bounds, duals.coef, residual)
        top = np.where(doubtful, sets.reduce(np.maximum, rising), duals.top)
        duals = duals._replace(top=top, bottom=np.where(doubtful, sets.reduce(np.minimum, falling), duals.bottom))
    return duals, (duals.top - duals.bottom <= _SLACK) & (rounding <= 100 * _SLACK) & (total > 0)


class LinearKernelTrainer(KernelTrainer):
    """A linear kernel makes a linear SVM, with C divided by the square of the scale, and so it has that solver."""

    max_cells = MAX_CELLS

    def _solve(self, gram: Gram, sets: RowSets, batch: Batch, totals: Floats, scales: Floats) -> _Solution:
        def refusal(*_: float) -> ValueError:
            return self._refusal(scales.min(), np.max(self.template.C), overflows=False)

        gains = gram.shapes[:, 0]
        alpha = np.empty((totals.shape[1], len(sets.rows)))
        problems = Batch(sets, batch.signs, batch.v, batch.counts, batch.n)
        planes = fit_planes(gram.X, problems, totals * gains[:, None], "hinge", refusal, alpha=alpha)
        slopes = planes.coef.reshape(len(alpha), len(batch), -1)
        alpha *= batch.signs

        # On ill-scaled columns the multipliers have too few digits to add up to the plane. They are then dropped.
        columns = gram.X.matrix[sets.rows].T
        peaks = sets.reduce(np.maximum, np.abs(columns))
        for point, weights in enumerate(alpha):
            terms = columns * weights
            errors = np.abs(sets.sums(terms) - slopes[point].T) + 2.0**-52 * sets.sums(np.abs(terms))
            alpha[point] *= sets.spread((errors * peaks).sum(axis=0) < 10 * _TOLERANCE)
        return alpha / sets.spread(gains), planes.intercept, slopes

    @np.errstate(all="ignore")
    def scores(self, learners: SVMs, sets: RowSets) -> Floats:
        gram, places = self._gram(sets, learners.kernel_scale, learners.frames)
        columns = RowSets.repeated(np.arange(self.encoding.width, dtype=np.int32), len(sets))
        slopes = np.reshape(learners.slopes, (len(learners.coef), -1))  # type: ignore[arg-type]
        planes = Planes(columns, slopes, learners.intercept, Standardisation.identity(slopes.shape[1]))
        return planes.scores(gram.X, places)

    @np.errstate(all="ignore")
    def _terms(self, learners: SVMs) -> tuple[Floats, list[Integers], list[Floats]]:
        """Where the multipliers were dropped, a vector along the plane's normal stands for them."""
        vectors, support, coef = super()._terms(learners)
        normals: list[Floats] = []
        for point, j in np.argwhere(learners.support.sums(np.abs(learners.coef)) == 0):
            mean, scale = self.frame if learners.frames is None else learners.frames[:, j]
            kernel_scale = learners.kernel_scale[j]
            unit = unit_for(kernel_scale)
            normal = learners.slopes[point, j]  # type: ignore[index]
            # It is so long that adding the mean, which the bank takes off again, costs it no digits.
            length = 2.0**60 * max(np.abs(mean / scale).max() / unit, 1) / (np.abs(normal).max() or 1)
            weights = np.zeros((len(coef[j]), 1))
            weights[point] = (kernel_scale / unit) ** 2 / length * normal.any()
            support[j] = np.append(support[j], len(vectors) + len(normals))
            coef[j] = np.hstack([coef[j], weights])
            normals.append(mean + scale * unit * (normal * length))
        return np.vstack([vectors, *normals]), support, coef


class SparseLinearKernelTrainer(SparseTrainer):
    """For sparse rows that would be too large if dense. It makes linear learners, which need no support vectors."""

    @np.errstate(all="ignore")
    def __init__(self, problems: Problems, kernel: KernelSVM) -> None:
        super().__init__(problems, LinearSVM(C=kernel.C, standardize=kernel.standardize is True))
        self.kernel = kernel
        self.scale = np.ones(len(self.columns))
        deviations = moments_of(self.X.matrix, problems.data.weights, problems.data.counts).deviation
        if kernel.standardises_once:  # centring would only move the intercept
            self.scale = np.where(deviations > 0, deviations, 1)
            self.use(_divided(self.X.matrix, self.scale))
        self.radius = _radius(deviations / self.scale) or 1.0

    def totals(self, batch: Batch) -> Floats:
        scale = self.kernel.scale
        if scale == "auto" or (scale is None and self.template.standardize):
            scales = np.array([self._own_scale(batch.take(np.array([j]))) for j in range(len(batch))])
            return super().totals(batch) / scales[:, None] ** 2
        return super().totals(batch) / (scale or self.radius) ** 2

    def _own_scale(self, learner: Batch) -> float:
        X = self.X
        if self.template.standardize:
            deviations = moments_of_sets(X, learner, learner.v, learner.counts).deviation[0]
            if self.kernel.scale is None:
                return math.sqrt(np.count_nonzero(deviations)) or 1.0
            X = points_of(_divided(X.matrix, np.where(deviations > 0, deviations, 1)))
        problem = learner.starts, learner.rows, learner.signs, learner.counts
        return float(_kernels.solvers.automatic_scales(X, *problem, workspace())[0])

    def compact(self, learners: Planes) -> Any:
        return super().compact(learners._replace(coef=learners.coef / self.scale[learners.columns.rows]))


def _divided(X: SparseRows, scale: Floats) -> SparseRows:
    return SparseRows(X.indptr, X.indices, X.data / scale[X.indices], X.shape[1])
