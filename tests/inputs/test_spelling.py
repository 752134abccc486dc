"""Slips in real tables are refused, there is a way to say what was meant, and ordinary data passes."""

import io
import unicodedata

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets
from sklearn.svm import SVC

import ecocloss as ec
from ecocloss._inputs.spelling import normal_form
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
    with pytest.raises(ValueError, match="column 'x' is text.*check_data=False") as caught:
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
    model = fit(FRAME, "fruit")
    assert_array_equal(model.margin(TABLES[kind](FRAME.assign(colour=" " + FRAME["colour"]))), model.margin(FRAME))


@both
@pytest.mark.parametrize(
    "cells", [["2", "4", "more"], ["10-19", "20-29", "30-39"], ["1.5", "low", "high"], ["a", "A", "?"]]
)
def test_ordinary_categories_pass(fit, cells):
    table = {"x": np.repeat(cells, [30, 2, 2]), "y": np.repeat([0, 1, 1], [30, 2, 2])}
    assert fit(table, "y").loss(table) == 0


@both
@pytest.mark.parametrize("cell", [" crème", "crème\xa0", "CRÈME", DECOMPOSED, "crème.", "\ufeffcrème", "crème\0 "])
def test_a_test_cell_spelt_otherwise(fit, cell):
    model = fit({"x": ["crème", "milk"] * 3}, [0, 1] * 3, categorical="all")
    test = pd.DataFrame({"x": ["milk", "tea", cell]})
    expected = model.margin({"x": ["milk", None, "crème"]}, [0] * 3)
    assert len(set(expected)) == 3
    assert_array_equal(model.margin(test, [0] * 3), expected)
    assert_array_equal(model.margin(dd.from_pandas(test, 2), [0] * 3).compute(), expected)


@both
def test_a_level_rounded_to_float32_is_not_a_new_level(fit):
    X = np.array([[0.1], [0.2]] * 3)
    assert fit(X, [0, 1] * 3, categorical="all").predict(X.astype(np.float32)).tolist() == [0, 1] * 3


@both
@pytest.mark.parametrize("label", ["crème ", "Crème", DECOMPOSED, "crème.", "?", " ", "nan"])
def test_a_training_label_spelt_otherwise(fit, label, iris):
    X, y = iris[0][:100], np.array([label] + ["crème"] * 49 + ["milk"] * 50)
    for labels in (y, np.char.encode(y)):
        with pytest.raises(ValueError, match="(two spellings|a missing label).*check_data=False"):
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
    for y in (diabetes + 0.5, X[:, 0], X[:, 0].astype(str), np.arange(442), np.arange(442) * 977):
        with pytest.raises(ValueError, match="y looks continuous.*check_data=False"):
            fit(X, y)
    for y in (np.arange(150) % 10 / 2, np.arange(150) % 30 * 977, 977 * (150 // np.arange(1, 151))):
        assert len(fit(iris[0], y).classes) == len(set(y))
    assert len(fit(iris[0][:25], np.arange(25)).classes) == 25
    assert len(fit(iris[0], iris[0][:, 3], classes=np.unique(iris[0][:, 3])).classes) == 22


@both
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


@pytest.mark.parametrize(
    "spellings",
    [
        ["new york", "New_York", "new-york", "new.york", "NewYork", "'new york'", ' "new  york" ', "b'new york'"],
        ["1", "1.0", "01", "+1", "1e0", "'1'", 1, 1.0, True, "TRUE", b"1"],
        ["-1.5", "\N{MINUS SIGN}1.50", -1.5],
        ["10-19", "10_19", "10 - 19"],
        ["<=50K", "<= 50k", "<=50K."],
        [0.1, float(np.float32(0.1)), ".1"],
    ],
)
def test_spellings_that_share_a_normal_form(spellings):
    assert len(set(map(normal_form, spellings))) == 1


DIFFERENT = ["A+", "A-", "A", "-1", "1", "1.5", "15", "1-5", "<=50K", ">50K", "v1.5", "v15", "t -1", "t 1", "5'", "5"]


def test_signs_and_decimal_points_tell_values_apart():
    values = [*DIFFERENT, "-", ".", "", str(2**70), str(2**70 + 1)]
    assert len(set(map(normal_form, values))) == len(values)


@both
@pytest.mark.parametrize("usual", DIFFERENT[::3])
def test_values_that_differ_by_a_sign_pass_however_rare(fit, usual):
    cells = [usual] * 60 + DIFFERENT * 2
    x = np.arange(len(cells)) % 7.0
    assert len(fit(x[:, None], cells).classes) == len(DIFFERENT)
    model = fit({"x": [usual, "other"] * 3}, [0, 1] * 3, categorical="all")
    assert len(model.predict({"x": DIFFERENT})) == len(DIFFERENT)


@both
@pytest.mark.parametrize(
    ("level", "cell"),
    [
        *[("normal", "'normal'"), ("'normal'", "normal"), ("gt-norm", "gt_norm"), ("red", b"Red")],
        *[("1", "1.0"), ("07", "7"), ("1", "True"), ("1", 1), ("01", 1.0), ("3.10", 3.1), ("True", True)],
    ],
)
def test_a_test_cell_with_the_normal_form_of_a_level(fit, level, cell):
    model = fit({"x": [level, "other", "other"] * 3}, [0, 1, 1] * 3, check_data=False)
    assert model.predict({"x": [cell]}).tolist() == [0]
    assert_array_equal(model.margin({"x": [cell]}, [0]), model.margin({"x": [level]}, [0]))


@both
@pytest.mark.parametrize(
    ("levels", "cell"),
    [
        (["3.1", "3.9"], "3.10"),
        (["3.1", "3.10"], 3.1),
        (["hid", "hId"], "HID"),
        (["hid", "hId", "had"], "Had"),
        (["0", "1", "3+"], 2),
        ([1, 2], "3"),
        ([True, None], 0),
    ],
)
def test_a_test_cell_that_is_unseen(fit, levels, cell):
    model = fit({"x": levels * 4}, [0, *[1] * (len(levels) - 1)] * 4, categorical="x")
    assert_array_equal(model.margin({"x": [cell]}, [0]), model.margin({"x": [None]}, [0]))


@both
def test_a_boolean_column_takes_0_and_1_also_in_a_plain_array(fit):
    frame = FRAME[["count", "ripe"]]
    y = FRAME["fruit"]
    model = fit(frame, y)
    for X in (frame.astype(int), frame.astype({"ripe": str}), frame.to_numpy(), frame.to_numpy(np.float32)):
        assert_allclose(model.margin(X, y), model.margin(frame, y), atol=1e-12)
    for cell in (0.001, 2, -1):
        with pytest.raises(ValueError, match="row 1: column 1 holds .* but in training it held booleans"):
            model.predict(np.array([[3, 1], [3, cell]]))


@both
def test_a_fold_does_not_take_one_level_of_the_table_for_another(fit):
    table = {"x": ["A"] + ["a"] * 5 + ["b"] * 6, "y": [0] * 6 + [1] * 6}
    cv = ec.cross_validate(fit, table, "y", folds=np.arange(12) % 2)
    assert cv.margin()[0] == cv.models[0].margin({"x": [None]}, [0])


@both
def test_the_cell_that_is_no_number_is_shown_wherever_it_is(fit):
    text = "price,y\nUSD,\n" + "".join(f"{10_000 + i % 99},{i % 2}\n" for i in range(200))
    table = pd.read_csv(io.StringIO(text))
    with pytest.raises(ec.SuspectDataError, match="it holds 'USD'"):
        fit(table, "y")
    model = fit(table[1:].astype(float), "y")
    with pytest.raises(TypeError, match="got 'Total'"):
        model.predict({"price": ["10000"] * 40_000 + ["Total"]})


@both
def test_quotes_never_tell_training_cells_apart(fit):
    with pytest.raises(ValueError, match="two spellings"):
        fit({"x": ["low", "'low'", "high"] * 4}, [0, 1] * 6)


@both
@pytest.mark.parametrize("form", ["{:.2f} dB", "{:.1f}kg", "{:.0f} years", "{:.1f} °C", "{:.1f} m/s²", "{:.0f}%"])
def test_numbers_with_a_unit(fit, form):
    table = {"x": [form.format(1.3 * (i % 15) - 4) for i in range(60)], "y": np.arange(60) % 2}
    with pytest.raises(ValueError, match="column 'x' is text, though mostly numbers.*unit"):
        fit(table, "y")
    assert fit(table, "y", categorical="x").predictors == ("x",)


@both
@pytest.mark.parametrize(
    "levels",
    [
        [f"{month:02}" for month in range(1, 13)],
        [str(week) for week in range(1, 54)],
        [f"{grade}th" for grade in range(4, 21)],
        [f"{row}{seat}" for row in range(1, 7) for seat in "ABCDEF"],
        [f"Group {i}" for i in range(20)],
        ["36 months", "60 months"],
        ["placebo", "0.5mg", "1mg"],
        ["0.5 mg", "1 mg", "2.5 mg"],
        ["placebo", "0.5%", "1%"],
        ["1Story", "1.5Fin", "SFoyer", "1.5Unf", "2Story", "2.5Fin", "2.5Unf", "SLvl"],
    ],
)
def test_codes_made_of_digits_are_categories(fit, levels):
    table = {"x": levels * 4, "y": [i % 2 for i in range(len(levels))] * 4}
    assert fit(table, "y").loss(table) == 0


@both
def test_many_whole_numbers_as_text_are_still_refused(fit):
    with pytest.raises(ValueError, match="mostly numbers"):
        fit({"x": [str(i % 80) for i in range(400)]}, np.arange(400) % 3)


@both
@pytest.mark.parametrize("labels", [np.arange(12) / 2, np.array([f"{250 + 13.7 * i:.1f}" for i in range(12)])])
def test_fractional_labels_with_many_rows_each_are_classes(fit, labels):
    k = np.arange(600) % 12
    X = k[:, None] + np.random.default_rng(0).normal(0, 0.05, (600, 1))
    assert fit(X, labels[k]).loss(X, labels[k]) == 0
    with pytest.raises(ValueError, match="looks continuous"):
        fit(X[:48], labels[k[:48]])


@both
@pytest.mark.parametrize(
    ("cells", "options"),
    [
        ([f"town {i % 72}" for i in range(100)], {}),
        (["Ab"] * 11 + ["AB"] * 100, {}),
        (["A"] + ["a"] * 49 + ["b"] * 50, {"categorical": ["x"]}),
    ],
)
def test_cross_validation_judges_the_whole_table_once(fit, cells, options):
    k = np.arange(len(cells)) % 2
    table = pd.DataFrame({"x": cells, "z": 9 * k + np.random.default_rng(0).normal(size=len(k)), "y": k})
    assert fit(table, "y", **options).loss(table) == 0
    cv = ec.cross_validate(fit, table, "y", folds=5, rng=0, **options)
    assert cv.loss() == 0
    assert_array_equal(cv.predict(), k)


@both
def test_cross_validation_refuses_with_the_whole_tables_counts(fit):
    table = {"x": ["Ab"] * 2 + ["AB"] * 98, "y": np.arange(100) % 2}
    with pytest.raises(ValueError, match="in 98 and 2 rows"):
        ec.cross_validate(fit, table, "y", folds=5)


@both
@pytest.mark.parametrize(("separator", "word"), [(";", "semicolons"), ("\t", "tabs")])
def test_a_file_read_as_one_column(fit, separator, word):
    text = FRAME.to_csv(sep=separator, index=False)
    unsplit = pd.read_csv(io.StringIO(text))
    model = fit(pd.read_csv(io.StringIO(text), sep=separator), "fruit")
    for call in (
        lambda: fit(unsplit, "fruit"),
        lambda: fit(unsplit, FRAME["fruit"]),
        lambda: fit(unsplit, unsplit.columns[-1]),
        lambda: model.predict(unsplit),
    ):
        with pytest.raises(ValueError, match=f"separated by {word}, read as one column.*sep="):
            call()


def test_a_header_that_was_misread_is_named_as_the_cause():
    for rename, spelt in [(str.upper, "FRUIT"), (" {}".format, " fruit")]:
        with pytest.raises(ValueError, match=f"lacks the columns .* spells 'fruit' as '{spelt}'"):
            ec.fit_ecoc(FRAME.rename(columns=rename), "fruit")
    titled = "Harvest,,,,\n" + FRAME.to_csv(index=False)
    with pytest.raises(ValueError, match="title above its header.*skiprows="):
        ec.fit_ecoc(pd.read_csv(io.StringIO(titled)), "fruit")
