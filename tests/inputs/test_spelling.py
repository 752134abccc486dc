"""Slips in real tables are refused, there is a way to say what was meant, and ordinary data passes."""

import unicodedata

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets
from sklearn.svm import SVC

import ecocloss as ec
from ecocloss.sklearn import ECOCClassifier, NaiveBayesClassifier

from awkward import LABELS, TABLES, mixed_frame


def through(estimator):
    def fit(X, y, **options):
        X, y = (X.drop(columns=y), X[y]) if isinstance(y, str) else (X, y)
        return estimator(**options).fit(X, y).model_

    return fit


both = pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
all_four = pytest.mark.parametrize(
    "fit", [ec.fit_ecoc, ec.fit_naive_bayes, through(ECOCClassifier), through(NaiveBayesClassifier)]
)
FRAME = mixed_frame().drop(columns="weight")
Y = list("aaaabbb")
DECOMPOSED = unicodedata.normalize("NFD", "crème")


@all_four
@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        (["1.0", "1.2", "?", "0.9", "9.0", "9.3", "8.8"], "?"),
        (["1", "1.2", "n/a", "-.9", "9e0", "9", "8"], "n/a"),
        (["1", "1,2", "1,1", "0,9", "9", "9,3", "8,8"], "0,9"),
        (["1%", "1.5%", "1%", "2%", "9%", "9%", "8%"], "1%"),
        (["$1,000.50", "$1,000.50", "$2", "$2", "$9", "$9", "$9"], "$1,000.50"),
        ([" 1.5", " ?", " 1.5", " 2", " 9", " 9", " 9"], " ?"),
        ([b"1.0", b"1.2", b"?", b"0.9", b"9.0", b"9.3", b"8.8"], b"?"),
        (["1.0", "1.2", "1.1", "0.9", "9.0", "9.3", "8.8"], "0.9"),
    ],
)
def test_numbers_read_as_text(fit, cells, shown):
    table = pd.DataFrame({"x": cells, "y": Y})
    with pytest.raises(ValueError, match=r"column 'x' is text.*categorical=\['x'\]") as caught:
        fit(table, "y")
    assert repr(shown) in str(caught.value)
    assert fit(table, "y", categorical=["x"]).predict(table).tolist() == Y


@both
@pytest.mark.parametrize("kind", TABLES)
def test_every_table_is_checked(fit, kind):
    counts = FRAME.assign(count=[str(i % 12) for i in range(119)] + ["?"])
    spelt = FRAME.assign(colour=["red ", *FRAME["colour"][1:]])
    ids = FRAME.assign(colour=[f"row {i}" for i in range(120)])
    for frame, message in [(counts, "'count' is text"), (spelt, "'red' and 'red '"), (ids, "'colour' .*row ids")]:
        if kind == "categoricals":  # the type says that it is meant
            assert fit(TABLES[kind](frame), "fruit").loss(frame) < 0.3
        else:
            with pytest.raises(ValueError, match=message):
                fit(TABLES[kind](frame), "fruit")
    with pytest.raises(ValueError, match="row 7: column 'colour' holds ' red' where training had 'red'"):
        fit(FRAME, "fruit").loss(TABLES[kind](FRAME.assign(colour=FRAME["colour"].mask(FRAME.index == 7, " red"))))


@both
@pytest.mark.parametrize(
    "cells", [["2", "4", "more"], ["10-19", "20-29", "30-39"], ["1.5", "low", "high"], ["a", "A", "?"]]
)
def test_ordinary_categories_pass(fit, cells):
    table = {"x": np.repeat(cells, [30, 2, 2]), "y": np.repeat([0, 1, 1], [30, 2, 2])}
    assert fit(table, "y").loss(table) == 0


@both
@pytest.mark.parametrize("cell", [" crème", "crème\xa0", "CRÈME", DECOMPOSED, "crème.", "\ufeffcrème"])
def test_a_test_cell_spelt_otherwise(fit, cell):
    model = fit({"x": ["crème", "milk"] * 3}, [0, 1] * 3, categorical="all")
    test = pd.DataFrame({"x": ["milk", "tea", cell]})
    for call in (lambda: model.predict(test), lambda: model.predict(dd.from_pandas(test, 1)).compute()):
        with pytest.raises(ValueError, match="row 2: column 'x' holds .* where training had 'crème'"):
            call()
    assert_array_equal(model.margin({"x": ["tea"]}, [0]), model.margin({"x": [None]}, [0]))


@both
def test_a_level_rounded_to_float32_is_not_a_new_level(fit):
    X = np.array([[0.1], [0.2]] * 3)
    with pytest.raises(ValueError, match="where training had 0.1"):
        fit(X, [0, 1] * 3, categorical="all").predict(X.astype(np.float32))


@all_four
@pytest.mark.parametrize("label", ["crème ", "Crème", DECOMPOSED, "crème.", "?", " ", "nan"])
def test_a_training_label_spelt_otherwise(fit, label, iris):
    X, y = iris[0][:100], np.array([label] + ["crème"] * 49 + ["milk"] * 50)
    for labels in (y, np.char.encode(y)):
        with pytest.raises(ValueError, match="(two spellings|a missing label).*classes="):
            fit(X, labels)
    assert len(fit(X, y, classes=np.unique(y)).classes) == len(fit(X, pd.Categorical(y)).classes) == 3


@both
@pytest.mark.parametrize("kind", [kind for kind in LABELS if "categorical" not in kind and "dictionary" not in kind])
def test_every_container_of_labels_is_checked(fit, kind, iris):
    with pytest.raises(ValueError, match="'setosa' and 'Setosa', in 49 and 1 rows"):
        fit(iris[0], LABELS[kind](["Setosa", *iris[1][1:].tolist()]))


@both
def test_case_can_tell_real_classes_apart(fit, iris):
    assert len(fit(iris[0], np.repeat(["hid", "hId", "had"], [100, 10, 40])).classes) == 3
    assert len(fit(iris[0], np.repeat(["a", "A", "²", "2"], [140, 2, 4, 4])).classes) == 4
    with pytest.raises(ValueError, match="two spellings"):  # space never does
        fit(iris[0], np.repeat(["a", "a "], 75))
    assert len(fit(iris[0], ["Setosa", *iris[1][1:]], sample_weight=np.arange(150) > 0).classes) == 3


@both
def test_a_continuous_label(fit, iris):
    X, diabetes = datasets.load_diabetes(return_X_y=True)
    for y in (diabetes, diabetes.astype(int), X[:, 0], X[:, 0].astype(str), np.arange(442), np.arange(442) * 977):
        with pytest.raises(ValueError, match="y looks continuous.*classes="):
            fit(X, y)
    for y in (np.arange(150) % 10 / 2, np.arange(150) % 30 * 977):
        assert len(fit(iris[0], y).classes) == len(set(y))
    assert len(fit(iris[0][:25], np.arange(25)).classes) == 25
    assert len(fit(iris[0], iris[0][:, 3], classes=np.unique(iris[0][:, 3])).classes) == 22


@all_four
def test_the_label_left_among_the_predictors(fit):
    frame = FRAME.assign(fruit=np.arange(120) % 3)
    for y in (
        frame["fruit"].to_numpy(),
        frame["fruit"].tolist(),
        frame["fruit"].rename("y") * 1.0,
        frame["fruit"].astype(str).to_numpy(),
    ):
        with pytest.raises(ValueError, match="column 'fruit' equals y in every row"):
            fit(frame, y)
    with pytest.raises(ValueError, match="column 'copy' equals y"):
        fit(frame.assign(copy=frame["fruit"]), "fruit")
    assert "fruit" in fit(frame, np.r_[frame["fruit"][:-1], 0]).predictors


def test_an_outside_learner_has_its_labels_checked_too(iris):
    with pytest.raises(ValueError, match="equals y"):
        ec.fit_ecoc({"x": iris[0][:, 0], "k": np.arange(150) // 50}, np.arange(150) // 50, learner=SVC())
    with pytest.raises(ValueError, match="encoder in a pipeline"):
        ec.fit_ecoc(*iris, learner=SVC(), categorical=[0])


@all_four
def test_categorical_by_name_number_mask_or_all(fit):
    frame = FRAME[["size", "count", "fruit"]].fillna(0)
    expected = fit(frame.astype({"count": "category"}), "fruit").margin(frame, "fruit")
    assert not np.allclose(fit(frame, "fruit").margin(frame, "fruit"), expected)
    for categorical in ("count", ["count"], 1, np.array([1]), [False, True]):
        model = fit(frame, "fruit", categorical=categorical)
        assert_allclose(model.margin(frame, "fruit"), expected)
    X, y = frame.iloc[:, :2].to_numpy(), frame["fruit"]
    assert_allclose(model.margin(X, y), expected)
    assert_allclose(fit(X, y, categorical=[1]).margin(X, y), expected)
    assert_allclose(
        fit(X.round(), y, categorical="all").margin(X.round(), y),
        fit(X.round(), y, categorical=[0, 1]).margin(X.round(), y),
    )
    for categorical in ("fruit", [2], [-1], [True], 1.5, [["count"]]):
        with pytest.raises(ValueError, match="categorical"):
            fit(frame, "fruit", categorical=categorical)
    with pytest.raises(ValueError, match="row 3: column 1 of X must be finite"):
        fit(np.where(np.arange(120)[:, None] == 3, [0, np.inf], X), y, categorical=[1])


def test_mvmn_says_that_a_column_is_categorical():
    table = {"x": ["1.0", "1.2", "?", "0.9", "9.0", "9.3", "8.8"], "z": np.arange(7.0)}
    assert len(ec.fit_naive_bayes(table, Y, distribution={"x": "mvmn"}).densities[0].levels) == 7
    assert "1 kernel, 1 mvmn" in repr(ec.fit_naive_bayes(table, Y, distribution="kernel", categorical="x"))
    with pytest.raises(ValueError, match="cannot be 'normal'"):
        ec.fit_naive_bayes(table, Y, distribution={"z": "normal"}, categorical="all")


@both
def test_the_cell_that_spoils_a_numeric_test_column_is_shown(fit):
    with pytest.raises(TypeError, match=r"column 'size' must hold real numbers, got '\?'"):
        fit(FRAME, "fruit").loss(FRAME.assign(size=["1.5"] * 119 + ["?"]))


@both
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_scikit_learns_own_sets_pass(fit, name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    assert fit(frame, "target").loss(frame) < 0.1
