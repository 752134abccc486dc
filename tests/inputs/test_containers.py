"""Less usual ways to hold the same data."""

import enum
import itertools

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.io
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import ecocloss as ec
from ecocloss._inputs.columns import as_column
from ecocloss.sklearn import NaiveBayesClassifier

both = pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
Species = enum.Enum("Species", ["virginica", "setosa", "versicolor"])


class OnlyDLPack:
    def __init__(self, a):
        self.__dlpack__, self.__dlpack_device__ = a.__dlpack__, a.__dlpack_device__


@both
@pytest.mark.parametrize("hold", [xr.DataArray, OnlyDLPack])
def test_other_arrays(fit, hold, iris):
    X, y, w = iris[0], np.arange(150) // 50, np.arange(150.0)
    model = fit(hold(X), hold(y), sample_weight=hold(w))
    assert model.edge(hold(X), hold(y)) == fit(X, y, sample_weight=w).edge(X, y)
    assert ec.classification_loss(hold(y), hold(X[:, :3])) == ec.classification_loss(y, X[:, :3])


def test_a_lazy_xarray_is_pointed_to_its_data():
    with pytest.raises(TypeError, match="pass its .data"):
        ec.decode(xr.DataArray(da.ones((4, 3))), ec.coding_matrix(3))


@both
@pytest.mark.parametrize("oned_as", ["row", "column"])
def test_labels_from_loadmat(fit, oned_as, iris, tmp_path):
    X, y = iris
    cells = np.array(["", *y[1:].tolist()], object)
    scipy.io.savemat(tmp_path / "iris.mat", {"X": X, "y": cells, "k": np.arange(150) // 50}, oned_as=oned_as)
    saved = scipy.io.loadmat(tmp_path / "iris.mat")
    model = fit(saved["X"], saved["y"])
    assert_array_equal(model.predict(X), fit(X[1:], y[1:]).predict(X))
    assert model.loss(X, saved["y"]) == model.loss(X[1:], y[1:])
    assert fit(X, saved["k"]).classes.tolist() == [0, 1, 2]


@both
def test_members_of_an_enum(fit, iris):
    X, y = iris[0], [Species[name] for name in iris[1]]
    model = fit(X, y)
    assert model.classes.tolist() == list(Species)
    assert [label.name for label in model.predict(X)] == fit(*iris).predict(X).tolist()
    assert fit({"kind": y, "k": np.arange(150) // 50}, "k").predict({"kind": [Species.virginica]}) == 2


@both
@pytest.mark.parametrize("labels", [[1, 2**63, 2**63 + 1], [-1, 2**63, 2**64 - 1], [0.5, 2**53, 2**53 + 1]])
def test_large_integers_in_a_list_stay_apart(fit, labels):
    X, y = np.repeat([0.0, 10, 20], 2)[:, None] + [[0], [1]] * 3, [label for label in labels for _ in "ab"]
    assert fit(X, y).predict(X).tolist() == y
    assert NaiveBayesClassifier().fit(X, y).predict(X).tolist() == y
    assert ec.classification_loss(labels, np.eye(3)) == 0
    assert ec.classification_loss([*labels, np.nan], np.eye(4, 3), classes=labels) == 0


@both
def test_any_column_name(fit, iris):
    X, y = iris
    expected = fit(X, y).margin(X, y)
    table = dict(zip([None, 1.5, ("a", "b"), False], X.T))
    assert_allclose(fit(table, y).margin(table, y), expected)
    frame = pd.DataFrame(X, columns=pd.MultiIndex.from_product([list("ab"), list("cd")]))
    frame["label", ""], frame["w", ""] = y, 1
    model = fit(frame, ("label", ""), sample_weight=("w", ""))
    assert_allclose(model.margin(frame), expected)
    assert model.loss(frame, ("label", ""), sample_weight=("w", "")) == fit(X, y).loss(X, y)


@pytest.mark.parametrize(("first", "second"), [(np.nan, 5.0), (True, True), (4, -1)])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("options", [{"distribution": "mn"}, {}, {"missing": "omit"}], ids=str)
def test_repeated_sparse_entries_are_their_sum(first, second, kind, options):
    data = np.array([first, second, 1, 1, 1, 1], type(first))
    X, y = kind((data, [0, 0, 1, 0, 2, 3], [0, 3, 4, 5, 6]), shape=(4, 4)), [0, 0, 1, 1]
    fit = ec.fit_naive_bayes if "distribution" in options else ec.fit_ecoc
    dense = X.toarray().astype(float)
    assert_allclose(fit(X, y, **options).margin(X, y), fit(dense, y, **options).margin(dense, y), atol=1e-9)
    assert X.nnz == 6


WORDS = [f"w{i // 4}" for i in range(800)]


def dictionaries(words, **options):
    chunks = [pa.array(words[i : i + 400]).dictionary_encode(**options) for i in (0, 400)]
    return pa.chunked_array([chunk.cast(pa.dictionary(pa.int8(), pa.string())) for chunk in chunks])


@both
@pytest.mark.parametrize(
    "hold",
    [
        lambda words: pa.array(words, pa.string_view()),
        dictionaries,
        lambda words: dictionaries(words, null_encoding="encode"),
        lambda words: pa.array([word and word.ljust(4, "_").encode() for word in words], pa.binary(4)),
    ],
)
@pytest.mark.parametrize("in_pandas", [False, True])
def test_arrow_types_when_training_drops_a_row(fit, hold, in_pandas):
    words, x, y = [None, *WORDS[1:]], np.arange(800.0) % 7, [*(np.arange(799) // 4 % 2), None]
    table = pa.table({"word": hold(words), "x": x})
    table = table.to_pandas(types_mapper=pd.ArrowDtype) if in_pandas else table
    plain = {"word": words, "x": x}
    assert_allclose(fit(table, y).margin(table, y), fit(plain, y).margin(plain, y), atol=1e-6)
    if in_pandas and fit is ec.fit_ecoc:
        learner = make_pipeline(make_column_transformer(("passthrough", ["x"])), SVC())
        assert len(fit(table, y, learner=learner).predict(table)) == 800


def test_shapes_that_cannot_be_meant_say_so():
    with pytest.raises(ValueError, match=r"got \(2, 2, 3, 5\)$"):
        ec.decode(np.ones((2, 2, 3, 5)), ec.coding_matrix(3))
    for nested in (pl.DataFrame({"x": np.ones((4, 2))}), pl.DataFrame({"x": [[1]] * 4}), pa.table({"x": [[1]] * 4})):
        with pytest.raises(TypeError, match="column 'x' must have one value a row, got the nested type"):
            ec.fit_ecoc(nested, [0, 0, 1, 1])


def test_labels_in_a_polars_frame_and_masked_cells_for_an_outside_learner(iris):
    X, y = iris
    hidden = np.ma.masked_array(np.where(X == 5, 1e9, X), X == 5)
    model = ec.fit_ecoc(hidden, pl.DataFrame({"y": y}), learner=make_pipeline(SimpleImputer(), SVC()))
    gaps = hidden.filled(np.nan)
    assert_array_equal(
        model.neg_loss(hidden), ec.fit_ecoc(gaps, y, learner=make_pipeline(SimpleImputer(), SVC())).neg_loss(gaps)
    )


def _text_series(cells):
    yield from (
        pl.Series(cells, dtype=kind) for kind in (pl.String, pl.Categorical, pl.Enum(sorted(set(cells) - {None})))
    )
    yield from (pd.Series(cells, dtype=kind) for kind in ("string", "category", object))


@pytest.mark.parametrize(("n", "n_levels"), [(1, 3), (40, 3), (3000, 3), (3000, 900)])
def test_text_is_coded_in_order_of_appearance_at_any_length(n, n_levels):
    pool = [None, "", *(f"a long name of level {k}" for k in range(n_levels))]
    cells = [pool[k] for k in np.random.default_rng(n).integers(len(pool), size=n)]
    for series, kept in itertools.product(_text_series(cells), [False, True]):
        column = as_column(series, "x")
        if kept:
            column.keep_codes()
        for rows in slice(None), slice(n // 3, n // 2), slice(1, None):
            codes, values = column[rows].factorize()
            values = [value if isinstance(value, str) else None for value in values]
            assert [values[code] for code in codes] == cells[rows]
            assert values == list(dict.fromkeys(cells[rows]))


def test_polars_texts_that_share_a_hash_are_told_apart(monkeypatch):
    monkeypatch.setattr(pl.Series, "hash", lambda self: pl.Series(np.zeros(len(self), np.uint64)))
    cells = ["b", None, "a"] * 400
    assert as_column(pl.Series(cells), "x").tolist() == cells
