"""The built-in binary learners: their settings, and what fitting one gives."""

from typing import Any, ClassVar

import numpy as np

from ...._inputs.arrays import is_sparse
from ...._inputs.checks import flag
from ...._inputs.parameters import positive
from ...._stored import Stored
from ....typing import Floats
from .conditioning import Conditioned, ConditionedSparse, standardisation
from .solvers import Solution, solve_logistic, solve_svm


class LinearLearner(Stored):
    """A fitted binary learner, whose score is ``((x - mean) / scale) @ coef + intercept``.

    Attributes
    ----------
    coef : (p,) array, or (L, p) for a path
        p counts a categorical predictor once for each of its levels.
    intercept : float, or (L,) array
    mean, scale : (p,) arrays
        0 and 1 without standardisation.
    """

    coef: Floats
    intercept: Any
    mean: Floats
    scale: Floats

    def __init__(self, coef: Floats, intercept: Any, mean: Floats, scale: Floats) -> None:
        self._set(coef=coef, intercept=intercept, mean=mean, scale=scale)


class Template(Stored):
    """How to train a binary learner, like MATLAB's templates. Two with the same settings are equal."""

    binary_loss: ClassVar[str]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(self._parameters().values()))


class LinearTemplate(Template):
    """What the two linear learners share."""

    lambdas: float | tuple[float, ...] | None
    standardize: bool

    def _solve(self, data: Conditioned, signs: Floats, c: Floats) -> Solution:
        raise NotImplementedError

    def _configure(self, lambdas: Any, standardize: bool) -> None:
        if lambdas is not None:
            values = positive(lambdas, "lambdas")
            if values.ndim > 1 or not values.size:
                raise ValueError(f"lambdas must be a number or a non-empty sequence, got shape {values.shape}")
            lambdas = tuple(values.tolist()) if values.ndim else float(values)
        self._set(lambdas=lambdas, standardize=flag(standardize, "standardize"))

    def _total_weight(self, n_rows: int) -> Any:
        """The weight of the summed loss beside |beta|^2 / 2: a number, or one for each point of a path."""
        return n_rows if self.lambdas is None else 1 / np.array(self.lambdas)

    @np.errstate(all="ignore")
    def _fit(self, X: Any, signs: Floats, v: Floats) -> tuple[LinearLearner, bool]:
        """Fit to rows whose weights `v` sum to 1, and say whether the solver converged."""
        n, p = X.shape
        mean, scale = standardisation(X, v) if self.standardize else (np.zeros(p), np.ones(p))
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


class LinearSVM(LinearTemplate):
    """A linear support vector machine with an unpenalised bias: libsvm's problem.

    With v the learner's row weights scaled to sum to 1 and n its row count, it minimises
    ``|beta|^2 / 2 + C n sum_i v_i hinge_i``, or, given `lambdas`, ``sum_i v_i hinge_i + lambda |beta|^2 / 2``.

    Parameters
    ----------
    C : float, optional
        MATLAB's ``BoxConstraint``; 1 unless `lambdas` is given.
    lambdas : float or sequence of floats, optional
        A sequence fits a path, and every result gains a leading axis.
    standardize : bool
        Centre and scale the predictors, on each learner's own rows and weights.

    Examples
    --------
    >>> LinearSVM(C=10)
    LinearSVM(C=10.0, lambdas=None, standardize=False)
    """

    binary_loss = "hinge"
    C: float | None

    def __init__(self, *, C: float | None = None, lambdas: Any = None, standardize: bool = False) -> None:
        if C is not None and lambdas is not None:
            raise ValueError("give C or lambdas, not both: each sets the penalty")
        if C is not None and positive(C, "C").ndim:
            raise ValueError(f"C must be one number, got {C!r}; a path takes lambdas=")
        self._set(C=None if C is None else float(C))
        self._configure(lambdas, standardize)

    def _total_weight(self, n_rows: int) -> Any:
        return (self.C or 1) * super()._total_weight(n_rows)

    def _solve(self, data: Conditioned, signs: Floats, c: Floats) -> Solution:
        return solve_svm(data, signs, c)


class LinearLogistic(LinearTemplate):
    """Ridge logistic regression: minimises ``sum_i v_i log(1 + exp(-y_i f_i)) + lambda |beta|^2 / 2``.

    Parameters
    ----------
    lambdas : float or sequence of floats, optional
        By default 1 / n, for a learner of n rows. A sequence fits a path.
    standardize : bool
        As for `LinearSVM`.

    Examples
    --------
    >>> LinearLogistic(lambdas=[0.1, 1])
    LinearLogistic(lambdas=(0.1, 1.0), standardize=False)
    """

    binary_loss = "quadratic"

    def __init__(self, *, lambdas: Any = None, standardize: bool = False) -> None:
        self._configure(lambdas, standardize)

    def _solve(self, data: Conditioned, signs: Floats, c: Floats) -> Solution:
        return solve_logistic(data, (signs + 1) / 2, c)
