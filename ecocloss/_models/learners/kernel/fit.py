"""Training kernel SVMs, with scikit-learn's libsvm."""

from typing import Any, Literal, NamedTuple

import numpy as np

from ...._inputs.arrays import Array, is_sparse
from ...._inputs.checks import flag, listing, needing, option, warn
from ...._inputs.parameters import positive
from ....typing import Floats, Integers, SVMKernel
from ..encoding import Encoding, fit_encoding
from ..problems import Problem, Problems
from ..standardising import standardisation
from ..template import BuiltInTemplate, Trainer
from .bank import KERNELS, KernelBank, polynomial_order

_MAX_CELLS = 1 << 26  # of the dense matrix that sparse or categorical predictors may grow into
_WIDE, _MAX_GRAM = 64, 4096  # columns from which, and rows up to which, BLAS computes the kernel and not libsvm
_LARGE = 1e4  # a polynomial kernel beyond this has to be centred, or float32 blurs the margin
_SAMPLE = 100  # rows a side, for the automatic scale
_TOLERANCE = 1e-5  # on the margins; at libsvm's usual 1e-3 the solver's error shows beside MATLAB's scores
_SLACK = 0.05  # a margin that is further than this from optimal is reported


class KernelSVM(BuiltInTemplate):
    """A kernel support vector machine, like MATLAB's ``templateSVM``. Fitting one needs scikit-learn.

    Row i has the box constraint ``C n v_i``, with n and v as for `LinearSVM`.

    Parameters
    ----------
    kernel : {"gaussian", "polynomial", "linear"}
        With ``u = x / scale``: ``exp(-|u - v|^2)``, ``(1 + u @ v)^order`` or ``u @ v``.
    scale : float or "auto"
        MATLAB's ``KernelScale``. ``"auto"`` is, for each learner, the median distance from its +1 rows to
        the nearest -1 row, among up to 100 evenly spaced rows a side and ignoring distances of 0.
    C : float
        MATLAB's ``BoxConstraint``.
    order : int
        MATLAB's ``PolynomialOrder``.
    standardize : bool
        First centre and scale the predictors, on each learner's own rows and weights.

    Examples
    --------
    >>> KernelSVM(kernel="polynomial", order=2)
    KernelSVM(kernel='polynomial', scale='auto', C=1.0, order=2, standardize=False)
    """

    kernel: SVMKernel
    scale: float | Literal["auto"]
    C: float
    order: int
    standardize: bool

    def __init__(
        self,
        *,
        kernel: SVMKernel = "gaussian",
        scale: float | Literal["auto"] = "auto",
        C: float = 1.0,
        order: int = 3,
        standardize: bool = False,
    ) -> None:
        self._set(
            kernel=option(kernel, "kernel", KERNELS),
            scale=option(scale, "scale", ["auto"], " or a number")
            if isinstance(scale, str)
            else float(positive(scale, "scale", ())),
            C=float(positive(C, "C", ())),
            order=polynomial_order(order),
            standardize=flag(standardize, "standardize"),
        )

    def trainer(self, problems: Problems) -> "KernelTrainer":
        return KernelTrainer(self, problems)


class _Fitted(NamedTuple):
    support: Integers  # among the training set's rows
    dual_coef: Floats
    intercept: float
    mean: Floats
    scale: Floats
    kernel_scale: float
    optimal: bool = True


class KernelTrainer(Trainer[_Fitted]):
    """A `Trainer` of `KernelSVM` learners."""

    def __init__(self, settings: KernelSVM, problems: Problems) -> None:
        with needing("scikit-learn", "sklearn", "fitting a KernelSVM"):
            import sklearn  # noqa: F401
        self.settings, data = settings, problems.data
        _check_size(problems, data.table.n_columns)
        self.encoding = fit_encoding(data, problems.omit, 1e300)
        _check_size(problems, self.encoding.width)
        coded = self.encoding.encode(data.kept_table(), slice(None))[0]
        self.coded = np.asarray(coded.toarray() if is_sparse(coded) else coded, np.float64)
        self.truth, self.plain = data.truth, Encoding.plain(self.encoding.width)
        # Nothing is random; but without this, scikit-learn would draw from NumPy's global generator.
        self.random = np.random.RandomState(0)

    @np.errstate(all="ignore")
    def fit(self, problem: Problem, like: _Fitted | None = None) -> _Fitted:
        settings, (rows, signs, v, n, _) = self.settings, problem
        Z = self.coded[rows]
        mean, scale = np.zeros(Z.shape[1]), np.ones(Z.shape[1])
        if settings.standardize:
            mean, scale = standardisation(Z, v, problem.counts, self.encoding.indicators)
            Z = (Z - mean) / scale
        elif settings.kernel == "linear":  # an offset only moves the intercept, where a large one would cancel
            mean = np.where(np.abs(Z[0]) > 1000 * np.ptp(Z, axis=0), Z[0], 0)
            Z -= mean
        width = settings.scale if like is None else like.kernel_scale
        width = automatic_scale(Z, signs) if isinstance(width, str) else width

        # libsvm expands squared distances and keeps its kernel in float32, so it gets small numbers.
        centre = Z.mean(axis=0) if settings.kernel == "linear" else 0
        U = _drawn_together(Z, width) if settings.kernel == "gaussian" else (Z - centre) / width
        power = settings.order if settings.kernel == "polynomial" else 1
        if not (largest := (1 + np.einsum("ij,ij->i", U, U).max()) ** power) < 1e38:
            raise ValueError(
                f"the {settings.kernel} kernel overflows on X at the scale {width:g}; "
                "pass standardize=True or a larger scale"
            )
        box = settings.C * n * v
        by_blas = len(U) <= _MAX_GRAM and (U.shape[1] >= _WIDE or (power > 1 and largest > _LARGE))
        gram, means = _centred_gram(U, settings) if by_blas else (None, np.zeros(len(U)))
        support, coef, own_intercept, finished = _solve(U, gram, signs, box, settings, self.random)
        moved = U[support] @ (centre / width) if settings.kernel == "linear" else 0
        intercept = own_intercept - float(coef @ (moved + means[support]))
        fitted = _Fitted(rows[support], coef, intercept, mean, scale, width)

        alpha = np.zeros(len(rows))
        alpha[support] = np.abs(coef)
        can_fall, can_rise = alpha > 1e-9 * np.minimum(box, alpha.max()), alpha < box * (1 - 1e-9)
        blur = 2.0**-24 * alpha.sum() * (1 if settings.kernel == "gaussian" else largest)  # the most that float32 does
        if finished and blur < _SLACK / 2 and (can_fall & can_rise).any():
            return fitted
        scores = self.scores(fitted, rows) if gram is None else coef @ gram[support] + own_intercept
        shift, optimal = _check_margins(signs - scores, signs, can_fall, can_rise)
        return fitted._replace(intercept=intercept + shift, optimal=optimal)

    def scores(self, fitted: _Fitted, rows: Integers) -> Floats:
        return self._pooled([fitted], self.plain).expansion.scores(self.coded[rows])[:, 0]

    def bank(self, fitted: list[_Fitted]) -> KernelBank:
        if stopped := [j for j, each in enumerate(fitted) if not each.optimal]:
            warn(
                f"the solver stopped short of the optimum for learners {listing(stopped)}; "
                "try standardize=True, a larger scale or a smaller C",
                RuntimeWarning,
            )
        return self._pooled(fitted, self.encoding)

    def _pooled(self, fitted: list[_Fitted], encoding: Encoding) -> KernelBank:
        """The pool is in order of class, so that a stretch of it concerns few learners."""
        support, coef, intercept, mean, scale, widths, _ = zip(*fitted)
        used, places = np.unique(np.concatenate(support), return_inverse=True)
        order, B = np.argsort(self.truth[used], kind="stable"), len(fitted)
        places = np.argsort(order).astype(np.min_scalar_type(len(used)))[places]
        moments: Any = (mean, scale) if (raw := self.settings.standardize or bool(np.any(mean))) else (0, 1)
        return KernelBank(
            self.coded[used[order]],
            np.split(places, np.cumsum(list(map(len, support)))[:-1]),
            coef,
            intercept,
            moments[0],
            moments[1],
            widths,
            [self.settings.kernel] * B,
            [self.settings.order] * B,
            encoding,
            raw=raw,
        )


def automatic_scale(Z: Floats, signs: Floats) -> float:
    """The median distance from a +1 row to the nearest -1 row that differs from it; 1 if none does."""
    from scipy.spatial.distance import cdist

    sides = np.flatnonzero(signs > 0), np.flatnonzero(signs < 0)
    plus, minus = (
        Z[rows[np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE)).round().astype(int)]] for rows in sides
    )
    unit = np.ldexp(1.0, np.frexp(np.ptp(np.r_[plus, minus], axis=0).max())[1])  # so that no square overflows
    distances = cdist(plus / unit, minus / unit)
    nearest = distances.min(axis=1, where=distances > 0, initial=np.inf)
    return float(np.median(nearest[nearest < np.inf]) * unit) if nearest.min() < np.inf else 1.0


def _centred_gram(U: Floats, settings: KernelSVM) -> tuple[Floats, Floats]:
    """The kernel between all the rows, at the scale 1, about their mean in feature space; and its rows' old means.

    Centring only moves the intercept, and leaves float32 more digits for the differences.
    """
    gram = U @ U.T
    if settings.kernel == "gaussian":
        halves = gram.diagonal() / 2
        gram -= halves
        gram -= halves[:, None]
        gram *= 2
        return np.exp(gram, out=gram), np.zeros(len(U))  # at most 1, so it is left as it is
    if settings.kernel == "polynomial":
        gram += 1
        gram **= settings.order
    means = gram.mean(axis=0)
    gram -= means
    gram -= (means - means.mean())[:, None]
    return gram, means


def _solve(
    U: Floats, gram: Floats | None, signs: Floats, box: Floats, settings: KernelSVM, random: Any
) -> tuple[Integers, Floats, float, bool]:
    """The support vectors' rows, their signed coefficients, the intercept, and whether libsvm finished."""
    from sklearn import config_context
    from sklearn.svm import SVC

    names = {"gaussian": "rbf", "polynomial": "poly", "linear": "linear"}
    solver = SVC(
        kernel=names[settings.kernel] if gram is None else "precomputed",
        gamma=1.0,
        coef0=1.0,
        degree=settings.order,
        tol=_TOLERANCE,
        max_iter=max(10**7, 100 * len(U)),  # libsvm's own limit, which scikit-learn lifts
        random_state=random,
    )
    with config_context(assume_finite=True, skip_parameter_validation=True):
        solver.fit(U if gram is None else gram, signs > 0, sample_weight=box)
    return solver.support_, solver.dual_coef_[0], solver.intercept_[0], solver.fit_status_ == 0


def _check_margins(residuals: Floats, signs: Floats, can_fall: Array, can_rise: Array) -> tuple[float, bool]:
    """What to add to the intercept, and whether the conditions for an optimum then hold.

    If every alpha is at a bound, a range of intercepts is optimal and MATLAB takes its middle. So does libsvm,
    but it takes an end when rounding leaves one alpha a hair inside its box.
    """
    low = residuals[np.where(signs > 0, can_rise, can_fall)].max(initial=-np.inf)
    high = residuals[np.where(signs > 0, can_fall, can_rise)].min(initial=np.inf)
    shift = (low + high) / 2 if not (can_fall & can_rise).any() and np.isfinite(low + high) else 0.0
    return shift, bool(low - _SLACK <= shift <= high + _SLACK)


def _drawn_together(Z: Floats, width: float) -> Floats:
    """Rows near 0 whose Gaussian kernel at the scale 1 is Z's at `width`."""
    U = Z - Z[0]
    U /= width
    for j in np.flatnonzero(np.abs(U).max(axis=0) > 1000) if max(U.max(), -U.min()) > 1000 else ():
        order = Z[:, j].argsort()
        steps = np.diff(Z[order, j], prepend=Z[order[0], j]) / width
        U[order, j] = np.minimum(steps, 30).cumsum()  # across any wider gap the kernel is 0 all the same
    return U


def _check_size(problems: Problems, width: int) -> None:
    table, n_rows = problems.data.table, len(problems.data.rows)
    if (table.sparse or width > 2 * table.n_columns) and n_rows * width > _MAX_CELLS:
        raise ValueError(
            f"{n_rows} rows by {width} coded columns is too large for KernelSVM, which works on a dense matrix; "
            "pass sparse X with learner=sklearn.svm.SVC()"
        )
