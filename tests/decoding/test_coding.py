import math
import zlib
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.linalg import hadamard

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


@pytest.mark.parametrize(
    ("K", "design", "checksum"),
    [
        (3, "denserandom", 135803534),
        (3, "sparserandom", 2538520481),
        (5, "denserandom", 815954550),
        (5, "sparserandom", 474770857),
        (9, "denserandom", 1543740257),
        (9, "sparserandom", 2611813213),
        (100, "denserandom", 3470245503),
        (100, "sparserandom", 1555555129),
        (1000, "denserandom", 2700510363),
        (1000, "sparserandom", 482217309),
    ],
)
def test_a_seed_gives_the_code_that_it_gave_in_the_first_release(K, design, checksum):
    assert zlib.crc32(ec.coding_matrix(K, design, rng=K).tobytes()) == checksum


@pytest.mark.parametrize("K", [3, 4, 5, 26, 64])
def test_hadamard_is_sylvesters_matrix(K):
    N = 2 ** int(np.ceil(np.log2(K)))
    assert_array_equal(ec.coding_matrix(K, "hadamard"), hadamard(N, np.int8)[:K, 1:], strict=True)
    drawn = ec.coding_matrix(K, "hadamard", n_learners=N - 2, rng=0)
    assert {column.tobytes() for column in drawn.T} < {column.tobytes() for column in hadamard(N, np.int8)[:K].T}


@pytest.mark.parametrize("design", ["denserandom", "sparserandom", "hadamard"])
@pytest.mark.parametrize(("K", "least"), [(3, 2), (4, 2), (7, 3), (64, 6), (65, 7), (1000, 10), (2**15, 15)])
def test_every_length_from_the_least_keeps_the_rows_distinct(design, K, least):
    with pytest.raises(ValueError, match=f"at least {least} "):
        ec.coding_matrix(K, design, n_learners=least - 1)
    for B in {least, least + 1, min(K - 1, 40), min(K - 1, 150)}:
        coding = ec.coding_matrix(K, design, n_learners=B, rng=0)
        assert (coding.shape, coding.dtype) == ((K, B), np.int8)
        assert (coding.max(axis=0) - coding.min(axis=0) == 2).all()
        assert len({(column * sign).tobytes() for column in coding.T for sign in (1, -1)}) == 2 * B
        assert len(set(map(bytes, coding))) == K
        assert K > 100 or least_distance(coding) > 0
    assert_array_equal(coding, ec.coding_matrix(K, design, n_learners=B, rng=0))


def test_a_drawn_hadamard_code_is_the_best_of_several():
    rng, full = np.random.default_rng(0), ec.coding_matrix(64, "hadamard")
    typical = np.median([least_distance(full[:, rng.permutation(63)[:20]]) for _ in range(20)])
    assert least_distance(ec.coding_matrix(64, "hadamard", n_learners=20, rng=0)) > typical


@pytest.mark.parametrize(
    ("K", "design", "n_learners", "message"),
    [
        (5, "onevsone", 10, "its own length"),
        (5, "denserandom", 16, "at most 15"),
        (5, "hadamard", 8, "at most 7"),
        (5, "hadamard", 4.0, "must be an integer"),
        (10**6, "hadamard", None, "smaller n_learners"),
        (10**9, "denserandom", 29, "at least 30"),
    ],
)
def test_bad_length(K, design, n_learners, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.coding_matrix(K, design, n_learners=n_learners)


@pytest.mark.parametrize(
    ("design", "K", "B"), [("denserandom", 7, 50), ("denserandom", 7, 63), ("sparserandom", 5, 80)]
)
def test_a_length_near_all_the_columns_that_there_are(design, K, B):
    coding = ec.coding_matrix(K, design, n_learners=B, rng=0)
    assert coding.shape == (K, B)
    assert np.unique(np.c_[coding, -coding], axis=1).shape == (K, 2 * B)
    assert (np.ptp(coding, axis=0) == 2).all()
    assert len(np.unique(coding, axis=0)) == K


def one_draw_at_a_time(K, B, entries, rng):
    """The plain search, whose matrix and whose use of the generator a seed stands for."""
    best, distance = None, 0
    for _ in range(1000):
        columns = {}
        while len(columns) < B:
            for column in np.take(entries, rng.integers(len(entries), size=(B, K), dtype=np.int8)).tolist():
                if 1 in column and -1 in column:
                    columns[max(tuple(column), tuple(-entry for entry in column))] = column
        coding = np.transpose(list(columns.values())[:B])
        if least_distance(coding) > distance:
            best, distance = coding, least_distance(coding)
    return best


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
@pytest.mark.parametrize(("K", "B", "design"), [(3, 6, "sparserandom"), (3, 3, "denserandom"), (5, 7, "denserandom")])
def test_the_matrix_and_the_generator_end_as_after_a_plain_search(K, B, design, bits):
    ours, plain = np.random.Generator(bits(K)), np.random.Generator(bits(K))
    expected = one_draw_at_a_time(K, B, [-1, 1] if design == "denserandom" else [-1, 0, 0, 1], plain)
    assert_array_equal(ec.coding_matrix(K, design, n_learners=B, rng=ours), expected)
    assert_array_equal(ours.integers(100, size=9, dtype=np.int32), plain.integers(100, size=9, dtype=np.int32))
