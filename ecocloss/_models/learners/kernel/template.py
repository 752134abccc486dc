"""The settings of a kernel SVM."""

from typing import Literal

from ...._inputs.checks import flag, option
from ...._inputs.parameters import positive
from ....typing import SVMKernel, Vector
from ..problems import Problems
from ..template import BuiltInTemplate, path_setting, shape_of_path
from .fit import KernelTrainer
from .kernel_bank import KERNELS, polynomial_order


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
    standardize : bool, optional
        True centres and scales the numeric predictors on each learner's own rows and weights, as MATLAB does. By
        default they are standardised once, on all the training rows, unless a `scale` is given.

    Examples
    --------
    >>> KernelSVM(kernel="polynomial", order=2)
    KernelSVM(kernel='polynomial', scale=None, C=1.0, order=2, standardize=None)
    """

    kernel: SVMKernel
    scale: float | Literal["auto"] | None
    C: float | tuple[float, ...]
    order: int
    standardize: bool | None

    def __init__(
        self,
        *,
        kernel: SVMKernel | Literal["rbf"] = "gaussian",
        scale: float | Literal["auto"] | None = None,
        C: float | Vector = 1.0,
        order: int = 3,
        standardize: bool | None = None,
    ) -> None:
        name = option(kernel, "kernel", (*KERNELS, "rbf"))
        if isinstance(scale, str):
            scale = option(scale, "scale", ["auto"], ", a number or None")
        elif scale is not None:
            scale = float(positive(scale, "scale", ()))
        self._set(
            kernel="gaussian" if name == "rbf" else name,
            scale=scale,
            C=path_setting(C, "C"),
            order=polynomial_order(order),
            standardize=None if standardize is None else flag(standardize, "standardize"),
        )
        self._set(path=shape_of_path(self.C))

    def trainer(self, problems: Problems) -> KernelTrainer:
        return KernelTrainer(
            problems, kernel=self.kernel, scale=self.scale, C=self.C, order=self.order, standardize=self.standardize
        )
