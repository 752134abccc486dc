"""Coding matrices: the designs, and the rules that any matrix must meet."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._inputs.arrays import Array, floats, is_masked, real_array
from .._inputs.checks import generator, integer, option
from .._inputs.naming import axis_names, class_order
from .._inputs.parameters import require
from ..typing import Design, Random
from .drawn import Coding, hadamard_code, random_code, shortest

MAX_ENTRIES = 1 << 30


def _one_vs_one(K: int, B: int) -> Coding:
    coding = np.zeros((K, B), np.int8)
    earlier, later = np.triu_indices(K, 1)
    coding[earlier, np.arange(B)] = 1
    coding[later, np.arange(B)] = -1
    return coding


def _one_vs_all(K: int, B: int) -> Coding:
    coding = np.full((K, B), -1, np.int8)
    np.fill_diagonal(coding, 1)
    return coding


def _ordinal(K: int, B: int) -> Coding:
    coding = np.tri(K, B, -1, dtype=np.int8)
    coding *= 2
    coding -= 1
    return coding


def _binary_complete(K: int, B: int) -> Coding:
    coding = np.ones((K, B), np.int8)
    for k in range(1, K):
        coding[k] = np.tile(np.repeat(np.array([1, -1], np.int8), 2 ** (K - 1 - k)), 2 ** (k - 1))[1:]
    return coding


def _ternary_complete(K: int, B: int) -> Coding:
    coding = np.zeros((K, B), np.int8)
    signs = np.array([-1, 0, 1], np.int8)
    start = 0
    for last in range(1, K):
        earlier = np.array([np.tile(np.repeat(signs, 3**k), 3 ** (last - 1 - k)) for k in range(last)])
        earlier = earlier[:, earlier.min(axis=0) < 0]
        columns = slice(start, start + earlier.shape[1])
        coding[:last, columns] = earlier
        coding[last, columns] = 1
        start = columns.stop
    return coding


# Exponents are capped far above the size limit, so that a huge K is refused without huge integers.
_WIDTHS: dict[str, Callable[[int], int]] = {
    "onevsone": lambda K: K * (K - 1) // 2,
    "onevsall": lambda K: K,
    "ordinal": lambda K: K - 1,
    "binarycomplete": lambda K: 2 ** (min(K, 64) - 1) - 1,
    "ternarycomplete": lambda K: (3 ** min(K, 64) - 2 ** (min(K, 64) + 1) + 1) // 2,
    "denserandom": lambda K: min(math.ceil(10 * math.log2(K)), _WIDTHS["binarycomplete"](K)),
    "sparserandom": lambda K: min(math.ceil(15 * math.log2(K)), _WIDTHS["ternarycomplete"](K)),
    "hadamard": lambda K: (1 << shortest(K)) - 1,
}
_FIXED = {
    "onevsone": _one_vs_one,
    "onevsall": _one_vs_all,
    "ordinal": _ordinal,
    "binarycomplete": _binary_complete,
    "ternarycomplete": _ternary_complete,
}
_RANDOM = {"denserandom": (-1, 1), "sparserandom": (-1, 0, 0, 1)}
_LONGEST = {"denserandom": "binarycomplete", "sparserandom": "ternarycomplete", "hadamard": "hadamard"}
DESIGNS = tuple(_WIDTHS)
DESIGNS_OF_ANY_LENGTH = tuple(_LONGEST)


def coding_matrix(
    n_classes: int, design: Design = "onevsone", *, n_learners: int | None = None, rng: Random | None = None
) -> Coding:
    """Make a coding matrix, with MATLAB's column order and signs.

    Parameters
    ----------
    n_classes : int
        K, at least 2. Every design gives ``[[-1], [1]]`` for two classes.
    design : str
        ``"onevsone"``, ``"onevsall"``, ``"ordinal"``, ``"binarycomplete"``, ``"ternarycomplete"``,
        ``"denserandom"``, ``"sparserandom"`` or ``"hadamard"``.
    n_learners : int, optional
        B, for the last three. At least log2(K), so that the rows stay distinct.
    rng : seed, Generator or RandomState, optional
        For the designs that are drawn, which keep the draw whose closest two rows are furthest apart.

    Returns
    -------
    (K, B) int8 array
        +1 or -1 for the side that class k takes in learner j, and 0 where it takes no part.

    Notes
    -----
    The Hadamard design is Sylvester's matrix for the least power of two N >= K, less its constant column. Any two of
    its rows differ in N / 2 columns.

    A drawn design has no one-sided, repeated or opposite columns. It is the best of up to 1,000 draws, which get fewer
    as K grows, down to one for some thousands of classes. Where chance would leave two rows without opposite signs, the
    first ceil(log2 K) columns are a dense code of distinct words.

    Examples
    --------
    >>> coding_matrix(3).tolist()
    [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]
    """
    K = integer(n_classes, "n_classes")
    design = option(design, "design", DESIGNS)
    if K < 2:
        raise ValueError(f"n_classes must be at least 2, got {K}")
    B = _WIDTHS[design](K) if n_learners is None else _length(n_learners, K, design)
    if K == 2:
        return np.array([[-1], [1]], np.int8)
    if K * B > MAX_ENTRIES:
        fix = "pass a smaller n_learners" if design in _LONGEST else "use a shorter one"
        raise ValueError(f"design {design!r} for n_classes={K} would have more than 2^30 entries; {fix}")
    if design in _FIXED:
        return _FIXED[design](K, B)
    if design == "hadamard":
        return hadamard_code(K, B, generator(rng))
    longest = _WIDTHS[_LONGEST[design]](K)
    if max(longest // 2, _WIDTHS[design](K)) < B:  # drawing would mostly repeat columns
        columns = generator(rng).choice(longest, B, replace=False)
        return _FIXED[_LONGEST[design]](K, longest)[:, columns].copy()
    return random_code(K, B, _RANDOM[design], generator(rng))


def _length(n_learners: Any, K: int, design: str) -> int:
    if design not in _LONGEST:
        raise ValueError(
            f"n_learners is for the designs {', '.join(map(repr, _LONGEST))}; {design!r} has its own length"
        )
    B = integer(n_learners, "n_learners")
    longest = _WIDTHS[_LONGEST[design]](K)
    if shortest(K) > B:
        raise ValueError(f"n_learners must be at least {shortest(K)} to keep the rows of {K} classes distinct, got {B}")
    if longest < B:
        raise ValueError(
            f"n_learners must be at most {longest}, all the columns that {design!r} has for {K} classes; got {B}"
        )
    return B


def as_coding(coding: Any, labels: Sequence[Any] | None = None) -> Coding:
    """A checked, read-only, C-ordered int8 copy. Named rows are put in the order of the classes' `labels`."""
    if isinstance(coding, str):
        raise TypeError(f"coding must be a matrix, got {coding!r}; make one with coding_matrix(K, {coding!r})")
    given = real_array(coding, "coding")
    if given.ndim != 2 or given.shape[0] < 2 or given.shape[1] < 1:
        raise ValueError(f"coding must have shape (K, B), with K >= 2 classes and B >= 1; got {given.shape}")
    if given.size > MAX_ENTRIES:
        raise ValueError(f"coding must have at most 2^30 entries, got shape {given.shape}")
    if labels is not None and len(labels) != len(given):
        hint = "; its transpose would fit" if len(labels) == given.shape[1] else ""
        raise ValueError(f"coding must have a row for each of {len(labels)} classes, got shape {given.shape}{hint}")
    order = None if labels is None else class_order(axis_names(coding, 0), labels, "coding")
    if order is not None:
        given = given[order]
    if given.dtype == object or is_masked(given):
        given = floats(given, "coding")
    lowest = given.min()
    if given.dtype.kind not in "iub" or lowest < -1 or given.max() > 1:
        require((given == 0) | (given == 1) | (given == -1), given, "coding", "-1, 0 or +1")
    if lowest >= 0:
        raise ValueError("coding has no -1. Here 0 means 'not trained on'; for a 0/1 code book M, pass 2 * M - 1")
    matrix = given.astype(np.int8, order="C")
    matrix.flags.writeable = False
    _check_rows(matrix, labels)
    return matrix


def two_sided(coding: Coding) -> Array:
    """Which columns hold both signs."""
    return np.asarray((coding.max(axis=0) > 0) & (coding.min(axis=0) < 0))


def pairs_of(coding: Coding) -> Array:
    """(B, 2), for columns that each set one class against another: the +1 class and the -1 class."""
    return np.stack([coding.argmax(axis=0), coding.argmin(axis=0)], axis=1)


def _check_rows(coding: Coding, labels: Sequence[Any] | None) -> None:
    """Every row must differ from the others, and from a row of zeros."""

    def named(*rows: int) -> str:
        return "" if labels is None else f" (class {' and class '.join(repr(labels[k]) for k in rows)})"

    zeros = bytes(coding.shape[1])
    first_with: dict[bytes, int] = {}
    for k, row in enumerate(coding):
        word = row.tobytes()
        if word == zeros:
            raise ValueError(f"coding row {k}{named(k)} is all zero, so no learner knows that class")
        twin = first_with.setdefault(word, k)
        if twin != k:
            raise ValueError(f"coding rows {twin} and {k}{named(twin, k)} are equal, so no learner tells them apart")
