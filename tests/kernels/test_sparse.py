"""The loops over sparse rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from ecocloss._kernels.scalar import SparseRows


def rows_of(dense):
    X = sparse.csr_array(dense)
    return SparseRows(X.indptr.astype(np.intp), X.indices.astype(np.int32), X.data, X.shape[1])


def dense_of(X):
    return sparse.csr_array((X.data, X.indices, X.indptr), X.shape).toarray()


@given(st.integers(0, 2**32), st.integers(1, 9), st.integers(1, 9), st.sampled_from([0, 0.3, 1]))
def test_every_product_is_the_dense_one(seed, n, p, density):
    rng = np.random.default_rng(seed)
    A, B = (rng.normal(size=shape) * (rng.random(shape) < density) for shape in [(n, p), (p, 4)])
    X, u, w, out = rows_of(A), rng.normal(size=n), rng.normal(size=p), np.ones((n, 4))
    assert_allclose(X @ w, A @ w, atol=1e-14)
    assert_allclose(u @ X, u @ A, atol=1e-14)
    assert_array_equal(dense_of(X.transposed()), A.T)
    X.add_product(rows_of(B), out)
    assert_allclose(out, 1 + A @ B, atol=1e-14)


def test_wrong_shapes_and_indices_are_refused():
    X, one, none = rows_of(np.eye(2)), np.ones(1), np.empty(0, np.intp)
    for call in [
        lambda: SparseRows(np.array([0, 2]), np.zeros(1, np.int32), one, 1),
        lambda: SparseRows(np.array([0, 5, 1]), np.zeros(1, np.int32), one, 1),
        lambda: SparseRows(np.array([0, 1]), np.ones(1, np.int32), one, 1),
        lambda: SparseRows(none, np.ones(1, np.int32), one, 2),
        lambda: X @ one,
        lambda: one @ X,
        lambda: X.add_product(X, np.ones((2, 1))),
    ]:
        with pytest.raises(ValueError, match="point outside|are needed"):
            call()
