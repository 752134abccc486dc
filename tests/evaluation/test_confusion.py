import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import confusion_matrix

import ecocloss as ec

RNG = np.random.default_rng(0)
Y, S, W = RNG.integers(4, size=70_000), RNG.random((70_000, 4)), RNG.random(70_000)


def test_counts_and_sums_of_weights():
    assert_array_equal(ec.confusion_matrix(Y, S), confusion_matrix(Y, S.argmax(axis=1)), strict=True)
    expected = confusion_matrix(Y, S.argmax(axis=1), sample_weight=W)
    for scores in (S, da.from_array(S, 2000)):
        assert_allclose(ec.confusion_matrix(Y, scores, sample_weight=W), expected, rtol=1e-12)
    assert_allclose(ec.confusion_matrix(Y, [S, S[:, ::-1]], sample_weight=W), [expected, expected[:, ::-1]])


@pytest.mark.parametrize("prior", ["uniform", "empirical", [1, 0, 3, 5]])
def test_with_a_prior_it_adds_up_to_the_error(prior):
    y, scores = np.where(Y == 2, np.nan, Y), np.where(W[:, None] < 0.1, np.nan, S)  # no class 2, and rows of NaN
    options = {"classes": range(4), "sample_weight": W, "prior": prior}
    matrix = ec.confusion_matrix(y, scores, **options)
    assert matrix.sum() == pytest.approx(1)
    assert 1 - matrix.trace() == pytest.approx(ec.classification_loss(y, scores, **options))
    assert not matrix[2].any()


@pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
def test_a_models_is_that_of_its_predictions(fit, iris):
    X, y = iris
    model = fit(X, y, cost=[[0, 1, 1], [1, 0, 1], [1, 90, 0]], prior=[1, 2, 3])
    assert_array_equal(model.confusion_matrix(X, y), confusion_matrix(y, model.predict(X)), strict=True)
    assert_allclose(model.confusion_matrix(X, y, prior=model.prior).sum(axis=1), model.prior)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": [1, -1, 1]}, "row 1: sample_weight"),
        ({"sample_weight": [1e308] * 3}, "too large"),
        ({"y_score": [[1, 0], [np.nan] * 2, [0, 1]]}, "row 1: every class's score is NaN"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        ec.confusion_matrix(**{"y_true": [0, 1, 1], "y_score": np.eye(3, 2)} | options)
