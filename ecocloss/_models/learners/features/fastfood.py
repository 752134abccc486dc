"""Fastfood (Le, Sarlos and Smola, 2013): random directions that are never formed as a matrix."""

from functools import cache
from typing import Any

import numpy as np

from ...._inputs.parameters import parameter, shaped
from ...._stored import Stored
from ....typing import Floats, Integers

_RADIX = 32  # the largest Hadamard matrix that is formed


class Fastfood(Stored):
    """b blocks of o directions. Each parameter is also an attribute.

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
