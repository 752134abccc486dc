"""The models beside scikit-learn's and SciPy's."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import gaussian_kde
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC

import ecocloss as ec

from .harness import Figure, blobs, extra_megabytes, geometric_mean, letter, ratio


def scoring_and_fitting() -> Iterator[Figure]:
    speedups = []
    for shape in [(1_000_000, 4, 3), (200_000, 64, 10), (200_000, 16, 26)]:
        X, y = blobs(*shape)
        peer, model = GaussianNB().fit(X, y), ec.fit_naive_bayes(X, y)
        np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=5e-3)  # n - 1 against n
        np.testing.assert_allclose(model.loss(X, y), 1 - peer.score(X, y), atol=1e-4)
        speedups.append(ratio(partial(peer.score, X, y), partial(model.loss, X, y), rounds=5))
        yield Figure(f"naive Bayes loss speed-up, {shape}", speedups[-1])
        speedup = ratio(partial(peer.predict_proba, X), partial(model.predict_proba, X), rounds=3)
        yield Figure(f"naive Bayes predict_proba speed-up, {shape}", speedup)
        speedup = ratio(partial(GaussianNB().fit, X, y), partial(ec.fit_naive_bayes, X, y), rounds=5)
        yield Figure(f"naive Bayes fit speed-up, {shape}", speedup)

    *letters, source = letter()
    for name, (X, y) in {source: letters, "(200000, 64, 10)": blobs(200_000, 64, 10)}.items():
        peer = OneVsOneClassifier(LinearSVC()).fit(X[:16_000], y[:16_000])
        coef, intercept = zip(*((each.coef_[0], each.intercept_[0]) for each in peer.estimators_))
        model = ec.ECOCModel.from_linear(-ec.coding_matrix(len(peer.classes_)), coef, intercept, classes=peer.classes_)
        np.testing.assert_allclose(model.loss(X, y), 1 - peer.score(X, y), atol=0.02)  # losses against votes
        speedups.append(ratio(partial(peer.score, X, y), partial(model.loss, X, y), rounds=5))
        yield Figure(f"linear one-vs-one loss speed-up, {name}", speedups[-1])
    yield Figure("model.loss speed-up, geometric mean of 5", geometric_mean(speedups))


def on_letter() -> Iterator[Figure]:
    X, y, source = letter()
    train, test = (X[:16_000], y[:16_000]), (X[16_000:], y[16_000:])
    ecoc, peer = ec.fit_ecoc(*train), SVC(kernel="linear").fit(*train)
    assert (ecoc.predict(test[0], binary_loss="hamming") == peer.predict(test[0])).mean() > 0.99
    speedup = ratio(partial(peer.fit, *train), partial(ec.fit_ecoc, *train), rounds=3)
    yield Figure(f"fit_ecoc speed-up over SVC, {source}", speedup)

    bayes = ec.fit_naive_bayes(*train, distribution="kernel")

    def through_scipy() -> Any:
        logs = np.tile(np.log(bayes.prior), (len(test[0]), 1))
        for k, label in enumerate(bayes.classes):
            for sample, x, density in zip(train[0][train[1] == label].T, test[0].T, bayes.densities):
                with np.errstate(divide="ignore"):
                    logs[:, k] += np.log(gaussian_kde(sample, density.bandwidth[k] / sample.std(ddof=1))(x))
        return np.logaddexp.reduce(logs, axis=1)

    np.testing.assert_allclose(bayes.log_density(test[0]), through_scipy(), rtol=1e-9)
    speedup = ratio(through_scipy, partial(bayes.log_density, test[0]), rounds=2)
    yield Figure(f"kernel naive Bayes speed-up over gaussian_kde, {source}", speedup)

    many = np.tile(X, (50, 1)), np.tile(y, 50)
    for name, model in {"ECOC": ecoc, "normal": ec.fit_naive_bayes(*train), "kernel": bayes}.items():
        yield Figure(
            f"extra memory of {name} model.loss, 1,000,000 rows", extra_megabytes(partial(model.loss, *many)), "MB"
        )
