import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ecocloss as ec

from awkward import LABELS

NAN, INF = math.nan, math.inf
Y, S = ["a", "b", "c", "c"], [[0.5, 0.25, 0.25], [0.5, 0.25, 0.25], [0, 0, 1], [0.125, 0.125, 0.75]]


def test_the_callers_class_order_is_used():
    y, scores = ["b", "a"], [[0.9, 0.1], [0.2, 0.8]]
    assert ec.classification_loss(y, scores, classes=y) == 0
    assert ec.classification_loss(y, scores, classes=y, loss_fun="CrossEntropy") == pytest.approx(0.082126, abs=5e-7)


def test_an_absent_class_drops_out_of_the_prior():
    def custom(C, scores, W, cost):
        assert_allclose(W, [0.2, 0.2, 0.6])
        assert_array_equal(C, np.eye(3, dtype=bool)[[0, 0, 1]], strict=True)
        assert_array_equal(cost, 1 - np.eye(3))
        return 7

    arguments, options = ([0, 0, 1], np.eye(3)[[0, 1, 1]]), {"classes": range(3), "prior": [0.2, 0.3, 0.5]}
    assert ec.classification_loss(*arguments, **options) == pytest.approx(0.2)
    assert ec.classification_loss(*arguments, loss_fun=custom, **options) == 7


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        (None, 0.25),
        ("empirical", 0.25),
        ("Uniform", 1 / 3),
        ([1, 6, 1], 0.75),
        ({"c": 1, "a": 1, "b": 2}, 0.5),
        (pd.Series([1, 2, 1], list("abc")), 0.5),
    ],
)
def test_priors(prior, expected):
    assert ec.classification_loss(Y, S, prior=prior) == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize("kind", LABELS)
def test_labels_in_any_container_with_a_missing_one(kind):
    y, scores = LABELS[kind]([*Y, None]), [*S, [NAN] * 3]
    assert ec.classification_loss(y, scores) == 0.25
    assert_array_equal(ec.margin(y, scores), [0.25, -0.25, 1, 0.625, NAN])


@pytest.mark.parametrize(
    "y",
    [
        [b"x", b"y", b"y", b""],
        [False, True, True, None],
        [-0.5, 2.0, 2, NAN],
        [0.0, 1, True, None],
        pd.array([2**62, 2**62 + 1, 2**62 + 1, None]),
        pl.Series([2**62, 2**62 + 1, 2**62 + 1, None]),
        pa.array([2**62, 2**62 + 1, 2**62 + 1, None]),
        np.ma.array([3, 4, 4, 5], mask=[0, 0, 0, 1]),
    ],
)
def test_other_kinds_of_label(y):
    assert ec.classification_loss(y, [[1, 0], [0, 1], [1, 0], [1, 0]]) == 1 / 3


def test_labels_that_first_appear_late_are_found():
    y = np.repeat([7, 3, 5], 50_000)
    assert ec.classification_loss(y, y[:, None] == [3, 5, 7]) == 0
    with pytest.raises(ValueError, match="row 100000: .*classes="):
        ec.classification_loss(y, y[:, None] == [3, 7])


def test_rows_that_do_not_count_do_no_harm():
    y, scores = [0, 1, 0, 1, 2], [[0.5, 0.5, 0], [0, 1, 0], [0, 1, 0], [NAN] * 3, [NAN] * 3]
    options = {"sample_weight": [1, 1, 0, 0, 1], "prior": [1, 1, 0]}
    assert ec.classification_loss(y, scores, loss_fun="crossentropy", **options) == pytest.approx(math.log(2) / 6)
    assert ec.classification_loss(y, scores, loss_fun=lambda C, S, W, cost: W @ S[C], **options) == 0.75


def test_nan_scores():
    y, scores = [0, 1, 1, 1], [[0.2, NAN], [0.1, 0.9], [0.1, 0.9], [NAN, NAN]]
    assert ec.classification_loss(y, scores, prior="empirical") == 0
    assert ec.classification_loss(y, scores, prior="empirical", sample_weight=[5, 1, 1, 1]) == 1 / 8
    assert ec.classification_loss(y, scores, prior="uniform", loss_fun="mincost", cost=[[0, 1], [3, 0]]) == 0.5
    assert math.isnan(ec.classification_loss(y, scores, loss_fun="hinge"))


def test_extreme_scores_and_weights():
    assert ec.classification_loss([0, 1], [[-1000, 0], [0, 1000]], loss_fun="logit") == 500
    assert ec.classification_loss([0, 1], [[-1000, 0], [0, 1000]], loss_fun="exponential") == INF
    for weights in ([1.7e308] * 4, [5e-324] * 4):
        assert ec.classification_loss(Y, S, sample_weight=weights) == 0.25
    assert ec.classification_loss(Y, S, sample_weight=[1e308, 5e-324, 1, 1], prior="uniform") == pytest.approx(1 / 3)
    assert ec.classification_loss(Y, S, prior=[1.7e308] * 3) == pytest.approx(1 / 3)


def test_mincost_with_the_default_cost_is_the_error_even_in_ties():
    rng = np.random.default_rng(0)
    counts, y = rng.integers(1, 4, (2000, 7)), rng.integers(7, size=2000)
    scores = counts / counts.sum(axis=1, keepdims=True)
    for cost in (None, 1 - np.eye(7)):
        assert ec.classification_loss(y, scores, loss_fun="mincost", cost=cost) == (scores.argmax(axis=1) != y).mean()


def test_an_accumulator_pickles_and_survives_a_failed_update():
    total = ec.LossAccumulator(list("abc"), loss_fun="hinge", prior="uniform").update(Y[:2], S[:2])
    with pytest.raises(ValueError, match="'z'"):
        total.update(["a", "z"], S[:2])
    total = pickle.loads(pickle.dumps(total)).update(Y[2:], S[2:])
    assert (
        total.result() == total.merge(total).result() == ec.classification_loss(Y, S, loss_fun="hinge", prior="uniform")
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ec.LossAccumulator([0, 1], loss_fun=max), "must be a name"),
        (lambda: ec.LossAccumulator([0, 1]).result(), "no row has any weight"),
        (lambda: ec.LossAccumulator([0, 1]).update([0], [[1, 2, 3]]), r"shape \(n, 2\)"),
        (lambda: ec.LossAccumulator([0, 1]).merge(ec.LossAccumulator([1, 0])), "same classes"),
        (lambda: ec.LossAccumulator([0, 1]).merge(ec.LossAccumulator([0, 1], prior=[1, 2])), "same prior"),
        (lambda: ec.LossAccumulator([0, 1]).merge(0.5), "must be a LossAccumulator"),
    ],
)
def test_bad_use_of_an_accumulator(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_true": Y[:3]}, "y_true has 3 rows but y_score has 4; its transpose"),
        ({"y_true": np.eye(4)}, "one value a row"),
        ({"y_true": [1, 2, 2, 1]}, "2 distinct labels.*classes="),
        ({"y_true": [1, 2, 3, 4]}, "4 distinct labels.*classes="),
        ({"y_true": [1, "b", 3, 3]}, "mixes kinds"),
        ({"y_true": [1j, 2, 3, 3]}, "y_true must hold text, real"),
        ({"y_true": [{}, 2, 3, 3]}, "y_true must hold text, real"),
        ({"y_true": pd.Categorical(Y, list("cba"))}, "not the sorted one.*classes="),
        ({"y_true": pl.Series(Y, dtype=pl.Enum(list("cba")))}, "not the sorted one"),
        ({"y_true": pa.array(pd.Categorical(Y, list("cba"), ordered=True))}, "not the sorted one"),
        ({"y_true": [None] * 4}, "no row has any weight"),
        ({"classes": list("abd")}, "row 2: y_true holds 'c', which is not in classes"),
        ({"classes": list("ab")}, "must list 3 labels"),
        ({"classes": list("aab")}, "'a' twice"),
        ({"classes": ["a", "b", None]}, "missing label"),
        ({"classes": set("abc")}, "in order"),
        ({"y_score": [0.1, 0.2, 0.3, 0.4]}, r"\[-f, f\].*\[1 - p, p\]"),
        ({"y_score": np.ones((4, 3), complex)}, "real numbers"),
        ({"y_score": np.full((4, 3), 2), "loss_fun": "mincost"}, "probabilities"),
        ({"sample_weight": [1, -1, 1, 1]}, "row 1: sample_weight must be finite and not negative"),
        ({"sample_weight": [1, 1, NAN, 1]}, "row 2: sample_weight"),
        ({"sample_weight": [1, 1, 1, INF], "loss_fun": max}, "row 3: sample_weight"),
        ({"sample_weight": [1, 1]}, "sample_weight has 2 rows"),
        ({"sample_weight": list("1111")}, "sample_weight must hold real numbers"),
        ({"sample_weight": [0] * 4}, "no row has any weight"),
        ({"sample_weight": [0, 1, 1, 1], "prior": [1, 0, 0]}, "no row has any weight"),
        ({"prior": [1, 1]}, r"prior must have shape \(3,\)"),
        ({"prior": [1, -1, 1]}, r"non-negative, got -1.0 at prior\[1\]"),
        ({"prior": [1, NAN, 1]}, "prior must be finite"),
        ({"prior": [0, 0, 0]}, "all zeros"),
        ({"prior": "flat"}, "'uniform', 'empirical'"),
        ({"prior": {"a": 1, "b": 1, "z": 1}}, r"differs in \['z', 'c'\]"),
        ({"cost": np.ones((3, 3))}, "'classifcost' or 'mincost'"),
        ({"cost": np.ones((2, 2)), "loss_fun": "mincost"}, r"cost must have shape \(3, 3\)"),
        ({"cost": -np.eye(3), "loss_fun": "mincost"}, "cost must be non-negative"),
        ({"cost": np.full((3, 3), INF), "loss_fun": "classifcost"}, "cost must be finite"),
        ({"loss_fun": "zero_one"}, "'classiferror', .*'brier' or a callable"),
        ({"loss_fun": lambda C, S, W, cost: W}, r"one number, got shape \(4,\)"),
        ({"loss_fun": lambda *_: None}, "one number, got None"),
        ({"loss_fun": lambda *_: "1"}, "real numbers"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.classification_loss(**{"y_true": Y, "y_score": S} | changes)


def test_ties_in_expected_cost_go_to_the_first_class_in_any_batch():
    rng = np.random.default_rng(0)
    votes, y = rng.multinomial(10, [0.1] * 10, 500), rng.integers(10, size=500)
    cost = abs(np.subtract.outer(range(10), range(10)))
    total = ec.LossAccumulator(range(10), loss_fun="mincost", cost=cost).update([], [])
    for i in range(500):
        total.update(y[i : i + 1], votes[i : i + 1] / 10)
    exact = cost[y, (votes @ cost).argmin(axis=1)].mean()
    assert total.result() == ec.classification_loss(y, votes / 10, loss_fun="mincost", cost=cost) == exact


def test_a_mean_of_huge_terms_does_not_overflow():
    got = ec.classification_loss([0] * 100, [[-707, 0]] * 100, classes=[0, 1], loss_fun="exponential")
    assert got == pytest.approx(math.exp(707))


def test_orders_that_hide_in_pandas_types_are_noticed():
    assert ec.classification_loss([0, 1], [[1, 0], [1, 0]], prior=pd.Series([0.25, 0.75])[::-1]) == 0.75
    ordered = pa.array(pd.Categorical(Y, list("cba"), ordered=True))
    with pytest.raises(ValueError, match="not the sorted one"):
        ec.classification_loss(pd.Series(ordered, dtype=pd.ArrowDtype(ordered.type)), S)


def test_labels_that_numpy_would_merge_stay_apart():
    for y in (["a", "a\0"], [2**64 + 1, 2**64 + 2]):
        assert ec.classification_loss(np.array(y, object), np.eye(2)) == 0


def test_rows_of_no_weight_may_have_any_label():
    y, scores, w = list("ccaabb"), [[1, 0]] * 5 + [[0, 1]], [0, 0, 1, 1, 1, 1]
    for options in ({}, {"classes": list("ab")}, {"loss_fun": lambda C, S, W, cost: 1 - W @ S[C]}):
        assert ec.classification_loss(y, scores, sample_weight=w, **options) == 0.25
    assert ec.LossAccumulator(list("ab")).update(y, scores, w).result() == 0.25
    late = np.repeat(list("acb"), 3000)
    assert ec.classification_loss(late, late[:, None] == ["a", "b"], sample_weight=late != "c") == 0


def test_the_default_cost_takes_no_square_memory():
    K = 200_000  # as a matrix, 320 GB

    def corners(C, S, W, cost):
        assert (cost.shape, cost.flags.writeable) == ((K, K), False)
        return cost[0, 0] + cost[-1, -1] + cost[5, 5] + cost[0, -1] + 2 * cost[-1, 0] + 4 * cost[5, 6]

    assert ec.classification_loss([3], np.zeros((1, K)), classes=range(K), loss_fun=corners) == 7


@pytest.mark.parametrize("scores", [[0.2, 0.9], [[0.2], [0.9]]])
def test_one_score_a_row_is_told_how_to_become_two(scores):
    with pytest.raises(ValueError, match="column_stack"):
        ec.classification_loss([0, 1], scores)
