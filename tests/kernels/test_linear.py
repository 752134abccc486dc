"""Every build's linear scores and one-vs-one votes against plain Python."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ecocloss as ec
from ecocloss import _kernels

from layouts import LAYOUTS

pytestmark = pytest.mark.usefixtures("build")
seeds = st.integers(0, 2**32)


@settings(max_examples=60)
@given(
    seeds,
    st.sampled_from([1, 3, 4, 64, 131, 15_000]),
    st.integers(2, 11),
    st.sampled_from([1, 16, 17, 40]),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from(["f4", "f8"]),
)
def test_scores(seed, p, B, n, layout, dtype):
    rng = np.random.default_rng(seed)
    coef, intercept, mean = rng.normal(size=(B, p)), rng.normal(size=B), 1e4 + rng.normal(size=p)
    model = ec.ECOCModel.from_linear(ec.coding_matrix(B + 1, "ordinal"), coef, intercept, mean=mean)
    rows = (mean + rng.normal(size=(3, p))).astype(dtype)
    rows[1, rng.integers(p)] = rng.choice([np.nan, 1e4])
    expected = np.array([[math.fsum([*(row - mean) * w, b]) for w, b in zip(coef, intercept)] for row in rows])
    pick = np.arange(n) % 3
    assert_allclose(model.binary_scores(LAYOUTS[layout](rows[pick])), expected[pick], rtol=0, atol=1e-14 * (p + 4))


@pytest.mark.parametrize("learner", range(7))
@pytest.mark.parametrize(("cell", "message"), [(1e300, "row 19: .*overflows"), (np.inf, "row 19: column 69")])
def test_a_score_that_is_not_finite_is_refused(learner, cell, message):
    coef, X = np.zeros((7, 70)), np.zeros((21, 70))
    coef[learner, 69], X[19, 69] = 1e10, cell
    with pytest.raises(ValueError, match=message):
        ec.ECOCModel.from_linear(ec.coding_matrix(8, "ordinal"), coef, 0).binary_scores(X)


def vote(row, pairs, K, by_sums):
    votes, sums = [0] * K, [0] * K
    for s, (plus, minus) in zip(row, pairs):
        votes[plus if s > 0 else minus] += 1
        sums[plus], sums[minus] = sums[plus] + s, sums[minus] - s
    return max(range(K), key=lambda k: votes[k] + by_sums * sums[k] / (3 + 3 * abs(sums[k])))


@given(seeds, st.sampled_from([2, 3, 4, 13]), st.sampled_from([0, 0.01, 0.3]), st.booleans())
def test_a_vote_stands_however_the_scores_move_within_their_doubt(seed, K, doubt, by_sums):
    rng, coding = np.random.default_rng(seed), ec.coding_matrix(K) * (-1) ** seed
    pairs = np.stack([coding.argmax(axis=0), coding.argmin(axis=0)], axis=1)
    scores, chosen = rng.normal(size=(19, len(pairs))), np.empty(19, np.intp)
    scores[:5] = np.round(scores[:5])
    _kernels.vector.most_votes(scores, pairs, K, np.full((19, 1), float(doubt)), by_sums, chosen)
    settled = chosen >= 0
    assert doubt or settled[5:].all()
    for _ in range(4):
        moved = scores + doubt * rng.choice([-1, 1], scores.shape)
        assert_array_equal(chosen[settled], [vote(row, pairs, K, by_sums) for row in moved[settled]])
