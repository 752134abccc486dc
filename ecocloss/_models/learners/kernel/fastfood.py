"""Fitted learners on the random features of Fastfood (Le, Sarlos and Smola, 2013), which approximate a Gaussian kernel.

They are MATLAB's ``ClassificationKernel``, and are only opened from its files.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ...._inputs.arrays import is_sparse
from ...._inputs.parameters import divisors, parameter, shaped
from ...._inputs.tables import Table
from ...._running.blocks import block_rows
from ...._stored import Stored
from ....typing import Floats, Integers
from ..bank import EncodedBank
from ..encoding import Encoding

_LEARNERS_A_BLOCK = 16  # with more than these, a block has fewer rows, so that an interrupt stays prompt
_RADIX = 32  # the largest Hadamard matrix that is formed


class Fastfood(Stored):
    """b blocks of o random directions, which are never formed as a matrix. Each parameter is also an attribute.

    With x padded by zeros to length o, and H Sylvester's Hadamard matrix, block k gives
    ``(H @ w) * last[k]``, where ``w[places[k]] = (H @ (x * first[k])) * middle[k]``.

    Parameters
    ----------
    first, middle, last : (b, o) arrays
        o is a power of two.
    places : (b, o) array
        Each row is a permutation of ``range(o)``.
    """

    first: Floats
    middle: Floats
    last: Floats
    places: Integers
    _sources: Integers  # the inverse of `places`, over all the blocks end to end

    def __init__(self, first: Any, middle: Any, last: Any, places: Any) -> None:
        first = parameter(first, "first")
        if first.ndim != 2 or not first.size or first.shape[1].bit_count() != 1:
            raise ValueError(f"first must have shape (b, o), where o is a power of two; got {first.shape}")
        n_blocks, length = first.shape
        places = shaped(places, "places", first.shape)
        if (np.sort(places) != np.arange(length)).any():
            raise ValueError(f"each row of places must be a permutation of the numbers below {length}")
        places = places.astype(np.intp)
        places.flags.writeable = False
        self._set(
            first=first,
            middle=shaped(middle, "middle", first.shape),
            last=shaped(last, "last", first.shape),
            places=places,
            _sources=(places.argsort() + length * np.arange(n_blocks)[:, None]).ravel(),
        )

    def project(self, X: Floats) -> Floats:
        """The (n, b o) projections of rows that have at most o columns."""
        n, p = X.shape
        blocks = np.zeros((n, *self.first.shape))
        np.multiply(X[:, None], self.first[:, :p], out=blocks[:, :, :p])
        blocks = _hadamard(blocks)
        blocks *= self.middle
        shuffled = blocks.reshape(n, self.first.size).take(self._sources, axis=1)
        blocks = _hadamard(shuffled.reshape(blocks.shape))
        blocks *= self.last
        return blocks.reshape(n, self.first.size)


def _hadamard(x: Floats) -> Floats:
    """The transform of the last axis. H is a Kronecker product of smaller ones, each for one digit of the index."""
    shape = x.shape
    done = min(shape[-1], _RADIX)
    x = x.reshape(-1, done) @ _sylvester(done)
    while done < shape[-1]:
        radix = min(shape[-1] // done, _RADIX)
        x = _sylvester(radix) @ x.reshape(-1, radix, done)
        done *= radix
    return x.reshape(shape)


@cache
def _sylvester(size: int) -> Floats:
    if size == 1:
        return np.ones((1, 1))
    half = _sylvester(size // 2)
    return np.block([[half, half], [half, -half]])


class FeatureLearner(Stored):
    """A fitted binary learner, whose score is ``cos(v) @ coef[0] + sin(v) @ coef[1] + intercept``.

    Here ``v = directions.project((x - mean) / scale)``. Each parameter is also an attribute.

    Parameters
    ----------
    directions : Fastfood
        m directions, which include the kernel's scale.
    coef : (2, m) array
    intercept : float
    mean, scale : (p,) arrays
        MATLAB's ``Mu`` and ``Sigma``. A column whose scale is given as 0 is only centred.
    """

    directions: Fastfood
    coef: Floats
    intercept: float
    mean: Floats
    scale: Floats
    _amplitude: Floats
    _phase: Floats

    @np.errstate(all="ignore")
    def __init__(self, directions: Fastfood, coef: Any, intercept: Any, mean: Any, scale: Any) -> None:
        if not isinstance(directions, Fastfood):
            raise TypeError(f"directions must be a Fastfood, got {type(directions).__name__}")
        mean = parameter(mean, "mean")
        most = directions.first.shape[1]
        if mean.ndim != 1 or not 0 < len(mean) <= most:
            raise ValueError(f"mean must have an entry for each of 1 to {most} columns, got shape {mean.shape}")
        coef = shaped(coef, "coef", (2, directions.first.size))
        self._set(
            directions=directions,
            coef=coef,
            intercept=float(shaped(intercept, "intercept", ())),
            mean=mean,
            scale=divisors(scale, "scale", mean.shape),
            # A cosine and a sine of one angle add up to a single wave, which halves the dearest step.
            _amplitude=np.hypot(coef[0], coef[1]),
            _phase=np.arctan2(coef[1], coef[0]),
        )

    @np.errstate(all="ignore")
    def scores(self, X: Floats) -> Floats:
        """The (n,) scores of complete rows of numbers."""
        angles = self.directions.project((X - self.mean) / self.scale)
        angles -= self._phase
        waves = np.cos(angles, out=angles)
        scores: Floats = waves @ self._amplitude + self.intercept
        return scores


class FeatureBank(EncodedBank):
    """B learners on random features. Each has directions of its own, so they share no work.

    Parameters
    ----------
    members : list of FeatureLearner
    encoding : Encoding
    """

    kind = "random-feature"
    members: tuple[FeatureLearner, ...]

    def __init__(self, members: Sequence[FeatureLearner], encoding: Encoding) -> None:
        members = tuple(members)
        width = self._set_encoding(encoding)
        if not members:
            raise ValueError("a bank needs at least one learner")
        for j, learner in enumerate(members):
            if not isinstance(learner, FeatureLearner):
                raise TypeError(f"members must each be a FeatureLearner, got {type(learner).__name__}")
            if len(learner.mean) != width:
                raise ValueError(f"learner {j} has {len(learner.mean)} columns, and the predictors make {width}")
        self._set(members=members, n_learners=len(members))

    def learners(self) -> tuple[FeatureLearner, ...]:
        return self.members

    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        n_directions = [learner.coef.shape[1] for learner in self.members]
        return block_rows(max(width, *n_directions, sum(n_directions) / _LEARNERS_A_BLOCK))

    def _coded_scores(self, coded: Any, point: int) -> Floats:
        dense = coded.toarray() if is_sparse(coded) else coded
        return np.column_stack([learner.scores(dense) for learner in self.members])
