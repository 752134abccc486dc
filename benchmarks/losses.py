"""Losses of scores and of labels, and their uncertainty, beside the bare NumPy expression and scikit-learn."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import ecocloss as ec

from .harness import Case, Check, Race, close
from .peers import Numba, Shortcut, by_hand, confusion, in_blocks, softmax

Z = special.ndtri(0.975)
# The terms of the losses that read only the true class's score.
TERMS = {
    "logloss": lambda m: -np.log(m),
    "hinge": lambda m: np.maximum(1 - m, 0),
    "exponential": lambda m: np.exp(-m),
    "logit": lambda m: np.log(1 + np.exp(-m)),
    "binodeviance": lambda m: np.log(1 + np.exp(-2 * m)),
    "quadratic": lambda m: (1 - m) ** 2,
}
# The functions of class scores, by the name of the model's method that each is like.
FUNCTIONS = {"classify": "predict", "classification_loss": "loss"} | {
    name: name for name in ("confusion_matrix", "margin", "edge", "row_losses")
}


def check_of(method: str) -> Check:
    return close(read=lambda rows: rows.terms) if method == "row_losses" else close()


@lru_cache(1)
def _posteriors(n: int, K: int) -> tuple[Any, Any, Any]:
    rng = np.random.default_rng(0)
    y = rng.integers(K, size=n)
    return y, softmax(rng.normal(size=(n, K)) + 2 * np.eye(K)[y]), rng.random(n)


def _named_loss(name: str, n: int, K: int, weighted: bool) -> Race:
    y, S, weights = _posteriors(n, K)
    weights = weights if weighted else None
    cost = (1 - np.eye(K)) * np.random.default_rng(1).uniform(1, 2, (K, K))

    def true_scores() -> Any:
        return S.ravel().take(np.arange(0, n * K, K) + y)

    terms = {
        "classiferror": lambda: S.argmax(axis=1) != y,
        "classifcost": lambda: cost[y, S.argmax(axis=1)],
        "mincost": lambda: cost[y, (S @ cost).argmin(axis=1)],
        "brier": lambda: np.einsum("ij,ij->i", S, S) - 2 * true_scores() + 1,
        "crossentropy": lambda: np.log(true_scores()) / -K,
    }.get(name, lambda: TERMS[name](true_scores()))
    peers = {"NumPy": (lambda: terms() @ weights / weights.sum()) if weighted else lambda: terms().mean()}
    options = {"loss_fun": name, "sample_weight": weights, "cost": cost if "cost" in name else None}
    return Race(partial(ec.classification_loss, y, S, **options), peers)


def _function(name: str, n: int, classes: Any = None, frame: bool = False) -> Race:
    y, S, _ = _posteriors(n, 10)
    given = (pd.Series(y), pd.DataFrame(S)) if frame else (y, S)
    scores = given[1].to_numpy if frame else lambda: S
    peer = by_hand(FUNCTIONS[name], scores, lambda: scores().argmax(axis=1), y)
    arguments = given[1:] if name == "classify" else given
    return Race(partial(getattr(ec, name), *arguments, classes=classes), {"NumPy": peer}, check_of(name))


def _labels(name: str, n: int, kind: str) -> Race:
    truth, S, _ = _posteriors(n, 10)
    names = np.arange(10) if kind == "integer" else np.array([f"class {k}" for k in range(10)])
    y, predicted = names[truth], names[S.argmax(axis=1)]
    if kind == "pandas string":
        y, predicted = pd.Series(y), pd.Series(predicted)

    def numbers(labels: Any) -> Any:
        if kind == "pandas string":
            return labels.factorize(sort=True)[0]
        return labels if kind == "integer" else names.searchsorted(labels)

    if name == "classification_loss":
        peer = {"NumPy": lambda: (y != predicted).mean()}
    else:
        peer = {"NumPy": lambda: confusion(numbers(predicted), numbers(y), 10)}
    return Race(partial(getattr(ec, name), y, predicted), peer)


def _ecoc_loss(design: str, n: int, balanced: bool) -> Race:
    rng = np.random.default_rng(0)
    coding, y, weights = ec.coding_matrix(10, design), rng.integers(10, size=n), rng.random(n)
    scores = coding[y] + 1.5 * rng.normal(size=(n, coding.shape[1]))
    decoders = {"NumPy": Shortcut(coding, "hinge", scores[:10_000]), "Numba": Numba(coding, "hinge")}
    decoders["Numba"].decode(scores[:1])  # compiles it

    def error(decoder: Any) -> float:
        wrong = decoder.decode(scores) != y
        return (np.bincount(y, weights * wrong) / np.bincount(y, weights)).mean() if balanced else wrong.mean()

    options = {"sample_weight": weights, "prior": "uniform"} if balanced else {}
    ours = partial(ec.ecoc_loss, y, scores, ec.Decoder(coding), **options)
    return Race(ours, {name: partial(error, decoder) for name, decoder in decoders.items()}, close(2e-5))


def _accumulator(method: str, n: int) -> Race:
    """The peer keeps each class's rows and errors, which a prior needs."""
    y, S, _ = _posteriors(n, 10)

    def counts() -> Any:
        return np.array([np.bincount(y, S.argmax(axis=1) != y, 10), np.bincount(y, minlength=10)])

    first, second = (ec.LossAccumulator(range(10), prior="uniform").update(y, S) for _ in range(2))
    kept = counts()
    if method == "result":
        return Race(first.result, {"NumPy": lambda: (kept[0] / kept[1]).mean()})
    ours, peer = (
        (partial(first.update, y, S), counts) if method == "update" else (partial(first.merge, second), kept.copy)
    )
    return Race(
        ours, {"NumPy": lambda: kept + peer()}, lambda ours, sums: close()(ours.result(), (sums[0] / sums[1]).mean())
    )


def _interval(n: int) -> Race:
    """The peer is Wilson's interval, which ours is near."""
    y, S, _ = _posteriors(n, 10)
    rows = ec.row_losses(y, S)

    def wilson() -> tuple[float, float]:
        p = rows.terms.mean()
        half = Z * (p * (1 - p) / n + Z**2 / (4 * n * n)) ** 0.5
        return (p + Z**2 / (2 * n) - half) / (1 + Z**2 / n), (p + Z**2 / (2 * n) + half) / (1 + Z**2 / n)

    return Race(rows.interval, {"NumPy": wilson}, close(2 / n))


def _compare(n: int) -> Race:
    y, S, _ = _posteriors(n, 10)
    a, b = (ec.row_losses(y, S * np.random.default_rng(seed).random(S.shape)) for seed in (1, 2))

    def mcnemar() -> tuple[float, float, float]:
        worse, better = np.count_nonzero(a.terms > b.terms), np.count_nonzero(a.terms < b.terms)
        mean, least = (worse - better) / n, min(worse, better)
        mid_p = special.bdtr(least, worse + better, 0.5) + special.bdtr(least - 1, worse + better, 0.5)
        return mean, (((worse + better) / n - mean**2) / (n - 1)) ** 0.5, mid_p

    check = close(1e-3, lambda ours: (ours.difference, ours.stderr, ours.p_value))
    return Race(partial(ec.compare, a, b), {"NumPy": mcnemar}, check)


def _class_metrics(K: int) -> Race:
    matrix = np.random.default_rng(0).integers(1, 100, (K, K))

    def expression() -> Any:
        right, support, chosen = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
        specificity = 1 - (chosen - right) / (support.sum() - support)
        return right / chosen, right / support, specificity, 2 * right / (support + chosen), support

    check = close(read=lambda ours: [ours[name] for name in ("precision", "recall", "specificity", "f1", "support")])
    return Race(partial(ec.class_metrics, matrix), {"NumPy": expression}, check)


def _temperature(n: int) -> Race:
    y, S, _ = _posteriors(n, 10)
    logits = np.log(S)

    def moments(inverse: float, block: Any) -> Any:
        weighted = softmax(inverse * block) * block
        mean = weighted.sum(axis=1)
        return [[mean.sum(), np.vdot(weighted, block) - mean @ mean]]

    def newton() -> float:
        target, inverse, step = logits[np.arange(n), y].sum(), 1.0, 1.0
        while abs(step) > 1e-4:  # the error left is about the square of this
            mean, variance = np.sum(in_blocks(partial(moments, inverse), logits), axis=0)
            step = (target - mean) / variance
            inverse += step
        return 1 / inverse

    return Race(partial(ec.fit_temperature, y, logits), {"NumPy": newton}, close(1e-6))


def cases() -> Iterator[Case]:
    functions = "`classify`, `confusion_matrix`, `margin`, `edge`, `row_losses`"
    uncertainty = "`interval`, `compare`, `class_metrics`"
    for n in (256, 1_000_000):
        large, rows = n > 256, f"n = {n:,}"
        for name in ("classiferror", "classifcost", "mincost", "brier", "crossentropy", *TERMS):
            of_probabilities = name in ("logloss", "crossentropy", "brier", "mincost")
            family = f"`classification_loss` of {'probabilities' if of_probabilities else 'scores'}"
            race = partial(_named_loss, name, n, 10, False)
            yield Case(family, "classification_loss", f"{name}, K = 10, {rows}", race, large)
        for name in FUNCTIONS:
            family = "`classification_loss` of scores" if name == "classification_loss" else functions
            if name != "classification_loss":
                yield Case(family, name, f"K = 10, {rows}", partial(_function, name, n), large)
            yield Case(
                family, name, f"pandas, K = 10, {rows}", partial(_function, name, n, frame=True), large, not large
            )
            if not large:
                yield Case(
                    family, name, f"classes=range(10), {rows}", partial(_function, name, n, range(10)), large, False
                )
        for name, kind in product(["classification_loss", "confusion_matrix"], ["integer", "string", "pandas string"]):
            family = "error and confusion of predicted labels"
            yield Case(family, name, f"{kind} labels, {rows}", partial(_labels, name, n, kind), large)
        for method in ["update"] if large else ["update", "merge", "result"]:
            yield Case("`LossAccumulator`", f"LossAccumulator.{method}", rows, partial(_accumulator, method, n), large)
        yield Case(uncertainty, "RowLosses.interval", rows, partial(_interval, n), large)
        yield Case(uncertainty, "compare", rows, partial(_compare, n), large)
    for K in (10, 1000):
        yield Case(uncertainty, "class_metrics", f"K = {K:,}", partial(_class_metrics, K), K > 10)
    for (K, n), name in product(
        [(3, 10**6), (10, 10**6), (100, 10**5)], ["classiferror", "crossentropy", "logloss", "brier"]
    ):
        family = f"`classification_loss` of {'scores' if name == 'classiferror' else 'probabilities'}"
        race = partial(_named_loss, name, n, K, True)
        yield Case(family, "classification_loss", f"{name}, weights, K = {K}, n = {n:,}", race, True, K != 10)
    for n in (256, 100_000):
        yield Case("`fit_temperature`", "fit_temperature", f"K = 10, n = {n:,}", partial(_temperature, n), n > 256)
        for design, balanced in product(["onevsone", "onevsall"], [False, True]):
            given = f"{design}, K = 10, n = {n:,}" + (", weights and a prior" if balanced else "")
            yield Case("`ecoc_loss`", "ecoc_loss", given, partial(_ecoc_loss, design, n, balanced), n > 256)
