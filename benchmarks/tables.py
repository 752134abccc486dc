"""Frames and records, beside the same arithmetic after the quickest conversion to arrays."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import ecocloss as ec

from .harness import Case, Race, close, same_labels
from .peers import in_blocks, normal_logs_of, planes
from .problems import LEVELS, NUMBERS, WORDS, blobs, frame_of, held_as, levels, mixed_frame

FITS = {
    "ECOCModel": partial(ec.fit_ecoc, learner=ec.LinearLogistic(), coding="onevsall"),
    "NaiveBayesModel": ec.fit_naive_bayes,
}
ENUM = pl.Enum(LEVELS.tolist())


def _numbers(kind: str, form: str, n: int, p: int) -> Race:
    X, y = blobs(max(n, 500), p, 3)
    model = FITS[kind](frame_of(X[:500]), y[:500])
    given, to_array = held_as(form, X[:n])
    coef, intercept = planes(model) if kind == "ECOCModel" else (None, None)
    scores = normal_logs_of(model) if coef is None else lambda rows: rows @ coef + intercept
    peer = {"NumPy": lambda: in_blocks(lambda rows: scores(rows).argmax(axis=1), to_array(given))}
    return Race(partial(model.predict, given), peer, same_labels())


def _dummies(form: str, n: int) -> Race:
    """Boolean columns are categories, with a coefficient for each of their two levels."""
    X, y = levels(max(n, 1000), 200, 2)
    model = FITS["ECOCModel"](frame_of(X[:1000]), y[:1000])
    given, to_array = held_as(form, X[:n])
    corners = model.binary_scores(frame_of(np.eye(201, 200, dtype=bool)), binary_loss="hinge")  # the last is all False
    coef, intercept = corners[:-1] - corners[-1], corners[-1]

    def best(rows: Any) -> Any:
        return (rows.astype(np.float64) @ coef + intercept).argmax(axis=1)

    return Race(partial(model.predict, given), {"NumPy": lambda: in_blocks(best, to_array(given), 512)}, same_labels())


def _columns(table: Any) -> tuple[Any, list[Any]]:
    """The matrix of a mixed table's numbers, and the level numbers of each of its other columns."""
    if isinstance(table, dict):
        return np.array([[table[name] for name in NUMBERS]]), LEVELS.searchsorted([[table[name]] for name in WORDS])
    if isinstance(table, pl.DataFrame):
        return table[NUMBERS].to_numpy(), [table[name].cast(ENUM).to_physical().to_numpy() for name in WORDS]
    found = (table[name].array.factorize() for name in WORDS)
    return table[NUMBERS].to_numpy(), [LEVELS.searchsorted(list(seen))[codes] for codes, seen in found]


@cache
def _mixed_model(kind: str) -> tuple[Any, Any, Any]:
    """A model, a function that scores its numbers, and each other column's (levels, K) scores."""
    frame, y = mixed_frame(2000)
    model = FITS[kind](frame, y)
    if kind == "ECOCModel":
        coef, intercept = planes(model)
        means = frame[NUMBERS].mean().to_numpy()
        return model, lambda X: np.where(np.isnan(X), means, X) @ coef[:6] + intercept, np.split(coef[6:], 6)
    mean, std = (np.array([getattr(each, name) for each in model.densities[:6]]) for name in ("mean", "std"))
    square, linear, constant = -0.5 / std**2, mean / std**2, -0.5 * (mean / std) ** 2 - np.log(std)

    def logs(X: Any) -> Any:
        present = ~np.isnan(X)
        X = np.where(present, X, 0)
        return (X * X) @ square + X @ linear + present @ constant + np.log(model.prior)

    return model, logs, [np.log(each.probability).T.copy() for each in model.densities[6:]]


def _mixed(kind: str, form: str, n: int) -> Race:
    model, of_numbers, of_levels = _mixed_model(kind)
    frame = mixed_frame(max(n, 100))[0][:n]
    given = {"pandas": frame, "polars": pl.from_pandas(frame), "record": frame.iloc[0].to_dict()}[form]

    def expression() -> Any:
        numbers, codes = _columns(given)
        scores = of_numbers(numbers)
        for values, code in zip(of_levels, codes):
            scores += values.take(code, axis=0)
        return scores.argmax(axis=1)

    return Race(partial(model.predict, given), {"NumPy": expression}, same_labels())


def _fit(kind: str, form: str, n: int) -> Race:
    """Of two classes for ECOC, so that the peer's regression is the same problem."""
    frame, y = mixed_frame(n)
    given = frame if form == "pandas" else pl.from_pandas(frame)

    def coded() -> Any:
        numbers, codes = _columns(given)
        filled = np.where(np.isnan(numbers), np.nanmean(numbers, axis=0), numbers)
        return np.hstack([filled, *(np.eye(len(LEVELS))[code] for code in codes)])

    def moments_and_counts() -> Any:
        numbers, codes = _columns(given)
        groups = pd.DataFrame(numbers).groupby(y)
        return groups.mean(), groups.std(), [np.bincount(y * len(LEVELS) + code) for code in codes]

    def same_moments(model: Any, theirs: Any) -> None:
        close()([[each.mean, each.std] for each in model.densities[:6]], np.transpose(theirs[:2], (2, 0, 1)))

    if kind == "NaiveBayesModel":
        return Race(partial(ec.fit_naive_bayes, given, y), {"pandas": moments_and_counts}, same_moments)
    solvers = {name: LogisticRegression(solver=name) for name in ("lbfgs", "newton-cholesky")}
    peers = {name: lambda peer=peer: peer.fit(coded(), y < 2) for name, peer in solvers.items()}
    ours = partial(ec.fit_ecoc, given, y < 2, learner=ec.LinearLogistic(C=1))
    return Race(ours, peers, lambda model, peer: same_labels(0.99)(model.predict(given), peer.predict(coded())))


def _wide_fit() -> Race:
    X, y = blobs(200, 20_000, 8)
    frame = frame_of(X)

    def check(model: Any, peer: Any) -> None:
        same_labels()(model.predict(frame), peer.predict(frame))

    return Race(partial(ec.fit_naive_bayes, frame, y), {"GaussianNB": partial(GaussianNB().fit, frame, y)}, check)


def cases() -> Iterator[Case]:
    for form, n in [("record", 1), *product(["pandas", "polars"], [1, 50_000])]:
        rows, large = f"{form}, n = {n:,}", n > 1
        for kind in FITS:
            family = "`predict`, tables of numbers"
            yield Case(family, f"{kind}.predict", f"16 numbers, {rows}", partial(_numbers, kind, form, n, 16), large)
            if not large:
                yield Case(
                    family, f"{kind}.predict", f"784 numbers, {rows}", partial(_numbers, kind, form, n, 784), large
                )
            family = "`predict`, tables with strings and gaps"
            yield Case(family, f"{kind}.predict", f"strings and gaps, {rows}", partial(_mixed, kind, form, n), large)
        family = "`predict`, tables of booleans"
        yield Case(family, "ECOCModel.predict", f"200 booleans, {rows}", partial(_dummies, form, n), large)
    for kind in FITS:
        race = partial(_numbers, kind, "pandas", 200, 20_000)
        yield Case(
            "`predict`, tables of numbers", f"{kind}.predict", "20,000 numbers, pandas, n = 200", race, True, False
        )
    for (kind, call), form, n in product(
        zip(FITS, ["fit_ecoc", "fit_naive_bayes"]), ["pandas", "polars"], [300, 20_000]
    ):
        yield Case(
            "fits to tables", call, f"strings and gaps, {form}, n = {n:,}", partial(_fit, kind, form, n), n > 300
        )
    yield Case("fits to tables", "fit_naive_bayes", "20,000 numbers, pandas, n = 200", _wide_fit, True)
