"""Every build's classification losses against the reference."""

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
LOSSES = [
    "classiferror",
    "classifcost",
    "mincost",
    "binodeviance",
    "exponential",
    "hinge",
    "logit",
    "quadratic",
    "crossentropy",
]


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, K = draw(st.sampled_from([1, 15, 16, 17, 50])), draw(st.sampled_from([2, 3, 4, 5, 9, 33, 65, 70]))
    S = rng.integers(0, 9, (n, K)) / 8  # exact sums, and many ties
    w = rng.integers(0, 4, n) * rng.random(n)
    w[0] = 1
    prior = rng.random(K) + 0.01 if draw(st.booleans()) else None
    S = LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](S.astype(draw(st.sampled_from(["f4", "f8"]))))
    return rng.integers(K, size=n), S, w, prior, rng.integers(0, 5, (K, K))


def suited_to(name, S):
    """The cross-entropy needs rows that sum to 1, so the first class gets what the others leave."""
    if name != "crossentropy":
        return S
    S = S / 128
    S[:, 0] = 1 - S[:, 1:].sum(axis=1)
    return S


@given(problems(), st.sampled_from(LOSSES), st.sampled_from([1, 3, 1e-300, 1e300]))
def test_losses_match_the_reference_at_any_scale_of_weight(problem, name, scale):
    y, S, w, prior, cost = problem
    S = suited_to(name, S)
    options = {"classes": range(len(cost)), "prior": prior, "cost": cost if name.endswith("cost") else None}
    got = ec.classification_loss(y, S, loss_fun=name, sample_weight=w * scale, **options)
    assert got == pytest.approx(reference.loss(name, y, S.tolist(), w, prior, cost.tolist()), rel=1e-13)


@given(problems())
def test_margin_and_edge_match_the_reference(problem):
    y, S, w, prior, cost = problem
    classes = range(len(cost))
    assert_array_equal(
        ec.margin(y, S, classes=classes), [reference.term("edge", k, row, None) for k, row in zip(y, S.tolist())]
    )
    got = ec.edge(y, S, classes=classes, sample_weight=w, prior=prior)
    assert_allclose(got, reference.loss("edge", y, S.tolist(), w, prior, None), atol=1e-14)


@given(problems(), st.sampled_from(LOSSES), st.lists(st.integers(0, 50), max_size=4))
def test_any_chunking_and_order_accumulates_to_the_same_loss(problem, name, cuts):
    y, S, w, prior, cost = problem
    S = suited_to(name, S)
    options = {"loss_fun": name, "prior": prior, "cost": cost if name.endswith("cost") else None}
    halves = [ec.LossAccumulator(range(len(cost)), **options) for _ in range(2)]
    for i, rows in enumerate(np.split(np.random.default_rng(0).permutation(len(y)), sorted(cuts))):
        halves[i % 2].update(y[rows], S[rows], w[rows])
    whole = ec.classification_loss(y, S, classes=range(len(cost)), sample_weight=w, **options)
    assert halves[0].merge(halves[1]).result() == pytest.approx(whole, rel=1e-13)


@given(problems(), st.lists(st.sampled_from([math.nan, -math.inf, math.inf, -0.0]), min_size=1, max_size=2))
def test_argmax_passes_over_nan_and_takes_the_first_of_equals(problem, special):
    S, rng = problem[1], np.random.default_rng(0)
    S = np.where(rng.random(S.shape) < 0.6, rng.choice(special, S.shape), S)
    S[:, -1] = 0.5
    best = list(map(reference.argmax, S.tolist()))
    assert ec.classification_loss(best, S, classes=range(S.shape[1])) == 0


@pytest.mark.parametrize("K", [2, 5, 33, 70])
@pytest.mark.parametrize("order", "CF")
def test_rows_without_an_answer_or_outside_the_unit_are_found_at_any_width(K, order):
    y, options = np.zeros(40, int), {"classes": range(K)}
    for value, loss_fun, message in [(np.nan, "classiferror", "is NaN"), (-np.inf, "classiferror", "no class can be")]:
        S = np.full((40, K), 0.5, order=order)
        S[21] = value
        with pytest.raises(ValueError, match=f"row 21: .*{message}"):
            ec.classification_loss(y, S, loss_fun=loss_fun, **options)
    for value in (-0.1, 1.1):
        S = np.full((40, K), 0.5, order=order)
        S[21, -1] = value
        with pytest.raises(ValueError, match=f"row 21: .*probabilities.*column {K - 1}"):
            ec.classification_loss(y, S, loss_fun="crossentropy", **options)


@given(
    st.sampled_from(["i1", "u2", "i4", "i8", "f2", "f8", "U1", "U3", "U7", "S3", "S11", "O"]),
    st.sampled_from([2, 100, 1500]),
)
def test_labels_of_any_width_find_their_class(dtype, K):
    classes = np.unique(np.arange(K).astype(dtype))
    truth = np.random.default_rng(K).integers(len(classes), size=700)
    y = np.repeat(classes[truth], 2)[::2]
    assert ec.classification_loss(y, truth[:, None] == np.arange(len(classes)), classes=classes) == 0
