"""The built-in binary learners: their settings, and what fitting one gives."""

from typing import Any

import numpy as np

from ...._inputs.checks import flag
from ...._inputs.parameters import positive
from ....typing import Floats
from ..problems import Problems
from ..template import BuiltInTemplate
from .conditioning import Conditioned
from .fit import LinearTrainer
from .solvers import Solution, solve_logistic, solve_svm


class LinearTemplate(BuiltInTemplate):
    """What the two linear learners share."""

    lambdas: float | tuple[float, ...] | None
    standardize: bool

    def _solve(self, data: Conditioned, signs: Floats, c: Floats) -> Solution:
        raise NotImplementedError

    def trainer(self, problems: Problems) -> LinearTrainer:
        return LinearTrainer(problems, self._solve, self._total_weight, self.standardize)

    def _configure(self, lambdas: Any, standardize: bool) -> None:
        if lambdas is not None:
            values = positive(lambdas, "lambdas")
            if values.ndim > 1 or not values.size:
                raise ValueError(f"lambdas must be a number or a non-empty sequence, got shape {values.shape}")
            lambdas = tuple(values.tolist()) if values.ndim else float(values)
        self._set(path=np.shape(lambdas))
        self._set(lambdas=lambdas, standardize=flag(standardize, "standardize"))

    def _total_weight(self, n_rows: float) -> Any:
        """The weight of the summed loss beside |beta|^2 / 2: a number, or one for each point of a path."""
        return n_rows if self.lambdas is None else 1 / np.array(self.lambdas)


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

    C: float | None

    def __init__(self, *, C: float | None = None, lambdas: Any = None, standardize: bool = False) -> None:
        if C is not None and lambdas is not None:
            raise ValueError("give C or lambdas, not both: each sets the penalty")
        if C is not None and positive(C, "C").ndim:
            raise ValueError(f"C must be one number, got {C!r}; a path takes lambdas=")
        self._set(C=None if C is None else float(C))
        self._configure(lambdas, standardize)

    def _total_weight(self, n_rows: float) -> Any:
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

    gives_log_odds = True

    def __init__(self, *, lambdas: Any = None, standardize: bool = False) -> None:
        self._configure(lambdas, standardize)

    def _solve(self, data: Conditioned, signs: Floats, c: Floats) -> Solution:
        return solve_logistic(data, (signs + 1) / 2, c)
