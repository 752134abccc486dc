import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

import ecocloss as ec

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
