"""The decoders that a careful user could write. Each shares one exp between the two signs."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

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
        else:
            minus = np.abs(s)
            np.log1p(np.exp(np.negative(minus, out=minus), out=minus), out=minus)
            minus += np.maximum(s, 0)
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
                shared = math.log1p(math.exp(-abs(s[j])))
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
