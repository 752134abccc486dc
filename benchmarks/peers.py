"""What a careful user could write in our place. Each decoder shares one exp between the two signs."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

import ecocloss as ec

from .harness import seconds

LOSSES = ("hinge", "exponential", "logit")
_FACTORS = {"hinge": 0.5, "exponential": 0.5, "logit": 0.5 / math.log(2)}


class Blas:
    """Two matrix products a block, in place where possible, at the best of several block sizes."""

    dtype: Any = np.float64

    def __init__(self, coding: Any, loss: str, sample: Any) -> None:
        weight = -_FACTORS[loss] / np.abs(coding).sum(axis=1)
        self.plus, self.minus = ((side.T * weight).astype(self.dtype) for side in (coding > 0, coding < 0))
        self.loss = loss
        self.tune(lambda: self.decode(sample))

    def tune(self, call: Callable[[], object]) -> None:
        times = {}
        for cells in (1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 22, 1 << 24):
            self.rows = max(16, cells // max(self.plus.shape))
            times[self.rows] = seconds(call, rounds=2)[0]
        self.rows = min(times, key=times.__getitem__)

    def block(self, s: Any, out: Any = None) -> Any:
        if self.loss == "hinge":
            plus = 1 - s
            minus = 1 + s
            np.maximum(plus, 0, out=plus)
            np.maximum(minus, 0, out=minus)
        elif self.loss == "exponential":
            minus = np.exp(s)
            plus = 1 / minus
        else:  # not log1p, which NumPy vectorises only for AVX-512
            minus = np.exp(s)
            minus += 1
            np.log(minus, out=minus)
            plus = minus - s
        out = np.matmul(plus, self.plus, out=out)
        out += minus @ self.minus
        return out

    def decode(self, scores: Any) -> Any:
        out = np.empty(len(scores), np.intp)
        for start in range(0, len(scores), self.rows):
            self.block(scores[start : start + self.rows]).argmax(axis=1, out=out[start : start + self.rows])
        return out

    def neg_loss(self, scores: Any) -> Any:
        out = np.empty((len(scores), self.plus.shape[1]))
        for start in range(0, len(scores), self.rows):
            self.block(scores[start : start + self.rows], out[start : start + self.rows])
        return out


class Shortcut(Blas):
    """Labels alone, as an expert gets them: an argmax for one-vs-all, and otherwise products in float32.

    Without zeros, one product of the code with g(-s) - g(s) ranks the classes.
    """

    dtype = np.float32

    def __init__(self, coding: Any, loss: str, sample: Any) -> None:
        self.one_vs_all = coding.shape[0] == coding.shape[1] and (coding == 2 * np.eye(len(coding)) - 1).all()
        self.signs = np.ascontiguousarray(coding.T, np.float32) if coding.all() else None
        super().__init__(coding, loss, sample)

    def gaps(self, scores: Any) -> Any:
        s = scores.astype(np.float32, copy=False)
        if self.loss == "hinge":
            return s + np.clip(s, -1, 1)
        if self.loss == "exponential":
            rising = np.exp(s)
            return np.subtract(rising, 1 / rising, out=rising)
        return s

    def block(self, s: Any, out: Any = None) -> Any:
        return super().block(s.astype(np.float32, copy=False)) if self.signs is None else self.gaps(s) @ self.signs

    def decode(self, scores: Any) -> Any:
        return scores.argmax(axis=1) if self.one_vs_all else super().decode(scores)

    def top_k(self, scores: Any, k: int) -> Any:
        out = np.empty((len(scores), k), np.intp)
        for start in range(0, len(scores), self.rows):
            values = self.block(scores[start : start + self.rows])
            best = np.argpartition(values, -k, axis=1)[:, -k:]
            out[start : start + self.rows] = np.take_along_axis(
                best, np.argsort(-np.take_along_axis(values, best, 1)), 1
            )
        return out


@numba.njit(fastmath=True)
def _loop(scores: Any, loss: int, starts: Any, terms: Any, weight: Any, values: Any, chosen: Any) -> None:
    B = scores.shape[1]
    g = np.empty(2 * B)
    for i in range(len(scores)):
        s = scores[i]
        if loss == 0:
            for j in range(B):
                g[j] = max(0.0, 1 - s[j])
                g[B + j] = max(0.0, 1 + s[j])
        elif loss == 1:
            for j in range(B):
                rising = math.exp(s[j])
                g[j] = 1 / rising
                g[B + j] = rising
        else:
            for j in range(B):
                shared = math.log(1 + math.exp(-abs(s[j])))
                g[j] = shared + max(0.0, -s[j])
                g[B + j] = shared + max(0.0, s[j])
        best = -1e308
        index = 0
        for k in range(len(weight)):
            total = 0.0
            for t in range(starts[k], starts[k + 1]):
                total += g[terms[t]]
            total *= weight[k]
            if len(values):
                values[i, k] = total
            elif total > best:
                best = total
                index = k
        if len(chosen):
            chosen[i] = index


class Numba:
    """A compiled loop over each class's non-zero entries, with fast-math for this very CPU."""

    def __init__(self, coding: Any, loss: str) -> None:
        counts = np.abs(coding).sum(axis=1)
        terms = np.hstack([coding > 0, coding < 0]).nonzero()[1].astype(np.uint32)
        self.plan = LOSSES.index(loss), np.append(0, counts.cumsum()).astype(np.uint64), terms, -_FACTORS[loss] / counts

    def decode(self, scores: Any) -> Any:
        out = np.empty(len(scores), np.intp)
        _loop(scores, *self.plan, np.empty((0, 0)), out)
        return out

    def neg_loss(self, scores: Any) -> Any:
        out = np.empty((len(scores), len(self.plan[-1])))
        _loop(scores, *self.plan, out, np.empty(0, np.intp))
        return out


def softmax(logs: Any) -> Any:
    out = logs - logs.max(axis=1, keepdims=True)
    np.exp(out, out=out)
    out /= out.sum(axis=1, keepdims=True)
    return out


def margins(S: Any, y: Any) -> Any:
    rows = np.arange(len(y))
    others = S.copy()
    others[rows, y] = -np.inf
    return S[rows, y] - others.max(axis=1)


def best_three(S: Any) -> tuple[Any, Any]:
    best = np.argsort(-S, axis=1)[:, :3]  # for a few classes, quicker than a partition
    return best, np.take_along_axis(S, best, 1)


def confusion(predicted: Any, y: Any, K: int) -> Any:
    return np.bincount(y * K + predicted, minlength=K * K).reshape(K, K)


def by_hand(method: str, scores: Callable[[], Any], labels: Callable[[], Any], y: Any) -> Callable[[], Any]:
    """The bare expression for a method, given ways to the class scores and to the class numbers."""
    K = y.max() + 1
    expressions = {
        "predict": labels,
        "loss": lambda: np.count_nonzero(labels() != y) / len(y),
        "row_losses": lambda: (labels() != y).astype(np.float64),
        "confusion_matrix": lambda: confusion(labels(), y, K),
        "margin": lambda: margins(scores(), y),
        "edge": lambda: margins(scores(), y).mean(),
        "top_k": lambda: best_three(scores()),
    }
    return expressions.get(method, scores)


def in_blocks(function: Callable[[Any], Any], X: Any, rows: int = 2048) -> Any:
    """So that the temporary arrays stay in the cache."""
    if len(X) <= rows:
        return function(X)
    return np.concatenate([function(X[start : start + rows]) for start in range(0, len(X), rows)])


def planes(model: Any) -> tuple[Any, Any]:
    """The (p, B) coefficients and the intercepts of a model's linear learners."""
    learners = model.learners
    return np.array([each.coef for each in learners]).T.copy(), np.array([each.intercept for each in learners])


def normal_logs(mean: Any, variance: Any, prior: Any) -> Callable[[Any], Any]:
    """Normal naive Bayes as two matrix products, from (K, p) parameters."""
    square, linear = (-0.5 / variance).T.copy(), (mean / variance).T.copy()
    constant = np.log(prior) - 0.5 * (mean**2 / variance + np.log(2 * np.pi * variance)).sum(axis=1)
    return lambda X: (X * X) @ square + X @ linear + constant


def normal_logs_of(model: Any) -> Callable[[Any], Any]:
    mean = np.transpose([each.mean for each in model.densities])
    return normal_logs(mean, np.transpose([each.std for each in model.densities]) ** 2, model.prior)


def svc_labels(svc: Any) -> Callable[[Any], Any]:
    """A fitted SVC's votes by matrix products, each class's support vectors with their own coefficients."""
    coding = ec.coding_matrix(len(svc.classes_)).astype(np.float64)
    first, second = coding.argmax(axis=0), coding.argmin(axis=0)
    vectors, ends = svc.support_vectors_, svc.n_support_.cumsum()
    parts = [slice(end - count, end) for end, count in zip(ends, svc.n_support_)]
    lengths = (vectors**2).sum(axis=1)
    coef = svc.coef_.T.copy() if svc.kernel == "linear" else None

    def decisions(X: Any) -> Any:
        if coef is not None:
            return X @ coef
        gram = svc.gamma * X @ vectors.T
        if svc.kernel == "rbf":
            gram *= 2
            gram -= svc.gamma * lengths
            gram -= svc.gamma * (X**2).sum(axis=1, keepdims=True)
            np.exp(gram, out=gram)
        else:
            gram += svc.coef0
            gram *= gram * gram
        sums = np.stack([gram[:, part] @ svc.dual_coef_[:, part].T for part in parts], axis=1)
        return sums[:, first, second - 1] + sums[:, second, first]

    def votes(X: Any) -> Any:
        return (np.sign(decisions(X) + svc.intercept_) @ coding.T).argmax(axis=1)

    return lambda X: svc.classes_[in_blocks(votes, X, 128)]


def onnx(estimator: Any, X: Any, output: str) -> Callable[[], Any]:
    """ONNX Runtime on one thread. Its SVMs take float32 only, so it is given that, and may differ in a few labels."""
    from onnxruntime import InferenceSession, SessionOptions
    from skl2onnx import to_onnx

    options = SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    feed = {"X": X.astype(np.float32)}
    graph = to_onnx(estimator, feed["X"][:1], options={"zipmap": False}).SerializeToString()
    session = InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda: session.run([output], feed)[0]
