"""The ways of passing data, which both models share."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

import ecocloss as ec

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
        (FRAME.assign(ripe="True"), "column 'ripe' holds 'True'"),
        (FRAME.assign(fruit="kiwi"), "'kiwi', which is not in classes"),
    ],
)
def test_bad_test_data(fit, X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(FRAME, "fruit").loss(X)
