import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax, xlogy

import ecocloss as ec
from ecocloss._decoding.coupling import _Sides, can_couple

pytestmark = pytest.mark.usefixtures("build")

DESIGNS = ["onevsone", "onevsall", "ordinal", "binarycomplete", "ternarycomplete", "denserandom", "sparserandom"]
CODES = [ec.coding_matrix(K, design, rng=0) for design in DESIGNS for K in (2, 3, 6)]
CODES += [ec.coding_matrix(20, design, rng=0) for design in DESIGNS if "complete" not in design]
codes, seeds = st.sampled_from(CODES), st.integers(0, 2**32)


def implied(p, coding):
    return (p @ (coding > 0)) / (p @ (coding != 0))


def divergence(p, r, coding, w):
    whole = p @ (coding != 0)
    return -(xlogy(r, p @ (coding > 0) / whole) + xlogy(1 - r, p @ (coding < 0) / whole)) @ w


@given(codes, seeds, st.sampled_from([0.1, 1, 4, 12]))
def test_consistent_probabilities_give_back_p(coding, seed, spread):
    rng = np.random.default_rng(seed)
    p = softmax(spread * rng.normal(size=(20, len(coding))), axis=1)
    got = ec.ecoc_posterior(np.minimum(implied(p, coding), 1), coding, learner_weight=rng.random(coding.shape[1]) + 0.1)
    assert_allclose(got, p, atol=1e-6, rtol=0)


@given(codes, seeds, st.booleans())
def test_no_nearby_point_fits_inconsistent_probabilities_better(coding, seed, hard):
    rng = np.random.default_rng(seed)
    r, w = rng.random(coding.shape[1]), rng.random(coding.shape[1]) + 0.1
    r = np.round(r) if hard else r
    p = ec.ecoc_posterior(r[None], coding, learner_weight=w)[0]
    assert p.min() >= 0
    assert p.sum() == pytest.approx(1, abs=1e-14)
    start = np.log(p + 1e-4)
    rival = minimize(
        lambda z: divergence(softmax(z), r, coding, w), start, method="L-BFGS-B", bounds=[(-25, 5)] * len(p)
    )
    assert divergence(p, r, coding, w) <= rival.fun + 1e-8


def test_abstentions_paths_and_two_classes():
    coding, p = ec.coding_matrix(3), np.array([0.5, 0.3, 0.2])
    r = np.tile(implied(p, coding), (3, 1))
    r[1, 0] = r[2, :2] = np.nan
    got = ec.ecoc_posterior(r, coding)
    assert_allclose(got, [p, p, [np.nan] * 3], atol=1e-9)
    assert_array_equal(ec.ecoc_posterior([r, r[::-1]], coding), [got, got[::-1]])
    assert_allclose(ec.ecoc_posterior([0.2, 1], [[-1], [1]]), [[0.8, 0.2], [0, 1]], atol=1e-9)
    assert ec.ecoc_posterior(np.empty((0, 3)), coding).shape == (0, 3)


@pytest.mark.parametrize(
    ("r", "coding", "weight", "message"),
    [
        ([[0.5] * 2], [[1, 1], [1, -1], [-1, 1], [-1, -1]], None, "cannot determine 4"),
        ([[0.5] * 3], [[1, 0, 1], [-1, 0, -1], [0, 1, 0], [0, -1, 0]], None, "cannot determine 4"),
        ([[0.5] * 3], ec.coding_matrix(3), [1, 0, 0], "cannot determine 3"),
        ([[0.5] * 3], ec.coding_matrix(3), [1, -1, 1], "learner_weight must be non-negative"),
        ([[0.5] * 3], ec.coding_matrix(3), [1, 1], "learner_weight must have shape"),
        ([[0.5, 0.5, 1.5]], ec.coding_matrix(3), None, "row 0: .*1.5 in column 2"),
    ],
)
def test_bad_input(r, coding, weight, message):
    with pytest.raises(ValueError, match=message):
        ec.ecoc_posterior(r, coding, learner_weight=weight)


@pytest.mark.parametrize("design", ["onevsone", "sparserandom"])
def test_very_peaked_probabilities(design):
    coding = ec.coding_matrix(7, design, rng=0)
    p = softmax(14 * np.random.default_rng(0).normal(size=(5000, 7)), axis=1)
    assert_allclose(ec.ecoc_posterior(np.minimum(implied(p, coding), 1), coding), p, atol=1e-6, rtol=0)


@pytest.mark.parametrize("design", ["onevsone", "onevsall", "sparserandom"])
def test_a_row_does_not_depend_on_its_batch(design):
    coding, rng = ec.coding_matrix(6, design, rng=0), np.random.default_rng(0)
    r = rng.random((37, coding.shape[1]))
    r[::3] = r[::3].round()
    r[rng.random(r.shape) < 0.1] = np.nan
    assert_array_equal(ec.ecoc_posterior(r, coding), [ec.ecoc_posterior(row[None], coding)[0] for row in r])


def test_many_classes_take_memory_in_proportion_to_the_code():
    coding, p = ec.coding_matrix(300), np.random.default_rng(0).dirichlet(np.full(300, 5))
    plus, minus = p[coding.argmax(axis=0)], p[coding.argmin(axis=0)]
    r = np.tile(plus / (plus + minus), (3, 1))
    r[1, ::3] = r[2, coding[7] != 0] = np.nan
    tracemalloc.start()
    got = ec.ecoc_posterior(r, coding)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(got, [p, p, p * np.nan], atol=1e-9)
    assert peak < 3 * coding.size


def test_asking_whether_a_code_determines_the_probabilities():
    assert all(map(can_couple, CODES))
    assert not can_couple(np.array([[1, 0, 1], [-1, 0, -1], [0, 1, 0], [0, -1, 0]]))
    assert not can_couple(np.array([[1, 0], [0, -1]]))
    assert not can_couple(np.broadcast_to(np.int8(1), (1_000_000, 999_998)))


def shuffled_one_vs_all(K, rng):
    return ec.coding_matrix(K, "onevsall")[:, rng.permutation(K)] * rng.choice(np.int8([-1, 1]), K)


@given(seeds, st.sampled_from([3, 4, 9, 30]), st.sampled_from([0.1, 2, 8]), st.sampled_from([-8, -2, 0, 3]))
def test_one_vs_all_agrees_with_the_general_method(seed, K, spread, shift):
    rng = np.random.default_rng(seed)
    coding = shuffled_one_vs_all(K, rng)
    r = expit((shift + spread * rng.normal(size=(12, K))) * -np.sign(coding.sum(axis=0)))
    r[:2] = r[:2].round()
    r[rng.random(r.shape) < 0.5 / K] = np.nan
    w = rng.uniform(0.1, 2, K)
    w[0] *= seed % 3 > 0
    got = ec.ecoc_posterior(r, coding, learner_weight=w)
    # Every learner twice has the same minimum, and is not taken for one-vs-all.
    general = ec.ecoc_posterior(np.tile(r, 2), np.tile(coding, 2), learner_weight=np.tile(w, 2))
    assert_allclose(got, general, atol=1e-6, rtol=0)


@given(seeds, st.sampled_from([3, 5, 200]), st.sampled_from([0, 3, 100]))
def test_one_vs_all_is_stationary_at_extreme_probabilities_and_weights(seed, K, decades):
    rng = np.random.default_rng(seed)
    r = rng.choice(rng.choice([0, 1e-300, 1e-20, 1e-9, 0.01, 0.5, 1 - 1e-12, 1], 3), (10, K))
    w = 10 ** rng.uniform(-decades, 0, K)
    p = ec.ecoc_posterior(r, ec.coding_matrix(K, "onevsall"), learner_weight=w)
    assert p.min() >= 0
    assert_allclose(p.sum(axis=1), 1, atol=1e-13, rtol=0)
    # One multiplier lies within every class's range of slopes, from just below its p to just above.
    below, above = p - 1e-11, p + 1e-11
    most = np.where(below > 0, w * (r - below) / (below * (1 - below)), np.inf)
    least = np.where(above < 1, w * (r - above) / (above * (1 - above)), -np.inf)
    assert (least.max(axis=1) <= most.min(axis=1)).all()


def test_one_vs_all_of_many_classes_never_takes_the_general_method(monkeypatch):
    monkeypatch.delattr("ecocloss._decoding.coupling._Sides")
    rng = np.random.default_rng(0)
    coding = shuffled_one_vs_all(2001, rng)[1:]  # as in a fold that lacks a class, whose column is then one-sided
    p = rng.dirichlet(np.ones(2000), 3)
    r = np.minimum(implied(p, coding), 1)
    r[1, np.flatnonzero(np.ptp(coding, axis=0))[0]] = r[2, :3] = np.nan
    assert can_couple(coding)
    got = ec.ecoc_posterior(r, coding, learner_weight=rng.random(2001))
    assert_allclose(got, p * [[1], [1], [np.nan]], atol=1e-11, rtol=0)


def some_pairs(K, rng):
    """A chain through the classes and some other pairs, a few of them twice, in any order and with either sign."""
    every = ec.coding_matrix(K)
    chain = np.eye(K, K - 1, dtype=np.int8) - np.eye(K, K - 1, -1, dtype=np.int8)
    coding = np.hstack([chain, every[:, rng.integers(every.shape[1], size=rng.integers(K * K))]])
    return coding * rng.choice(np.int8([-1, 1]), coding.shape[1])


@given(seeds, st.sampled_from([2, 3, 5, 17]), st.sampled_from([0.1, 3]), st.sampled_from([0, 0.3]))
def test_one_vs_one_agrees_with_the_general_method(seed, K, spread, gaps):
    rng = np.random.default_rng(seed)
    coding = rng.permutation(some_pairs(K, rng))
    r = expit(spread * rng.normal(size=(19, coding.shape[1])))
    r[rng.random(r.shape) < gaps] = np.nan
    w = rng.uniform(0.01, 2, coding.shape[1])
    general = np.empty((len(r), K))
    _Sides(coding, w > 0).couple(w / w.sum(), r, general)
    assert_allclose(ec.ecoc_posterior(r, coding, learner_weight=w), general, atol=1e-7, rtol=0)


@given(seeds, st.sampled_from([3, 10, 26]), st.sampled_from([0, 1, 20]), st.sampled_from([1, 10]))
def test_one_vs_one_gives_each_class_its_observed_wins(seed, K, decimals, spread):
    rng = np.random.default_rng(seed)
    coding = ec.coding_matrix(K)
    r = expit(spread * rng.normal(size=(40, K)) @ coding + 2 * rng.normal(size=(40, coding.shape[1]))).round(decimals)
    w = 10 ** rng.uniform(-3, 0, coding.shape[1])
    p = ec.ecoc_posterior(r, coding, learner_weight=w)
    surplus = (w * (r - implied(p, coding))) @ coding.T
    assert_allclose(surplus * p, 0, atol=1e-10)  # stationary
    assert (surplus[p > 1e-9] < 1e-6).all()  # and no class that counts would gain by growing


@pytest.mark.parametrize("design", ["onevsone", "sparserandom"])
@pytest.mark.parametrize("K", [10, 40, 100])
def test_a_ladder_of_certain_wins_leaves_nothing_to_the_losers(design, K):
    coding = ec.coding_matrix(K, design, rng=0)
    logs = -1000.0 * np.random.default_rng(0).permutation(K)
    logs[logs == 0] = -1001  # two leaders, a factor of e apart
    sides = [logsumexp(logs[:, None], b=side, axis=0) for side in (coding > 0, coding < 0)]
    assert_allclose(ec.ecoc_posterior([expit(sides[0] - sides[1])], coding)[0], softmax(logs), atol=1e-9, rtol=0)


def test_one_vs_one_never_takes_the_general_method(monkeypatch):
    monkeypatch.delattr("ecocloss._decoding.coupling._Sides")
    coding = ec.coding_matrix(6)[1:]  # as in a fold that lacks a class, whose columns are then one-sided
    p = np.random.default_rng(0).dirichlet(np.ones(5), 20)
    r = implied(p, coding)
    r[0, coding[2] != 0] = p[0] = np.nan
    for layout in (r, np.asfortranarray(r), r.astype(np.float32)):
        assert_allclose(ec.ecoc_posterior(layout, coding), p, atol=1e-10 if layout.itemsize == 8 else 1e-6, rtol=0)
