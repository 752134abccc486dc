"""Laying out kernel learners for the compiled loop, so that what they share is computed once."""

import math
from typing import Any, Protocol

import numpy as np

from .... import _kernels
from ....typing import Floats, Integers, SVMKernel

_CHUNK = 96  # points whose values, for a strip of rows, stay in the L1 cache


class KernelLearners(Protocol):
    """What is read of a `KernelBank`."""

    vectors: Floats
    support: tuple[Integers, ...]
    dual_coef: tuple[Floats, ...]
    intercept: Floats
    mean: Floats
    scale: Floats
    kernel_scale: Floats
    kernel: tuple[SVMKernel, ...]
    order: tuple[int, ...]
    offset: Floats

    def moments(self, j: int) -> Floats: ...

    def standardised(self, j: int, rows: Integers | slice) -> Floats: ...


class Expansion:
    """The tables that _kernels/expansion.pxi reads.

    Learners that standardise alike share a frame, in which a row is compared once with each point that any of them
    uses. If their kernels are the same too, that is also evaluated once. A linear learner is a single point.

    Attributes
    ----------
    work : int
        About how many multiplications a row takes.
    """

    @np.errstate(all="ignore")
    def __init__(self, bank: KernelLearners) -> None:
        # The frame takes up an extreme kernel scale, as a power of two, so that no square overflows or vanishes.
        units = np.ldexp(1.0, np.clip((np.frexp(bank.kernel_scale)[1] + 64) // 128, -7, 7) * 128)
        gaussian, linear = (np.array(bank.kernel) == name for name in ("gaussian", "linear"))
        gain = (units / bank.kernel_scale) ** 2 * np.where(gaussian, -1 / math.log(2), 1)
        shapes = np.c_[gain, np.where(linear, 0, bank.offset), np.where(linear | gaussian, 1, bank.order)]
        teams: dict[Any, list[int]] = {}
        for j, kernel in enumerate(bank.kernel):
            moments = (each[j].tobytes() if each.ndim == 2 else None for each in (bank.mean, bank.scale))
            teams.setdefault((kernel, units[j], *moments), []).append(j)

        points, frames, chunks, terms = [], [], [], []
        n_points = n_chunks = 0
        for frame, team in enumerate(teams.values()):
            first = team[0]
            own, place, learner, coef = _terms(bank, team, units[first])
            starts = np.arange(0, len(own), _CHUNK)
            shared = first if (shapes[team] == shapes[first]).all() else -1
            chunks.append(np.c_[n_points + starts, np.tile([0, frame, gaussian[first], shared], (len(starts), 1))])
            terms.append((n_chunks + place // _CHUNK, learner, (place % _CHUNK).astype(np.uint8), coef))
            points.append(own)
            frames.append(bank.moments(first) * [[1], [units[first]]])
            n_points, n_chunks = n_points + len(own), n_chunks + len(starts)

        chunk, learner, place, coef = map(np.concatenate, zip(*terms))
        order = np.lexsort((learner, chunk))
        chunk, learner = chunk[order], learner[order]
        starts = np.flatnonzero(np.diff(chunk, prepend=-1) | np.diff(learner, prepend=-1))
        table = np.vstack([*chunks, [n_points, 0, 0, 0, 0]]).astype(np.intp)
        table[:, 1] = np.searchsorted(chunk[starts], np.arange(n_chunks + 1))
        runs = np.c_[np.r_[starts, len(order)], np.r_[learner[starts], 0]].astype(np.intp)
        stacked = points[0] if len(points) == 1 else np.vstack(points)
        self._tables = table, runs, place[order], coef[order], np.c_[shapes, bank.intercept], stacked, np.array(frames)
        self.n_learners, self.work = len(shapes), stacked.size + 8 * len(order)

    def scores(self, X: Any) -> Floats:
        """(n, B). Where anything overflows, they are not finite."""
        out = np.empty((len(X), self.n_learners))
        _kernels.vector.expand(*self._tables, np.require(X, np.float64, ["C", "A"]), out)
        return out


def _terms(bank: KernelLearners, team: list[int], unit: float) -> tuple[Floats, Integers, Integers, Floats]:
    """The points of learners with one frame, and for each term its point, its learner and its coefficient."""
    if bank.kernel[team[0]] == "linear":
        slopes = [bank.dual_coef[j] @ (bank.standardised(j, bank.support[j]) / unit) for j in team]
        return np.array(slopes), np.arange(len(team)), np.array(team), np.ones(len(team))
    used, place = np.unique(np.concatenate([bank.support[j] for j in team]), return_inverse=True)
    points = bank.standardised(team[0], slice(None) if len(used) == len(bank.vectors) else used)
    learner = np.repeat(team, [len(bank.support[j]) for j in team])
    return points if unit == 1 else points / unit, place, learner, np.concatenate([bank.dual_coef[j] for j in team])
