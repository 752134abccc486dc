import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mpmath import mp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import ecocloss as ec

import reference

pytestmark = pytest.mark.usefixtures("build")

DESIGNS = [("onevsone", 2), ("onevsone", 13), ("onevsall", 70), ("denserandom", 300), ("sparserandom", 40)]
CODES = [ec.coding_matrix(K, design, rng=0) for design, K in DESIGNS]
SLOPES = {  # of g
    "hinge": lambda u: -0.5 * (u < 1),
    "exponential": lambda u: -np.exp(-u) / 2,
    "binodeviance": lambda u: -expit(-2 * u) / np.log(2),
    "logit": lambda u: -expit(-u) / np.log(4),
    "linear": lambda u: -0.5 + 0 * u,
}


@pytest.mark.parametrize("loss", [loss for loss in reference.BINARY_LOSSES if loss != "hamming"])
@pytest.mark.parametrize("decoding", ["lossweighted", "lossbased", "allwein"])
def test_the_gradient_against_high_precision_differences(loss, decoding):
    rng, g = np.random.default_rng(0), reference.BINARY_LOSSES[loss]
    coding = np.array([[1, 1, 0, 1, 0], [-1, 0, 0, 1, -1], [0, -1, 1, -1, 1], [0, 0, -1, 0, 0]])
    scores = rng.random((5, 5)) if loss == "quadratic" else rng.normal(size=(5, 5)) * [[1], [1], [1], [1], [25]]
    scores[1, 0] = scores[2, 2] = scores[3] = np.nan
    upstream = rng.normal(size=(5, 4))

    def objective(row, weights):
        present = {j: 2 * s - 1 if loss == "quadratic" else s for j, s in enumerate(row) if not mp.isnan(s)}
        terms = [[g(word[j] * u) for j, u in present.items() if word[j]] for word in coding.tolist()]
        divisors = [len(each) if decoding == "lossweighted" else len(present) for each in terms]
        return -sum(w * sum(each) / divisor for w, each, divisor in zip(weights, terms, divisors) if each)

    with mp.workprec(400):
        step = mp.mpf(2) ** -100
        expected = [
            [
                float(
                    (
                        objective([s + step * (i == j) for i, s in enumerate(row)], weights)
                        - objective(list(map(mp.mpf, row)), weights)
                    )
                    / step
                )
                for j in range(5)
            ]
            for row, weights in zip(scores.tolist(), upstream.tolist())
        ]
    decoder = ec.Decoder(coding, binary_loss=loss, decoding=decoding)
    assert_allclose(decoder.gradient(scores, upstream), expected, rtol=1e-11, atol=1e-17)
    assert_allclose(
        decoder.gradient([scores] * 2, [upstream, -upstream])[1], np.negative(expected), rtol=1e-11, atol=1e-17
    )


def test_the_gradient_at_corners_and_extremes():
    assert ec.Decoder([[-1], [1]]).gradient([1, -1], [[0, 1], [1, 0]]).tolist() == [[0], [0]]
    decoder = ec.Decoder(ec.coding_matrix(3), binary_loss="exponential")
    assert_allclose(decoder.gradient([[-800, 0, 0]], [[0, 0, 1]]), [[0, -0.25, -0.25]])
    for loss in ("hamming", max):
        with pytest.raises(ValueError, match="has no gradient"):
            ec.Decoder([[-1], [1]], binary_loss=loss).gradient([[1]], [[1, 1]])
    for scores, upstream, message in [
        ([[0, 1, 1]], [[1, 1]], "upstream must have the shape"),
        ([[0, 1, 1]], [[1, np.nan, 1]], "row 0: upstream must be finite"),
        ([[0, 1, 2]], [[1, 1, 1]], "probabilities in"),
    ]:
        with pytest.raises(ValueError, match=message):
            ec.Decoder(ec.coding_matrix(3), binary_loss="quadratic").gradient(scores, upstream)


@given(st.sampled_from(CODES), st.sampled_from(list(SLOPES)), st.sampled_from([1, 16, 37]), st.integers(0, 2**32))
def test_long_codes_in_any_layout_with_abstentions_in_some_rows(coding, loss, n, seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(n, coding.shape[1])).astype(np.float32)
    scores[rng.random(scores.shape) < rng.choice([0, 0.02, 0.9], (n, 1), p=[0.9, 0.05, 0.05])] = np.nan
    upstream = rng.normal(size=(n, len(coding))).astype(np.float32)
    decoder = ec.Decoder(coding, binary_loss=loss)
    got = decoder.gradient(scores, upstream)

    terms = coding * SLOPES[loss](coding * scores[:, None].astype(float))
    present = (coding != 0) & ~np.isnan(scores[:, None])
    shares = upstream / np.maximum(present.sum(axis=2), 1)
    assert_allclose(got, -(shares[..., None] * np.where(present, terms, 0)).sum(axis=1), rtol=1e-10, atol=1e-13)
    assert_array_equal(decoder.gradient(np.asfortranarray(scores, float), np.asfortranarray(upstream, float)), got)
    assert_array_equal(decoder.gradient(scores[::-1], upstream[::-1]), got[::-1])


def test_upstream_must_be_finite_except_for_a_class_whose_learners_all_abstain():
    decoder = ec.Decoder(ec.coding_matrix(3), binary_loss="hinge")
    scores = np.zeros((40_000, 3))
    upstream = np.ones((40_000, 3))
    scores[35_000, :2] = upstream[35_000, 0] = np.nan
    assert np.isfinite(decoder.gradient(scores, upstream)).all()
    upstream[35_003, 2] = np.inf
    with pytest.raises(ValueError, match="row 35003: upstream must be finite"):
        decoder.gradient(scores, upstream)
    assert decoder.gradient(scores[:0], upstream[:0]).shape == (0, 3)
