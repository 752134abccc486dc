"""The loops that spare a small call its NumPy calls, beside those calls."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ecocloss import _kernels
from ecocloss._kernels import scalar

EXTREMES = [-(2**63), 2**63 - 1]
INTEGERS = st.lists(st.integers(-5, 20) | st.sampled_from(EXTREMES), max_size=12)


@given(INTEGERS)
def test_distinct_integers(values):
    found = scalar.distinct_integers(np.array(values, np.intp)[::-1])
    is_wide = bool(values) and max(values) - min(values) > 25
    assert found == (None if is_wide else sorted(set(values)))


CONSECUTIVE = st.sampled_from([range(21), range(-5, 21), range(3, 6), range(2**63 - 2, 2**63), [2**63 - 1], [-(2**63)]])


@given(INTEGERS, st.lists(st.integers(-5, 20), min_size=1, unique=True) | CONSECUTIVE, st.sampled_from([1, 2]))
def test_place_integers(values, known, step):
    out = np.empty(len(values), np.intp)
    all_known = scalar.place_integers(np.array(values, np.intp).repeat(step)[::step], np.array(known, np.intp), out)
    assert all_known == (set(values) <= set(known))
    if all_known:
        assert out.tolist() == [known.index(value) for value in values]


def test_integers_too_far_apart_get_no_table():
    assert not scalar.place_integers(np.array(EXTREMES), np.array(EXTREMES), np.empty(2, np.intp))
    assert not scalar.place_integers(np.array(EXTREMES), np.array(EXTREMES[::-1]), np.empty(2, np.intp))


@pytest.mark.parametrize("K", [1, 7, 8, 9, 128, 129, 1000])
def test_a_tallys_mean_is_summed_as_numpy_sums(K):
    rng = np.random.default_rng(K)
    sums = np.c_[np.full(K, 2.0**-41), rng.random((K, 2)), np.zeros(K)]
    assert scalar.tally_mean(sums, None) == sums[:, 2].copy().sum() / sums[:, 1].copy().sum()
    prior = rng.random(K)
    multipliers = prior / prior.sum() / sums[:, 1]
    assert scalar.tally_mean(sums, prior) == (multipliers * sums[:, 2]).sum() / (multipliers * sums[:, 1]).sum()
    assert scalar.tally_mean(sums, np.zeros(K)) is None


@pytest.mark.usefixtures("build")
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.dtype(np.float64).newbyteorder("<")])
def test_the_range_of_scores_stops_outside_the_unit_interval(dtype):
    scores = np.array([[0.5, np.nan], [0.25, 1], [2, 0.5], [-9, 9]], dtype)
    assert _kernels.vector.unit_range(scores[:2]) == (3, 0.25, 1)
    assert _kernels.vector.unit_range(scores) == (5, 0.25, 2)
    assert _kernels.vector.unit_range(scores[:0]) == (0, np.inf, -np.inf)


@pytest.mark.usefixtures("build")
def test_another_byte_order_is_refused():
    swapped = np.ones((2, 2), np.dtype(np.float64).newbyteorder())
    with pytest.raises(ValueError, match="float64 or float32"):
        _kernels.vector.unit_range(swapped)


def test_pairs_are_added_by_true_and_chosen_class():
    table = np.zeros((3, 2))
    scalar.add_pairs(table, np.array([0, 0, 1, -1, 1]), np.array([1, 1, 1, 0, -1]), np.arange(1.0, 6))
    assert_array_equal(table, [[0, 3], [0, 3], [0, 5]])
