"""Naive Bayes, fitted and scored, beside scikit-learn's, SciPy's densities and matrix products."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
from scipy.stats import gaussian_kde
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

import ecocloss as ec

from .harness import Case, Race, close, same_labels
from .losses import check_of
from .models import HEADLINE, WITH_LABELS, bound, repeated_rows
from .peers import by_hand, in_blocks, normal_logs, normal_logs_of, softmax
from .problems import banking77, blobs, frame_of, generated_text, hashed_counts, levels

SHAPES = [(1_000_000, 4, 3), (200_000, 64, 10), (200_000, 16, 26)]
TEXTS = {"banking77": partial(banking77, counts=True), "generated text": generated_text}
LEVELS = {"1,000 boolean": (1000, 2), "300 boolean": (300, 2), "200 integer": (200, 6)}  # columns, and levels in each


def _normal(method: str, n: int) -> Race:
    model = ec.fit_naive_bayes(*blobs(256, 16, 10))
    X, y = repeated_rows(n)
    logs = normal_logs_of(model)

    def log_density(rows: Any) -> Any:
        joint = logs(rows)
        most = joint.max(axis=1)
        return most + np.log(np.exp(joint - most[:, None]).sum(axis=1))

    special = {"log_density": log_density, "expected_cost": lambda rows: softmax(logs(rows)) @ model.cost}
    scores = partial(in_blocks, special.get(method, lambda rows: softmax(logs(rows))), X)
    peer = by_hand(method, scores, partial(in_blocks, lambda rows: logs(rows).argmax(axis=1), X), y)
    return Race(bound(model, method, X, y), {"NumPy": peer}, check_of(method))


@lru_cache(1)
def _gaussian_nb(shape: tuple[int, int, int]) -> tuple[Any, Any, GaussianNB]:
    X, y = blobs(*shape)
    return X, y, GaussianNB().fit(X, y)


def _adopted(method: str, shape: tuple[int, int, int]) -> Race:
    X, y, peer = _gaussian_nb(shape)
    logs = normal_logs(peer.theta_, peer.var_, peer.class_prior_)
    scores = partial(in_blocks, lambda rows: softmax(logs(rows)), X)
    peers = {
        "scikit-learn": (lambda: 1 - peer.score(X, y)) if method == "loss" else partial(peer.predict_proba, X),
        "NumPy": by_hand(method, scores, partial(in_blocks, lambda rows: logs(rows).argmax(axis=1), X), y),
    }
    return Race(bound(ec.from_sklearn(peer), method, X, y), peers, close(1e-10))


def _kernel_densities() -> Race:
    X, y = blobs(10_000, 8, 4)
    train, test = (X[:8000], y[:8000]), X[8000:]
    bayes = ec.fit_naive_bayes(*train, distribution="kernel")

    def through_scipy() -> Any:
        logs = np.tile(np.log(bayes.prior), (len(test), 1))
        for k, label in enumerate(bayes.classes):
            for sample, x, density in zip(train[0][train[1] == label].T, test.T, bayes.densities):
                logs[:, k] += np.log(gaussian_kde(sample, density.bandwidth[k] / sample.std(ddof=1))(x))
        return np.logaddexp.reduce(logs, axis=1)

    return Race(partial(bayes.log_density, test), {"gaussian_kde": through_scipy})


@lru_cache(1)
def _text_models(name: str) -> tuple[Any, MultinomialNB]:
    X, y, _, _ = TEXTS[name]()
    return ec.fit_naive_bayes(X, y, distribution="mn"), MultinomialNB().fit(X, y)


def _tokens(name: str, n: int) -> Race:
    model, peer = _text_models(name)
    X = TEXTS[name]().X_test[:n]
    logs = peer.feature_log_prob_.T.copy()  # MultinomialNB makes this copy in every call
    peers = {
        "MultinomialNB": partial(peer.predict, X),
        "SciPy": lambda: peer.classes_[(X @ logs + peer.class_log_prior_).argmax(axis=1)],
    }
    return Race(partial(model.predict, X), peers, same_labels(0.999))  # rounding settles the ties of rare words


def _level_peer(count: int) -> Any:
    return BernoulliNB(binarize=None) if count == 2 else CategoricalNB()


@lru_cache(1)
def _level_models(p: int, count: int, frame: bool) -> tuple[Any, Any, Any]:
    X, y = levels(5000, p, count)
    X = frame_of(X) if frame else X
    return ec.fit_naive_bayes(X, y, distribution="mvmn"), _level_peer(count).fit(X, y), X


def _levels(p: int, count: int, frame: bool, n: int) -> Race:
    model, peer, X = _level_models(p, count, frame)
    X = X[:n]
    logs = np.array([np.log(each.probability) for each in model.densities]).swapaxes(1, 2)  # (p, levels, K)
    gains, base = logs[:, 1] - logs[:, 0], logs[:, 0].sum(axis=0) + np.log(model.prior)
    flat, starts = logs.reshape(p * count, -1), count * np.arange(p)
    ones = np.ones(p)

    def best(rows: Any) -> Any:
        if count == 2:
            return (rows.astype(np.float64) @ gains + base).argmax(axis=1)
        return (ones @ flat.take(rows + starts, axis=0) + peer.class_log_prior_).argmax(axis=1)

    peers = {type(peer).__name__: partial(peer.predict, X), "NumPy": lambda: in_blocks(best, np.asarray(X), 64)}
    return Race(partial(model.predict, X), peers, same_labels())


def _fit(source: Callable[[], Any], distribution: str, then_predict: bool = False) -> Race:
    """A model lays out its parameters at its first prediction, so wide ones are timed with that too."""
    X, y = source()
    fit = partial(ec.fit_naive_bayes, X, y, distribution=distribution)
    peers = {"normal": GaussianNB(var_smoothing=0), "mn": MultinomialNB()}
    peer = peers[distribution] if distribution in peers else _level_peer(X.max() + 1)
    if then_predict:
        return Race(lambda: fit().predict(X), {"scikit-learn": lambda: peer.fit(X, y).predict(X)}, same_labels(0.999))

    def check(model: Any, peer: Any) -> None:
        if distribution != "normal":
            return close()(model.predict_proba(X[:500]), peer.predict_proba(X[:500]))
        n = peer.class_count_[:, None]
        close()(np.transpose([each.mean for each in model.densities]), peer.theta_)
        close()(np.transpose([each.std for each in model.densities]) ** 2, peer.var_ * n / (n - 1))

    return Race(fit, {"scikit-learn": partial(peer.fit, X, y)}, check)


def cases() -> Iterator[Case]:
    normal, fits = "normal naive Bayes, every method", "`fit_naive_bayes`"
    methods = "predict", "predict_proba", "expected_cost", "log_density", "top_k", *WITH_LABELS
    for n, method in product([256, 51_200], methods):
        yield Case(normal, f"NaiveBayesModel.{method}", f"normal, ({n}, 16, 10)", partial(_normal, method, n), n > 256)
    for shape in SHAPES:
        given = f"adopted GaussianNB, {shape}"
        yield Case(HEADLINE, "NaiveBayesModel.loss", given, partial(_adopted, "loss", shape), True)
        yield Case(
            normal, "NaiveBayesModel.predict_proba", given, partial(_adopted, "predict_proba", shape), True, False
        )
    yield Case("kernel naive Bayes", "NaiveBayesModel.log_density", "kernel, (8000, 8, 4)", _kernel_densities, True)
    for name, n in product(TEXTS, [1, 3000]):
        family = "sparse `predict`, `mn`"
        yield Case(family, "NaiveBayesModel.predict", f"sparse mn, {name}, n = {n:,}", partial(_tokens, name, n), n > 1)
    for name, frame, n in product(LEVELS, [False, True], [1, 5000]):
        family = "`predict`, `mvmn`"
        given = f"mvmn, {name} columns, {'pandas, ' if frame else ''}n = {n:,}"
        yield Case(family, "NaiveBayesModel.predict", given, partial(_levels, *LEVELS[name], frame, n), n > 1)
    fit = partial(Case, fits, "fit_naive_bayes")
    for shape in [(150, 4, 3), *SHAPES]:
        yield fit(f"normal, {shape}", partial(_fit, partial(blobs, *shape), "normal"), shape[0] > 150, shape[1] < 64)
    for name, (p, count) in LEVELS.items():
        yield fit(f"mvmn, {name} columns, n = 5,000", partial(_fit, partial(levels, 5000, p, count), "mvmn"), True)
    wide = {"normal": (blobs, (200, 20_000, 8)), "mn": (hashed_counts, (2000, 2**20, 8))}
    for (distribution, (make, shape)), then_predict in product(wide.items(), [False, True]):
        given = f"{distribution}, {shape}" + (", then predict" if then_predict else "")
        yield fit(given, partial(_fit, partial(make, *shape), distribution, then_predict), True, not then_predict)
