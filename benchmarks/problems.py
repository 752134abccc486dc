"""Training and test rows for the benchmarks of fitting."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ecocloss.datasets import load_iris

from .harness import blobs, letter, read_table, real_set


class Split(NamedTuple):
    name: str
    X: Any
    y: Any
    X_test: Any
    y_test: Any

    @classmethod
    def of(cls, X: Any, y: Any, name: str, n_train: int) -> "Split":
        return cls(name, X[:n_train], y[:n_train], X[n_train:], y[n_train:])

    def error(self, model: Any, **options: Any) -> float:
        return float((model.predict(self.X_test, **options) != self.y_test).mean())

    def first_classes(self, count: int) -> "Split":
        classes = np.unique(self.y)[:count]
        train = np.isin(self.y, classes)
        test = np.isin(self.y_test, classes)
        return Split(self.name, self.X[train], self.y[train], self.X_test[test], self.y_test[test])

    def split_in_two(self) -> "Split":
        """Every other class against the rest."""
        half = np.unique(self.y)[::2]
        name = f"{self.name}, split in two"
        return Split(name, self.X, np.isin(self.y, half), self.X_test, np.isin(self.y_test, half))


def overlapping(n: int, p: int, K: int) -> Split:
    """Normal classes, whose centres are about 2.8 deviations apart whatever the number of columns."""
    rng = np.random.default_rng(0)
    y = np.r_[rng.permutation(n), 0:2000] % K
    X = rng.normal(size=(K, p))[y] * 2 / p**0.5 + rng.normal(size=(len(y), p))
    return Split.of(X, y, f"({n}, {p}, {K})", n)


def digits() -> Split:
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    return Split.of(np.ascontiguousarray(X), y, "digits", 1400)


def images(n: int) -> tuple[Any, Any]:
    """Ten overlapping classes in 784 columns that, like pixels, vary mostly in a few directions."""
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=n)
    hidden = 0.6 * rng.normal(size=(10, 30))[y] + rng.normal(size=(n, 30))
    return hidden @ rng.normal(size=(30, 784)) / 30**0.5 + 0.5 * rng.normal(size=(n, 784)), y


def standardised(X: Any) -> Any:
    return np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0))


def tables(prepare: Any = standardised) -> Iterator[Split]:
    """Each with its usual training rows."""
    for (X, y, name), n_train in [
        (letter(), 16_000),
        (real_set("pendigits", 10_992, 16, 10), 7494),
        (real_set("vowel", 990, 10, 11), 528),
    ]:
        yield Split.of(prepare(X), y, name, n_train)


def raw_tables() -> Iterator[Split]:
    """Real tables, with their numbers as they come, except for adult's."""
    X, y = load_iris()
    yield Split("iris", X, y, X, y)
    yield from tables(np.ascontiguousarray)
    yield digits()
    yield adult()
    for name in ("nursery", "soybean", "hypothyroid"):
        if data := one_hot(name):
            yield data


def one_hot(name: str) -> Split | None:
    """Four fifths of a table's rows, with its numbers standardised and a 0/1 column for each level."""
    cells = read_table(name)
    if cells is None:
        return None
    cells = np.random.default_rng(0).permutation(cells).astype(str)
    parts = []
    for column in cells.T[:-1]:
        levels = np.setdiff1d(column, [""])
        if len(levels) > 20:
            numbers = np.where(column == "", "nan", column).astype(float)
            parts.append(np.nan_to_num((numbers - np.nanmean(numbers)) / np.nanstd(numbers)))
        else:
            parts.append(column[:, None] == levels)
    return Split.of(np.column_stack(parts).astype(float), cells[:, -1], name, len(cells) * 4 // 5)


def adult() -> Split:
    """20,000 complete rows, with the numbers standardised and a 0/1 column for each level."""
    cells = read_table("adult_train")
    if cells is None:
        X, y = blobs(20_000, 105, 2)
        return Split.of(X + 5 * np.random.default_rng(1).normal(size=X.shape), y, "adult-like rows", 16_000)
    cells = cells[(cells != "").all(axis=1)][:20_000].astype(str)
    parts = [
        standardised(column.astype(float)) if column[0].isdigit() else column[:, None] == np.unique(column)
        for column in cells.T[:-1]
    ]
    return Split.of(np.column_stack(parts), cells[:, -1], "adult", 16_000)


def generated_text(n: int) -> tuple[Any, Any]:
    """Rows of length 1 in 2^18 columns. Of their 20 words, about a third tell which of 77 classes they are in."""
    from scipy import sparse

    rng = np.random.default_rng(0)
    y = rng.integers(77, size=n)
    words = (rng.zipf(1.25, (n, 20)) + 3001 * y[:, None] * (rng.random((n, 20)) < 0.3)) % (1 << 18)
    X = sparse.csr_matrix((np.ones(words.size), (np.arange(n).repeat(20), words.ravel())), (n, 1 << 18))
    X.data = np.repeat(np.diff(X.indptr) ** -0.5, np.diff(X.indptr))
    return X, y


def banking77(*, counts: bool = False) -> Split:
    """Words and pairs of words, as TF-IDF or as counts."""
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

    train = read_table("banking77_train")
    if train is None:
        return Split.of(*generated_text(13_000), "generated text", 10_000)
    test = read_table("banking77_test")
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    if counts:
        words = CountVectorizer(ngram_range=(1, 2), dtype=np.float64)
    X = words.fit_transform(train[:, 0])
    return Split(
        "banking77's counts" if counts else "banking77",
        X,
        train[:, 1].astype(str),
        words.transform(test[:, 0]),
        test[:, 1].astype(str),
    )
