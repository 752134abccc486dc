"""The batches of a training loop, beside the bare NumPy expression for the same answer."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import ecocloss as ec

from .harness import Figure, blobs, ratio

N = 256
K = 10


def _over(
    what: str, ours: Callable[[], Any], peer: Callable[[], Any], read: Callable[[Any], Any] = np.asarray
) -> Figure:
    np.testing.assert_allclose(read(ours()), peer())
    return Figure(what, ratio(ours, peer, repeat=200, rounds=15))


def class_scores() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    y = rng.integers(K, size=N)
    S = rng.normal(size=(N, K))

    def error() -> float:
        return (S.argmax(axis=1) != y).mean()

    def confusion() -> Any:
        return np.bincount(y * K + S.argmax(axis=1), minlength=K * K).reshape(K, K)

    def terms() -> Any:
        return (S.argmax(axis=1) != y).astype(np.float64)

    for how, options in {"": {}, ", classes=range(10)": {"classes": range(K)}}.items():
        yield _over(f"classification_loss time / NumPy's{how}", partial(ec.classification_loss, y, S, **options), error)
        yield _over(f"confusion_matrix time / NumPy's{how}", partial(ec.confusion_matrix, y, S, **options), confusion)
        yield _over(f"classify time / NumPy's{how}", partial(ec.classify, S, **options), partial(S.argmax, axis=1))
        ours = partial(ec.row_losses, y, S, **options)
        yield _over(f"row_losses time / NumPy's{how}", ours, terms, lambda rows: rows.terms)
    update = partial(ec.LossAccumulator(range(K)).update, y, S)
    yield _over("LossAccumulator.update time / NumPy's error", update, error, lambda total: total.result())


def binary_scores() -> Iterator[Figure]:
    X, y = blobs(N, 16, K)
    for design in ("onevsone", "onevsall"):
        model = ec.fit_ecoc(X, y, coding=design)
        yield from _of_one_code(design, model, X + np.random.default_rng(1).normal(size=X.shape), y)


def _of_one_code(design: str, model: ec.ECOCModel, X: Any, y: Any) -> Iterator[Figure]:
    coef = np.array([learner.coef for learner in model.learners]).T.copy()
    intercept = np.array([learner.intercept for learner in model.learners])
    plus = (model.coding > 0).T.astype(np.float64)
    minus = (model.coding < 0).T.astype(np.float64)

    def error(scores: Any) -> float:
        if design == "onevsall":
            return (scores.argmax(axis=1) != y).mean()
        losses = np.maximum(1 - scores, 0) @ plus + np.maximum(1 + scores, 0) @ minus
        return (losses.argmin(axis=1) != y).mean()

    scores = model.binary_scores(X)
    decoder = ec.Decoder(model.coding)
    yield _over(
        f"ecoc_loss time / NumPy's, {design}", partial(ec.ecoc_loss, y, scores, decoder), partial(error, scores)
    )
    yield _over(f"model.loss time / NumPy's, {design}", partial(model.loss, X, y), lambda: error(X @ coef + intercept))


def decoding_options() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    decode = ec.Decoder(ec.coding_matrix(K)).decode
    scores = rng.normal(size=(32, K * (K - 1) // 2))
    calls = {
        "out=": partial(decode, scores, out=np.empty(32, np.intp)),
        "prior= as an array": partial(decode, scores, prior=rng.random(K)),
        "prior= as a list": partial(decode, scores, prior=rng.random(K).tolist()),
    }
    if find_spec("torch"):
        import torch

        calls["a tensor"] = partial(decode, torch.from_numpy(scores))
    for name, call in calls.items():
        yield _over(f"decode of 32 rows, {name} / the plain call", call, partial(decode, scores))


def batches() -> Iterator[Figure]:
    yield from class_scores()
    yield from binary_scores()
    yield from decoding_options()
