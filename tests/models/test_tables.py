"""The ways of passing data, which both models share."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction import DictVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import ecocloss as ec
from ecocloss._inputs import tables

from awkward import CONTAINERS, LABELS, TABLES, mixed_frame

both = pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
FRAME = mixed_frame()


@both
@pytest.mark.parametrize("kind", TABLES)
def test_every_table_and_call_form_gives_the_same_model(fit, kind):
    frame = FRAME.assign(fruit=FRAME["fruit"].mask(FRAME.index == 5))
    clean = FRAME.drop(index=5)
    expected = fit(clean.iloc[:, :4], clean["fruit"].tolist(), sample_weight=clean["weight"].tolist())
    table, shuffled = TABLES[kind](frame), TABLES[kind](frame.iloc[:, ::-1].assign(extra=1))
    for y in ("fruit", table["fruit"]):
        model = fit(table, y, sample_weight="weight")
        assert (model.predictors, model.response) == (("size", "count", "colour", "ripe"), "fruit")
        assert_allclose(model.margin(shuffled), expected.margin(frame, "fruit"), atol=1e-9)
        assert_array_equal(model.predict(shuffled), expected.predict(frame))
    losses = [
        model.loss(table, y, sample_weight=w)
        for y in (None, "fruit", table["fruit"])
        for w in ("weight", table["weight"])
    ]
    assert_allclose(losses, expected.loss(clean, "fruit", sample_weight="weight"))


@pytest.mark.parametrize("kind", TABLES)
def test_every_table_reaches_an_outside_learner(kind):
    frame = FRAME[["count", "weight", "fruit"]].assign(fruit=FRAME["fruit"].mask(FRAME.index == 5))
    model = ec.fit_ecoc(TABLES[kind](frame), "fruit", learner=SVC())
    assert_allclose(model.neg_loss(TABLES[kind](frame)), ec.fit_ecoc(frame, "fruit", learner=SVC()).neg_loss(frame))


@both
@pytest.mark.parametrize("kind", CONTAINERS)
def test_every_matrix_gives_the_same_model(fit, kind, iris):
    X, y = iris
    X[7, 2] = np.nan
    held = CONTAINERS[kind](X)
    assert_allclose(fit(held, y).margin(held, y), fit(X, y).margin(X, y), atol=1e-9)


@both
@pytest.mark.parametrize("kind", LABELS)
def test_every_container_of_labels(fit, kind, iris):
    X, y = iris
    model = fit(X, LABELS[kind]([None, *y[1:].tolist()]))
    assert_array_equal(model.predict(X), fit(X[1:], y[1:]).predict(X))


@both
def test_a_list_of_mixed_rows(fit):
    rows = FRAME.iloc[:, :4].to_numpy().tolist()
    assert_allclose(
        fit(rows, FRAME["fruit"]).margin(rows, FRAME["fruit"]), fit(FRAME.drop(columns="weight"), "fruit").margin(FRAME)
    )


@both
def test_observations_in_columns_and_plain_arrays_for_a_table_model(fit, iris):
    X, y = iris
    expected = fit(X, y).margin(X, y)
    assert_allclose(fit(X.T, y, observations_in="Columns").margin(X.T.tolist(), y, observations_in="columns"), expected)
    assert_allclose(fit(pd.DataFrame(X, columns=list("abcd")), y).margin(X, y), expected)
    assert_allclose(
        fit(pd.DataFrame(np.column_stack([X, np.arange(150) // 50])), 4).margin(X, np.arange(150) // 50), expected
    )


@both
def test_a_series_that_only_shares_a_name_leaves_the_predictor_in(fit):
    assert "count" in fit(FRAME.iloc[:, :2], FRAME["fruit"].rename("count")).predictors


@both
def test_classes_their_order_and_their_dtype(fit, iris):
    X, y = iris
    order = ["virginica", "setosa", "versicolor"]
    for model in (fit(X, pd.Categorical(y, ["unused", *order])), fit(X, y, classes=order)):
        assert model.classes.tolist() == order
        assert_array_equal(model.predict(X), fit(X, y).predict(X))
    for dtype in ("u1", "f4", "?"):
        assert fit(X, (np.arange(150) // 50).astype(dtype)).predict(X).dtype == dtype


@both
def test_rows_of_no_weight_are_left_out_before_anything_is_counted(fit):
    extra = FRAME[:2].assign(weight=0.0, fruit=["fig", "kiwi"], colour="mauve", size=np.inf)
    model, plain = (fit(frame, "fruit", sample_weight="weight") for frame in (pd.concat([extra, FRAME]), FRAME))
    assert_array_equal(model.margin(FRAME), plain.margin(FRAME))
    assert_allclose(model.prior, FRAME.groupby("fruit")["weight"].sum() / FRAME["weight"].sum())


@both
def test_no_rows(fit):
    model = fit(FRAME, "fruit")
    assert model.predict(FRAME[:0]).shape == model.margin(FRAME[:0]).shape == (0,)
    with pytest.raises(ValueError, match="no row has any weight"):
        model.loss(FRAME[:0])


@both
@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        (FRAME, "kind", {}, r"lacks the columns \['kind'\]"),
        (FRAME, "fruit", {"sample_weight": "mass"}, "mass"),
        (FRAME, "fruit", {"sample_weight": -FRAME["weight"]}, "row 0: sample_weight"),
        (FRAME, "fruit", {"sample_weight": np.zeros(120)}, "no row has any weight"),
        (FRAME, "fruit", {"classes": ["fig", "lime"]}, "row 2: .*'plum', which is not in classes"),
        (FRAME, "fruit", {"classes": ["fig", "lime", "plum", "pear"]}, r"\['pear'\] have none"),
        (FRAME, "fruit", {"observations_in": "columns"}, "needs a matrix"),
        (FRAME, ["fig"] * 120, {}, "at least two classes"),
        (FRAME, None, {}, "y must have one value a row"),
        (FRAME[["fruit"]], "fruit", {}, "at least one predictor"),
        (FRAME[["size", "size", "fruit"]], "fruit", {}, "more than one column named"),
        (FRAME.assign(size=np.inf), "fruit", {}, "row 0: column 'size' of X must be finite"),
        (FRAME.assign(size=[1.5, "?"] * 60), "fruit", {}, r"column 'size' mixes .*'\?'"),
        (FRAME.assign(size=pd.Timestamp(0)), "fruit", {}, "column 'size' must hold real numbers"),
        (FRAME.assign(size=pd.Timestamp(0, tz="UTC")), "fruit", {}, "column 'size' must hold real numbers"),
        ({"a": [1, 2], "b": [1]}, [0, 1], {}, "column 'b' has 1 rows"),
        (np.ones((4, 2)), "y", {}, "not a table"),
        (np.ones((2, 4)), [0, 0, 1, 1], {}, "observations_in"),
        (np.ones(4), [0, 0, 1, 1], {}, "2-D array"),
        (np.ones((4, 1), complex), [0, 0, 1, 1], {}, "complex"),
    ],
)
def test_bad_training_data(fit, X, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(X, y, **options)


@both
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (FRAME.drop(columns="ripe"), r"lacks the columns \['ripe'\]"),
        (FRAME.drop(columns="fruit"), r"lacks the columns \['fruit'\]"),
        (np.ones((3, 5)), "some are categorical"),
        (np.ones((5, 3)), "must have 5 predictors.*transpose"),
        (FRAME.assign(size="big"), "column 'size' must hold real numbers"),
        (FRAME.assign(size=np.where(FRAME.index == 9, -np.inf, 0)), "row 9: column 'size' of X must be finite"),
        (FRAME.assign(colour=1), "column 'colour' holds 1, but in training it held text"),
        (FRAME.assign(ripe="yes"), "column 'ripe' holds 'yes', but in training it held booleans"),
        (FRAME.assign(fruit="kiwi"), "'kiwi', which is not in classes"),
    ],
)
def test_bad_test_data(fit, X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(FRAME, "fruit").loss(X)


@both
def test_an_xarray_with_named_columns_is_read_by_name(fit, iris):
    X, y = iris
    named = xr.DataArray(X, {"feature": list("abcd")}, ("sample", "feature"))
    turned = named.sel(feature=list("dbac"))
    expected = fit(X, y).margin(X, y)
    for model in (fit(named, y), fit(named.to_pandas(), y), fit(named.T, y, observations_in="columns")):
        assert model.predictors == tuple("abcd")
        assert_allclose(model.margin(turned, y), expected, atol=1e-9)
        assert_allclose(model.margin(turned.T, y, observations_in="columns"), expected, atol=1e-9)
    with pytest.raises(ValueError, match=r"lacks the columns \['a'\]"):
        model.predict(named[:, 1:])
    assert (
        ec.cross_validate(fit, turned, y, folds=3, rng=0).loss() == ec.cross_validate(fit, X, y, folds=3, rng=0).loss()
    )


@pytest.mark.parametrize("options", [{}, {"learner": SVC()}], ids=["ours", "outside"])
def test_polars_names_that_look_like_patterns(options, iris):
    X, y = iris
    table = pl.DataFrame(dict(zip(["^a.*$", "ab", "*", "ac"], X.T), y=y))
    expected = ec.cross_validate(ec.fit_ecoc, X, y, folds=3, rng=0, **options)
    cv = ec.cross_validate(ec.fit_ecoc, table, "y", folds=3, rng=0, **options)
    assert_array_equal(cv.predict(), expected.predict())
    assert_array_equal(cv.models[0].predict(table), expected.models[0].predict(X))


COUNTS = pd.DataFrame({"test": ["pos", "neg"] * 2, "state": np.repeat(["ill", "well"], 2), "n": [99, 1, 20, 880]})


@both
def test_a_table_of_counts_must_say_what_its_weights_are(fit):
    for call in (fit, lambda *data, **options: ec.cross_validate(fit, *data, folds=2, **options)):
        with pytest.raises(ValueError, match="table of counts.*weighting='counts'.*weighting='relative'"):
            call(COUNTS, "state", sample_weight="n")
    for weighting in ("relative", "counts"):
        assert fit(COUNTS, "state", sample_weight="n", weighting=weighting).prior == pytest.approx([0.1, 0.9])


@both
@pytest.mark.parametrize(
    "table",
    [
        COUNTS.assign(n=COUNTS["n"] + 0.5),
        COUNTS.assign(n=[1, 2, 2, 2]),
        COUNTS.assign(age=[30, 40, 50, 60]),
        pd.concat([COUNTS, COUNTS[:1]]),
    ],
    ids=["fractions", "small weights", "a numeric predictor", "a repeated row"],
)
def test_ordinary_weighted_tables_are_no_counts(fit, table):
    relative = fit(table, "state", sample_weight="n", weighting="relative")
    assert_array_equal(fit(table, "state", sample_weight="n").margin(table), relative.margin(table))


RECORDS = FRAME.to_dict("records")


@both
def test_records_are_read_as_their_frame_is(fit):
    model = fit(FRAME, "fruit", sample_weight="weight")
    expected = model.margin(FRAME)
    without_gaps = [{key: cell for key, cell in record.items() if not pd.isna(cell)} for record in RECORDS]
    with_none = [{key: record.get(key) for key in reversed(FRAME.columns)} for record in without_gaps]
    with_na = [{key: record.get(key, pd.NA) for key in FRAME} for record in without_gaps]
    numpy_scalars = [{key: np.array(cell)[()] for key, cell in record.items()} for record in RECORDS]
    for records in (RECORDS, tuple(RECORDS), without_gaps, with_none, with_na, numpy_scalars):
        assert_array_equal(model.margin(records), expected)
        assert model.loss(records, "fruit", sample_weight="weight") == model.loss(FRAME, sample_weight="weight")
    for records in (RECORDS, with_none, with_na, numpy_scalars):
        assert_allclose([model.margin(record) for record in records[:30]], expected[:30, None], atol=1e-12)
    assert model.predict(RECORDS[0] | {"tags": ["a", "b"]}).tolist() == model.predict(FRAME[:1]).tolist()
    assert model.predict([]).shape == (0,)


@both
def test_records_can_be_fitted_and_cross_validated(fit):
    records = [{key: cell for key, cell in record.items() if not pd.isna(cell)} for record in RECORDS]
    records[0]["rare"] = 1.0  # which some folds lack
    frame = pd.DataFrame(records)
    assert_array_equal(fit(records, "fruit").margin(records), fit(frame, "fruit").margin(frame))
    first, second = (ec.cross_validate(fit, X, "fruit", folds=3, rng=0) for X in (records, frame))
    assert_array_equal(first.predict(), second.predict())


@both
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"size": 1.0, "count": 2}, r"lacks the columns \['colour', 'ripe', 'weight'\]"),
        ([{"size": 1.0}, {"count": 2}], r"lacks the columns \['colour', 'ripe', 'weight'\]"),
        (RECORDS[0] | {"count": "3"}, "column 'count' must hold real numbers, got '3'"),
        (RECORDS[0] | {"count": [1, 2]}, r"column 'count' must hold real numbers, got \[1, 2\]"),
        (RECORDS[0] | {"count": 10**400}, "too large for float64"),
        (RECORDS[0] | {"colour": ["red", "blue"]}, "column 'colour' must hold text"),
        (RECORDS[0] | {"colour": 3}, "column 'colour' holds 3, but in training it held text"),
        (RECORDS[0] | {"size": [1.0]}, "column 'count' must have one value a row"),
        ([RECORDS[0], RECORDS[1] | {"size": np.inf}], "row 1: column 'size' of X must be finite"),
        (FRAME.iloc[0], r"X.to_dict\(\) is one row"),
        ([RECORDS[0], [1, 2]], "each must be a dict; row 1"),
    ],
)
def test_bad_records(fit, X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(FRAME, "fruit").predict(X)


def test_records_still_reach_a_pipeline_that_reads_them(iris):
    records = [dict(zip("abcd", row)) for row in iris[0].tolist()]
    model = ec.fit_ecoc(records, iris[1], learner=make_pipeline(DictVectorizer(sparse=False), SVC()))
    assert_array_equal(model.predict(records), ec.fit_ecoc(*iris, learner=SVC()).predict(iris[0]))


LIBRARIES = {
    "pandas": lambda table: table.to_pandas(),
    "polars": pl.from_arrow,
    "arrow": lambda table: pa.concat_tables([table[:0], table[:7], table[7:]]),
    "arrow batch": lambda table: table[:].combine_chunks().to_batches()[0],
    "records": lambda table: table.to_pylist(),
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("n_rows", [20, 1100])
def test_columns_read_together_have_the_values_of_those_read_alone(library, n_rows):
    rng = np.random.default_rng(0)
    columns = {}
    for code in ("f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1"):
        cells = (
            rng.normal(size=n_rows).astype(code)
            if code[0] == "f"
            else np.iinfo(code).max - np.arange(n_rows, dtype=code) % 9
        )
        columns[code] = pa.array(cells)
        columns[f"{code} with gaps"] = pa.array(cells, mask=rng.random(n_rows) < 0.3)
    X = LIBRARIES[library](pa.table(columns | {"flag": rng.random(n_rows) < 0.5, "text": ["a"] * n_rows}))
    for size in (1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 5, 21):
        names = rng.choice([*columns, "flag"], size, replace=False).tolist()
        table = tables.Table(X, names)
        for rows in (slice(None), slice(3, 12), slice(0, 0)):
            alone = np.column_stack([table[rows].column(j).numbers() for j in range(size)]).astype(float)
            assert_array_equal(table[rows].numbers(), alone, strict=True)
            assert_array_equal(table[rows].numbers(range(0, size, 2)), alone[:, ::2], strict=True)


@both
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_wide_table_is_read_whole_and_its_order_changes_no_bit(fit, library, monkeypatch):
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(size=40) for j in range(60)} | {"y": np.arange(40) % 2}
    X, turned = (
        LIBRARIES[library](pa.table(columns).select(order)) for order in (range(61), rng.permutation(61).tolist())
    )
    opened = set()
    as_column = tables.as_column
    monkeypatch.setattr(tables, "as_column", lambda cells, name: opened.add(name) or as_column(cells, name))
    model = fit(X, "y")
    assert_array_equal(model.margin(turned), model.margin(X))
    assert not any("'x" in name for name in opened)


@pytest.mark.parametrize("container", [pd.DataFrame, dict, lambda columns: dd.from_pandas(pd.DataFrame(columns), 2)])
def test_a_model_without_names_never_reads_the_columns_named_as_y_and_weights(container, iris):
    X, y = iris[0], np.arange(150) // 50
    model, w = ec.fit_ecoc(X[:, :2], y), np.arange(150.0)
    table = container({"a": X[:, 0], "y": y, "b": X[:, 1], "w": w})
    assert model.loss(table, "y", sample_weight="w") == pytest.approx(model.loss(X[:, :2], y, sample_weight=w))
    with pytest.raises(ValueError, match="must have 2 predictors"):
        model.loss(container({"a": X[:, 0], "y": y}), "y")


@both
@pytest.mark.parametrize("names", [[np.nan, 1.5, 2.5], pd.Index([None, "b", "c"], dtype=object)], ids=["NaN", "None"])
def test_a_column_whose_name_is_missing(fit, names):
    frame = FRAME[["colour", "size", "count"]]
    renamed = frame.set_axis(names, axis=1)
    y = FRAME["fruit"]
    assert_allclose(fit(renamed, y).margin(renamed.iloc[:, ::-1], y), fit(frame, y).margin(frame, y))
    got, expected = (ec.cross_validate(fit, X, y, folds=2, rng=0) for X in (renamed, frame))
    assert_allclose(got.margin(), expected.margin())


@pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
def test_a_column_of_dates_is_named_with_the_way_round(fit):
    frame = pd.DataFrame({"x": np.arange(8.0), "day": pd.date_range("2020", periods=8)})
    with pytest.raises(TypeError, match="column 'day' must hold real numbers.*days from some date"):
        fit(frame, np.arange(8) % 2)
