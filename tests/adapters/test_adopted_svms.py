import inspect
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_kernels
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.svm import SVC, LinearSVC, NuSVC

import ecocloss as ec
from ecocloss._inputs.tables import Table


def blobs(n=120, p=4, K=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % K
    return np.round((rng.normal(size=(K, p))[y] + rng.normal(size=(n, p))) * 64) / 64, y  # an offset rounds nothing


SVMS = [
    SVC(),
    NuSVC(gamma=3),
    SVC(kernel="poly"),
    SVC(kernel="poly", degree=4, gamma=0.1, coef0=-2),
    NuSVC(kernel="poly", degree=1, coef0=0.5),
    SVC(kernel="linear", class_weight="balanced"),
]


def sizes_of_terms(svm, X):
    """(n, B): for each pair of classes, the sum of the magnitudes of what its score adds up."""
    settings = {"gamma": svm._gamma, "degree": svm.degree, "coef0": svm.coef0}
    values = abs(pairwise_kernels(X, svm.support_vectors_, svm.kernel, filter_params=True, **settings))
    coef, owner = abs(sparse.csr_array(svm.dual_coef_).toarray()), np.repeat(svm.classes_, svm.n_support_)
    weights = [coef[j - 1] * (owner == i) + coef[i] * (owner == j) for i, j in combinations(svm.classes_, 2)]
    return values @ np.transpose(weights) + abs(svm.intercept_)


@pytest.mark.parametrize("svm", SVMS, ids=str)
@pytest.mark.parametrize("K", [2, 5])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_matrix, pd.DataFrame])
def test_an_adopted_svm_is_scored_here_to_within_its_bound(svm, K, form, monkeypatch):
    X, y = blobs(200, K=K)
    fitted, test = clone(svm).fit(form(X[:100]), y[:100]), form(X[100:])
    model, labels = ec.from_sklearn(fitted), fitted.predict(test)
    expected = fitted.set_params(decision_function_shape="ovo").decision_function(test).reshape(100, -1)
    for name in ("predict", "decision_function"):
        monkeypatch.setattr(type(svm), name, None)
    bound = model.bank.fast.error_bound(Table(test))
    assert (
        np.abs(model.binary_scores(test) - expected) <= np.minimum(bound, 1e-12 * sizes_of_terms(fitted, X[100:]))
    ).all()
    assert_array_equal(model.predict(test), labels)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_an_adopted_gaussian_keeps_its_digits_at_a_large_offset(form):
    X, y = blobs()
    svc = SVC(gamma=0.3, decision_function_shape="ovo").fit(form(X + 1e6), y)
    test = form(X / 3 + 1e6)
    assert_allclose(ec.from_sklearn(svc).binary_scores(test), svc.decision_function(test), atol=1e-11)


@pytest.mark.parametrize("svm", SVMS[:4], ids=str)
def test_svms_as_learners_share_one_pool(svm):
    X, y = blobs(K=4)
    for model in (
        ec.fit_ecoc(X, y, learner=svm),
        ec.from_sklearn(OneVsOneClassifier(svm).fit(X, y)),
        ec.from_sklearn(OneVsRestClassifier(svm if isinstance(svm, SVC) else NuSVC(nu=0.3)).fit(X, y)),
    ):
        assert len(model.bank.fast.bank.vectors) <= len(X)
        assert_allclose(model.binary_scores(X).T, [each.decision_function(X) for each in model.learners], atol=1e-10)


class Doubled(SVC):
    def _decision_function(self, X):
        return 2 * super()._decision_function(X)


@pytest.mark.parametrize(
    "svm", [Doubled(), SVC(kernel="sigmoid"), SVC(gamma=0.0), SVC(kernel="poly", degree=0)], ids=str
)
def test_other_svms_score_themselves(svm):
    X, y = blobs(K=2)
    model = ec.from_sklearn(svm.fit(X, y))
    assert_array_equal(model.binary_scores(X)[:, 0], svm.decision_function(X))
    assert_array_equal(model.predict(X), svm.predict(X))


def test_the_estimator_says_what_odd_input_means():
    X, y = blobs()
    svc = SVC().fit(X, y)
    model = ec.from_sklearn(svc)
    assert_array_equal(model.predict(X.astype(str).astype(object)), svc.predict(X))
    for call in (model.predict, model.neg_loss):
        with pytest.raises(ValueError, match="NaN"):
            call(np.r_[X, [[0, np.nan, 0, 0]]])
        with pytest.raises(ValueError, match="sparse input"):
            call(sparse.csr_array(X))


@pytest.mark.parametrize(
    ("estimator", "dtype", "offset"),
    [
        (SVC(kernel="linear", max_iter=10**6), float, 30),
        (SVC(break_ties=True), float, 0),
        (SVC(kernel="poly", degree=2, break_ties=True, max_iter=10**6), float, 0),
        (OneVsOneClassifier(SVC()), float, 0),
        (OneVsRestClassifier(SVC()), float, 0),
        (OutputCodeClassifier(SVC(), code_size=4, random_state=0), float, 0),
        (LinearSVC(), float, 0),
        (OneVsRestClassifier(LogisticRegression()), np.float32, 0),
        (OneVsOneClassifier(LogisticRegression()), np.float32, 0),
    ],
    ids=str,
)
def test_labels_are_the_estimators_on_both_sides_of_its_boundaries(estimator, dtype, offset):
    X, y = blobs(80, 2, 5)
    X = (X + offset).astype(dtype)
    fitted = clone(estimator).fit(X, y)
    near, far = X, X[::-1]
    label = fitted.predict(near)
    for _ in range(55):  # bisect down to neighbouring floats
        middle = (near + far) / 2
        same = (fitted.predict(middle) == label)[:, None]
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    edge = np.r_[near[label != fitted.predict(far)], far[label != fitted.predict(far)]]
    assert len(edge) > 40
    assert_array_equal(ec.from_sklearn(fitted).predict(edge), fitted.predict(edge))


def test_hamming_reads_the_sign_that_the_svm_gives():
    rng = np.random.default_rng(0)
    X, y, test = rng.integers(-2, 3, (84, 3)), np.arange(84) % 7, rng.integers(-3, 4, (400, 3))
    svc = SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    assert_array_equal(np.sign(ec.from_sklearn(svc).binary_scores(test)), np.sign(svc.decision_function(test)))


@pytest.mark.parametrize("name", ["_dual_coef_", "_intercept_", "_n_support", "_gamma", "_sparse"])
def test_an_svm_that_hides_a_private_attribute_scores_itself(name, monkeypatch):
    def for_scikit_learn_only(svm, attribute):
        if attribute == name and not inspect.currentframe().f_back.f_globals["__name__"].startswith("sklearn"):
            raise AttributeError(attribute)
        return object.__getattribute__(svm, attribute)

    X, y = blobs()
    fitted = SVC().fit(X, y)
    scores = ec.from_sklearn(fitted).binary_scores(X)
    trained = ec.fit_ecoc(X, y, learner=SVC()).binary_scores(X)
    monkeypatch.setattr(SVC, "__getattribute__", for_scikit_learn_only, raising=False)
    model = ec.from_sklearn(fitted)
    assert model.bank.fast is None
    assert_array_equal(model.predict(X), fitted.predict(X))
    assert_allclose(model.binary_scores(X), scores, atol=1e-12)
    assert_allclose(ec.fit_ecoc(X, y, learner=SVC()).binary_scores(X), trained, atol=1e-12)
