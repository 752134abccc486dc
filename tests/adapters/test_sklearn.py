import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import hinge_loss, log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import ecocloss as ec
from ecocloss.sklearn import ECOCClassifier, NaiveBayesClassifier, loss_scorer

from awkward import mixed_frame

RELATIVE = "weights are relative, as MATLAB's are, so a weight does not equal repeating a row"
ESTIMATORS = [
    ECOCClassifier(),
    ECOCClassifier(ec.LinearLogistic()),
    NaiveBayesClassifier(),
    NaiveBayesClassifier("kernel"),
]


@parametrize_with_checks(
    ESTIMATORS,
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": RELATIVE for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("learner", [None, ec.LinearSVM(standardize=True), LinearSVC()])
def test_nested_parameters_in_a_grid_search(learner, iris):
    search = GridSearchCV(
        ECOCClassifier(learner), {"learner__C": [1e-5, 1], "coding": ["onevsall"]}, scoring=loss_scorer(), cv=3
    )
    best = search.fit(*iris).best_estimator_
    assert best.get_params()["learner__C"] == clone(best).learner.C == 1
    assert search.best_score_ > -0.15
    assert search.estimator.learner is learner
    with pytest.raises(ValueError, match="gamma"):
        best.set_params(learner__gamma=1)


@pytest.mark.parametrize(
    ("estimator", "fit"), [(ECOCClassifier(), ec.fit_ecoc), (NaiveBayesClassifier(), ec.fit_naive_bayes)]
)
def test_a_mixed_frame_reaches_the_model_as_it_is(estimator, fit):
    frame = mixed_frame()
    X, y = frame.iloc[:, :4], pd.Categorical(frame["fruit"], ["plum", "fig", "lime"])
    fitted = pickle.loads(pickle.dumps(clone(estimator).fit(X, y, sample_weight=frame["weight"])))
    assert fitted.classes_.tolist() == ["fig", "lime", "plum"]
    assert_allclose(fitted.model_.margin(X, y), fit(frame, "fruit", sample_weight="weight").margin(frame))
    assert_array_equal(fitted.predict(X), fitted.model_.predict(X))


def test_the_scorer_on_two_classes(iris):
    X, y, w = iris[0][50:], iris[1][50:], np.arange(100)
    svm, logistic = SVC().fit(X, y), LogisticRegression().fit(X, y)
    assert loss_scorer("hinge")(svm, X, y) == pytest.approx(-hinge_loss(y, svm.decision_function(X)))
    scorer = pickle.loads(pickle.dumps(loss_scorer("crossentropy")))
    assert scorer(logistic, X, y, sample_weight=w) == pytest.approx(
        -log_loss(y, logistic.predict_proba(X), sample_weight=w) / 2
    )
    missed = (svm.predict(X) != y)[50:].mean()
    assert loss_scorer("classifcost", prior=[1, 3], cost=[[0, 0], [2, 0]])(svm, X, y) == pytest.approx(-1.5 * missed)


@pytest.mark.parametrize("estimator", [GaussianNB(), SVC(decision_function_shape="ovo"), ECOCClassifier()])
@pytest.mark.parametrize("folds", [3, 5])
def test_the_scorer_on_folds_that_lack_a_class(estimator, folds, iris):
    ours, accuracy = (
        cross_val_score(estimator, *iris, cv=KFold(folds), scoring=s) for s in (loss_scorer(), "accuracy")
    )
    assert_allclose(ours, accuracy - 1, atol=1e-15)


def test_refusals(iris):
    with pytest.raises(ValueError, match="classifcost"):
        loss_scorer(cost=np.ones((3, 3)))
    with pytest.raises(TypeError, match="predict_proba"):
        loss_scorer("crossentropy")(SVC().fit(*iris), *iris)
    with pytest.raises(ValueError, match="scores pairs"):
        loss_scorer("hinge")(SVC(decision_function_shape="ovo").fit(*iris), *iris)
    with pytest.raises(ValueError, match="one lambda"):
        ECOCClassifier(ec.LinearSVM(lambdas=[1, 2])).fit(*iris)


def test_a_weighted_search_with_several_scorers(iris):
    search = GridSearchCV(GaussianNB(), {}, scoring={"loss": loss_scorer(), "accuracy": "accuracy"}, refit="loss")
    results = search.fit(*iris, sample_weight=np.linspace(1, 2, 150)).cv_results_
    assert_allclose(results["mean_test_loss"], results["mean_test_accuracy"] - 1)


@pytest.mark.parametrize("estimator", [ECOCClassifier(), NaiveBayesClassifier()])
def test_a_dict_of_columns(estimator, iris):
    table = dict(zip("abcd", iris[0].T))
    assert_array_equal(
        clone(estimator).fit(table, iris[1]).predict(table), clone(estimator).fit(*iris).predict(iris[0])
    )
