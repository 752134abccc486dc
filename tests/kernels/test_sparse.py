"""The loops over sparse rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from ecocloss._inputs.tables import Table
from ecocloss._kernels.scalar import SparseRows, order_in_rows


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


@pytest.mark.parametrize("width", [600, 2**40])
@pytest.mark.parametrize("repeats", [False, True])
def test_rows_out_of_order_are_read_as_scipy_sorts_them(width, repeats):
    rng = np.random.default_rng(0)
    rows = [rng.choice(width, size, replace=repeats) for size in (0, 1, 2, 15, 16, 17, 0, 100, 512, 513, 3)]
    columns = np.concatenate(rows)
    starts = np.cumsum([0, *map(len, rows)])
    X = sparse.csr_array((rng.integers(1, 9, len(columns)), columns.copy(), starts), (len(rows), width))
    read = Table(X).matrix
    assert_array_equal(X.indices, columns)
    X.sum_duplicates()
    for name in "indptr", "indices", "data":
        assert_array_equal(getattr(read, name), getattr(X, name))


def test_only_short_rows_without_repeats_are_put_in_order():
    columns = np.array([5, 1, 3, 2, 1, 2, *range(513, 0, -1)], np.int32)
    assert order_in_rows(np.array([0, 3, 6, 519]), columns).tolist() == [1, 2, 0, *range(3, 519)]


def test_wrong_shapes_and_indices_are_refused():
    X, one, none = rows_of(np.eye(2)), np.ones(1), np.empty(0, np.intp)
    for call in [
        lambda: SparseRows(np.array([0, 2]), np.zeros(1, np.int32), one, 1),
        lambda: SparseRows(np.array([0, 5, 1]), np.zeros(1, np.int32), one, 1),
        lambda: SparseRows(np.array([0, 1]), np.ones(1, np.int32), one, 1),
        lambda: SparseRows(none, np.ones(1, np.int32), one, 2),
        lambda: order_in_rows(np.array([0, 2]), np.zeros(1, np.int32)),
        lambda: X @ one,
        lambda: one @ X,
        lambda: X.add_product(X, np.ones((2, 1))),
    ]:
        with pytest.raises(ValueError, match="point outside|are needed"):
            call()
