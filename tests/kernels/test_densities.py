"""Every build's densities and posteriors against the reference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mpmath import mp
from numpy.testing import assert_allclose, assert_array_equal

import ecocloss as ec

import reference
from layouts import LAYOUTS

pytestmark = pytest.mark.usefixtures("build")
seeds = st.integers(0, 2**32)


def normal_posteriors(model, rows):
    def logs(row, k):
        cells = [(x, each) for x, each in zip(row, model.densities) if x == x]
        return sum(reference.normal_log_density(x, each.mean[k], each.std[k]) for x, each in cells)

    classes = range(len(model.classes))
    return zip(*(reference.posterior([logs(row, k) for k in classes], model.prior) for row in rows.tolist()))


@settings(max_examples=40)
@given(
    seeds,
    st.sampled_from([1, 3, 4, 7, 64, 66]),
    st.sampled_from([2, 3, 5, 7]),
    st.sampled_from([1, 16, 17, 40]),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from(["f4", "f8"]),
)
def test_normal(seed, p, K, n, layout, dtype):
    rng = np.random.default_rng(seed)
    X, y, w = rng.normal(size=(6 * K, p)), np.arange(6 * K) % K, rng.random(6 * K) + 0.1
    model = ec.fit_naive_bayes(X, y, sample_weight=w)
    fitted = model.densities[-1]
    assert_allclose([fitted.mean[1], fitted.std[1]], reference.moments(X[y == 1, -1], w[y == 1]), rtol=1e-11)

    rows = np.where(rng.random((3, p)) < [[0], [0.3], [0]], np.nan, rng.normal(size=(3, p)) * [[1], [1], [5]]).astype(
        dtype
    )
    posteriors, densities = map(np.array, normal_posteriors(model, rows))
    densities[np.isnan(rows).any(axis=1)] = np.nan
    pick = np.arange(n) % 3
    queries = LAYOUTS[layout](rows[pick])
    assert_allclose(model.predict_proba(queries), posteriors[pick], rtol=1e-10, atol=1e-300)
    assert_allclose(model.log_density(queries), densities[pick], rtol=1e-12)
    assert_array_equal(model.predict(queries), posteriors.argmax(axis=1)[pick])
    assert_array_equal(model.predict_proba(queries)[0], model.predict_proba(rows[:1])[0])  # beside gaps, or not


@settings(max_examples=40)
@given(seeds, st.sampled_from([1e4, 1e9, 1e20, 1e160, 1e308]), st.booleans())
def test_far_rows_match_exact_arithmetic(seed, distance, same_spread):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(12, 3)), np.arange(12) // 3
    if same_spread:
        X[:, 0] = np.tile([-1, 0, 1], 4) / 8 + np.repeat([2, 2, -1, 0], 3)
    model = ec.fit_naive_bayes(X, y)
    rows = np.array([[distance, 0.5, np.nan], [-distance, 0.1, 0.2], [0, 0, 0], [distance, -distance, 1]])
    with mp.workprec(2400):
        expected = next(iter(normal_posteriors(model, rows)))
    assert_allclose(model.predict_proba(rows), expected, atol=1e-9)


@settings(max_examples=40)
@given(
    seeds,
    st.sampled_from(list(reference.KERNELS)),
    st.sampled_from(["unbounded", "positive", (-1, 60)]),
    st.sampled_from([1, 16, 17, 35]),
    st.booleans(),
)
def test_kernel(seed, kernel, support, n, repeated):
    rng = np.random.default_rng(seed)
    x = np.concatenate([rng.random(16) * 3 + 0.1, rng.random(4) + 40])  # a gap, so that terms are skipped
    x, y, w = np.ceil(x) if repeated else x, np.arange(20) % 2, 10 ** rng.uniform(-6, 0, 20)
    model = ec.fit_naive_bayes(
        x[:, None], y, distribution="kernel", bandwidth="matlab", kernel=kernel, support=support, sample_weight=w
    )
    widths = [reference.bandwidth(x[y == k], support) for k in (0, 1)]
    assert_allclose(model.densities[0].bandwidth, widths, rtol=1e-11)

    def logs(point):
        return [reference.kernel_log_density(point, x[y == k], w[y == k], widths[k], kernel, support) for k in (0, 1)]

    queries = rng.random(n) * rng.choice([4, 50], n) + 0.01
    posteriors, densities = zip(*(reference.posterior(logs(point), model.prior) for point in queries))
    assert_allclose(model.predict_proba(queries[:, None]), posteriors, atol=1e-9)
    assert_allclose(model.log_density(queries[:, None]), densities, rtol=1e-9, atol=1e-9)
