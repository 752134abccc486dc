"""The methods of ECOC models, on dense and sparse rows."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.multiclass import OneVsOneClassifier
from sklearn.svm import SVC, LinearSVC

import ecocloss as ec

from .harness import Case, Race, close, same_labels
from .losses import check_of
from .peers import Blas, Shortcut, by_hand, in_blocks, onnx, planes, svc_labels
from .problems import Split, banking77, blobs, generated_text, pixels, table

HEADLINE = "`model.loss`, five large sets"
KERNELS = {"gaussian": "rbf", "polynomial": "poly", "linear": "linear"}
WITH_LABELS = ("loss", "margin", "edge", "confusion_matrix", "row_losses")
TEXTS = {"banking77": banking77, "generated text": generated_text}


def bound(model: Any, method: str, X: Any, y: Any) -> Callable[[], Any]:
    return partial(getattr(model, method), X, *([y] if method in WITH_LABELS else [3] if method == "top_k" else []))


@lru_cache(1)
def repeated_rows(n: int) -> tuple[Any, Any]:
    """The 256 training rows over and over with new noise, so that the classes' shares are the model's prior."""
    X, y = blobs(256, 16, 10)
    return np.resize(X, (n, 16)) + np.random.default_rng(1).normal(size=(n, 16)), np.resize(y, n)


def _linear(method: str, design: str, n: int) -> Race:
    model = ec.fit_ecoc(*blobs(256, 16, 10), coding=design)
    X, y = repeated_rows(n)
    coef, intercept = planes(model)
    exact = Blas(model.coding, "hinge", X[:1] @ coef)

    def scores() -> Any:
        if method == "binary_scores":
            return X @ coef + intercept
        return in_blocks(lambda rows: exact.block(rows @ coef + intercept), X, 512)

    def best(rows: Any) -> Any:
        binary = rows @ coef + intercept
        return (binary if design == "onevsall" else exact.block(binary)).argmax(axis=1)

    peer = by_hand(method, scores, partial(in_blocks, best, X, 512), y)
    # Classes whose learners are all past the hinge tie, so their order is not compared.
    check = (lambda ours, theirs: close()(ours[1], theirs[1])) if method == "top_k" else check_of(method)
    return Race(bound(model, method, X, y), {"NumPy": peer}, check)


@lru_cache(1)
def _one_vs_one(name: str) -> tuple[Any, Any, Any]:
    data = table(name, raw=True) if name == "letter" else Split.of(*blobs(200_000, 64, 10), 16_000)
    peer = OneVsOneClassifier(LinearSVC()).fit(data.X, data.y)
    return peer, np.vstack([data.X, data.X_test]), np.concatenate([data.y, data.y_test])


def _loss(name: str, adopted: bool) -> Race:
    """The model has the peer's own parameters. Unless it is adopted it decodes by the hinge, where the peer votes."""
    peer, X, y = _one_vs_one(name)
    peers = {"scikit-learn": lambda: 1 - peer.score(X, y)}
    if adopted:
        return Race(partial(ec.from_sklearn(peer).loss, X, y), peers)
    coef, intercept = map(np.array, zip(*((each.coef_[0], each.intercept_[0]) for each in peer.estimators_)))
    coding = -ec.coding_matrix(len(peer.classes_))
    model = ec.ECOCModel.from_linear(coding, coef, intercept, classes=peer.classes_)
    shortcut = Shortcut(coding, "hinge", X[:4000] @ coef.T + intercept)

    def expression() -> float:
        best = in_blocks(lambda rows: shortcut.decode(rows @ coef.T + intercept), X, shortcut.rows)
        return (peer.classes_[best] != y).mean()

    close(1e-4)(model.loss(X, y), expression())
    return Race(partial(model.loss, X, y), peers | {"NumPy": expression}, close(0.02))


@lru_cache(1)
def _text_model(name: str) -> tuple[ec.ECOCModel, LinearSVC]:
    """Ours, and a LinearSVC that is given its parameters."""
    data = TEXTS[name]()
    model = ec.fit_ecoc(data.X, data.y, coding="onevsall")
    peer = LinearSVC()
    coef, peer.intercept_ = planes(model)
    peer.coef_, peer.classes_, peer.n_features_in_ = coef.T, model.classes, len(coef)  # in liblinear's own order
    return model, peer


def _sparse(name: str, n: int) -> Race:
    model, peer = _text_model(name)
    X = TEXTS[name]().X_test[:n]
    peers = {
        "LinearSVC": partial(peer.predict, X),
        "SciPy": lambda: peer.classes_[(X @ peer.coef_.T + peer.intercept_).argmax(axis=1)],
    }
    return Race(partial(model.predict, X), peers, same_labels())


def _adopted_svc(source: Callable[[], Split], kernel: str) -> Race:
    X, y, X_test, _ = source()
    # With "ovo", the ONNX graph is the bare SVM, with no steps to turn its votes into class scores.
    svc = SVC(kernel=KERNELS[kernel], gamma=1 / X.shape[1], coef0=1, decision_function_shape="ovo").fit(X, y)
    peers = {
        "SVC": partial(svc.predict, X_test),
        "ONNX Runtime": onnx(svc, X_test, "label"),
        "NumPy": partial(svc_labels(svc), X_test),
    }
    return Race(partial(ec.from_sklearn(svc).predict, X_test), peers, same_labels(0.995))


def _fitted_kernel(source: Callable[[], Split]) -> Race:
    X, y, X_test, _ = source()
    svc = SVC(gamma=1 / X.shape[1]).fit(X, y)
    model = ec.fit_ecoc(X, y, learner=ec.KernelSVM(scale=svc.gamma**-0.5))
    ours = partial(model.predict, X_test, binary_loss="hamming")
    return Race(ours, {"NumPy": partial(svc_labels(svc), X_test)}, same_labels(0.995))


def cases() -> Iterator[Case]:
    methods = "predict", "neg_loss", "binary_scores", "top_k", *WITH_LABELS
    for n, design, method in product([256, 51_200], ["onevsone", "onevsall"], methods):
        family = "linear `predict` and `loss`" if method in ("predict", "loss") else "a linear model's other methods"
        given = f"linear {design}, ({n}, 16, 10)"
        yield Case(family, f"ECOCModel.{method}", given, partial(_linear, method, design, n), n > 256)
    for name in ("letter", "(200000, 64, 10)"):
        yield Case(HEADLINE, "ECOCModel.loss", f"linear onevsone, {name}", partial(_loss, name, False), True)
        given = f"adopted OneVsOneClassifier, {name}"
        yield Case("linear `predict` and `loss`", "ECOCModel.loss", given, partial(_loss, name, True), True, False)
    for name, n in product(TEXTS, [1, 3000]):
        family = "sparse `predict`, one-vs-all"
        yield Case(family, "ECOCModel.predict", f"sparse onevsall, {name}, n = {n:,}", partial(_sparse, name, n), n > 1)
    sets = {name: partial(table, name) for name in ("pendigits", "letter")} | {
        "784 columns": partial(pixels, 4000, 2000)
    }
    case = partial(Case, "`predict` of SVCs and kernel SVMs", "ECOCModel.predict", large=True)
    for name, source in sets.items():
        for kernel in KERNELS:
            yield case(
                f"adopted {kernel} SVC, {name}", partial(_adopted_svc, source, kernel), quick=name == "pendigits"
            )
        yield case(f"KernelSVM, {name}", partial(_fitted_kernel, source), quick=name == "pendigits")
