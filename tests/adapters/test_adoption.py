import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

import ecocloss as ec
from ecocloss.sklearn import loss_scorer

import shared
from awkward import mixed_frame

WRAPPERS = {
    "alone": clone,
    "pipeline": lambda e: make_pipeline(
        StandardScaler(), "passthrough", make_pipeline(PCA(12, random_state=0), clone(e))
    ),
    "search": lambda e: GridSearchCV(make_pipeline(PCA(random_state=0), clone(e)), {"pca__n_components": [9]}, cv=2),
}


def digits(K):
    X, y = load_digits(n_class=K, return_X_y=True)
    return X[:200] / 16, np.array(list("jihgfedcba"))[y[:200]], X[200:600] / 16


@pytest.mark.parametrize("K", [2, 3, 10])
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    ("estimator", "binary_loss"),
    [
        (SVC(), "hamming"),
        (NuSVC(nu=0.2), "hamming"),
        (LinearSVC(max_iter=10_000), None),
        (OneVsRestClassifier(SVC()), None),
        (OneVsRestClassifier(LogisticRegression()), None),
        (OneVsRestClassifier(KNeighborsClassifier()), None),
        (OneVsRestClassifier(GaussianNB()), None),
        (OutputCodeClassifier(RidgeClassifier(), code_size=4, random_state=0), "linear"),
        (OutputCodeClassifier(LogisticRegression(), code_size=4, random_state=0), "linear"),
        (OutputCodeClassifier(KNeighborsClassifier(weights="distance"), code_size=4, random_state=0), "linear"),
    ],
    ids=str,
)
def test_the_named_decoding_gives_the_estimators_labels(estimator, binary_loss, wrapper, K):
    X, y, test = digits(K)
    fitted = WRAPPERS[wrapper](estimator).fit(X, y)
    before = pickle.dumps(fitted)
    model = ec.from_sklearn(fitted)
    assert pickle.dumps(fitted) == before
    assert_array_equal(model.predict(test, binary_loss=binary_loss), fitted.predict(test))
    assert_array_equal(model.predict(test), fitted.predict(test))
    assert len(model.learners) == model.coding.shape[1]


@pytest.mark.parametrize("K", [2, 3, 10])
@pytest.mark.parametrize("learner", [LinearSVC(), SVC()], ids=str)
def test_one_vs_one_has_the_same_votes(learner, K):
    X, y, test = digits(K)
    fitted = OneVsOneClassifier(learner).fit(X, y)
    S = ec.from_sklearn(fitted).neg_loss(test, binary_loss="hamming")
    untied = (S.max(axis=1, keepdims=True) == S).sum(axis=1) == 1
    assert untied.mean() > 0.9
    assert_array_equal(fitted.classes_[S.argmax(axis=1)][untied], fitted.predict(test)[untied])


@pytest.mark.parametrize("n", [2, 3])
def test_pair_columns_are_not_read_as_class_columns(n):
    svc = SVC(kernel="linear", C=100).fit([[0], [2], [4]][:n], range(n))
    assert ec.from_sklearn(svc).predict([[0]]) == 0


def test_two_classes_with_one_code_word_are_named():
    fitted = OutputCodeClassifier(KNeighborsClassifier(1), random_state=13).fit(
        np.c_[[0, 1, 10, 11, 20, 21]], [0, 0, 1, 1, 2, 2]
    )
    with pytest.raises(ValueError, match=r"class \d and class \d"):
        ec.from_sklearn(fitted)


def test_the_model_is_a_copy_and_has_no_prior_unless_given(iris):
    X, y = iris
    svc = SVC().fit(X, y)
    plain, weighted = ec.from_sklearn(svc), ec.from_sklearn(svc, prior="uniform")
    svc.fit(X, y[::-1])
    wrong = plain.predict(X[:120]) != y[:120]
    assert (plain.prior, plain.loss(X[:120], y[:120])) == (None, wrong.mean())
    assert weighted.loss(X[:120], y[:120]) == pytest.approx(pd.Series(wrong).groupby(y[:120]).mean().mean())


def test_a_pipeline_on_a_frame_finds_its_columns_by_name():
    frame = mixed_frame().dropna()
    X, encode = (
        frame.drop(columns="fruit"),
        make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough"),
    )
    fitted = make_pipeline(encode, LinearSVC()).fit(X, frame["fruit"])
    assert ec.from_sklearn(fitted).loss(frame.iloc[:, ::-1], "fruit") == pytest.approx(
        1 - fitted.score(X, frame["fruit"])
    )


@pytest.mark.parametrize("K", [2, 10])
@pytest.mark.parametrize(
    "estimator",
    [
        GaussianNB(),
        WRAPPERS["pipeline"](GaussianNB()),
        MultinomialNB(),
        MultinomialNB(fit_prior=False),
        CategoricalNB(min_categories=17),
    ],
    ids=str,
)
def test_naive_bayes_keeps_its_posteriors(estimator, K):
    X, y, test = digits(K)
    fitted = clone(estimator).fit(X * 16, y)
    model = ec.from_sklearn(fitted)
    assert_allclose(model.predict_proba(test * 16), fitted.predict_proba(test * 16), atol=1e-7)  # its logs reach -1e9
    if isinstance(fitted, MultinomialNB):
        assert_allclose(model.predict_proba(sparse.csr_array(test)), fitted.predict_proba(test))


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        make_pipeline(PCA(), GaussianNB()),
        GridSearchCV(SVC(), {}),
        DecisionTreeClassifier().fit([[0], [1]], [0, 1]),
        BernoulliNB().fit([[0], [1]], [0, 1]),
        OneVsRestClassifier(SVC()).fit([[0], [1]], [[0, 1], [1, 0]]),
        SVC,
        None,
    ],
    ids=str,
)
def test_a_refusal_lists_what_is_supported(estimator):
    with pytest.raises((ValueError, TypeError), match="SVC, NuSVC, .*CategoricalNB"):
        ec.from_sklearn(estimator)


def test_categorical_nb_truncates_as_it_did(iris):
    fitted = CategoricalNB().fit(*iris)
    assert_allclose(ec.from_sklearn(fitted).predict_proba(iris[0]), fitted.predict_proba(iris[0]))


class Contrary(SVC):
    def predict(self, X):
        return np.roll(super().predict(X), 1)


@pytest.mark.parametrize("K", [2, 3, 7])
@pytest.mark.parametrize(
    "estimator",
    [
        SVC(C=10),
        SVC(kernel="linear"),
        SVC(kernel="linear", break_ties=True),
        SVC(kernel="sigmoid", break_ties=True),
        NuSVC(nu=0.6, kernel="poly", break_ties=True),
        Contrary(),
        LinearSVC(fit_intercept=False),
        OneVsOneClassifier(RidgeClassifier(fit_intercept=False)),
        OneVsOneClassifier(LogisticRegression()),
        OneVsOneClassifier(SVC(kernel="linear")),
        OneVsOneClassifier(KNeighborsClassifier(4)),
        OneVsOneClassifier(FixedThresholdClassifier(LogisticRegression(), threshold=0.7)),
        OneVsRestClassifier(KNeighborsClassifier(2)),
        OneVsRestClassifier(LogisticRegression(fit_intercept=False)),
        OneVsRestClassifier(AdaBoostClassifier(n_estimators=3)),
        OneVsRestClassifier(SVR()),
        OutputCodeClassifier(KNeighborsClassifier(2), code_size=5, random_state=0),
        OutputCodeClassifier(RidgeClassifier(fit_intercept=False), code_size=5, random_state=0),
    ],
    ids=str,
)
def test_by_default_it_predicts_what_the_estimator_does_ties_included(estimator, K):
    rng = np.random.default_rng(K)
    X, y = rng.integers(-2, 3, (12 * K, 3)), np.arange(12 * K) % K  # noise on a grid: tied votes, and scores of 0
    test = np.vstack([np.zeros(3), rng.integers(-3, 4, (400, 3)), rng.normal(size=(50, 3)) * 1000])
    fitted = clone(estimator).fit(X, y)
    model, truth = ec.from_sklearn(fitted), np.arange(len(test)) % K
    assert_array_equal(model.predict(test), fitted.predict(test))
    assert model.loss(test, truth) == pytest.approx(1 - fitted.score(test, truth))
    assert np.isfinite(model.neg_loss(X)).all()


def test_another_decoding_is_asked_for_by_name_on_vowel():
    train, test = shared.split("vowel")
    svc = make_pipeline(StandardScaler(), SVC(C=10)).fit(train.iloc[:, :-1], train["label"])
    model = ec.from_sklearn(svc)
    assert_array_equal(model.predict(test), svc.predict(test.iloc[:, :-1]))
    assert (model.predict(test, binary_loss="hinge") != model.predict(test)).mean() > 0.05


@pytest.mark.parametrize(
    "first",
    [
        Pipeline([("nothing", "passthrough"), ("scale", StandardScaler())]),
        Pipeline([("nothing", "passthrough")]),
        make_pipeline(make_pipeline(None, StandardScaler())),
        make_union("passthrough", PCA(1)),
    ],
    ids=str,
)
@pytest.mark.parametrize("last", [SVC(), GaussianNB()], ids=str)
def test_columns_are_found_by_name_behind_a_step_that_does_nothing(first, last, iris):
    frame = pd.DataFrame(iris[0], columns=list("abcd"))
    fitted = clone(make_pipeline(first, last)).fit(frame, iris[1])
    assert_array_equal(ec.from_sklearn(fitted).predict(frame.iloc[:, ::-1]), fitted.predict(frame))


def test_a_naive_bayes_with_its_own_likelihood_is_refused(iris):
    class Tempered(GaussianNB):
        def _joint_log_likelihood(self, X):
            return super()._joint_log_likelihood(X) / 10

    class Renamed(GaussianNB):
        pass

    with pytest.raises(TypeError, match="Tempered computes .*classification_loss"):
        ec.from_sklearn(Tempered().fit(*iris))
    assert ec.from_sklearn(FrozenEstimator(Renamed().fit(*iris))).loss(*iris) == pytest.approx(0.04)


class Renaming(DecisionTreeClassifier):
    """Records its columns as LightGBM does."""

    def fit(self, X, y):
        super().fit(X.rename(columns=lambda name: name.replace(" ", "_")), y)
        return self

    def predict_proba(self, X):
        return super().predict_proba(X.rename(columns=lambda name: name.replace(" ", "_")))


def test_a_booster_that_renames_its_columns(iris):
    frame = pd.DataFrame(iris[0], columns=["col a", "col b", "col_c", "d"])
    fitted = OneVsRestClassifier(Renaming(max_depth=2)).fit(frame, iris[1])
    model = ec.from_sklearn(fitted)
    assert_array_equal(model.predict(frame.iloc[:, ::-1]), fitted.predict(frame))
    assert_array_equal(model.classes[model.binary_scores(frame.iloc[:, ::-1]).argmax(axis=1)], fitted.predict(frame))


def test_pairs_on_a_precomputed_kernel(iris):
    gram = iris[0] @ iris[0].T
    for estimator in (OneVsOneClassifier(SVC(kernel="precomputed")), SVC(kernel="precomputed")):
        model = ec.from_sklearn(estimator.fit(gram, iris[1]))
        for binary_loss in (None, "hamming"):
            assert_array_equal(model.predict(gram[::3], binary_loss=binary_loss), estimator.predict(gram[::3]))


def test_a_gaussian_without_variance_is_refused(iris):
    with pytest.raises(ValueError, match="no variance in column 4"):
        ec.from_sklearn(GaussianNB(var_smoothing=0).fit(np.c_[iris[0], np.ones(150)], iris[1]))


class Spread(TransformerMixin, BaseEstimator):
    """Records nothing of its columns, and gives other numbers for an array than for a pandas frame."""

    def __init__(self, steps=1):
        self.steps = steps

    def fit(self, X, y=None):
        return self

    def __sklearn_is_fitted__(self):
        return True

    def transform(self, X):
        return X.assign(spread=X.std(axis=1) * 20 * self.steps).to_numpy()


class Counting(Spread):
    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self


def last_two(X):
    return X[list(X.columns[2:])]


@pytest.mark.parametrize("columns", [list("abcd"), range(4), [7, 5, 3, 1]], ids=str)
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(Spread(), SVC()),
        make_pipeline(Counting(), GaussianNB()),
        make_pipeline(FunctionTransformer(last_two), SVC()),
        make_pipeline(FunctionTransformer(), OneVsRestClassifier(make_pipeline(Spread(), RidgeClassifier()))),
        make_pipeline(make_pipeline("passthrough", Spread()), SVC()),
        make_pipeline(make_union(Spread(), PCA(1)), SVC()),
        OneVsRestClassifier(make_pipeline(Counting(), GaussianNB())),
        OutputCodeClassifier(make_pipeline(Spread(), SVC()), code_size=3, random_state=0),
        OneVsOneClassifier(make_pipeline(FunctionTransformer(lambda X: X[:, 2:]), SVC())),
    ],
    ids=range(9),
)
def test_a_frame_stays_the_callers_frame(estimator, columns, iris):
    frame = pd.DataFrame(iris[0], columns=columns)
    fitted = clone(estimator).fit(frame, iris[1])
    model = ec.from_sklearn(fitted)
    assert_array_equal(model.predict(frame), fitted.predict(frame))
    assert (model.margin(frame, fitted.predict(frame)) >= 0).all()  # the learners read it too


def test_a_polars_frame_and_a_series_stay_as_they_are(iris):
    class Petals(Spread):
        def transform(self, X):
            return X.select("c", "d")

    class Length(Spread):
        def transform(self, X):
            return X.str.len().to_frame("length")

    frame = pytest.importorskip("polars").DataFrame(iris[0], schema=list("abcd"))
    for step, X in [(Petals(), frame), (Length(), pd.Series(iris[1]))]:
        fitted = make_pipeline(step, SVC()).fit(X, iris[1])
        assert_array_equal(ec.from_sklearn(fitted).predict(X), fitted.predict(X))


@pytest.mark.parametrize("estimator", [SVC(kernel="sigmoid"), make_pipeline(StandardScaler(), SVC())], ids=str)
def test_an_estimator_that_was_fitted_on_a_matrix_gets_one(estimator, iris):
    fitted = clone(estimator).fit(*iris)
    frame = pd.DataFrame(iris[0], columns=list("abcd"))  # of which scikit-learn would warn
    assert_array_equal(ec.from_sklearn(fitted).predict(frame), fitted.predict(iris[0]))


def with_its_own(method, base, change):
    """A subclass whose method changes the result, and passes for the one that it replaces."""

    @functools.wraps(getattr(base, method))
    def replacement(self, X):
        return change(getattr(base, method)(self, X))

    return type(f"Own{base.__name__}", (base,), {method: replacement})


@pytest.mark.parametrize(
    "estimator",
    [
        with_its_own("predict", Pipeline, np.flip)([("svc", SVC())]),
        make_pipeline(StandardScaler(), with_its_own("predict", Pipeline, np.flip)([("bayes", GaussianNB())])),
        with_its_own("predict_proba", Pipeline, np.flip)([("bayes", GaussianNB())]),
        with_its_own("predict", GridSearchCV, np.flip)(SVC(), {}, cv=2),
    ],
    ids=range(4),
)
def test_a_wrapper_with_its_own_predictions_is_refused(estimator, iris):
    fitted = clone(estimator).fit(*iris)
    with pytest.raises(TypeError, match="Own.* predicts in its own way.*loss_scorer"):
        ec.from_sklearn(fitted)
    assert loss_scorer()(fitted, *iris) == pytest.approx(-np.mean(fitted.predict(iris[0]) != iris[1]))


@pytest.mark.parametrize(
    "estimator",
    [
        with_its_own("predict", SVC, np.flip)(),
        with_its_own("decision_function", LinearSVC, np.negative)(),
        OneVsRestClassifier(with_its_own("decision_function", RidgeClassifier, np.negative)()),
        make_pipeline(with_its_own("transform", Pipeline, np.negative)([("scale", StandardScaler())]), SVC()),
        type("Renamed", (Pipeline,), {})([("scale", StandardScaler()), ("svc", SVC())]),
    ],
    ids=range(5),
)
def test_a_replaced_method_is_honoured(estimator, iris):
    fitted = clone(estimator).fit(*iris)
    assert_array_equal(ec.from_sklearn(fitted).predict(iris[0]), fitted.predict(iris[0]))


@pytest.mark.filterwarnings("ignore:.*`probability` parameter was deprecated")
@pytest.mark.parametrize("K", [2, 4])
@pytest.mark.parametrize(
    "estimator",
    [
        SVC(probability=True, random_state=0),
        make_pipeline(StandardScaler(), NuSVC(probability=True, random_state=0)),
        OneVsRestClassifier(LogisticRegression()),
        OneVsRestClassifier(KNeighborsClassifier()),
    ],
    ids=str,
)
def test_the_posteriors_are_the_estimators(estimator, K):
    X, y, test = digits(K)
    fitted = clone(estimator).fit(X, y)
    model = pickle.loads(pickle.dumps(ec.from_sklearn(fitted)))
    assert model.has_probabilities
    assert_array_equal(model.predict_proba(test), fitted.predict_proba(test))
    assert_array_equal(model.predict(test), fitted.predict(test))
