"""The estimators on what scikit-learn gives them: folds, resamples, pairs of classes and dummies."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_wine
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import ecocloss as ec
from ecocloss.sklearn import ECOCClassifier, NaiveBayesClassifier

import shared

SPECIES = ["setosa", "versicolor", "virginica"]
COST = np.array([[0, 1, 2], [1, 0, 3], [2, 1, 0]])
each_kind = pytest.mark.parametrize(
    "estimator", [ECOCClassifier(ec.LinearLogistic()), NaiveBayesClassifier()], ids=["ecoc", "bayes"]
)


def rare_class():
    y = np.repeat([0, 1, 2], [100, 3, 97])
    return np.random.default_rng(0).normal(size=(200, 2)) + 6 * y[:, None], y


@each_kind
def test_a_predictor_that_equals_the_weights_or_the_labels_is_kept(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"amount": rng.uniform(1, 80, 300), "hour": rng.integers(24, size=300)})
    y = X["amount"] > 40
    fitted = clone(estimator).fit(X, y, sample_weight=X["amount"])
    assert fitted.model_.predictors == ("amount", "hour")
    assert fitted.score(X, y) > 0.9
    X["test"] = y
    assert clone(estimator).fit(X, X["test"]).model_.predictors == ("amount", "hour", "test")


def test_dummies_are_numbers():
    table = shared.table("soybean")
    X = pd.get_dummies(table.drop(columns="label").astype("category"))
    fitted = ECOCClassifier().fit(X[::2], table["label"][::2])
    assert fitted.score(X[1::2] + 0.001, table["label"][1::2]) > 0.9
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(fitted.predict(X.to_numpy()), fitted.predict(X))


def test_no_fold_of_a_search_is_refused_for_a_good_predictor():
    y = (np.arange(200) % 5 < 2).astype(int)
    X = pd.DataFrame({"test": y, "noise": np.random.default_rng(0).normal(size=200)})
    X.loc[0, "test"] = 0
    search = GridSearchCV(ECOCClassifier(), {"learner__C": [1e-6, 1]}, error_score="raise").fit(X, y)
    assert search.best_score_ == pytest.approx(0.995)


def test_a_column_may_separate_two_classes():
    table = shared.table("soybean")
    X = table.drop(columns="label")
    assert ec.fit_ecoc(X, table["label"], learner=NaiveBayesClassifier()).loss(X, table["label"]) < 0.15
    dummies = pd.get_dummies(X.astype("category"))
    assert OneVsRestClassifier(ECOCClassifier()).fit(dummies, table["label"]).score(dummies, table["label"]) > 0.95


@each_kind
def test_numbers_read_as_text_are_refused_unless_the_check_is_off(estimator, iris):
    X = pd.DataFrame(iris[0], columns=list("abcd")).astype({"a": str})
    with pytest.raises(ValueError, match="check_data=False"):
        clone(estimator).fit(X, iris[1])
    assert clone(estimator).set_params(check_data=False).fit(X, iris[1]).score(X, iris[1]) > 0.9


@each_kind
@pytest.mark.parametrize("options", [{}, {"prior": [1, 1, 1]}, {"cost": COST}, {"classes": [2, 1, 0]}], ids=range(4))
def test_bagging_a_rare_class(estimator, options):
    X, y = rare_class()
    bag = BaggingClassifier(clone(estimator).set_params(**options), 20, max_samples=0.5, random_state=0).fit(X, y)
    assert any(each.model_.absent for each in bag.estimators_)
    assert bag.score(X, y) > 0.98
    assert_allclose(bag.predict_proba(X).sum(axis=1), 1)
    if hasattr(estimator, "decision_function"):
        assert_array_equal(bag.decision_function(X).argmax(axis=1)[y != 1], y[y != 1])


@each_kind
@pytest.mark.parametrize(
    "options",
    [
        {"classes": SPECIES[::-1]},
        {"classes": SPECIES, "prior": [1, 2, 3], "cost": COST},
        {"prior": dict(zip(SPECIES[::-1], [3, 2, 1]))},
        {"prior": pd.Series([1, 2, 3], SPECIES), "cost": COST},
        {"cost": pd.DataFrame(COST, SPECIES, SPECIES)},
    ],
    ids=range(5),
)
@pytest.mark.parametrize("kept", [["setosa", "virginica"], ["versicolor", "virginica"], ["setosa"]], ids=str)
def test_a_class_that_a_setting_names_may_be_absent(estimator, options, kept, iris):
    X, y = iris
    rows = np.isin(y, kept)
    fitted = clone(estimator).set_params(**options).fit(X[rows], y[rows].tolist())
    absent = ~np.isin(SPECIES, kept)
    assert fitted.classes_.tolist() == SPECIES
    assert not fitted.predict_proba(X)[:, absent].any()
    assert_allclose(fitted.predict_proba(X).sum(axis=1), 1)
    assert set(fitted.predict(X)) == set(kept)
    if hasattr(fitted, "decision_function"):
        scores = fitted.decision_function(X)
        assert np.isfinite(scores).all()
        assert_array_equal(fitted.classes_[scores.argmax(axis=1)], fitted.predict(X))


def test_a_fold_gives_what_our_own_folds_do(iris):
    X, y = iris
    folds = np.arange(150) // 50
    coding = pd.DataFrame(ec.coding_matrix(3, "onevsall"), SPECIES)
    options = {"learner": ec.LinearLogistic(), "coding": coding, "prior": [1, 2, 3], "cost": COST}
    ours = ec.cross_validate(ec.fit_ecoc, X, y, folds=folds, check_data=False, **options)
    theirs = cross_val_predict(ECOCClassifier(**options), X, y, cv=KFold(3))
    assert_array_equal(theirs, ours.predict())


@each_kind
def test_an_array_needs_the_classes_of_its_entries(estimator, iris):
    X = iris[0][50:]
    y = iris[1][50:]
    estimator = clone(estimator).set_params(prior=[1, 1, 9])
    with pytest.raises(ValueError, match="pass classes= with every label"):
        estimator.fit(X, y)
    by_category = clone(estimator).fit(X, pd.Series(pd.Categorical(y, SPECIES[::-1])))
    assert_array_equal(by_category.predict_proba(X), estimator.set_params(classes=SPECIES).fit(X, y).predict_proba(X))


@each_kind
def test_settings_need_not_cover_a_label_without_weight(estimator, iris):
    X, y = iris
    for prior in ([1, 3], {"versicolor": 1, "virginica": 3}):
        fitted = clone(estimator).set_params(prior=prior).fit(X, y, sample_weight=y != "setosa")
        assert fitted.classes_.tolist() == SPECIES[1:]


@each_kind
def test_an_absent_class_may_be_named_as_text_or_be_too_wide_for_y(estimator, iris):
    y = np.repeat(np.int8([1, 2]), 75)
    fitted = clone(estimator).set_params(prior={"1": 1, "2": 1, "300": 1}).fit(iris[0], y)
    assert fitted.classes_.tolist() == [1, 2, 300]


@each_kind
@pytest.mark.parametrize("name", ["classes", "prior"])
def test_where_scikit_learn_numbers_the_classes(estimator, name, iris):
    def probabilities(labels):
        setting = labels if name == "classes" else dict.fromkeys(labels, 1)
        return cross_val_predict(
            clone(estimator).set_params(**{name: setting}), *iris, cv=KFold(3), method="predict_proba"
        )

    with pytest.raises(ValueError, match="by those numbers"):
        probabilities(SPECIES)
    assert not probabilities([0, 1, 2])[np.arange(150), np.arange(150) // 50].any()


@each_kind
@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
def test_stacking_and_calibrating_on_a_fold_that_lacks_a_class(estimator):
    X, y = rare_class()
    assert StackingClassifier([("ours", estimator)], cv=KFold(3)).fit(X, y).score(X, y) > 0.98
    listed = clone(estimator).set_params(classes=[0, 1, 2])
    for meta in (StackingClassifier([("ours", listed)], cv=KFold(3)), CalibratedClassifierCV(listed, cv=KFold(3))):
        assert meta.fit(X, y).predict_proba(X).shape == (200, 3)
        assert meta.score(X, y) > 0.98


def test_naive_bayes_fits_one_class(iris):
    fitted = NaiveBayesClassifier().fit(iris[0], np.full(150, 7))
    assert fitted.predict(iris[0][:2]).tolist() == [7, 7]
    assert fitted.predict_proba(iris[0][:2]).tolist() == [[1], [1]]


def test_a_search_may_pair_a_bandwidth_with_any_distribution():
    X, y = load_wine(return_X_y=True)
    grid = {"distribution": ["normal", "kernel"], "bandwidth": [0.01], "kernel": ["box"], "support": ["positive"]}
    search = GridSearchCV(NaiveBayesClassifier(), grid, error_score="raise").fit(X, y)
    assert search.best_params_["distribution"] == "normal"
    assert search.best_score_ > 0.95


@pytest.mark.parametrize("hold", [dict, pd.Series])
def test_a_bandwidth_by_name_goes_to_the_columns_that_have_a_kernel(hold, iris):
    X = pd.DataFrame(iris[0], columns=list("abcd"))
    fitted = NaiveBayesClassifier({"a": "kernel"}, bandwidth=hold({"a": 0.5, "b": 2})).fit(X, iris[1])
    assert fitted.model_.densities[0].bandwidth.tolist() == [0.5] * 3
    assert isinstance(fitted.model_.densities[1], ec.NormalDensity)
    with pytest.raises(ValueError, match="not among the predictors"):
        fitted.set_params(bandwidth={"e": 1}).fit(X, iris[1])


def generated_table(rng):
    """Long-tailed classes, with columns that resemble an id, the label, a group or counts."""
    n = 120
    y = np.sort(np.minimum(rng.geometric(0.35, n), 8))
    X = pd.DataFrame(
        {
            "number": np.arange(n),
            "measure": rng.normal(size=n) + y,
            "label again": np.where(rng.random(n) < 0.01, 1, y),
            "constant": 1.0,
            "first class": y == 1,
            "colour": rng.choice(["red", "green", "blue"], n),
            "site": np.char.add("site ", (y // 2).astype(str)),
        }
    )
    return X, y


def parts_of(y, rng):
    """The rows and the weights of folds, bootstraps and pairs of classes, and the labels that each gets."""
    n = len(y)
    rows = np.arange(n)
    for splitter in (KFold(2), KFold(2, shuffle=True, random_state=0)):
        for train, _ in splitter.split(rows):
            yield train, y[train], None
    for size in (n, 8):
        drawn = rng.integers(n, size=size)
        yield drawn, y[drawn], None
        yield rows, y, np.bincount(drawn, minlength=n)
    for pair in rng.permutation(list(combinations(np.unique(y), 2)))[:5]:
        both = rows[np.isin(y, pair)]
        yield both, y[both] == pair[0], None
    yield rows, y == rng.choice(y), None


def completes(estimator, X, y, weights):
    with warnings.catch_warnings(action="ignore"):
        try:
            estimator.fit(X, y, sample_weight=weights).predict(X[:1])
        except ValueError:
            return False
    return True


def assert_completes_where_scikit_learn_does(X, y, rng):
    dummies = pd.get_dummies(X).fillna(0)
    n_completed = 0
    for rows, labels, weights in parts_of(y, rng):
        for theirs, ours in [(GaussianNB(), NaiveBayesClassifier()), (SVC(), ECOCClassifier())]:
            if not completes(theirs, dummies.iloc[rows], labels, weights):
                continue
            n_completed += 1
            for table in (X, dummies):
                predicted = ours.fit(table.iloc[rows], labels, sample_weight=weights).predict(table)
                assert_array_equal(ours.classes_, theirs.classes_)
                assert set(predicted) <= set(labels if weights is None else labels[weights > 0])
    assert n_completed > 10


@pytest.mark.parametrize("seed", range(3))
def test_ours_completes_wherever_scikit_learns_does_on_generated_data(seed):
    rng = np.random.default_rng(seed)
    X, y = generated_table(rng)
    assert_completes_where_scikit_learn_does(X, y, rng)
    numbers = pd.get_dummies(X)
    bayes = NaiveBayesClassifier()
    for meta in (OneVsOneClassifier(bayes), OneVsRestClassifier(bayes), BaggingClassifier(bayes, random_state=seed)):
        assert meta.fit(numbers, y).predict(numbers).shape == y.shape


@pytest.mark.parametrize(
    "name", ["adult_train", "hypothyroid", "iris", "letter", "nursery", "pendigits", "soybean", "vowel"]
)
def test_ours_completes_wherever_scikit_learns_does_on_real_data(name):
    rng = np.random.default_rng(0)
    table = shared.table(name)
    few = rng.permutation(np.unique(table["label"]))[:8]  # since the learners go with the square of the classes
    table = table[table["label"].isin(few)]
    table = table.iloc[np.sort(rng.permutation(len(table))[:150])]  # in the file's order, which may be by class
    assert_completes_where_scikit_learn_does(table.drop(columns="label"), table["label"].to_numpy(str), rng)
