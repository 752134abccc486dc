"""The losses of probabilities, from every entry point."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import ecocloss as ec

RNG = np.random.default_rng(0)
Y, S, W = RNG.integers(4, size=90), RNG.dirichlet(np.ones(4), 90), RNG.random(90)
COST = [[0, 1, 4], [2, 0, 1], [6, 1, 0]]
of_distributions = pytest.mark.parametrize("name", ["crossentropy", "logloss", "brier"])


def test_logloss_and_brier_agree_with_scikit_learn():
    assert ec.classification_loss(Y, S, loss_fun="logloss", sample_weight=W) == pytest.approx(
        metrics.log_loss(Y, S, sample_weight=W)
    )
    by_class = [metrics.brier_score_loss(k == Y, S[:, k], sample_weight=W) for k in range(4)]
    assert ec.classification_loss(Y, S, loss_fun="brier", sample_weight=W) == pytest.approx(sum(by_class))


@of_distributions
@pytest.mark.parametrize("row", [[1, 1], [0, 0], [0.5, 0.53], [0.4, 0.57], [0.103] * 10, [0.11] * 10])
def test_rows_that_do_not_sum_to_one_are_refused(name, row):
    K = len(row)
    scores = np.array([np.full(K, 1 / K), row])
    for call in (ec.classification_loss, ec.row_losses):
        with pytest.raises(ValueError, match=r"row 1: .* sum to 1"):
            call([0, 1], scores, loss_fun=name, classes=range(K))
    with pytest.raises(ValueError, match=r"row 1: .* sum to 1"):
        ec.LossAccumulator(range(K), loss_fun=name).update([0, 1], scores)


@of_distributions
def test_rounded_probabilities_are_taken(name):
    many = RNG.dirichlet(np.full(26, 3), 500)
    assert np.abs(many.round(2).sum(axis=1) - 1).max() > 0.03
    for scores in (
        many.round(2),
        np.float16(many.round(2)),
        np.float16(many),
        np.float16([[0.33, 0.33, 0.32]]),
        [[0.51, 0.51]],
    ):
        exact = scores / np.sum(scores, axis=1, keepdims=True, dtype=float)
        y, options = exact.argmax(axis=1), {"loss_fun": name, "classes": range(exact.shape[1])}
        expected = ec.classification_loss(y, exact, **options)
        assert ec.classification_loss(y, scores, **options) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("name", ["crossentropy", "logloss", "brier", "mincost"])
@pytest.mark.parametrize("padding", [0, -100, np.inf])
def test_a_row_that_does_not_count_need_not_hold_probabilities(name, padding):
    scores, options = [[0.6, 0.4], [padding] * 2], {"loss_fun": name, "classes": [0, 1]}
    expected = ec.classification_loss([0], scores[:1], **options)
    assert ec.classification_loss([0, None], scores, **options) == expected
    assert ec.classification_loss([0, 1], scores, sample_weight=[1, 0], **options) == expected
    assert ec.classification_loss([0, 1], scores, prior=[1, 0], **options) == expected


def test_nan_is_a_probability_of_zero_except_for_the_true_class():
    terms = ec.row_losses([0, 2], [[0.5, 0.5, np.nan]] * 2, loss_fun="brier", classes=range(3)).terms
    assert_allclose(terms, [0.5, np.nan])


@pytest.mark.parametrize("name", ["crossentropy", "logloss", "brier", "mincost"])
@pytest.mark.parametrize(
    "options",
    [{"fit_posterior": True}, {"fit_posterior": "softmax"}, {"learner": ec.LinearLogistic(lambdas=[1, 0.01])}],
)
def test_an_ecoc_model_reads_its_probabilities(iris, name, options):
    X, y = iris[0][::2], iris[1][::2]
    options = options | {"classes": np.unique(y)[::-1], "cost": COST}
    model = ec.fit_ecoc(X, y, **options)
    same = {"loss_fun": name, "classes": model.classes, "cost": COST if name == "mincost" else None}
    assert_allclose(model.loss(X, y, loss_fun=name), ec.classification_loss(y, model.predict_proba(X), **same))
    cv = ec.cross_validate(ec.fit_ecoc, X, y, folds=2, rng=0, **options)
    assert_allclose(cv.loss(loss_fun=name), ec.classification_loss(y, cv.predict_proba(), **same))
    assert np.isfinite(cv.fold_losses(loss_fun=name)).all()
    with pytest.raises(ValueError, match="reads predict_proba"):
        model.loss(X, y, loss_fun=name, binary_loss="hamming")


@pytest.mark.parametrize(
    ("fit", "options"), [(ec.fit_naive_bayes, {}), (ec.fit_ecoc, {"learner": ec.LinearLogistic()})]
)
def test_a_class_that_a_fold_lacks_has_probability_zero(iris, fit, options):
    cv = ec.cross_validate(fit, iris[0][:101], iris[1][:101], folds=3, rng=0, **options)
    assert cv.loss(loss_fun="logloss") == np.inf
    assert 1.5 <= cv.row_losses(loss_fun="brier").terms[100] <= 2


def test_without_probabilities_the_error_says_how_to_get_them(iris):
    with pytest.raises(ValueError, match="fit_posterior=True"):
        ec.fit_ecoc(*iris).loss(*iris, loss_fun="logloss")
