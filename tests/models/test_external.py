"""Other libraries' classifiers as learners, as people build them."""

import gc
import pickle
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    AdaBoostClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier, RidgeClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import ecocloss as ec
from ecocloss import _stored
from ecocloss.sklearn import ECOCClassifier, NaiveBayesClassifier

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


def two_normals(n, shift=3):
    """Rows, labels and the true probability of class 1."""
    y = np.arange(n) % 2
    X = np.random.default_rng(n).normal(size=(n, 2))
    X[:, 0] += shift * (y - 0.5)
    return X, y, 1 / (1 + np.exp(-shift * X[:, 0]))


def test_a_sigmoid_is_fitted_to_the_log_odds_of_probabilities():
    X, y, _ = two_normals(2000)
    test, _, truth = two_normals(1000)
    model = pickle.loads(pickle.dumps(ec.fit_ecoc(X, y, learner=GaussianNB(), fit_posterior=True)))
    slope, offset = model.sigmoid[:, 0]
    logs = model.learners[0].predict_log_proba(test)
    posteriors = model.predict_proba(test)[:, 1]
    assert_allclose(posteriors, 1 / (1 + np.exp(-slope * (logs[:, 1] - logs[:, 0]) - offset)), atol=1e-4)
    assert slope == pytest.approx(1, abs=0.1)
    assert np.abs(posteriors - truth).max() < 0.1
    assert posteriors.min() < 1e-4


@pytest.mark.parametrize(
    "learner",
    [
        KNeighborsClassifier(),
        KNeighborsClassifier(weights="distance"),
        RandomForestClassifier(10, random_state=0),
        ExtraTreesClassifier(10, random_state=0),
    ],
    ids=str,
)
def test_probabilities_of_0_and_1_do_not_flatten_the_sigmoid(learner):
    X, y, _ = two_normals(600)
    test, labels, truth = two_normals(4000)
    model = ec.fit_ecoc(X, y, learner=learner, fit_posterior=True)
    assert log_loss(labels, model.predict_proba(test)) < log_loss(labels, truth) + 0.07


class Forwarding(ClassifierMixin, BaseEstimator):
    """A wrapper, with a parameter that has the name of a pipeline's."""

    def __init__(self, inner, steps=3):
        self.inner = inner
        self.steps = steps

    def fit(self, X, y, **kwargs):
        self.passed_ = kwargs
        self.fitted_ = clone(self.inner).fit(X, y, **kwargs)
        self.classes_ = self.fitted_.classes_
        return self

    def predict_proba(self, X):
        return self.fitted_.predict_proba(X)


def test_a_learner_with_a_parameter_called_steps(iris):
    options = {"fit_posterior": True, "prior": [1, 2, 3]}
    wrapped = ECOCClassifier(Forwarding(GaussianNB()), **options).fit(*iris)
    assert_array_equal(
        wrapped.predict_proba(iris[0]), ECOCClassifier(GaussianNB(), **options).fit(*iris).predict_proba(iris[0])
    )
    fitted = OneVsRestClassifier(Forwarding(GaussianNB())).fit(*iris)
    assert_array_equal(ec.from_sklearn(fitted).predict(iris[0]), fitted.predict(iris[0]))


class Resampling(Pipeline):
    """Changes the rows and not their weights, as a pipeline with a sampler does."""

    def fit(self, X, y, **params):
        return super().fit(X[1:], y[1:], **params)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "learner",
    [
        Forwarding(KNeighborsClassifier()),
        VotingClassifier([("near", KNeighborsClassifier()), ("bayes", GaussianNB())], voting="soft"),
        CalibratedClassifierCV(KNeighborsClassifier(), cv=2),
        OneVsRestClassifier(SVC()),
        make_pipeline(StandardScaler(), SVC()),
        GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1]}, cv=2),
        GridSearchCV(Pipeline([("last", SVC())]), {"last": [KNeighborsClassifier()]}, cv=2),
        Resampling([("svc", SVC())]),
        RidgeClassifierCV(cv=2),
        SVC(),
    ],
    ids=range(10),
)
def test_a_learner_that_fits_without_weights_can_be_calibrated(learner, routing, iris):
    X, y = (each[52:147] for each in iris)
    with config_context(enable_metadata_routing=routing):
        assert ec.fit_ecoc(X, y, learner=learner, fit_posterior=True).loss(X, y) < 0.1


@pytest.mark.parametrize(
    "learner", [SVC(kernel="linear"), LogisticRegression(), OneVsRestClassifier(LogisticRegression())], ids=str
)
@pytest.mark.parametrize("size", [46, 48, 49])
def test_the_inner_folds_do_not_hide_what_a_strongly_regularised_learner_knows(learner, size, iris):
    rows = np.r_[50 : 50 + size, 100 : 100 + size]
    X, y = iris[0][rows] * 0.01, iris[1][rows]
    assert ec.fit_ecoc(X, y, learner=learner, fit_posterior=True).loss(X, y) < 0.2


def test_the_callers_weights_reach_every_fit_or_are_refused(iris):
    passed = []

    class Recording(Forwarding):
        def fit(self, X, y, **kwargs):
            passed.append(kwargs["sample_weight"])
            return super().fit(X, y, **kwargs)

    X, y = (each[50:] for each in iris)
    counts = np.arange(100) % 7 + 1
    ec.fit_ecoc(X, y, learner=Recording(GaussianNB()), sample_weight=counts, weighting="counts", fit_posterior=True)
    assert_array_equal(passed[0], counts)
    assert_allclose([each.sum() for each in passed], [counts.sum()] * 6)
    for learner in (KNeighborsClassifier(), Forwarding(KNeighborsClassifier())):
        with pytest.raises(TypeError, match="sample_weight"):
            ec.fit_ecoc(X, y, learner=learner, sample_weight=counts, fit_posterior=True)
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(SVC().set_fit_request(sample_weight=True))
        through, direct = (
            ec.fit_ecoc(X, y, learner=each, sample_weight=counts, fit_posterior=True) for each in (routed, SVC())
        )
    assert_allclose(through.predict_proba(X), direct.predict_proba(X))


LASSO = LinearSVC(penalty="l1", random_state=0, tol=0.01)


@pytest.mark.filterwarnings("ignore:.*(probability|liblinear|dual).* was deprecated")
@pytest.mark.parametrize(
    "learner",
    [
        LASSO,
        make_pipeline(StandardScaler(), LogisticRegression(solver="liblinear", dual=True, random_state=0, tol=1)),
        GridSearchCV(Pipeline([("last", GaussianNB())]), {"last": [LASSO]}, cv=2),
        Forwarding(SVC(probability=True, random_state=0)),
    ],
    ids=range(4),
)
def test_learners_that_share_one_generator_do_not_depend_on_the_workers(learner):
    X, y = make_classification(400, 30, n_informative=10, n_classes=4, random_state=0)
    one, two = (ec.fit_ecoc(X, y, learner=learner, workers=workers) for workers in (1, 2))
    assert_array_equal(two.binary_scores(X), one.binary_scores(X))
    one, two = (ec.cross_validate(ec.fit_ecoc, X, y, folds=2, rng=0, learner=learner, workers=n) for n in (1, 2))
    assert_array_equal(two.scores(), one.scores())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("estimators", []),
        ("estimators", [3]),
        ("estimators", "svc"),
        ("n_learners", 10**12),
        ("n_learners", 4),
        ("n_learners", 6.0),
        ("names", "abcd"),
        ("names", ["a", "a"]),
        ("factors", []),
        ("factors", [np.nan]),
        ("signed", "yes"),
        ("columns", [[0], [1]]),
        ("columns", [[-1]]),
        ("columns", [[0.5]]),
        ("label_rule", "votes"),
        ("verbatim", None),
        ("log_odds_limits", [-1]),
        ("log_odds_limits", [1, 2]),
        ("keeps_frames", 2),
        ("like", "frame"),
    ],
)
def test_a_bank_checks_its_arguments(name, value, iris):
    bank = ec.from_sklearn(SVC().fit(iris[0], np.arange(150) % 4)).bank
    with pytest.raises((TypeError, ValueError), match=name):
        _stored.replaced(bank, **{name: value})


def test_a_label_rule_must_agree_with_its_estimator_and_its_model(iris):
    model = ec.from_sklearn(SVC().fit(iris[0], np.arange(150) % 4))
    rule = model.bank.label_rule
    for name, value in [("estimator", None), ("estimator", SVC()), ("rule", "loudest"), ("own_posteriors", True)]:
        with pytest.raises((TypeError, ValueError), match=name):
            _stored.replaced(rule, **{name: value})
    with pytest.raises(ValueError, match="needs 4 learners"):
        _stored.replaced(model.bank, label_rule=_stored.replaced(rule, rule="largest"))
    with pytest.raises(ValueError, match="4 classes"):
        ec.ECOCModel(model.coding[:3], model.bank, binary_loss="hinge", classes=range(3)).predict(iris[0])


def test_an_adopted_model_is_freed_without_the_garbage_collector(iris):
    model = ec.from_sklearn(SVC().fit(*iris))
    bank = weakref.ref(model.bank)
    gc.disable()
    try:
        del model
        assert bank() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("learner", [GaussianNB(), RidgeClassifier()], ids=str)
@pytest.mark.parametrize("first", [0, 50])
def test_a_one_vs_rest_bank_of_format_1_can_be_stored_again(learner, first, iris):
    X, y = pd.DataFrame(iris[0][first:], columns=list("abcd")), iris[1][first:]
    fitted = OneVsRestClassifier(learner).fit(X, y)
    same = {"estimators": fitted.estimators_, "n_learners": len(fitted.estimators_), "names": list("abcd")}
    unknown = _stored.restore("Referee", 2, {"estimator": None, "rule": "nearest"})
    for bank in (
        _stored.restore("OutsideBank", 1, same | {"one_vs_rest": True}),
        _stored.restore("OutsideBank", 2, same | {"factors": [1] * same["n_learners"], "referee": unknown}),
    ):
        model = _stored.replaced(ec.from_sklearn(fitted), bank=bank)
        assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    ("learner", "labels"),
    [
        (LogisticRegression(class_weight={1: 20}), [1, 2]),
        (LogisticRegression(class_weight={0: 20}), [-1, 0]),
        (LogisticRegression(class_weight={1: 20}), [0, 1, 2]),
        (make_pipeline(StandardScaler(), SVC(class_weight={"a": 20})), ["a", "b"]),
        (GridSearchCV(make_pipeline(SVC()), [{"svc__class_weight": [None, {1: 20}]}]), [1, 2]),
        (AdaBoostClassifier(DecisionTreeClassifier(class_weight={1: 20})), [1, 2]),
        (NaiveBayesClassifier(prior={0: 1, 1: 1, 2: 5}), [0, 1, 2]),
    ],
    ids=range(7),
)
def test_a_learners_weights_by_label_are_refused(learner, labels, iris):
    with pytest.raises(ValueError, match="prior= or cost="):
        ec.fit_ecoc(iris[0], np.resize(labels, 150), learner=learner)


@pytest.mark.parametrize("labels", [[0, 1], [False, True], [-1, 1], ["a", "b"]], ids=str)
def test_a_learners_weights_by_side_are_kept(labels, iris):
    X = iris[0][50:]
    sides = np.repeat([0, 1], 50)
    learner = LogisticRegression(class_weight={1: 20})
    model = ec.fit_ecoc(X, np.take(labels, sides), learner=learner)
    assert_allclose(model.predict_proba(X), clone(learner).fit(X, sides).predict_proba(X))


def survey(gap=np.nan, dtype=None):
    """A table whose class follows its colour, which may be missing, and its grade, a category of numbers."""
    rng = np.random.default_rng(0)
    colours = rng.integers(3, size=120)
    grades = rng.choice([30, 10, 20], 120)
    frame = pd.DataFrame(
        {
            "colour": pd.Series(np.array(["red", "blue", gap], object)[colours], dtype=dtype),
            "grade": pd.Categorical(grades, [30, 10, 20]),
            "size": np.where(rng.random(120) < 0.2, np.nan, rng.normal(size=120)),
        }
    )
    return frame, (colours + (grades == 10)) % 3


def in_other_containers(frame):
    columns = {name: [None if pd.isna(cell) else cell for cell in frame[name].tolist()] for name in frame}
    records = [dict(zip(columns, row)) for row in zip(*columns.values())]
    return records, [records, columns, dict(frame.items()), pl.DataFrame(columns), pa.table(columns)]


def encoding(classifier, *before):
    colours = make_pipeline(*before, OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((colours, ["colour"]), (OneHotEncoder(), ["grade"]), (SimpleImputer(), ["size"]))
    return make_pipeline(columns, classifier)


def assert_alike_in_every_container(model, frame, *, frames=True):
    expected = model.binary_scores(frame)
    records, containers = in_other_containers(frame)
    for X in containers if frames else containers[:3]:
        assert_allclose(model.binary_scores(X), expected, atol=1e-12)
    for row in range(12):
        assert_allclose(model.binary_scores(records[row])[0], expected[row], atol=1e-12)


@pytest.mark.parametrize(
    ("gap", "dtype", "imputed"),
    [
        (np.nan, None, False),
        (np.nan, object, False),
        (None, object, False),
        (None, "category", False),
        (np.nan, object, True),
        (None, object, True),
    ],
)
def test_a_missing_cell_reaches_an_encoder_as_it_did_in_training(gap, dtype, imputed):
    frame, y = survey(gap, dtype)
    imputers = [SimpleImputer(missing_values=gap, strategy="constant")] if imputed else []
    pipeline = encoding(SVC(), *imputers)
    model = pickle.loads(pickle.dumps(ec.fit_ecoc(frame, y, learner=pipeline, coding="onevsall")))
    assert model.loss(frame, y) == 0
    assert_alike_in_every_container(model, frame)
    assert_alike_in_every_container(ec.from_sklearn(pipeline.fit(frame, y)), frame, frames=False)


@pytest.mark.parametrize("container", [1, 2, 3, 4], ids=["lists", "series", "polars", "arrow"])
def test_a_learner_that_was_fitted_on_another_container(container):
    frame, y = survey()
    X = in_other_containers(frame)[1][container]
    if sklearn.__version__.startswith("1.8") and isinstance(X, pl.DataFrame) and not hasattr(X, "__dataframe__"):
        pytest.skip("this ColumnTransformer cannot read this Polars")
    model = ec.fit_ecoc(X, y, learner=encoding(SVC()), coding="onevsall")
    assert model.loss(frame, y) == 0
    assert_alike_in_every_container(model, frame)


def category_codes(frame):
    return np.column_stack([frame["colour"].cat.codes, frame["grade"].cat.codes])


def reader_of_categories(library):
    if library == "xgboost":
        return pytest.importorskip(library).XGBClassifier(n_estimators=20, enable_categorical=True, n_jobs=1)
    if library == "lightgbm":
        return pytest.importorskip(library).LGBMClassifier(n_estimators=20, min_child_samples=2, verbose=-1, n_jobs=1)
    return make_pipeline(FunctionTransformer(category_codes), DecisionTreeClassifier(random_state=0))


@pytest.mark.parametrize("library", ["sklearn", "xgboost", "lightgbm"])
@pytest.mark.parametrize("hold", [pd.DataFrame, dict])
def test_categories_reach_a_learner_with_their_training_codes(library, hold):
    frame, y = survey(dtype="category")
    model = ec.fit_ecoc(hold(dict(frame.items())), y, learner=reader_of_categories(library))
    assert model.loss(frame, y) == 0
    assert_alike_in_every_container(model, frame)
    recoded = frame.assign(grade=frame["grade"].cat.reorder_categories([10, 20, 30]))
    assert_array_equal(model.binary_scores(recoded), model.binary_scores(frame))


class MockLightGBM(DecisionTreeClassifier):
    """Reads the codes of categorical columns, and records its levels where LightGBM does."""

    def fit(self, X, y):
        kinds = {j: kind for j, kind in enumerate(X.dtypes) if kind == "category"}
        self.booster_ = SimpleNamespace(
            params={"categorical_feature": [j for j, kind in kinds.items() if not kind.ordered]},
            pandas_categorical=[kind.categories.tolist() for kind in kinds.values()],
        )
        return super().fit(self.coded(X), y)

    def coded(self, X):
        return X.assign(colour=X["colour"].cat.codes, grade=X["grade"].cat.codes)

    def predict_proba(self, X):
        return super().predict_proba(self.coded(X))


@pytest.fixture(params=["mock", "xgboost", "lightgbm"])
def booster(request, monkeypatch):
    if request.param != "mock":
        return reader_of_categories(request.param)
    monkeypatch.setitem(sys.modules, "lightgbm", SimpleNamespace(LGBMModel=MockLightGBM))
    return MockLightGBM(random_state=0)


@pytest.mark.parametrize("steps", [[], [FunctionTransformer()]], ids=["alone", "in a pipeline"])
def test_categories_reach_an_adopted_booster_with_their_training_codes(booster, steps):
    frame, y = survey(dtype="category")
    fitted = clone(make_pipeline(*steps, OneVsRestClassifier(booster))).fit(frame, y)
    model = pickle.loads(pickle.dumps(ec.from_sklearn(fitted)))
    records, containers = in_other_containers(frame)
    for X in [*containers, pd.DataFrame(records)]:
        assert_array_equal(model.predict(X), fitted.predict(frame))
        assert_allclose(model.predict_proba(X), fitted.predict_proba(frame))
    assert_alike_in_every_container(model, frame)


@pytest.mark.parametrize("booster", ["mock", "lightgbm"], indirect=True)
def test_a_booster_that_lost_the_places_of_its_categories_needs_its_own_frame(booster):
    frame, y = survey(dtype="category")
    frame["grade"] = frame["grade"].cat.as_ordered()
    fitted = OneVsRestClassifier(booster).fit(frame, y)
    model = ec.from_sklearn(fitted)
    assert_array_equal(model.predict(frame), fitted.predict(frame))
    with pytest.raises(ValueError, match="pass X as a pandas frame with the types"):
        model.predict(in_other_containers(frame)[0])
