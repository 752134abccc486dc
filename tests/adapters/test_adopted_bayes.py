"""An adopted naive Bayes estimator's model gives the estimator's labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.metrics import confusion_matrix
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ecocloss as ec
from ecocloss._sklearn.adopted_bayes import CategoricalLabels, GaussianLabels, MultinomialLabels
from ecocloss._stored import replaced

TIED = [[1, 0, 1], [1, 1, 0], [1, 0, 0], [1, 0, 0]], [0, 1, 0, 1]


def assert_same_labels(estimator, X):
    with np.errstate(all="ignore"):
        labels = estimator.predict(X)
    model = pickle.loads(pickle.dumps(ec.from_sklearn(estimator)))
    assert_array_equal(model.predict(X), labels)
    assert model.loss(X, labels) == 0
    assert_array_equal(model.confusion_matrix(X, labels), confusion_matrix(labels, labels, labels=model.classes))


def mirrored(rng, p, levels=3):
    """Two classes whose columns are each other's in reverse, and test rows of which half therefore tie."""
    half = rng.integers(levels, size=(7, p))
    rows = rng.integers(levels, size=(60, p))
    rows[::2] = np.maximum(rows[::2], rows[::2, ::-1])
    return np.r_[half, half[:, ::-1]], np.repeat([0, 1], 7), rows


def test_an_exact_tie():
    model = ec.from_sklearn(CategoricalNB(min_categories=2).fit(*TIED))
    assert model.predict(TIED[0]).tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("estimator", [GaussianNB(), MultinomialNB(), CategoricalNB(min_categories=3)], ids=str)
@pytest.mark.parametrize("dtype", ["f8", "f4", "i1"])
@pytest.mark.parametrize("container", [np.array, np.asfortranarray, pd.DataFrame], ids=["C", "F", "frame"])
def test_ties_that_rounding_decides(estimator, dtype, container):
    rng = np.random.default_rng(0)
    for p in (3, 20):
        X, y, rows = mirrored(rng, p)
        estimator.fit(container(X.astype(dtype)), y)
        for test in (rows, rows[:1], rows[1:4]):
            assert_same_labels(estimator, container(test.astype(dtype)))


@pytest.mark.parametrize("dtypes", [["f4", "bool"], ["f4", "i8"], ["f4", "i1"], ["f8", "bool"]], ids=str)
def test_ties_in_a_frame_of_several_types(dtypes):
    X, y, rows = mirrored(np.random.default_rng(0), 20, levels=2)
    types = {f"x{j}": dtypes[j % 2] for j in range(20)}
    X, rows = (pd.DataFrame(each, columns=list(types)).astype(types) for each in (X, rows))
    assert_same_labels(GaussianNB().fit(X, y), rows)


@pytest.mark.parametrize(("trained", "tested"), [("f4", "f4"), ("f4", "f8"), ("f8", "f4")])
def test_digits_in_single_precision(trained, tested):
    X, y = load_digits(return_X_y=True)
    for estimator in (GaussianNB(), make_pipeline(StandardScaler(), GaussianNB())):
        assert_same_labels(estimator.fit(X[:100].astype(trained), y[:100]), X[100:].astype(tested))


@pytest.mark.parametrize(("dtype", "unit"), [("f4", 1e-21), ("f4", 1), ("f4", 1e17), ("f8", 1), ("f8", 1e150)])
def test_rows_whose_squares_overflow_or_underflow(dtype, unit):
    rng = np.random.default_rng(0)
    y = np.arange(30) % 3
    with np.errstate(under="ignore"):
        estimator = GaussianNB().fit((rng.normal(size=(30, 3)) * unit).astype(dtype), y)
    distance = 10 ** rng.uniform(-1, 20 if dtype == "f4" else 157, size=(500, 1))
    assert_same_labels(estimator, (rng.normal(size=(500, 3)) * unit * distance).astype(dtype))


@pytest.mark.parametrize("alpha", [0, 1e-320, 1])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array, sparse.csc_matrix])
def test_tokens_with_and_without_smoothing(alpha, container):
    rng = np.random.default_rng(0)
    X = np.array([[3, 0, 1, 0], [0, 2, 1, 0], [1, 1, 0, 5], [1, 1, 0, 5.0]])
    with np.errstate(all="ignore"):
        estimator = MultinomialNB(alpha=alpha).fit(X, [0, 1, 2, 2])
    assert_same_labels(estimator, container(rng.poisson(0.7, size=(200, 4)).astype(float)))
    X, y, rows = mirrored(rng, 20)
    assert_same_labels(MultinomialNB().fit(X, y), container(rows))


def test_levels_without_smoothing():
    with np.errstate(divide="ignore"):
        estimator = CategoricalNB(alpha=0).fit([[0, 0], [1, 1], [1, 1]], [0, 1, 1])
    assert_same_labels(estimator, [[0, 1], [1, 0], [0, 0], [1, 1]])


def test_a_class_without_counts_or_smoothing_is_refused():
    with np.errstate(all="ignore"):
        estimator = MultinomialNB(alpha=0).fit([[0, 0], [1, 1]], [0, 1])
    with pytest.raises(ValueError, match="alpha > 0"):
        ec.from_sklearn(estimator)


def test_a_prior_or_a_cost_keeps_its_effect():
    X, y = TIED
    estimator = CategoricalNB(min_categories=2).fit(X, y)
    assert ec.from_sklearn(estimator, prior=[0.49, 0.51]).predict(X).tolist() == [0, 1, 1, 1]
    costly = ec.from_sklearn(estimator, cost=[[0, 1], [9, 0]])
    assert costly.predict(X).tolist() == [1, 1, 1, 1]
    assert costly.loss(X, estimator.predict(X), loss_fun="classiferror") == 0


def test_rows_that_the_estimator_refuses_get_the_models_answer():
    model = ec.from_sklearn(CategoricalNB(min_categories=2).fit(*TIED))
    assert model.predict([[np.nan, 1, 0], [7, 0, 1], [-1, 1, 0], [1, 0, 0]]).tolist() == [1, 0, 1, 0]


def test_a_stored_model_holds_nothing_of_scikit_learn():
    for estimator in (GaussianNB(), MultinomialNB(), CategoricalNB()):
        assert b"sklearn" not in pickle.dumps(ec.from_sklearn(estimator.fit(*TIED)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GaussianLabels([1], np.eye(2), np.ones((2, 2))), r"mean must have shape \(1, any\)"),
        (lambda: GaussianLabels([1, 1], np.eye(2), np.eye(2)), "variance must be positive"),
        (lambda: GaussianLabels([1, -1], np.eye(2), np.ones((2, 2))), "prior must be"),
        (lambda: MultinomialLabels([0], [[np.nan]]), "finite or -inf"),
        (lambda: MultinomialLabels([0], "text"), "real numbers"),
        (lambda: CategoricalLabels([0], []), "an array for each column"),
        (lambda: CategoricalLabels([0], [np.eye(2)]), "must have shape"),
    ],
)
def test_bad_parameters_are_refused(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize("kind", [GaussianNB, MultinomialNB, CategoricalNB])
def test_a_rule_for_other_densities_is_refused(kind):
    X, y = TIED
    narrow = ec.from_sklearn(kind().fit(np.array(X)[:, 1:], y))
    with pytest.raises(ValueError, match="label_rule"):
        replaced(ec.from_sklearn(kind().fit(X, y)), label_rule=narrow.label_rule)


def test_an_adopted_model_knows_whether_its_prior_was_estimated(iris):
    assert ec.from_sklearn(GaussianNB().fit(*iris)).prior_rows == 150
    assert ec.from_sklearn(MultinomialNB().fit(*iris)).prior_rows == 150
    for estimator in (GaussianNB(priors=[0.2, 0.3, 0.5]), MultinomialNB(fit_prior=False)):
        assert ec.from_sklearn(estimator.fit(*iris)).prior_rows is None
    assert ec.from_sklearn(GaussianNB().fit(*iris), prior="uniform").prior_rows is None
