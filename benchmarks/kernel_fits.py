"""Fitting kernel SVMs, beside libsvm at its default tolerance and Intel's solver."""

import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import ecocloss as ec

from .harness import Figure, blobs, geometric_mean, peak_megabytes, print_table, ratio, seconds
from .problems import Split, adult, banking77, digits, images, one_hot, standardised, tables

KERNELS = {"gaussian": "rbf", "polynomial": "poly"}
VALUES_OF_C = [0.1, 1, 10, 100, 1000]


def _scale(X: Any) -> float:
    """That of scikit-learn's default gamma."""
    return float((X.shape[1] * X.var()) ** 0.5)


def _peers() -> dict[str, Any]:
    from sklearn.svm import SVC

    if not find_spec("sklearnex"):
        return {"SVC": SVC}
    from sklearnex.svm import SVC as IntelSVC

    return {"SVC": SVC, "intelex": partial(IntelSVC, n_jobs=1)}


def against_libsvm() -> Iterator[Figure]:
    peers = _peers()
    X, y = images(6000)
    rows = []
    speedups = []
    for data in filter(
        None, [*tables(), one_hot("nursery"), adult(), Split.of(standardised(X), y, "784 columns", 4000)]
    ):
        scale = _scale(data.X)
        for kernel, theirs in KERNELS.items():
            models = [kind(kernel=theirs, gamma=scale**-2, coef0=1) for kind in peers.values()]
            fit = partial(ec.fit_ecoc, data.X, data.y, learner=ec.KernelSVM(kernel=kernel, scale=scale))
            rounds = 20 if len(data.y) < 1000 else 2 if data.name.startswith("pendigits") else 1
            ours, *times = seconds(fit, *(partial(model.fit, data.X, data.y) for model in models), rounds=rounds)
            error = data.error(fit(), binary_loss="hamming")
            np.testing.assert_allclose([data.error(model) for model in models], error, atol=0.005)
            speedups.append(np.array(times) / ours)
            rows.append([f"{data.name}, {kernel}", f"{ours:.3g}", *(f"{each:.1f}" for each in speedups[-1])])
    print_table(["kernel fit", "seconds", *(f"speed-up over {name}" for name in peers)], rows)
    for name, values in zip(peers, np.transpose(speedups)):
        yield Figure(f"kernel fit speed-up over {name}, geometric mean of {len(values)}", geometric_mean(values))
    yield Figure("kernel fit speed-up over SVC, least", min(each[0] for each in speedups))


def posteriors() -> Iterator[Figure]:
    from sklearn.svm import SVC

    data = digits()
    scale = _scale(data.X)
    for name, learner, peer in [
        ("linear", ec.LinearSVM(), SVC(kernel="linear", probability=True)),
        ("Gaussian", ec.KernelSVM(scale=scale), SVC(gamma=scale**-2, probability=True)),
    ]:
        fit = partial(ec.fit_ecoc, data.X, data.y, learner=learner, fit_posterior=True)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # scikit-learn is retiring the option
            speedup = ratio(partial(peer.fit, data.X, data.y), fit, rounds=5)
        np.testing.assert_allclose(data.error(fit()), data.error(peer), atol=0.015)
        yield Figure(f"fit_posterior speed-up over SVC(probability=True), {name}, digits", speedup)


def paths() -> Iterator[Figure]:
    """Five folds by five values of C, scored too. Of letter, the first 5,000 rows."""
    from sklearn.model_selection import GridSearchCV, PredefinedSplit
    from sklearn.svm import SVC

    speedups = []
    for data in tables():
        X, y = (data.X[:5000], data.y[:5000]) if len(data.y) > 10_000 else (data.X, data.y)
        folds = ec.kfold(y, 5, rng=0)
        peer = GridSearchCV(SVC(gamma=_scale(X) ** -2), {"C": VALUES_OF_C}, cv=PredefinedSplit(folds), refit=False)
        learner = ec.KernelSVM(scale=_scale(X), C=VALUES_OF_C)
        validate = partial(ec.cross_validate, ec.fit_ecoc, X, y, learner=learner, folds=folds)

        def errors(validate: Any = validate) -> Any:
            return validate().loss(binary_loss="hamming")

        speedups.append(ratio(partial(peer.fit, X, y), errors, rounds=3 if len(y) < 1000 else 1))
        np.testing.assert_allclose(errors(), 1 - peer.cv_results_["mean_test_score"], atol=0.005)
        yield Figure(f"five folds by five values of C, speed-up over GridSearchCV, {data.name}", speedups[-1])
    yield Figure("five folds by five values of C, geometric mean of 3", geometric_mean(speedups))


def large_fit() -> None:
    X, y = blobs(50_000, 16, 2)
    ec.fit_ecoc(X + 2 * np.random.default_rng(1).normal(size=X.shape), y, learner=ec.KernelSVM())


def threads_and_memory() -> Iterator[Figure]:
    letters = next(tables())
    text = banking77()
    gaussian = {"X": letters.X, "y": letters.y, "learner": ec.KernelSVM()}
    for name, call in {
        f"a Gaussian fit, {letters.name}": partial(ec.fit_ecoc, **gaussian),
        f"its cross-validation in four folds, {letters.name}": partial(
            ec.cross_validate, ec.fit_ecoc, **gaussian, folds=4, rng=0
        ),
        f"a one-vs-all linear SVM, {text.name}": partial(ec.fit_ecoc, text.X, text.y, coding="onevsall"),
        f"a one-vs-one linear SVM, {letters.name}": partial(ec.fit_ecoc, letters.X, letters.y),
    }.items():
        yield Figure(f"speed-up of workers=2, {name}", ratio(call, partial(call, workers=2), rounds=3))
    yield Figure(
        "peak memory of a process that fits a Gaussian SVM to 50,000 rows",
        peak_megabytes("kernel_fits", "large_fit"),
        "MB",
    )
