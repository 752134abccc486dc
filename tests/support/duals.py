"""Two-class problems for the kernel SVM's solver, and their kernels in plain NumPy."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st


class Case(NamedTuple):
    X: np.ndarray
    signs: np.ndarray
    box: np.ndarray
    kernel: str
    scale: float

    def gram(self):
        U = self.X / self.scale
        if self.kernel == "gaussian":
            return np.exp(-sum(((column[:, None] - column) / self.scale) ** 2 for column in self.X.T))
        return (1 + U @ U.T) ** 2 if self.kernel == "polynomial" else U @ U.T


def case(seed, n, p, kernel, C, twist):
    rng = np.random.default_rng(seed)
    signs = np.where(np.arange(n) % 3, -1.0, 1.0)
    X = rng.normal(size=(n, p)) + signs[:, None] * (4 if C > 100 else 0.7) / p**0.5
    box = np.full(n, float(C))
    if twist == "weights":
        box *= np.exp(2 * rng.normal(size=n))
    if twist == "duplicates":  # with either sign, unless the margin is hard
        X = X[np.arange(n) % (3 if C > 100 else 4) + np.arange(n) // 12 * 3]
    if twist == "offset":
        X += 1e6 if kernel == "gaussian" else 1
    return Case(X, signs, box, kernel, p**0.5)


def cases(sizes=None, C=None):
    """The sizes lie about those of a tile and of the smallest level, and the widths on both sides of BLAS's."""
    return st.builds(
        case,
        st.integers(0, 2**32),
        st.sampled_from([2, 3, 15, 16, 17, 47, 48, 97, 260]) if sizes is None else sizes,
        st.sampled_from([1, 2, 5, 60]),
        st.sampled_from(["gaussian", "polynomial", "linear"]),
        st.sampled_from([1e-8, 0.01, 1, 30, 1e8]) if C is None else C,
        st.sampled_from(["plain", "weights", "duplicates", "offset"]),
    )
