"""Every build of the decoder against the reference, and against itself."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ecocloss as ec

import reference
from layouts import LAYOUTS

pytestmark = pytest.mark.usefixtures("build")
RULES = [(loss, "probability" if loss == "quadratic" else "decision") for loss in reference.BINARY_LOSSES]
RULES.append(("hamming", "probability"))
DECODINGS = ["lossweighted", "lossbased", "allwein"]
SPECIAL = {
    "decision": [math.nan, math.inf, -math.inf, 0, 1, -1, 0.5, 1e308, -1e308, 710, -710, -800, 700, 1e-300, 1 - 2**-53],
    "probability": [math.nan, 0, 1, 0.5, 1e-20, 1 - 2**-53, 0.5 + 2**-53],
}


@st.composite
def problems(draw):
    """A decoder's options, its coding, and a few rows. Sizes sit on both sides of a vector, a tile and a panel."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    if draw(st.booleans()):
        designs = ["onevsone", "onevsall", "ordinal", "binarycomplete", "ternarycomplete"]
        design = draw(st.sampled_from(designs))
        coding = ec.coding_matrix(draw(st.sampled_from([2, 3, 5] if "complete" in design else [2, 4, 12, 17])), design)
    else:
        shape = draw(st.sampled_from([3, 9, 40])), draw(st.sampled_from([1, 3, 4, 5, 63, 64, 65, 67, 130]))
        words = rng.choice(draw(st.sampled_from([(-1, 1), (-1, 0, 0, 1), (-1,) * 9 + (1,)])), shape)
        words[0, 0], words[1, 0] = -1, 1
        coding = np.unique(words[words.any(axis=1)], axis=0)
    loss, score_type = draw(st.sampled_from(RULES))
    shape = 3, coding.shape[1]
    scores = (
        rng.random(shape) if score_type == "probability" else rng.normal(size=shape) * draw(st.sampled_from([1, 30]))
    )
    special = draw(st.lists(st.sampled_from(SPECIAL[score_type]), min_size=1, max_size=3))
    scores = np.where(rng.random(shape) < draw(st.sampled_from([0, 0.05, 0.5, 1])), rng.choice(special, shape), scores)
    with np.errstate(over="ignore"):
        scores = scores.astype(draw(st.sampled_from([np.float64, np.float32])))
    return {"binary_loss": loss, "decoding": draw(st.sampled_from(DECODINGS)), "score_type": score_type}, coding, scores


@given(problems(), st.sampled_from([1, 15, 16, 17, 33, 100]), st.sampled_from(list(LAYOUTS)))
def test_matches_the_reference(problem, n, layout):
    options, coding, rows = problem
    pick = np.arange(n) * 2 % 3
    scores = LAYOUTS[layout](rows[pick])
    exact = [reference.neg_loss(row, coding.tolist(), *options.values()) for row in rows.tolist()]
    expected, sizes = np.array(exact)[pick].transpose(1, 0, 2)
    got = ec.neg_loss(scores, coding, **options)
    finite = np.isfinite(expected)
    assert_array_equal(got[~finite], expected[~finite])
    assert (np.abs(got[finite] - expected[finite]) <= 1e-13 * sizes[finite] + 1e-307).all()

    if ec.Decoder(coding)._plan.own_columns is not None and options["binary_loss"] != "hamming":
        return  # it is chosen by the scores themselves; see test_fast_paths.py
    has_learner = (~np.isnan(rows[pick])).astype(int) @ (coding != 0).T > 0
    hopeless = (np.isnan(got) & has_learner).any(axis=1) | (has_learner.any(axis=1) & ~(got > -np.inf).any(axis=1))
    prior = np.arange(len(coding))
    if hopeless.any():
        with pytest.raises(ValueError, match=f"row {hopeless.argmax()}: no class can be chosen"):
            ec.decode(scores, coding, prior=prior, **options)
    else:
        chosen = [len(coding) - 1 if k is None else k for k in map(reference.argmax, got.tolist())]
        assert_array_equal(ec.decode(scores, coding, prior=prior, **options), chosen)


@given(problems(), st.sampled_from(list(LAYOUTS)), st.integers(0, 600))
def test_a_row_has_the_same_bits_in_any_batch(problem, layout, n):
    options, coding, rows = problem
    decoder = ec.Decoder(coding, **options)
    alone = np.vstack([decoder.neg_loss(row[None].astype(np.float64)) for row in rows])
    pick = np.random.default_rng(n).integers(3, size=n)
    assert_array_equal(decoder.neg_loss(LAYOUTS[layout](rows[pick])), alone[pick])


@given(problems(), st.randoms(use_true_random=False))
def test_relabelling_classes_and_flipping_columns(problem, random):
    options, coding, rows = problem
    rows = np.round(np.clip(rows.astype(np.float64), -50, 50) * 1024) / 1024  # so that 1 - s is exact
    values = ec.neg_loss(rows, coding, **options)
    order = random.sample(range(len(coding)), len(coding))
    assert_array_equal(ec.neg_loss(rows, coding[order], **options), values[:, order])
    flip = np.array([j > 0 and random.random() < 0.5 for j in range(coding.shape[1])])
    flipped = np.where(flip, 1 - rows if options["score_type"] == "probability" else -rows, rows)
    assert_array_equal(ec.neg_loss(flipped, np.where(flip, -coding, coding), **options), values)


@pytest.mark.parametrize("layout", ["C", "Fortran", "big-endian"])
@pytest.mark.parametrize("n", [3215, 3216, 3217, 7000])
def test_blocks_and_workers_change_no_bit(n, layout):
    rng = np.random.default_rng(n)
    coding = ec.coding_matrix(26)
    rows = np.where(rng.random((7, 325)) < 0.002, np.nan, rng.normal(size=(7, 325)))
    decoder, pick = ec.Decoder(coding, binary_loss="logit"), rng.integers(7, size=n)
    scores, y, w = LAYOUTS[layout](rows[pick]), rng.integers(26, size=n), rng.random(n)
    losses = set()
    for workers in (1, 3, -1):
        assert_array_equal(decoder.neg_loss(scores, workers=workers), decoder.neg_loss(rows)[pick])
        assert_array_equal(decoder.decode(scores, workers=workers), decoder.decode(rows)[pick])
        losses.add(ec.ecoc_loss(y, scores, coding, sample_weight=w, prior="uniform", workers=workers))
    assert len(losses) == 1


@pytest.mark.parametrize(("loss", "score_type"), RULES)
def test_an_undecided_learner_costs_exactly_a_half(loss, score_type):
    score = 0.5 if score_type == "probability" else 0.0
    assert ec.neg_loss([score], [[-1], [1]], binary_loss=loss, score_type=score_type).tolist() == [[-0.5, -0.5]]


def test_a_very_long_sum_keeps_its_accuracy():
    coding = np.ones((2, 2_000_000), np.int8)
    coding[0] = -1
    got = ec.neg_loss(np.full((1, coding.shape[1]), 0.3), coding, score_type="decision")
    assert_allclose(got, [[-0.65, -0.35]], rtol=1e-14)


def test_a_mean_that_fits_does_not_overflow_as_a_sum():
    coding = [[1] * 8, [-1] * 8]
    assert_allclose(ec.neg_loss([[-1.7e308] * 8], coding), [[-0.85e308, 0]], rtol=1e-15)
    got = ec.neg_loss([[-711] + [0] * 7], coding, binary_loss="exponential")
    assert_allclose(got[0, 0], -math.exp(711 - math.log(16)), rtol=1e-12)


def test_hamming_ties_are_exact_between_rows_of_different_lengths():
    for short in range(1, 30):
        coding = np.zeros((2, 3 * short + 147), int)
        coding[0, : 3 * short], coding[1, 3 * short :] = -1, -1
        scores = np.tile([1.0, -1, -1], short + 49)[None]
        for rows in (coding, coding[::-1]):
            assert ec.neg_loss(scores, rows, binary_loss="hamming").tolist() == [[-1 / 3, -1 / 3]]
            assert ec.decode(scores, rows, binary_loss="hamming") == 0


def test_sums_that_differ_but_round_to_one_mean_are_a_tie():
    coding = np.kron(np.eye(2, dtype=int), [-1, -1, -1])
    larger = 3.0 + np.arange(1, 201) * 2.0**-51
    scores = np.full((200, 6), -1.0)
    scores[:, 0], scores[:, 3] = larger - 1, larger - 2.0**-51 - 1
    values = ec.neg_loss(scores, coding)
    assert 0 < (values[:, 0] == values[:, 1]).sum() < 200
    assert_array_equal(ec.decode(scores, coding), values.argmax(axis=1))
