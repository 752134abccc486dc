"""The linear solvers: the conditions for an optimum, which need no peer, and the guards."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, xlogy

from ecocloss import _kernels
from ecocloss._models.learners.linear.linear_fits import fit_planes
from ecocloss._models.learners.problems import Batch
from ecocloss._models.moments import moments_of
from ecocloss._models.row_sets import RowSets, points_of, workspace

losses = pytest.mark.parametrize("loss", ["hinge", "logistic", "lasso"])

# Rows, columns and the share of cells that are filled, for each way of solving; and the gap that it promises.
SHAPES = {
    "tiny": (2, 1, 1, 1e-9),
    "narrow": (203, 5, 1, 1e-9),
    "several blocks of the factor": (330, 101, 1, 1e-9),
    "few rows": (31, 150, 1, 1e-9),
    "conjugate gradients": (2000, 200, 1, 1e-4),
    "dense ascent": (600, 700, 1, 1e-4),
    "sparse ascent": (400, 3000, 0.01, 1e-4),
    "sparse and narrow": (3000, 40, 0.1, 1e-9),
}


def problem(n, p, filled, seed=0, twist="plain"):
    rng = np.random.default_rng(seed)
    signs = np.where(np.arange(n) % (8 if twist == "few positives" else 2), -1.0, 1.0)
    X = rng.normal(size=(n, p)) / (p * filled) ** 0.5 + signs[:, None] * rng.normal(size=p) / p / filled
    X *= rng.random((n, p)) < filled
    weights = np.exp(rng.normal(size=n)) if twist == "weights" else np.ones(n)
    if twist == "duplicates":
        X[: n // 2] = X[n - n // 2 :][::-1]
    if twist == "a large column":
        X[:, 0] = 500 + 30 * rng.normal(size=n)
    return X, signs, weights / weights.sum()


def arguments(X, signs, v, totals, loss, alpha=None, space=None):
    n = len(signs)
    one = np.array([0, n]), np.arange(n), signs, v, np.ones(n), np.array([totals], float)
    return [points_of(X), *one, _kernels.solvers.LOSSES.index(loss), None, alpha, space or workspace()]


def true_gap(X, signs, c, loss, coef, intercept, alpha):
    """The objective less the dual's, as a part of the objective."""
    margins = signs * (X @ coef + intercept)
    penalty = np.abs(coef).sum() if loss == "lasso" else coef @ coef / 2
    objective = penalty + c @ (np.maximum(1 - margins, 0) if loss == "hinge" else np.logaddexp(0, -margins))
    share = alpha / c if loss == "hinge" else expit(-margins)
    assert ((share >= 0) & (share <= 1 + 1e-15)).all()
    sides = np.bincount(signs > 0, c * share)
    share = share * (sides.min() / sides)[(signs > 0).astype(int)]
    pulled = (c * share * signs) @ X
    if loss == "hinge":
        return 1 - (c @ share - pulled @ pulled / 2) / objective
    if loss == "lasso":
        share /= max(np.abs(pulled).max(), 1)
    entropy = -c @ (xlogy(share, share) + xlogy(1 - share, 1 - share))
    return 1 - (entropy - (pulled @ pulled / 2 if loss == "logistic" else 0)) / objective


@losses
@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=4)
@given(
    seed=st.integers(0, 2**32),
    C=st.sampled_from([0.3, 3, 30]),
    twist=st.sampled_from(["plain", "weights", "duplicates", "a large column", "few positives"]),
)
def test_each_point_of_a_path_is_within_its_promised_gap(build, loss, shape, seed, C, twist):
    n, p, filled, promised = SHAPES[shape]
    X, signs, v = problem(n, p, filled, seed, twist)
    totals = [C * n / 3, C * n]
    alpha = np.empty((2, n))
    given = X if filled == 1 else sparse.csr_array(X)
    _, places, coef, _, intercept, gaps = _kernels.solvers.fit_planes(*arguments(given, signs, v, totals, loss, alpha))
    assert not gaps.any()
    for point, total in enumerate(totals):
        gap = true_gap(X[:, places], signs, total * v, loss, coef[point], intercept[point, 0], alpha[point])
        assert gap < 2 * promised


@losses
@pytest.mark.parametrize("filled", [1, 0.05])
def test_a_learner_is_the_same_alone_as_in_a_batch_and_is_scored_by_its_formula(build, loss, filled):
    X, signs, _ = problem(300, 700, filled)
    points = points_of(X if filled == 1 else sparse.csr_array(X))
    rows = [np.arange(300), np.arange(300), np.arange(9), np.arange(100, 300)]
    sets = RowSets.of_sizes(list(map(len, rows)), np.concatenate(rows))
    signs = np.where(np.arange(len(sets.rows)) % 7 < 3, 1.0, -1.0)
    batch = Batch(sets, signs, sets.shares(np.ones(len(signs))), np.ones(len(signs)), sets.sizes)
    totals = np.outer(sets.sizes, [30.0, 10.0])
    for indicators in (None, np.arange(700) % 2 == 0):
        together = fit_planes(points, batch, totals, loss, None, indicators)
        scores = together.scores(points, sets)
        for j in range(4):
            alone = fit_planes(points, batch.take(np.array([j])), totals[[j]], loss, None, indicators)
            assert_array_equal(together.take(np.array([j])).coef, alone.coef)
            seen = alone.frame.applied_to(X[rows[j]][:, alone.columns.rows])
            assert_allclose(scores[:, sets.span(j)], alone.coef @ seen.T + alone.intercept, atol=1e-9)


@losses
@pytest.mark.parametrize("shape", SHAPES)
def test_whatever_the_listener_raises_stops_the_work(build, loss, shape):
    X, signs, v = problem(*SHAPES[shape][:3])
    calls = []

    def listen():
        calls.append(None)
        if len(calls) == 2:
            raise KeyboardInterrupt

    given = X if SHAPES[shape][2] == 1 else sparse.csr_array(X)
    with pytest.raises(KeyboardInterrupt):
        _kernels.solvers.fit_planes(
            *arguments(given, signs, v, [1e3], loss, space=_kernels.solvers.Workspace(listen, 1))
        )


@losses
@pytest.mark.parametrize("shape", [(9, 3, 1), (9, 30, 1), (200, 400, 0.02)])
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
@pytest.mark.parametrize("place", ["cell", "weight", "total"])
def test_numbers_that_make_no_sense_come_to_an_end_without_a_false_certificate(build, loss, shape, bad, place):
    X, signs, v = problem(*shape)
    X[1, 1] = bad if place == "cell" else 1
    v[1] = bad if place == "weight" else v[1]
    given = X if shape[2] == 1 else sparse.csr_array(X)
    totals = [bad if place == "total" else 10]
    _, _, coef, _, intercept, gaps = _kernels.solvers.fit_planes(*arguments(given, signs, v, totals, loss))
    assert gaps.any() or (np.isfinite(coef).all() and np.isfinite(intercept).all())


@given(st.integers(0, 2**32), st.integers(2, 30), st.integers(1, 11), st.sampled_from([1e-200, 1, 1e200]))
def test_the_moments_are_those_of_the_repeated_rows(build, seed, n, p, unit):
    rng = np.random.default_rng(seed)
    X = np.round(rng.normal(size=(n, p)) * 4) * (rng.random((n, p)) < 0.6) + rng.choice([0, 2.0**30], p)
    counts = rng.integers(1, 4, n)
    repeated = X.repeat(counts, axis=0)
    expected = repeated.mean(axis=0), repeated.std(axis=0, ddof=1), np.ptp(X, axis=0)
    for matrix in (X * unit, sparse.csr_array(X * unit)):
        moments = moments_of(matrix, counts * 7.0, counts * 1.0)
        assert_allclose(np.divide(moments[:3], unit), expected, rtol=1e-6, atol=1e-12)
        assert_array_equal(moments.deviation == 0, expected[2] == 0)

    X[2:][rng.random((n - 2, p)) < 0.3] = np.nan
    repeated = X.repeat(counts, axis=0)
    moments = moments_of(X, counts * 7.0, counts * 1.0)
    assert_allclose(moments[:2], [np.nanmean(repeated, axis=0), np.nanstd(repeated, axis=0, ddof=1)], atol=1e-6)
    assert_array_equal(moments.size, counts @ ~np.isnan(X))


def test_wrong_shapes_and_rows_are_refused(build):
    solvers = _kernels.solvers
    good = arguments(*problem(4, 2, 1), [1], "hinge")
    points, starts, rows, _, v, counts, *_ = good
    changes = [(1, np.array(each, np.intp)) for each in ([], [0, 3], [1, 4], [0, 0, 4], [0, 5, 4])]
    changes += [(2, rows + 1), (2, rows - 1), (3, v[:3]), (4, v[:3]), (5, v[:3]), (6, np.ones((2, 1)))]
    changes += [(6, np.ones((1, 0))), (7, 3), (7, -1), (8, np.zeros(3, np.uint8)), (9, np.empty((2, 4)))]
    calls = [(solvers.fit_planes, [*good[:place], value, *good[place + 1 :]]) for place, value in changes]

    places = np.arange(2, dtype=np.int32)
    for planes in [([0, 3], places, 2), ([0], places, 2), ([0, 2], places + 1, 2), ([0, 2], places, 1)]:
        learners = np.array(planes[0]), planes[1], np.ones((1, planes[2])), np.ones(2)
        calls.append((solvers.plane_scores, [points, starts, rows, *learners, workspace()]))
    calls.append((solvers.column_moments, [points, starts, rows, v[:3], counts, True, workspace()]))
    for indptr, indices in [([0, 1], [0]), ([0, 2, 1], [0]), ([0, 1, 1], [2]), ([0, 1, 2], [0])]:
        arrays = {"indptr": np.array(indptr), "indices": np.int32(indices), "data": np.ones(1)}
        calls.append((solvers.Points, [SimpleNamespace(shape=(2, 2), **arrays)]))
    calls += [(solvers.Points, [np.ones(shape)]) for shape in [(0, 2), (2, 0)]]
    calls.append((solvers.Workspace, [print, 0]))
    for function, given_arguments in calls:
        with pytest.raises(ValueError, match="must|need|outside"):
            function(*given_arguments)
