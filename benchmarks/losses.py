"""What labels and weights add to decoding, and the losses of scores and of labels beside scikit-learn's."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.metrics import confusion_matrix, log_loss, zero_one_loss

import ecocloss as ec

from .harness import Figure, extra_megabytes, ratio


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


def predicted_labels() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    n = 1_000_000
    truth = rng.integers(10, size=n)
    guesses = np.where(rng.random(n) < 0.8, truth, rng.integers(10, size=n))
    for kind, labels in [("integer", np.arange(10)), ("text", np.array([f"class {k}" for k in range(10)]))]:
        y = labels[truth]
        predicted = labels[guesses]
        races = {"error": (ec.classification_loss, zero_one_loss), "confusion": (ec.confusion_matrix, confusion_matrix)}
        for name, (ours, peer) in races.items():
            np.testing.assert_allclose(ours(y, predicted), peer(y, predicted))
            speed_up = ratio(partial(peer, y, predicted), partial(ours, y, predicted), rounds=3)
            yield Figure(f"{name} of a million {kind} labels, speed-up over scikit-learn", speed_up)


def batches_through_a_decoder() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    K = 100_000
    for B in (64, 256):
        decoder = ec.Decoder(rng.choice(np.array([-1, 1], np.int8), (K, B)))
        y = rng.integers(K, size=256)
        scores = decoder.coding[y] + rng.normal(size=(256, B))
        loss = partial(ec.ecoc_loss, y, scores, decoder, classes=range(K))
        np.testing.assert_allclose(loss(), np.mean(decoder.decode(scores) != y))
        update = partial(ec.LossAccumulator(range(K), decoder=decoder).update, y, scores)
        for name, call in [("ecoc_loss", loss), ("LossAccumulator.update", update)]:
            case = f"256 rows, K = {K:,}, B = {B}"
            yield Figure(f"{name} time / top_k of 1, {case}", ratio(call, partial(decoder.top_k, scores, 1)))
            yield Figure(f"{name} memory, {case}", extra_megabytes(call), "MB")
