"""Rows of Dask frames are paired as the caller would pair them, or are refused."""

import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.dataframe import multi
from numpy.testing import assert_array_equal

import ecocloss as ec

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(160, 4)), columns=list("abcd"))
FRAME["key"] = RNG.integers(0, 5, 160)
FRAME["text"] = RNG.choice(["u v", "w x"], 160)
FRAME["time"] = pd.date_range("2020", periods=160)
FRAME["y"] = (FRAME["a"] + 0.2 * FRAME["b"] > 0).astype(int)
SMALL = pd.DataFrame({"key": [3, 1, 4, 0, 2], "extra": range(5)})
MODEL = ec.fit_naive_bayes(FRAME[["a", "y"]], "y")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    dd.from_pandas(FRAME, 8).to_parquet(folder / "parquet")
    dd.from_pandas(FRAME, 3).to_csv(str(folder / "*.csv"), index=False)
    return folder


@pytest.fixture
def stored(folder):
    """Dask joins these files into fewer partitions when it reads fewer of their columns."""
    return dd.read_parquet(folder / "parquet", calculate_divisions=True)


REORDERING = {
    "a small frame merged with it": lambda s: dd.from_pandas(SMALL, 1).merge(s, on="key"),
    "inner merge": lambda s: s.merge(SMALL, on="key"),
    "broadcast merge": lambda s: s.merge(dd.from_pandas(SMALL, 2), on="key", broadcast=True),
    "merge, and many steps more": lambda s: s.merge(SMALL, on="key").fillna(0).query("b > -2").dropna().assign(e=1),
    "merge, as delayed parts": lambda s: dd.from_delayed(s.merge(SMALL, on="key").to_delayed()),
    "groupby": lambda s: s.groupby("c").first(),
    "drop_duplicates": lambda s: s.drop_duplicates("c"),
    "interleaving": lambda s: dd.concat([s, dd.from_pandas(FRAME, 1)], interleave_partitions=True),
}
ORDINARY = {
    "filter": lambda s: s[s["b"] > s["b"].mean()].query("c < 2").dropna(),
    "assign": lambda s: s.assign(a=(s["a"] - s["a"].quantile(0.5)) / s["a"].std() + np.exp(s["b"]).clip(0, 1)),
    "windows": lambda s: s.assign(a=s["a"].cumsum() + s["b"].shift(1).fillna(0) + s["c"].rolling(1).mean()),
    "accessors": lambda s: s.assign(a=s["a"] * s["text"].str.len() / s["time"].dt.day),
    "dummies": lambda s: dd.get_dummies(s.categorize(["text"])),
    "map_partitions": lambda s: s[["a", "b", "y"]].map_partitions(lambda part: part.sort_values("b")),
    "sample": lambda s: s[["a", "y"]].sample(frac=0.5, random_state=0),
    "random_split": lambda s: s[["a", "y"]].random_split([0.5, 0.5], random_state=0)[0],
    "repartition": lambda s: s.repartition(npartitions=3).repartition(npartitions=5),
    "concat": lambda s: dd.concat([s, dd.from_pandas(FRAME, 2)]),
    "concat of columns": lambda s: dd.concat([dd.from_pandas(FRAME[["a"]], 3), dd.from_pandas(FRAME["y"], 2)], axis=1),
    "sorted index": lambda s: s.set_index("time", sorted=True),
    "persisted merge": lambda s: dd.from_pandas(SMALL, 1).merge(s, on="key").persist(),
    "array": lambda s: dd.from_dask_array(da.from_array(FRAME[["a", "y"]].to_numpy(), 50) * 1, columns=["a", "y"]),
    "bag": lambda s: db.from_sequence(FRAME[["a", "y"]].to_dict("records"), npartitions=3).to_dataframe(),
}


def assert_is_paired(frame):
    rows = frame.compute()
    assert_array_equal(MODEL.predict(frame).compute(), MODEL.predict(rows))
    assert_array_equal(MODEL.margin(frame, frame["y"]).compute(), MODEL.margin(rows))
    assert MODEL.loss(frame, frame["y"].values) == pytest.approx(MODEL.loss(rows))


@pytest.mark.parametrize("step", ORDINARY)
def test_ordinary_frames_are_paired(step, stored):
    assert_is_paired(ORDINARY[step](stored))


def test_files_are_paired(stored, folder):
    assert_is_paired(stored)
    assert_is_paired(dd.read_csv(str(folder / "*.csv")))
    assert MODEL.loss(stored[["a"]].values, stored["y"].values) == pytest.approx(MODEL.loss(FRAME))


@pytest.mark.parametrize("step", REORDERING)
def test_an_order_that_follows_the_partitions_is_refused(step, stored):
    frame = REORDERING[step](stored)
    with pytest.raises(ValueError, match="result cannot be matched.*persist"):
        MODEL.predict(frame)
    with pytest.raises(ValueError, match="no fixed order.*persist"):
        MODEL.row_losses(frame)
    with pytest.raises(ValueError, match="cannot be matched.*persist"):
        MODEL.loss(frame, frame["y"].compute())
    expected = MODEL.loss(frame.compute())
    assert MODEL.loss(frame) == pytest.approx(expected)
    assert MODEL.loss(frame, frame["y"]) == pytest.approx(expected)


@pytest.mark.parametrize("step", list(REORDERING)[:4])
def test_arrays_of_a_merged_frame_are_refused(step, stored):
    frame = REORDERING[step](stored)
    with pytest.raises(ValueError, match="cannot be matched.*persist"):
        MODEL.loss(frame[["a"]].values, frame["y"].values)
    with pytest.raises(ValueError, match="result cannot be matched.*persist"):
        MODEL.predict(frame[["a"]].values)


def test_a_step_that_dask_has_renamed_is_refused(stored, monkeypatch):
    monkeypatch.setattr(multi.merge_chunk, "__module__", "dask.elsewhere")
    monkeypatch.setattr(multi.merge_chunk, "__qualname__", "combine")
    with pytest.raises(ValueError, match="new to ecocloss"):
        MODEL.predict(stored.merge(SMALL, on="key"))


def test_a_task_of_an_unknown_form_is_refused():
    class Step:
        __module__ = "dask.tasks"

    rows = da.Array({("rows", 0, 0): Step()}, "rows", ((3,), (1,)), dtype=float)
    with pytest.raises(ValueError, match="new to ecocloss"):
        MODEL.predict(rows)
