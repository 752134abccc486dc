"""Probabilities from a code that is too short to couple."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.neighbors import KNeighborsClassifier

import ecocloss as ec


def classes(K, n, p, noise):
    rng = np.random.default_rng(0)
    y = np.arange(n) % K
    return rng.normal(size=(K, p))[y] + noise * rng.normal(size=(n, p)), y


def calibration_error(probabilities, y):
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == y
    return np.abs(np.bincount((confidence * 15).astype(int), confidence - right)).sum() / len(y)


def test_a_thousand_classes_are_calibrated_on_new_rows():
    rng, coding = np.random.default_rng(0), ec.coding_matrix(1000, "denserandom", n_learners=24, rng=0)
    y = np.arange(15_000) % 1000
    X = coding[y] + 1.3 * rng.normal(size=(len(y), 24))
    model = ec.fit_ecoc(X[:5000], y[:5000], coding=coding, learner=ec.LinearLogistic(), fit_posterior=True)
    probabilities = model.predict_proba(X[5000:])
    assert 0.2 < model.loss(X[5000:], y[5000:]) < 0.8
    assert calibration_error(probabilities, y[5000:]) < 0.03
    assert_allclose(probabilities, softmax(model.neg_loss(X[5000:]) / model.temperature, axis=1), atol=1e-12)


@pytest.mark.parametrize("design", ["hadamard", "sparserandom"])
def test_the_temperature_is_fitted_out_of_fold(design):
    X, y = classes(40, 4000, 4, 0.5)
    options = {"coding": design, "n_learners": 20, "rng": 0, "fit_posterior": True}
    model = ec.fit_ecoc(X[:1000], y[:1000], learner=KNeighborsClassifier(5, weights="distance"), **options)
    values = model.neg_loss(X[1000:])
    losses = [
        ec.classification_loss(
            y[1000:], softmax(values / (model.temperature * factor), axis=1), loss_fun="crossentropy"
        )
        for factor in (0.6, 1, 1.6)
    ]
    assert np.argmin(losses) == 1


def test_separable_classes_and_rows_without_scores():
    X, y = classes(8, 80, 10, 0.01)
    model = ec.fit_ecoc(
        X, y, coding="hadamard", n_learners=3, fit_posterior=True, missing="omit", prior=np.arange(1, 9)
    )
    assert 0.8 < model.predict_proba(X).max(axis=1).min() < 1 - 1e-6
    assert_array_equal(model.predict_proba([[np.nan] * 10]), [model.prior])


def test_coupling_stays_where_it_applies():
    X, y = classes(8, 80, 10, 1)
    model = ec.fit_ecoc(X, y, coding="hadamard", fit_posterior="coupling")
    assert model.temperature is None
    coupled = ec.ecoc_posterior(model.binary_scores(X), model.coding, learner_weight=model.learner_weight)
    assert_array_equal(model.predict_proba(X), coupled)
    with pytest.raises(ValueError, match="cannot determine 8 .*fit_posterior=True"):
        ec.fit_ecoc(X, y, coding="hadamard", n_learners=5, learner=ec.LinearLogistic()).predict_proba(X)
