"""Learners from scikit-learn, as people build them; and calibration."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, StackingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import ecocloss as ec
from ecocloss.sklearn import ECOCClassifier

import shared


def test_a_learner_that_overfits_is_still_calibrated():
    X, y = make_classification(1500, flip_y=0.4, random_state=0)
    model = ec.fit_ecoc(X[:500], y[:500], learner=DecisionTreeClassifier(random_state=0), fit_posterior=True)
    assert log_loss(y[500:], model.predict_proba(X[500:])) < np.log(2)


def test_a_calibrated_forest_on_adult():
    train, test = shared.split("adult")
    both = pd.get_dummies(pd.concat([train, test]).drop(columns="label")).to_numpy(np.float32)
    forest = RandomForestClassifier(20, random_state=0)
    model = ec.fit_ecoc(both[:8000], train["label"][:8000], learner=forest, fit_posterior=True)
    assert log_loss(test["label"], model.predict_proba(both[len(train) :])) < 0.37


@pytest.mark.parametrize("learner", [ec.LinearSVM(), SVC(C=100), KNeighborsClassifier(1)])
@pytest.mark.parametrize("sizes", [(1, 1), (2, 2), (1, 9), (2, 3), (3, 3)])
def test_calibrating_a_side_of_few_rows(learner, sizes):
    y = np.repeat([0, 1], sizes)
    X = (10 * y + np.arange(len(y)) / 10)[:, None]
    model = ec.fit_ecoc(X, y, learner=learner, fit_posterior=True)
    assert_array_equal(model.predict(X), y)
    assert model.predict_proba(X).min() > 0.01


def test_noise_never_reverses_a_learner():
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=(20, 3))
        assert ec.fit_ecoc(X, np.arange(20) % 2, fit_posterior=True).sigmoid[0] >= 0


def test_adaboost_gives_its_additive_score(iris):
    X, y = iris[0][50:], iris[1][50:]
    model = ec.fit_ecoc(X, y, learner=make_pipeline(AdaBoostClassifier(n_estimators=5, random_state=0)))
    booster = model.learners[0][-1]
    votes = np.transpose([2 * stump.predict(X) - 1 for stump in booster.estimators_])
    assert_allclose(model.binary_scores(X)[:, 0], votes @ booster.estimator_weights_ / 2)


def test_adaboost_on_pendigits():
    train, test = shared.split("pendigits")
    assert ec.fit_ecoc(train, "label", learner=AdaBoostClassifier(n_estimators=30, random_state=0)).loss(test) < 0.07


def test_learners_that_would_not_learn_are_refused(iris):
    frozen = FrozenEstimator(SVC().fit(iris[0], iris[1] == "setosa"))
    pipeline = make_pipeline(StandardScaler(), frozen)
    for learner in (frozen, pipeline, CalibratedClassifierCV(frozen), FrozenEstimator(pipeline)):
        with pytest.raises(TypeError, match="FrozenEstimator"):
            ec.fit_ecoc(*iris, learner=learner)
    with pytest.raises(TypeError, match="learner must be"):
        ec.fit_ecoc(*iris, learner=LinearRegression())
    scaler = FrozenEstimator(StandardScaler().fit(iris[0]))
    assert ec.fit_ecoc(*iris, learner=make_pipeline(scaler, SVC())).loss(*iris) < 0.05


@pytest.mark.parametrize("hold", [np.array, pd.DataFrame])
@pytest.mark.parametrize("coding", ["onevsone", "onevsall"])
def test_a_pipeline_that_works_in_place(hold, coding, iris):
    X, y = hold(iris[0].copy()), iris[1]
    in_place, copying = (make_pipeline(StandardScaler(copy=copy), SVC()) for copy in (False, True))
    models = [ec.fit_ecoc(X, y, learner=each, coding=coding, fit_posterior=True) for each in (in_place, copying)]
    assert_allclose(models[0].neg_loss(X), models[1].neg_loss(X))
    assert_array_equal(ec.from_sklearn(in_place.fit(hold(iris[0].copy()), y)).predict(X), copying.fit(X, y).predict(X))
    assert_array_equal(X, iris[0])


def test_threads_see_the_callers_configuration(iris):
    frame, y = pd.DataFrame(iris[0], columns=list("abcd")), iris[1]
    learner = make_pipeline(StandardScaler(), make_column_transformer(("passthrough", ["c", "d"])), GaussianNB())
    many = pd.concat([frame] * 300)
    with config_context(transform_output="pandas"):
        one, two = (ec.fit_ecoc(frame, y, learner=learner, workers=workers) for workers in (1, 2))
        assert_array_equal(two.neg_loss(many, workers=2), one.neg_loss(many))
        lazy = pytest.importorskip("dask.dataframe").from_pandas(frame, 3)
        assert two.loss(lazy, y) == pytest.approx(one.loss(frame, y))


@pytest.mark.parametrize("workers", [1, 2])
def test_stop_iteration_is_not_taken_for_the_end(workers, iris):
    def stop(*_):
        raise StopIteration

    stopping = make_pipeline(FunctionTransformer(stop), SVC())
    for call in (
        lambda: ec.neg_loss(np.ones((600, 3)), ec.coding_matrix(3), binary_loss=stop, workers=workers),
        lambda: ec.fit_ecoc(*iris, learner=stopping, workers=workers),
    ):
        with pytest.raises((StopIteration, RuntimeError)):
            call()


def test_a_stack(iris):
    stack = StackingClassifier([("svm", LinearSVC()), ("bayes", GaussianNB())], cv=2)
    assert ec.fit_ecoc(*iris, learner=stack).loss(*iris) < 0.05
    assert ECOCClassifier(stack).fit(*iris).predict_proba(iris[0]).shape == (150, 3)


@pytest.mark.parametrize("fit_posterior", [False, True])
def test_a_precomputed_kernel(fit_posterior, iris):
    X, y, test = iris[0][::2], [None, *iris[1][2::2]], iris[0][1::2]
    gram, linear = (
        ec.fit_ecoc(data, y, learner=SVC(kernel=kernel, tol=1e-9), fit_posterior=fit_posterior)
        for data, kernel in [(X @ X.T, "precomputed"), (X, "linear")]
    )
    assert_allclose(gram.neg_loss(test @ X.T), linear.neg_loss(test), atol=1e-4)
    with pytest.raises(ValueError, match="square X"):
        ec.fit_ecoc(X, y, learner=SVC(kernel="precomputed"))


@pytest.mark.parametrize(
    ("first", "second", "loss"),
    [
        (GaussianNB(), SVC(), "hinge"),
        (LogisticRegression(), SVC(), "hinge"),
        (GaussianNB(), AdaBoostClassifier(n_estimators=3), "quadratic"),
    ],
)
@pytest.mark.parametrize("fit_posterior", [False, True])
def test_a_search_with_winners_of_several_kinds(first, second, loss, fit_posterior, iris):
    def prefers(estimator, X, y):  # the first for pairs with setosa, whose petals are short
        return float(isinstance(estimator[-1], type(first)) == (X[:, 2].min() < 2))

    search = GridSearchCV(Pipeline([("last", first)]), {"last": [first, second]}, scoring=prefers, cv=2)
    model = ec.fit_ecoc(*iris, learner=search, fit_posterior=fit_posterior)
    assert [type(each.best_estimator_[-1]) for each in model.learners] == [type(first), type(first), type(second)]
    assert model.binary_loss == ("quadratic" if fit_posterior else loss)
    assert model.loss(*iris) < 0.06


def test_a_text_pipeline_inside_a_search():
    texts, y = (
        ["red wine", "red port", "green tea", "green mate", "black coffee", "black mocha"] * 2,
        list("aabbcc") * 2,
    )
    search = GridSearchCV(make_pipeline(CountVectorizer(), LinearSVC()), {"linearsvc__C": [1]}, cv=2)
    assert ECOCClassifier(search).fit(texts, y).predict(texts).tolist() == y
