import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ecocloss as ec

pytestmark = pytest.mark.usefixtures("build")
shapes = st.tuples(st.sampled_from([1, 15, 16, 50]), st.sampled_from([2, 3, 4, 63, 64, 65, 130]))
layouts = st.sampled_from([np.asarray, np.asfortranarray, np.float32, lambda P: P[:, ::-1].copy()[:, ::-1]])


@given(shapes, layouts, st.sampled_from([0.01, 1]), st.integers(0, 2**32))
def test_the_terms_in_any_shape_and_layout(shape, layout, evenness, seed):
    n, K = shape
    rng = np.random.default_rng(seed)
    P = layout(rng.dirichlet(np.full(K, evenness), n))
    y = np.where(rng.random(n) < 0.5, P.argmax(axis=1), rng.integers(K, size=n))
    exact = P.astype(np.float64)
    with np.errstate(divide="ignore"):
        expected = {"logloss": -np.log(exact[range(n), y]), "brier": ((exact - np.eye(K)[y]) ** 2).sum(axis=1)}
    for name, terms in expected.items():
        assert_allclose(ec.row_losses(y, P, loss_fun=name, classes=range(K)).terms, terms, rtol=1e-14, atol=1e-300)


@given(shapes, st.sampled_from(["logloss", "brier"]), st.sampled_from([-0.001, 1.001, 0.6]), st.data())
def test_one_wrong_cell_is_found_wherever_it_is(shape, name, wrong, data):
    n, K = shape
    row = data.draw(st.integers(0, n - 1))
    column = data.draw(st.integers(0, K - 1))
    P = np.zeros(shape)
    P[:, column if wrong > 0 else column - 1] = 1
    P[row, column] = wrong
    y = np.full(n, data.draw(st.sampled_from([column, 0, K - 1])))
    with pytest.raises(ValueError, match=rf"row {row}: .*(sum to 1|in \[0, 1\])"):
        ec.classification_loss(y, P, loss_fun=name, classes=range(K))
