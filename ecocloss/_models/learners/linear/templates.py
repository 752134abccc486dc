"""The settings of the linear learners."""

from typing import Any

import numpy as np

from ...._inputs.checks import flag
from ....typing import Vector
from ..problems import Problems
from ..template import BuiltInTemplate, Trainer, path_setting, shape_of_path
from .fit import DenseTrainer, Settings
from .fit_sparse import SparseTrainer
from .solve import Objective

Setting = float | tuple[float, ...] | None


class LinearTemplate(BuiltInTemplate):
    """What the two linear learners share."""

    lambdas: Setting
    standardize: bool
    _C: Setting

    def _configure(self, C: Any, lambdas: Any, standardize: bool) -> None:
        if C is not None and lambdas is not None:
            raise ValueError("give C or lambdas, not both: each sets the penalty")
        self._set(
            _C=None if C is None else path_setting(C, "C"),
            lambdas=None if lambdas is None else path_setting(lambdas, "lambdas"),
            standardize=flag(standardize, "standardize"),
        )
        self._set(path=shape_of_path(self._C or self.lambdas))

    def trainer(self, problems: Problems) -> Trainer[Any]:
        settings = Settings(self._objective, self.standardize, self.path)
        return SparseTrainer(problems, settings) if problems.data.table.sparse else DenseTrainer(problems, settings)

    def _objective(self, n_rows: float) -> Objective:
        totals = n_rows * np.atleast_1d(self._C or 1.0) if self.lambdas is None else 1 / np.atleast_1d(self.lambdas)
        return Objective(logistic=self.gives_log_odds, totals=totals)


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

    C: Setting

    def __init__(
        self, *, C: float | Vector | None = None, lambdas: float | Vector | None = None, standardize: bool = False
    ) -> None:
        self._configure(C, lambdas, standardize)
        self._set(C=self._C)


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

    def __init__(self, *, lambdas: float | Vector | None = None, standardize: bool = False) -> None:
        self._configure(None, lambdas, standardize)
