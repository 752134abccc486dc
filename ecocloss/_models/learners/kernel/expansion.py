"""Laying out kernel learners for the compiled loop, so that what they share is computed once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .... import _kernels
from ...._inputs.arrays import Array
from ....typing import Floats, Integers, SVMKernel
from ...moments import Standardisation

_CHUNK = 96  # points whose values, for a strip of rows, stay in the L1 cache
_OWN_KERNELS = -1  # in a chunk: its learners' kernels differ


def unit_for(kernel_scale: float) -> float:
    """1; or for an extreme scale a power of two near it, in units of which no square overflows or vanishes."""
    exponent = (math.frexp(kernel_scale)[1] + 64) // 128
    return 2.0 ** (128 * min(max(exponent, -7), 7))


class Shape(NamedTuple):
    """A kernel as the loops take it: ``2^(gain * distance^2)``, or ``(gain * product + offset)^order``."""

    gaussian: bool
    gain: float
    offset: float
    order: int

    @classmethod
    def of(cls, kernel: SVMKernel, scale: float, order: int, offset: float = 1.0) -> "Shape":
        gain = (1 / scale) ** 2
        if kernel == "gaussian":
            return cls(True, gain * (-1 / math.log(2)), 0, 1)
        return cls(False, gain, offset, order) if kernel == "polynomial" else cls(False, gain, 0, 1)

    @property
    def is_linear(self) -> bool:
        return not self.gaussian and self.order == 1 and self.offset == 0

    @property
    def numbers(self) -> tuple[float, float, int]:
        return self.gain, self.offset, self.order


class Terms(NamedTuple):
    """One learner's score: ``sum_i coef[i] k(x, vectors[support[i]]) + intercept``, in its frame and its unit."""

    support: Integers
    coef: Floats
    intercept: float
    shape: Shape
    unit: float
    frame: Standardisation


class _SharedFrame(NamedTuple):
    """Learners with one frame: the points that any of them uses, and each term's point, learner and coefficient."""

    points: Floats
    place: Integers
    learner: Integers
    coef: Floats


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
    def __init__(self, vectors: Floats, learners: Sequence[Terms], *, raw: bool) -> None:
        """If the vectors are `raw`, each learner has yet to standardise them."""
        members: dict[object, list[int]] = {}
        for j, each in enumerate(learners):
            key = each.shape.gaussian, each.shape.is_linear, each.unit, *(part.tobytes() for part in each.frame)
            members.setdefault(key, []).append(j)
        groups = [_shared_frame(vectors, learners, numbers, raw) for numbers in members.values()]

        chunks: list[tuple[int, ...]] = []
        frames: list[tuple[Floats, Floats]] = []
        chunk_of_term = []
        n_points = 0
        for group, numbers in zip(groups, members.values()):
            first = learners[numbers[0]]
            shared = numbers[0] if all(learners[j].shape == first.shape for j in numbers) else _OWN_KERNELS
            chunk_of_term.append(len(chunks) + group.place // _CHUNK)
            starts = range(n_points, n_points + len(group.points), _CHUNK)
            chunks += [(start, 0, len(frames), first.shape.gaussian, shared) for start in starts]
            frames.append((first.frame.mean, first.frame.scale * first.unit))
            n_points += len(group.points)

        # A run is one learner's terms in one chunk. Each table ends with an entry that closes the one before.
        chunk = np.concatenate(chunk_of_term)
        learner = np.concatenate([group.learner for group in groups])
        order = np.lexsort((learner, chunk))
        chunk = chunk[order]
        learner = learner[order]
        run_starts = np.flatnonzero(np.diff(chunk, prepend=-1) | np.diff(learner, prepend=-1))
        chunk_table = np.array([*chunks, (n_points, 0, 0, 0, 0)], np.intp)
        chunk_table[:, 1] = np.searchsorted(chunk[run_starts], np.arange(len(chunks) + 1))
        points = groups[0].points if len(groups) == 1 else np.vstack([group.points for group in groups])
        self.n_learners = len(learners)
        self.work = points.size + 8 * len(order)
        self._loop = _kernels.vector.Expander(
            chunks=chunk_table,
            runs=np.column_stack([np.append(run_starts, len(order)), np.append(learner[run_starts], 0)]),
            places=(np.concatenate([group.place for group in groups]) % _CHUNK).astype(np.uint8)[order],
            coef=np.concatenate([group.coef for group in groups])[order],
            shapes=np.array([(*each.shape.numbers, each.intercept) for each in learners], np.float64),
            points=points,
            frames=np.array(frames),
        )

    def scores(self, X: Array) -> Floats:
        """(n, B). Where anything overflows, they are not finite."""
        out = np.empty((len(X), self.n_learners))
        self._loop.expand(np.array(X, np.float64, order="C", copy=None if X.flags.aligned else True), out)
        return out


def _shared_frame(vectors: Floats, learners: Sequence[Terms], numbers: list[int], raw: bool) -> _SharedFrame:
    own = [learners[j] for j in numbers]

    def seen(rows: Integers | slice) -> Floats:
        points = own[0].frame.applied_to(vectors[rows]) if raw else vectors[rows]
        return points if own[0].unit == 1 else points / own[0].unit

    if own[0].shape.is_linear:
        slopes = np.array([each.coef @ seen(each.support) for each in own])
        return _SharedFrame(slopes, np.arange(len(own)), np.array(numbers), np.ones(len(own)))
    used, place = np.unique(np.concatenate([each.support for each in own]), return_inverse=True)
    return _SharedFrame(
        seen(slice(None) if len(used) == len(vectors) else used),
        place,
        np.repeat(numbers, [len(each.support) for each in own]),
        np.concatenate([each.coef for each in own]),
    )


def kernel_sums(shape: Shape, points: Floats, coef: Floats, X: Floats) -> Floats:
    """``sum_i coef[i] k(x, points[i])`` for each row x of X."""
    learner = Terms(np.arange(len(coef)), coef, 0, shape, 1, Standardisation.identity(points.shape[1]))
    return Expansion(points, [learner], raw=False).scores(X)[:, 0]
