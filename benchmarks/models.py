"""The models beside scikit-learn's and SciPy's."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import gaussian_kde
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import ecocloss as ec

from .harness import Figure, blobs, extra_megabytes, geometric_mean, letter, ratio, seconds
from .peers import Blas


def scoring() -> Iterator[Figure]:
    """Each model has the peer's own parameters."""
    speedups = []
    for shape in [(1_000_000, 4, 3), (200_000, 64, 10), (200_000, 16, 26)]:
        X, y = blobs(*shape)
        peer = GaussianNB().fit(X, y)
        model = ec.from_sklearn(peer)
        np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-10)
        np.testing.assert_allclose(model.loss(X, y), 1 - peer.score(X, y), atol=1e-12)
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
        coding, adopted = -ec.coding_matrix(len(peer.classes_)), ec.from_sklearn(peer)
        model = ec.ECOCModel.from_linear(coding, coef, intercept, classes=peer.classes_)
        scores = np.transpose([each.decision_function(X) for each in peer.estimators_])
        by_hinge = peer.classes_[Blas(coding, "hinge", scores[:1000]).decode(scores)]
        np.testing.assert_allclose(model.loss(X, y), (by_hinge != y).mean(), atol=1e-12)
        np.testing.assert_allclose(adopted.loss(X, y), 1 - peer.score(X, y), atol=1e-12)
        theirs, *ours = seconds(*(partial(each, X, y) for each in (peer.score, model.loss, adopted.loss)), rounds=5)
        speedups.append(theirs / ours[0])
        yield Figure(f"linear one-vs-one loss speed-up, hinge, {name}", speedups[-1])
        yield Figure(f"linear one-vs-one loss speed-up, adopted with its votes, {name}", theirs / ours[1])
    yield Figure("model.loss speed-up, geometric mean of 5", geometric_mean(speedups))


def kernel_densities() -> Iterator[Figure]:
    X, y = blobs(10_000, 8, 4)
    train, test = (X[:8000], y[:8000]), X[8000:]
    bayes = ec.fit_naive_bayes(*train, distribution="kernel")

    def through_scipy() -> Any:
        logs = np.tile(np.log(bayes.prior), (len(test), 1))
        for k, label in enumerate(bayes.classes):
            for sample, x, density in zip(train[0][train[1] == label].T, test.T, bayes.densities):
                with np.errstate(divide="ignore"):
                    logs[:, k] += np.log(gaussian_kde(sample, density.bandwidth[k] / sample.std(ddof=1))(x))
        return np.logaddexp.reduce(logs, axis=1)

    np.testing.assert_allclose(bayes.log_density(test), through_scipy(), rtol=1e-9)
    speedup = ratio(through_scipy, partial(bayes.log_density, test), rounds=2)
    yield Figure("kernel naive Bayes speed-up over gaussian_kde, continuous (8000, 8, 4)", speedup)


def memory() -> Iterator[Figure]:
    X, y, source = letter()
    many, kernel = (np.tile(X, (50, 1)), np.tile(y, 50)), partial(ec.fit_naive_bayes, distribution="kernel")
    for name, fit in {"ECOC": ec.fit_ecoc, "normal": ec.fit_naive_bayes, "kernel": kernel}.items():
        size = extra_megabytes(partial(fit(X, y).loss, *many))
        yield Figure(f"extra memory of {name} model.loss, 1,000,000 rows of {source}", size, "MB")
