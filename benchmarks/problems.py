"""The rows that the cases run on."""

import csv
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from ecocloss.datasets import load_iris

# The rows, predictors and classes of each UCI table, and its usual number of training rows.
TABLES = {"letter": (20_000, 16, 26, 16_000), "pendigits": (10_992, 16, 10, 7494), "vowel": (990, 10, 11, 528)}
REAL = "ECOCLOSS_TEST_DATA" in os.environ


class Split(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any

    @classmethod
    def of(cls, X: Any, y: Any, n_train: int) -> "Split":
        return cls(X[:n_train], y[:n_train], X[n_train:], y[n_train:])

    def error(self, model: Any, **options: Any) -> float:
        return float((model.predict(self.X_test, **options) != self.y_test).mean())

    def first_classes(self, count: int) -> "Split":
        classes = np.unique(self.y)[:count]
        train = np.isin(self.y, classes)
        test = np.isin(self.y_test, classes)
        return Split(self.X[train], self.y[train], self.X_test[test], self.y_test[test])

    def split_in_two(self) -> "Split":
        """Every other class against the rest."""
        half = np.unique(self.y)[::2]
        return Split(self.X, np.isin(self.y, half), self.X_test, np.isin(self.y_test, half))


def blobs(n: int, p: int, K: int) -> tuple[Any, Any]:
    """Overlapping normal classes."""
    rng = np.random.default_rng(0)
    y = rng.integers(K, size=n)
    return rng.normal(size=(K, p))[y] + rng.normal(size=(n, p)), y


def read_table(name: str) -> Any:
    """The text cells of a data set in ECOCLOSS_TEST_DATA, without its header."""
    with open(Path(os.environ["ECOCLOSS_TEST_DATA"], "data", f"{name}.csv"), newline="", encoding="utf-8") as file:
        return np.array(list(csv.reader(file))[1:], object)


def overlapping(n: int, p: int, K: int) -> Split:
    """Normal classes, whose centres are about 2.8 deviations apart whatever the number of columns."""
    rng = np.random.default_rng(0)
    y = np.r_[rng.permutation(n), 0:2000] % K
    X = rng.normal(size=(K, p))[y] * 2 / p**0.5 + rng.normal(size=(len(y), p))
    return Split.of(X, y, n)


def digits() -> Split:
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    return Split.of(np.ascontiguousarray(X), y, 1400)


def images(n: int) -> tuple[Any, Any]:
    """Ten overlapping classes in 784 columns that, like pixels, vary mostly in a few directions."""
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=n)
    hidden = 0.6 * rng.normal(size=(10, 30))[y] + rng.normal(size=(n, 30))
    return hidden @ rng.normal(size=(30, 784)) / 30**0.5 + 0.5 * rng.normal(size=(n, 784)), y


def standardised(X: Any) -> Any:
    return np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0))


@cache
def table(name: str, *, raw: bool = False) -> Split:
    """One of TABLES, standardised unless `raw`; or without ECOCLOSS_TEST_DATA, generated rows of its shape."""
    n, p, K, n_train = TABLES[name]
    if REAL:
        cells = read_table(name)
        X, y = cells[:, -1 - p : -1].astype(float), cells[:, -1].astype(str)
    else:
        X, y = blobs(n, p, K)
        X = np.round(2 * X)
    return Split.of(np.ascontiguousarray(X) if raw else standardised(X), y, n_train)


def iris() -> Split:
    X, y = load_iris()
    return Split(X, y, X, y)


def pixels(n_train: int, n_test: int) -> Split:
    X, y = images(n_train + n_test)
    return Split.of(standardised(X), y, n_train)


def raw_tables() -> dict[str, Callable[[], Split]]:
    """Real tables, with their numbers as they come, except for adult's."""
    coded = {name: partial(one_hot, name) for name in ("nursery", "soybean", "hypothyroid") if REAL}
    raw = {name: partial(table, name, raw=True) for name in TABLES}
    return {"iris": iris, **raw, "digits": digits, "adult": adult, **coded}


def one_hot(name: str) -> Split:
    """Four fifths of a table's rows, with its numbers standardised and a 0/1 column for each level."""
    cells = np.random.default_rng(0).permutation(read_table(name)).astype(str)
    parts = []
    for column in cells.T[:-1]:
        levels = np.setdiff1d(column, [""])
        if len(levels) > 20:
            numbers = np.where(column == "", "nan", column).astype(float)
            parts.append(np.nan_to_num((numbers - np.nanmean(numbers)) / np.nanstd(numbers)))
        else:
            parts.append(column[:, None] == levels)
    return Split.of(np.column_stack(parts).astype(float), cells[:, -1], len(cells) * 4 // 5)


def adult() -> Split:
    """20,000 complete rows, with the numbers standardised and a 0/1 column for each level."""
    if not REAL:
        X, y = blobs(20_000, 105, 2)
        return Split.of(X + 5 * np.random.default_rng(1).normal(size=X.shape), y, 16_000)
    cells = read_table("adult_train")
    cells = cells[(cells != "").all(axis=1)][:20_000].astype(str)
    parts = [
        standardised(column.astype(float)) if column[0].isdigit() else column[:, None] == np.unique(column)
        for column in cells.T[:-1]
    ]
    return Split.of(np.column_stack(parts), cells[:, -1], 16_000)


@cache
def generated_text() -> Split:
    """Rows of length 1 in 2^18 columns. Of their 20 words, about a third tell which of 77 classes they are in."""
    rng = np.random.default_rng(0)
    n = 13_000
    y = rng.integers(77, size=n)
    words = (rng.zipf(1.25, (n, 20)) + 3001 * y[:, None] * (rng.random((n, 20)) < 0.3)) % (1 << 18)
    X = sparse.csr_matrix((np.ones(words.size), (np.arange(n).repeat(20), words.ravel())), (n, 1 << 18))
    X.data = np.repeat(np.diff(X.indptr) ** -0.5, np.diff(X.indptr))
    return Split.of(X, y, 10_000)


@cache
def banking77(*, counts: bool = False) -> Split:
    """Words and pairs of words, as TF-IDF or as counts."""
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

    if not REAL:
        return generated_text()
    train = read_table("banking77_train")
    test = read_table("banking77_test")
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    if counts:
        words = CountVectorizer(ngram_range=(1, 2), dtype=np.float64)
    X = words.fit_transform(train[:, 0])
    return Split(X, train[:, 1].astype(str), words.transform(test[:, 0]), test[:, 1].astype(str))


def hashed_counts(n: int, p: int, K: int) -> tuple[Any, Any]:
    """Of 100 tokens a row."""
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(n), 100)
    X = sparse.csr_array((np.ones(len(rows)), (rows, rng.integers(p, size=len(rows)))), shape=(n, p))
    return X, rng.integers(K, size=n)


def levels(n: int, p: int, count: int) -> tuple[Any, Any]:
    """Five classes in p columns of `count` levels: booleans if there are two, and otherwise integers."""
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=n)
    X = np.where(rng.random((n, p)) < 0.1, rng.integers(count, size=(5, p))[y], rng.integers(count, size=(n, p)))
    return X.astype(bool if count == 2 else np.int64), y


NUMBERS = [f"x{j}" for j in range(6)]
WORDS = [f"x{j}" for j in range(6, 12)]
LEVELS = np.array([f"level {letter}" for letter in "abcdefgh"])


def mixed_frame(n: int) -> tuple[pd.DataFrame, Any]:
    """Five classes in six columns of numbers, a twentieth of them missing, and six of strings."""
    X, y = blobs(n, 12, 5)
    numbers = np.where(np.random.default_rng(1).random((n, 6)) < 0.05, np.nan, X[:, :6])
    words = LEVELS[np.floor(2 * X[:, 6:]).astype(int) % len(LEVELS)]
    return pd.DataFrame(dict(zip(NUMBERS + WORDS, [*numbers.T, *words.T]))), y


def frame_of(X: Any) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")


def held_as(form: str, X: Any) -> tuple[Any, Callable[[Any], Any]]:
    """A matrix as a user might hold it, and the quickest way back to an array, which a peer must take."""
    if form == "pandas":
        return frame_of(X), pd.DataFrame.to_numpy
    if form == "polars":
        return pl.from_pandas(frame_of(X)), pl.DataFrame.to_numpy
    if form == "record":
        return frame_of(X).iloc[0].to_dict(), lambda record: np.array([list(record.values())])
    return X, np.asarray
