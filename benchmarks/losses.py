"""What labels and weights add to decoding, and class-score losses beside scikit-learn's."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.metrics import log_loss, zero_one_loss

import ecocloss as ec

from .harness import Figure, ratio


def labels_and_weights() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    for K, n in [(10, 1_000_000), (26, 100_000)]:
        coding, y, weights = ec.coding_matrix(K), rng.integers(K, size=n), rng.random(n)
        scores = coding[y] + 1.5 * rng.normal(size=(n, coding.shape[1]))
        decode = partial(ec.decode, scores, coding)
        wrong = np.bincount(y, weights * (decode() != y)) / np.bincount(y, weights)
        for kind, labels in [("integer", y), ("string", np.array([f"class {k:02}" for k in range(K)])[y])]:
            loss = partial(ec.ecoc_loss, labels, scores, coding, sample_weight=weights, prior="uniform")
            np.testing.assert_allclose(loss(), wrong.mean())
            yield Figure(
                f"ecoc_loss time / decode, hinge, B = {coding.shape[1]}, {kind} labels", ratio(loss, decode, rounds=15)
            )


def class_scores() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    for K, n in [(3, 1_000_000), (10, 1_000_000), (100, 100_000)]:
        y, weights, S = rng.integers(K, size=n), rng.random(n), rng.dirichlet(np.ones(K), n)
        peers = {
            "classiferror": lambda y=y, S=S, w=weights: zero_one_loss(y, S.argmax(axis=1), sample_weight=w),
            "crossentropy": lambda y=y, S=S, w=weights: log_loss(y, S, sample_weight=w) / S.shape[1],
        }
        for name, peer in peers.items():
            ours = partial(ec.classification_loss, y, S, loss_fun=name, sample_weight=weights)
            np.testing.assert_allclose(ours(), peer())
            yield Figure(f"{name} speed-up over scikit-learn, K = {K}", ratio(peer, ours))
    yield Figure(f"a bare read's speed-up over scikit-learn's error, K = {K}", ratio(peers["classiferror"], S.max))
