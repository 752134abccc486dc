"""The linear SVM by the solver of the kernel SVMs, whose steps cost nothing for each column."""

import numpy as np

from .... import _kernels
from ...._kernels.scalar import SparseRows
from ....typing import Floats, Integers
from ..kernel.dual import Dual
from ..kernel.expansion import Shape
from ..kernel.matrix import Kernel, KernelMatrix
from .methods import GAP, Design, Method, Plane, certified_hinge

_LINEAR = Shape.of("linear", 1, 1)


class ByPairs(Method):
    """It needs many steps if the columns differ much in size. The rows' `products` may be known already."""

    def __init__(self, X: Design, signs: Floats, max_steps: int, products: Floats | None = None) -> None:
        self.X = X
        self.signs = signs
        self.max_steps = max_steps
        kernel = (
            _SparseKernel(X) if isinstance(X, SparseRows) else KernelMatrix(X, np.arange(len(X)), _LINEAR, products)
        )
        self.dual = Dual(kernel, signs)

    def solve(self, c: Floats) -> Plane | None:
        dual = self.dual
        max_steps = dual.steps + self.max_steps
        for tolerance in (1e-5, 1e-7, 1e-9):
            dual.solve(c, tolerance, max_steps)
            plane = certified_hinge(self.X, self.signs, c, dual.coef @ self.X, dual.coef * self.signs, GAP)
            if plane is not None:
                return plane
        return None


class _SparseKernel(Kernel):
    grows_cheaply = True

    def __init__(self, X: SparseRows) -> None:
        self.X = X

    def solver(self, among: Integers | slice) -> "_kernels.vector.PairSolver":
        part, _ = self.X.take(np.arange(self.X.shape[0])[among])
        n = part.shape[0]
        products = np.zeros((n, n))
        part.add_product(part.transposed(), products)
        return _kernels.vector.PairSolver(products, True, np.arange(n), False, _LINEAR.numbers)

    def times(self, coef: Floats) -> Floats:
        return self.X @ (coef @ self.X)
