"""The best k classes, and the top-k error, above the kernels."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import top_k_accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import ecocloss as ec
from ecocloss._evaluation.scores import best_classes
from ecocloss.sklearn import loss_scorer

RNG = np.random.default_rng(0)
Y = np.arange(300) % 6
X = RNG.normal(size=(6, 3))[Y] + RNG.normal(size=(300, 3))


def stable_order(scores):
    return np.array(
        [
            sorted(range(len(row)), key=lambda k: (np.isnan(row[k]), 0 if np.isnan(row[k]) else -row[k]))
            for row in scores
        ]
    )


@given(st.integers(0, 2**32), st.integers(2, 9), st.data())
def test_against_a_stable_sort(seed, K, data):
    rng, k = np.random.default_rng(seed), data.draw(st.integers(1, K))
    scores, y = rng.choice([np.nan, -np.inf, np.inf, 0, 1, 2], (20, K)), rng.integers(K, size=20)
    scores[np.arange(20), rng.integers(K, size=20)] = 1
    expected = stable_order(scores)[:, :k]
    assert_array_equal(best_classes(scores, k), expected)
    error = ((expected != y[:, None]).all(axis=1) | np.isnan(scores[np.arange(20), y])).mean()
    assert ec.classification_loss(y, scores, classes=range(K), top=k) == pytest.approx(error)


@pytest.mark.usefixtures("build")
@pytest.mark.parametrize(("K", "k"), [(3, 3), (70, 5), (90, 90), (2000, 4), (2000, 5)])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, np.float32])
def test_many_classes_with_ties_in_any_layout(K, k, layout):
    scores = layout(np.random.default_rng(0).integers(K, size=(37, K)).astype(float))
    assert_array_equal(best_classes(scores, k), np.argsort(-scores, axis=1, kind="stable")[:, :k])
    assert best_classes(scores[:0], k).shape == (0, k)


def test_the_error_is_scikit_learns_everywhere():
    bayes, w = GaussianNB().fit(X, Y), RNG.random(300)
    S = bayes.predict_proba(X)
    expected = 1 - top_k_accuracy_score(Y, S, k=2, sample_weight=w)
    total = ec.LossAccumulator(range(6), top=2).update(Y[:100], S[:100], w[:100]).update(Y[100:], S[100:], w[100:])
    got = [
        ec.classification_loss(Y, da.from_array(S, 70), top=2, sample_weight=w),
        total.result(),
        -loss_scorer(top=2)(bayes, X, Y, sample_weight=w),
        ec.from_sklearn(bayes).loss(X, Y, top=2, sample_weight=w, prior="empirical"),
    ]
    assert_allclose(got, expected)
    with pytest.raises(ValueError, match="same top"):
        total.merge(ec.LossAccumulator(range(6)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: ec.fit_naive_bayes(X, Y * 10),
        lambda: ec.fit_ecoc(X, Y * 10),
        lambda: ec.fit_ecoc(X, Y * 10, coding="onevsall", learner=ec.LinearLogistic(lambdas=[1, 0.01])),
        lambda: ec.from_sklearn(SVC(break_ties=True, C=100).fit(X, Y * 10)),
    ],
)
def test_a_models_best_classes(make):
    model = make()
    scores = model.neg_loss(X) if isinstance(model, ec.ECOCModel) else model.predict_proba(X)
    labels, values = model.top_k(X, 3)
    assert_array_equal(labels[..., 0], model.predict(X))
    assert_array_equal(values, -np.sort(-scores)[..., :3], strict=True)
    assert_array_equal(values, np.take_along_axis(scores, labels // 10, axis=-1))
    assert_allclose(model.loss(X, Y * 10, top=3), (labels != 10 * Y[:, None]).all(axis=-1).mean(axis=-1))
    lazy = model.top_k(da.from_array(X, 70), 3)
    assert_array_equal(lazy[0].compute(), labels)
    assert_allclose(lazy[1].compute(), values, atol=1e-12)
    assert model.top_k(X[:0], 2)[0].shape[-2:] == (0, 2)


def test_naive_bayes_ranks_posteriors_that_underflow():
    model = ec.fit_naive_bayes(np.c_[[0, 1, 100, 101, 50, 51]], list("aabbcc"))
    assert model.top_k([[-50]], 3)[0].tolist() == [["a", "c", "b"]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda S: ec.classification_loss(Y, S, top=0), "top must be from 1 to the 6"),
        (lambda S: ec.classification_loss(Y, S, top=7), "top must be from 1 to the 6"),
        (lambda S: ec.classification_loss(Y, S, top=2.0), "top must be an integer"),
        (lambda S: ec.classification_loss(Y, S, top=2, loss_fun="hinge"), "'classiferror' only"),
        (lambda S: ec.classification_loss(Y, S * np.nan, top=2), "row 0: every class's score is NaN"),
        (lambda S: ec.fit_naive_bayes(X, Y, cost=2 - 2 * np.eye(6)).loss(X, Y, top=2), "'classiferror' only"),
        (lambda S: ec.fit_ecoc(X, Y).top_k(X, 7), "k must be from 1 to the 6"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(np.eye(6)[Y])


def test_hamming_ranks_a_one_vs_all_code_by_its_votes():
    scores, coding = [[0.1, -2, 5, -1]], ec.coding_matrix(4, "onevsall")
    assert ec.top_k(scores, coding, 4, binary_loss="hamming")[0].tolist() == [[0, 2, 1, 3]]
    assert ec.top_k(scores, coding, 4)[0].tolist() == [[2, 0, 3, 1]]
