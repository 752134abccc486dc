"""The temperature of a softmax, beside a general minimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

import ecocloss as ec
from ecocloss._evaluation.temperature import best_temperature

RNG = np.random.default_rng(0)
Y = RNG.integers(4, size=300)
S = RNG.normal(size=(300, 4)) + 1.5 * np.eye(4)[Y]
W = RNG.dirichlet(np.ones(300))


def fitted(scores, truth=Y, weights=W, **options):
    return best_temperature(lambda rows: scores[rows], scores.shape[1], truth, weights, **options)


def minimised(scores, truth=Y, weights=W, smoothing=0):
    targets = (1 - smoothing) * np.eye(scores.shape[1])[truth] + smoothing / scores.shape[1]

    def loss(log_t):
        return -weights @ (targets * log_softmax(scores / np.exp(log_t), axis=1)).sum(axis=1)

    return np.exp(minimize_scalar(loss, bounds=(-8, 8), options={"xatol": 1e-10}).x)


@pytest.mark.parametrize("options", [{}, {"smoothing": 0.05}])
def test_it_minimises_the_log_loss(options):
    assert fitted(S, **options) == pytest.approx(minimised(S, **options), rel=1e-6)


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1e12, 3e307])
def test_it_follows_the_scale_of_the_scores(scale):
    assert fitted(S * scale) / scale == pytest.approx(fitted(S), rel=1e-8)


@pytest.mark.parametrize("blank", [np.nan, -np.inf, -1e9, np.finfo(float).min])
def test_an_impossible_class_changes_nothing(blank):
    assert fitted(np.c_[S, np.full(300, blank)]) == pytest.approx(fitted(S), rel=1e-8)


def test_rows_that_do_not_depend_on_it_are_passed_over():
    odd = np.array([[np.nan] * 4, [-np.inf, 0, 1, 2], [0, np.inf, 1, 2], [3, 3, 3, 3], [-1e9, 0, 0, 0]])
    weights = np.r_[W, 1, 1, 1, 1, 0] / 5
    assert fitted(np.r_[S, odd], np.r_[Y, [0] * 5], weights) == pytest.approx(fitted(S), rel=1e-8)
    assert fitted(np.zeros((300, 4))) == 1


def test_separable_scores_allow_for_one_error():
    scores = np.c_[5.0 * np.eye(2)[Y % 2], np.full(300, -1e9)]
    temperature = fitted(scores, Y % 2, np.full(300, 1 / 300))
    assert softmax(scores / temperature, axis=1).max(axis=1) == pytest.approx(301 / 302)


def test_scores_no_better_than_chance_give_even_probabilities_in_the_same_order():
    probabilities = softmax(-S / fitted(-S), axis=1)
    np.testing.assert_allclose(probabilities, 0.25, rtol=1e-5)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), S.argmin(axis=1))


def test_the_public_function_weights_rows_as_the_loss_does():
    labels = np.array(list("dcba"), object)[Y]
    labels[:5] = None
    options = {"classes": list("dcba"), "sample_weight": W, "prior": [1, 2, 3, 0]}
    expected = minimised(S, weights=ec.row_losses(labels, S, **options).weights)
    assert ec.fit_temperature(labels, S, **options) == pytest.approx(expected, rel=1e-6)
    assert ec.fit_temperature(labels, [S, 3 * S], **options) == pytest.approx([expected, 3 * expected], rel=1e-6)
    with pytest.raises(ValueError, match="no row has any weight"):
        ec.fit_temperature(Y, S, sample_weight=0 * W)


def test_probabilities_are_refused():
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.ones(3), 500)
    y = (p.cumsum(axis=1) < rng.random((500, 1))).sum(axis=1)
    for scores in (p, p.round(2), p.astype(np.float32), np.array([p, p]), np.c_[p, np.full(500, np.nan)]):
        with pytest.raises(ValueError, match=r"np\.log"):
            ec.fit_temperature(y, scores, classes=range(scores.shape[-1]))
    assert ec.fit_temperature(y, np.log(p)) == pytest.approx(1, abs=0.2)
    assert ec.fit_temperature(y, p + 1) == pytest.approx(ec.fit_temperature(y, 2 * p) / 2)
