import math
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ecocloss as ec

WIDTHS = {
    "onevsone": lambda K: K * (K - 1) // 2,
    "onevsall": lambda K: K,
    "ordinal": lambda K: K - 1,
    "binarycomplete": lambda K: 2 ** (K - 1) - 1,
    "ternarycomplete": lambda K: (3**K - 2 ** (K + 1) + 1) // 2,
    "denserandom": lambda K: min(math.ceil(10 * math.log2(K)), 2 ** (K - 1) - 1),
    "sparserandom": lambda K: min(math.ceil(15 * math.log2(K)), (3**K - 2 ** (K + 1) + 1) // 2),
}


def least_distance(coding):
    return min((a * b < 0).sum() for a, b in combinations(coding, 2))


@pytest.mark.parametrize("design", WIDTHS)
@pytest.mark.parametrize("K", [3, 4, 6, 8])
def test_columns_are_two_sided_and_all_different(design, K):
    coding = ec.coding_matrix(K, design.upper(), rng=0)
    assert (coding.shape, coding.dtype) == ((K, WIDTHS[design](K)), np.int8)
    assert (coding.max(axis=0) == 1).all()
    assert (coding.min(axis=0) == -1).all()
    assert np.unique(np.hstack([coding, -coding]), axis=1).shape[1] == 2 * coding.shape[1]
    assert least_distance(coding) > 0


@pytest.mark.parametrize("design", WIDTHS)
def test_two_classes(design):
    assert ec.coding_matrix(2, design).tolist() == [[-1], [1]]


@pytest.mark.parametrize(("design", "entries"), [("denserandom", [-1, 1]), ("sparserandom", [-1, 0, 0, 1])])
def test_random_designs_are_seeded_and_better_than_a_typical_draw(design, entries):
    coding = ec.coding_matrix(20, design, rng=5)
    assert_array_equal(coding, ec.coding_matrix(20, design, rng=np.random.default_rng(5)))
    assert not np.array_equal(coding, ec.coding_matrix(20, design, rng=6))
    rng = np.random.default_rng(0)
    assert least_distance(coding) > np.median([least_distance(rng.choice(entries, coding.shape)) for _ in range(30)])
    large = ec.coding_matrix(1000, design, rng=0)
    assert (large == 0).mean() == pytest.approx(entries.count(0) / len(entries), abs=0.01)
    assert abs(large.mean()) < 0.01


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1,), "at least 2"),
        ((3.0,), "n_classes must be an integer"),
        ((True,), "n_classes must be an integer"),
        ((3, "ovo"), "design must be one of 'onevsone', .*'sparserandom'"),
        ((40, "binarycomplete"), r"2\^30"),
        ((10**12, "ternarycomplete"), r"2\^30"),
        ((1300, "onevsone"), r"2\^30"),
    ],
)
def test_bad_design(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.coding_matrix(*arguments)


@pytest.mark.parametrize(
    ("coding", "message"),
    [
        ([[1, 2], [-1, 1]], r"-1, 0 or \+1, got 2 at coding\[0, 1\]"),
        ([[1, 255], [-1, 1]], "got 255"),
        ([[1, 0.5], [-1, 1]], "got 0.5"),
        ([[1, None], [-1, 1]], "got nan"),
        ([[1, -1], [0, 0], [-1, 1]], "row 1 is all zero"),
        ([[1, -1], [-1, 1], [1, -1]], "rows 0 and 2 are equal"),
        ([[1, 0], [0, 1]], r"2 \* M - 1"),
        (np.eye(3, dtype=bool), r"2 \* M - 1"),
        ([1, -1], r"shape \(K, B\)"),
        ([[1, -1], [1]], "rectangular"),
        ("onevsone", "coding_matrix"),
        (np.broadcast_to(np.int8(1), (2**16, 2**15)), r"2\^30"),
    ],
)
def test_bad_matrix(coding, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.Decoder(coding)
