"""Whatever carries the names of its columns is read by them."""

import sqlite3
from collections import deque

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.svm import SVC

import ecocloss as ec

X, Y = ec.datasets.load_iris()
FRAME = pd.DataFrame(X, columns=list("abcd"))


def database_rows(frame):
    connection = sqlite3.connect(":memory:")
    frame.to_sql("cases", connection, index=False)
    connection.row_factory = sqlite3.Row
    rows = connection.execute("select * from cases").fetchall()
    connection.close()
    return rows


class OtherFrame:
    """A frame of a library that the package has never heard of."""

    def __init__(self, frame):
        self.frame = frame

    @property
    def columns(self):
        return list(self.frame)

    def __getitem__(self, name):
        return self.frame[name].to_numpy()

    def __array__(self, dtype=None, copy=None):
        return self.frame.to_numpy()


def data_array(frame, coordinate):
    return xr.DataArray(frame.to_numpy(), {coordinate: ("column", list(frame))}, ("row", "column"))


NAMED = {
    "named tuples": lambda frame: list(frame.itertuples(index=False)),
    "a deque": lambda frame: deque(frame.itertuples(index=False)),
    "series": lambda frame: [row for _, row in frame.iterrows()],
    "database rows": database_rows,
    "another library": OtherFrame,
    "narwhals": lambda frame: pytest.importorskip("narwhals").from_native(frame),
    "a coordinate": lambda frame: data_array(frame, "name"),
    "rows of a DataArray": lambda frame: list(data_array(frame, "column")),
    "a dropped index": lambda frame: data_array(frame, "column").drop_indexes("column"),
}


@pytest.mark.parametrize("kind", NAMED)
@pytest.mark.parametrize("options", [{}, {"learner": SVC()}], ids=["ours", "outside"])
def test_predictors(kind, options):
    turned = NAMED[kind](FRAME.iloc[:, ::-1])
    model = ec.fit_ecoc(FRAME, Y, **options)
    assert_allclose(model.neg_loss(turned), model.neg_loss(FRAME))
    assert ec.fit_ecoc(turned, Y, **options).predictors == tuple("dcba")
    with pytest.raises(ValueError, match=r"lacks the columns \['a'\]"):
        model.predict(NAMED[kind](FRAME.rename(columns={"a": "e"})))


@pytest.mark.parametrize("kind", NAMED)
def test_cross_validation(kind):
    cv = ec.cross_validate(ec.fit_naive_bayes, NAMED[kind](FRAME), Y, folds=3, rng=0)
    assert_allclose(cv.scores(), ec.cross_validate(ec.fit_naive_bayes, FRAME, Y, folds=3, rng=0).scores())


MODEL = ec.fit_naive_bayes(X, Y)
SCORES = pd.DataFrame(MODEL.predict_proba(X), columns=MODEL.classes).iloc[:, ::-1]


@pytest.mark.parametrize("kind", NAMED)
def test_scores(kind):
    scores = NAMED[kind](SCORES)
    assert ec.classification_loss(Y, scores) == pytest.approx(0.04)
    assert ec.classification_loss(Y, scores, classes=MODEL.classes) == pytest.approx(0.04)


def test_a_path_of_frames():
    assert_allclose(ec.classification_loss(Y, [SCORES, SCORES]), [0.04, 0.04])
    with pytest.raises(ValueError, match="same names in the same order"):
        ec.classification_loss(Y, [SCORES, SCORES.iloc[:, ::-1]])


def test_rows_whose_names_differ_in_order():
    rows = [row.iloc[::-1] if i % 2 else row for i, row in FRAME.iterrows()]
    assert_allclose(ec.fit_naive_bayes(FRAME, Y).predict_proba(rows), MODEL.predict_proba(X))
    with pytest.raises(ValueError, match="same names in the same order"):
        ec.classification_loss(Y[:2], [SCORES.iloc[0], SCORES.iloc[1, ::-1]])


def test_the_rows_of_a_structured_array():
    rows = list(FRAME.iloc[:, ::-1].to_records(index=False))
    assert_allclose(ec.fit_naive_bayes(FRAME, Y).predict_proba(rows), MODEL.predict_proba(X))


def test_a_list_of_series_may_be_the_columns():
    columns = [FRAME[name] for name in FRAME]
    assert_allclose(MODEL.predict_proba(columns, observations_in="columns"), MODEL.predict_proba(X))


def test_coordinates_that_do_not_settle_the_names():
    named = data_array(FRAME, "name")
    assert ec.fit_naive_bayes(named.assign_coords(unit=("column", ["cm"] * 4)), Y).predictors == tuple("abcd")
    two = named.assign_coords(number=("column", np.arange(4)))
    with pytest.raises(ValueError, match="set_index"):
        ec.fit_naive_bayes(two, Y)
    assert ec.fit_naive_bayes(two.set_index(column="name"), Y).predictors == tuple("abcd")


def test_a_series_of_structs_is_read_by_name():
    structs = pytest.importorskip("polars").DataFrame(FRAME[list("dcba")].to_dict("list")).to_struct()
    assert ec.fit_naive_bayes(FRAME, Y).loss(structs, Y) == pytest.approx(0.04)
    assert ec.cross_validate(ec.fit_naive_bayes, structs, Y, folds=np.arange(150)).loss() == pytest.approx(7 / 150)


def test_named_tuples_that_lost_their_names_are_refused():
    frame = FRAME.add_suffix(" (cm)")
    model = ec.fit_naive_bayes(frame, Y == "setosa")
    with pytest.raises(ValueError, match="no identifier"):
        model.predict(list(frame.itertuples(index=False)))
    scores = pd.DataFrame(model.predict_proba(frame)[:, ::-1], columns=[True, False])
    with pytest.raises(ValueError, match="no identifier"):
        ec.classification_loss(Y == "setosa", list(scores.itertuples(index=False)))


@pytest.mark.parametrize(
    "indexed", [lambda P: list(P.itertuples()), pd.DataFrame.reset_index, lambda P: P.assign(ID=1)]
)
def test_an_index_among_the_scores_is_no_class(indexed):
    model = ec.fit_naive_bayes(X, Y)
    scores = pd.DataFrame(model.predict_proba(X), columns=model.classes)
    with pytest.raises(ValueError, match="rows' numbers"):
        ec.classification_loss(Y, indexed(scores))
    assert ec.classification_loss(Y[:100], scores[:100]) == pytest.approx(0.03)
