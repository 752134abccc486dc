"""The paths that want only classes never change one: the screen, the look-up, the scan, and one-vs-all."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mpmath import mp
from numpy.testing import assert_array_equal

import ecocloss as ec
from ecocloss import _kernels

import reference
from layouts import LAYOUTS

pytestmark = pytest.mark.usefixtures("build")
RULES = [(loss, "probability" if loss == "quadratic" else "decision") for loss in reference.BINARY_LOSSES]
RULES.append(("hamming", "probability"))
SCALES = [5e-324, 1e-310, 1e-45, 1e-38, 1e-17, 1e-8, 1e-3, 0.3, 1, 1, 3, 20, 59, 90, 700, 1e8, 1e16, 1e38, 1e300, 1e308]


def a_code(draw, rng):
    """Sizes on both sides of a vector, a block, a panel, and the switches from one path to another."""
    if draw(st.integers(0, 3)) == 0:
        return ec.coding_matrix(draw(st.sampled_from([3, 4, 12, 17])), draw(st.sampled_from(["onevsone", "ordinal"])))
    K, B = (
        draw(st.sampled_from([3, 9, 14, 33, 64, 65, 300, 1500])),
        draw(st.sampled_from([2, 3, 5, 16, 17, 33, 63, 64, 65, 67, 130])),
    )
    words = rng.choice(draw(st.sampled_from([(-1, 1), (-1, 1), (-1, 0, 0, 1), (-1,) * 9 + (1,)])), (K, B))
    words[:3, :2] = [[-1, -1], [1, 1], [1, -1]]
    words = np.unique(words[words.any(axis=1)], axis=0)
    return rng.permutation(words)


@st.composite
def close_calls(draw):
    """Rows on the way between two classes' scores, bisected until they are tied to anything from 1e-2 to one bit."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    coding, (loss, score_type) = a_code(draw, rng), draw(st.sampled_from(RULES))
    decoding = draw(st.sampled_from(["lossweighted", "lossbased", "allwein"]))
    decoder = ec.Decoder(coding, binary_loss=loss, decoding=decoding, score_type=score_type)
    n, scale, noise = 12, draw(st.sampled_from(SCALES)), draw(st.sampled_from([0, 0.3, 3]))
    with np.errstate(all="ignore"):
        ends = (
            coding[rng.integers(len(coding), size=(3, n))] + noise * rng.normal(size=(3, n, coding.shape[1]))
        ) * scale
        ends = 1 / (1 + np.exp(-ends)) if score_type == "probability" else np.clip(ends, -1.7e308, 1.7e308)
        low, high, clear = ends
        first, steps = np.nan_to_num(decoder.neg_loss(low)).argmax(axis=1), rng.integers(6, 56, n)
        for step in range(draw(st.sampled_from([14, 24, 56]))):
            middle = low / 2 + high / 2
            same = np.nan_to_num(decoder.neg_loss(middle)).argmax(axis=1) == first
            low = np.where((same & (step < steps))[:, None], middle, low)
            high = np.where((~same & (step < steps))[:, None], middle, high)
        # Among many clear rows, or a fast path would give up and never see them.
        easy = coding[rng.integers(len(coding), size=200)] * 1.0
        easy = (easy + 1) / 2 if score_type == "probability" else easy
        rows = np.vstack([low, high, clear])
        special = [np.nan, 0, 1, 0.5] if score_type == "probability" else [np.nan, np.inf, -np.inf, 0, 1, -1, 1e30]
        rows = np.where(
            rng.random(rows.shape) < draw(st.sampled_from([0, 0, 0.01, 0.3])), rng.choice(special, rows.shape), rows
        )
        easy[rng.choice(np.arange(40, 200), len(rows), replace=False)] = rows
        scores = easy[draw(st.sampled_from([0, 3, 21])) :].astype(
            draw(st.sampled_from([np.float64, np.float64, np.float32]))
        )
    return decoder, LAYOUTS[draw(st.sampled_from(["C", "C", "Fortran", "strided", "rows reversed"]))](scores)


def exactly(decoder, scores):
    values, chosen = np.empty((len(scores), len(decoder.coding))), np.empty(len(scores), np.intp)
    return values, chosen, decoder._plan.kernel.decode(decoder._rule.numbers, scores, values, chosen)


@given(close_calls())
@settings(max_examples=250)
def test_no_label_changes(case):
    decoder, scores = case
    _, expected, met = exactly(decoder, scores)
    chosen = np.empty_like(expected)
    assert decoder._plan.kernel.decode(decoder._rule.numbers, scores, None, chosen) == met
    assert_array_equal(chosen, expected)
    for row in range(40, 60):
        decoder._plan.kernel.decode(decoder._rule.numbers, scores[row : row + 1], None, chosen[:1])
        assert chosen[0] == expected[row]
    decoder._plan.kernel.decode(decoder._rule.numbers, scores[60:73], None, chosen[:13])
    assert_array_equal(chosen[:13], expected[60:73])


@given(close_calls(), st.sampled_from([1, 1, 2, 5, 16, 17, 31, 40, 10**6]))
def test_top_k_is_the_head_of_a_stable_sort(case, k):
    decoder, scores = case
    if decoder._plan.own_columns is None:
        values, k = decoder.neg_loss(scores), min(k, len(decoder.coding))
        order = np.argsort(-values, axis=1, kind="stable")[:, :k]
        for rows in (slice(None), slice(40, 44), slice(44, 57)):  # few rows take other paths
            classes, best = decoder.top_k(scores[rows], k)
            assert_array_equal(classes, order[rows])
            assert_array_equal(best, np.take_along_axis(values, order, axis=1)[rows], strict=True)


@pytest.mark.parametrize(("loss", "score_type"), RULES)
@pytest.mark.parametrize("design", ["denserandom", "sparserandom"])
def test_top_k_against_the_reference(loss, score_type, design):
    rng, coding = np.random.default_rng(0), ec.coding_matrix(40, design, n_learners=12, rng=0)
    scores = rng.choice([0, 0.25, 0.5, 1] if score_type == "probability" else [-2, -0.5, 0, 1], (8, 12))
    scores = scores if loss in ("hinge", "linear", "hamming", "quadratic") else scores + rng.normal(size=(8, 12))
    scores[5, :9] = scores[6] = np.nan
    for k in (3, 40):
        classes, _ = ec.top_k(scores, coding, k, binary_loss=loss, score_type=score_type)
        for row, got in zip(scores.tolist(), classes.tolist()):
            values, _ = reference.neg_loss(row, coding.tolist(), loss, "lossweighted", score_type)
            assert got == sorted(range(40), key=lambda c: math.inf if math.isnan(values[c]) else -values[c])[:k]


@pytest.mark.parametrize("K", [5, 300])
@pytest.mark.parametrize("loss", ["quadratic", "hamming"])
@pytest.mark.parametrize("bad", [1 + 2**-52, -5e-324])
@pytest.mark.parametrize("design", ["onevsall", "denserandom"])
def test_a_probability_just_outside_is_still_refused(K, loss, bad, design):
    coding = ec.coding_matrix(K, design, rng=0)
    scores = (coding[np.arange(100) % K] + 1) / 2
    scores[77, -2] = bad
    for call in (ec.decode, lambda *arguments, **rule: ec.top_k(*arguments, 2, **rule)):
        with pytest.raises(ValueError, match="row 77"):
            call(scores, coding, binary_loss=loss, score_type="probability")


@pytest.mark.parametrize("loss", ["hinge", "logit", "hamming"])
def test_a_class_whose_errors_lie_together_does_not_win_by_the_scans_cap(loss):
    coding = np.random.default_rng(0).choice([-1, 1], (400, 128), p=[0.8, 0.2])
    coding[:2] = 1
    coding[0, :32] = coding[1, ::5] = -1  # 32 errors in one span, and 26 over all four
    assert ec.decode(np.full((5, 128), 2.0), coding, binary_loss=loss).tolist() == [1] * 5


@pytest.mark.parametrize("decoding", ["lossweighted", "lossbased", "allwein"])
@pytest.mark.parametrize(("loss", "score_type"), RULES[:5] + RULES[6:7])
@pytest.mark.parametrize("zeros", [False, True])
def test_small_losses_that_sixteen_bits_cut_away_do_not_win(zeros, loss, score_type, decoding):
    """Classes 0 and 1 lose a little in each of 100 columns, and class 2 as much in one, to within a bisected tie."""
    rng = np.random.default_rng(0)
    coding = rng.choice([-1, 1], (30, 135))
    coding[:3] = 1
    coding[3:, 110] = -1
    coding[0, :100] = coding[1, 1:101] = coding[2, 101] = -1
    if zeros:
        coding[3:][rng.random((27, 135)) < 0.1] = 0
        coding[2, :101] = 0
        coding[:2, :101] = coding[:2, :101].clip(-1, 0)
        coding[:2, 101] = 0
    decoder = ec.Decoder(coding, binary_loss=loss, score_type=score_type, decoding=decoding)

    def rows_with(small, lone):
        u = np.full((len(small), 135), 4.0)
        u[:, :101] = small[:, None]
        u[:, 101] = lone
        return 1 / (1 + np.exp(-u)) if score_type == "probability" else u

    small = np.geomspace(1e-5, 0.03, 150)
    if zeros:  # the loss itself must be small, and not only the gap between the two signs'
        small = np.r_[small[::2] - 1, np.linspace(-9, 0, 75)]
    low, high = np.full(150, -50.0), np.full(150, 50.0)
    for _ in range(40):
        middle = (low + high) / 2
        values = decoder.neg_loss(rows_with(small, middle))
        low, high = np.where(values[:, 2] > values[:, 0], [middle, high], [low, middle])
    for offset in (0, 1e-3, 0.03):
        scores = np.repeat(rows_with(np.zeros(1) + 4, 4), 3000, axis=0)  # clear rows, so that no path gives up
        scores[5::20] = rows_with(small, low - offset)
        order = np.argsort(-decoder.neg_loss(scores[5::20]), axis=1, kind="stable")
        assert_array_equal(decoder.decode(scores)[5::20], order[:, 0])
        assert_array_equal(decoder.top_k(scores, 1)[0][5::20], order[:, :1])


@pytest.mark.parametrize("decoding", ["lossweighted", "lossbased", "allwein"])
@pytest.mark.parametrize("entries", [(-1, 1), (-1, 0, 1)])
def test_sums_that_overflow_sixteen_bits_do_not_win(entries, decoding):
    rng = np.random.default_rng(0)
    coding = np.c_[rng.choice(entries, (60, 40)), np.ones((60, 8), int)]
    scores = coding[rng.integers(60, size=2000)] + 0.5 * rng.normal(size=(2000, 48))
    scores[::10, 40:] = -np.geomspace(0.1, 100, 200)[:, None]  # against every class
    decoder = ec.Decoder(coding, decoding=decoding)
    order = np.argsort(-decoder.neg_loss(scores), axis=1, kind="stable")
    assert_array_equal(decoder.decode(scores), order[:, 0])
    assert_array_equal(decoder.top_k(scores, 3)[0], order[:, :3])


def test_the_scan_takes_over_from_the_look_up_for_very_many_classes():
    rng, coding = np.random.default_rng(0), ec.coding_matrix(4096, "hadamard", n_learners=30, rng=0)
    scores = np.round(coding[:70] + 2 * rng.normal(size=(70, 30)), 1)
    for classes in (coding, coding[:4095]):
        assert_array_equal(ec.decode(scores, classes), ec.neg_loss(scores, classes).argmax(axis=1))


@pytest.mark.parametrize("K", [33, 40, 800, 1025])
@pytest.mark.parametrize("k", [1, 3, 20])
def test_the_scan_settles_rows_whatever_pads_its_last_block(K, k):
    """Every class is best in one row. In ten more, a word of +1 alone would be far ahead of them all."""
    rng, coding = np.random.default_rng(0), ec.coding_matrix(K, "denserandom", n_learners=60, rng=0)
    scores = np.vstack([coding, np.ones((10, 60))]) + 0.5 * rng.normal(size=(K + 10, 60))
    decoder = ec.Decoder(coding)
    classes, values = np.empty((len(scores), k), np.intp), np.empty((len(scores), k))
    for start in range(0, len(scores), 4):  # so few rows are always scanned
        rows = slice(start, start + 4)
        decoder._plan.kernel.top(decoder._rule.numbers, scores[rows], classes[rows], values[rows], True)
    assert_array_equal(classes, np.argsort(-decoder.neg_loss(scores), axis=1, kind="stable")[:, :k])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("K", [32, 33, 47, 63, 70])
def test_one_vs_all_takes_the_first_of_any_two_equal_scores(K, dtype):
    first, second = np.triu_indices(K)
    scores = (np.eye(K)[first] + np.eye(K)[second] - 3).astype(dtype)
    assert_array_equal(ec.decode(scores, ec.coding_matrix(K, "onevsall")), first)


def test_the_rough_functions_keep_their_bounds():
    x = np.r_[np.linspace(-60, 60, 30_001), np.geomspace(1e-40, 1, 500)]
    got = np.array([_kernels.vector.rough(value) for value in x])
    assert np.abs(got[:, :2] / np.transpose([np.exp(x), np.exp(-x)]) - 1).max() < 1e-4
    assert np.abs(got[:, 2] - np.log1p(np.exp(-np.abs(x)))).max() < 6e-5


@given(
    st.integers(0, 2**32),
    st.sampled_from([2, 3, 7, 32, 33, 47, 130]),
    st.sampled_from(RULES[:5] + RULES[6:7]),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from(["plain", "permuted", "flipped", "mirrored"]),
)
def test_one_vs_all_ranks_as_the_exact_losses_do(seed, K, rule, layout, arrangement):
    rng, (loss, score_type) = np.random.default_rng(seed), rule
    coding = ec.coding_matrix(K, "onevsall") if K > 2 or seed % 2 else np.array([[1, -1], [-1, 1]])
    B, probabilities = coding.shape[1], score_type == "probability"
    coding = coding if arrangement == "plain" else rng.permutation(coding)
    coding = coding * {"flipped": rng.choice([-1, 1], B), "mirrored": -1}.get(arrangement, 1)
    cells = [0, 0.25, 0.5, 1] if probabilities else [0, 1e-40, -1e-30, 1e-20, 2, 2, -3]
    cells += [1e-40, 1e-30] if probabilities and arrangement != "flipped" else []
    scores = rng.choice(rng.choice(cells, 3), (20, B))
    scores[:4, 1:][rng.random((4, B - 1)) < 0.3] = np.nan
    scores = LAYOUTS[layout](scores.astype(np.float32 if seed % 3 else np.float64))
    options = {"binary_loss": loss, "score_type": score_type, "decoding": ["lossweighted", "allwein"][seed % 2]}
    with mp.workprec(400):
        g = reference.BINARY_LOSSES[loss]
        losses = {}
        for s in np.unique(scores[~np.isnan(scores)]).tolist():
            u = 2 * mp.mpf(s) - 1 if probabilities else mp.mpf(s)
            losses[s] = {1: int(g(u) * 2**300), -1: int(g(-u) * 2**300)}  # whole numbers add up in any order
    rows = scores.tolist()[: 20 if K < 40 else 6]
    totals = [[sum(losses[s][m] for s, m in zip(row, word) if s == s) for word in coding.tolist()] for row in rows]
    order = np.array([sorted(range(K), key=lambda k: (row[k] - min(row) + 2**20) >> 30) for row in totals])
    assert_array_equal(ec.decode(scores, coding, **options)[: len(rows)], order[:, 0])
    assert_array_equal(ec.top_k(scores, coding, K, **options)[0][: len(rows)], order)


@pytest.mark.parametrize("K", [3, 40])
def test_one_vs_all_at_the_extremes(K):
    coding, rest = ec.coding_matrix(K, "onevsall"), K - 3
    assert ec.decode([[1e-40, 1e-20, 1e-30] + [0] * rest], coding, score_type="probability") == 1
    assert ec.ecoc_loss([1], [[800, 900, 0] + [0] * rest], coding, binary_loss="exponential", classes=range(K)) == 0
    assert ec.decode([[-np.inf, -1, -np.inf] + [-2] * rest], coding, binary_loss="linear") == 1
    assert ec.decode([1e-20, -1e-20, 0], [[-1], [1]]).tolist() == [1, 0, 0]
    for row, message in [
        ([np.inf, np.inf] + [0] * (K - 2), "no class"),
        ([-np.inf] * K, "no class"),
        ([np.nan] * K, "NaN"),
    ]:
        with pytest.raises(ValueError, match=f"row 1: .*{message}"):
            ec.decode([[-1] * K, row], coding)


@pytest.mark.parametrize("coding", [[[1, 1], [1, -1]], [[1, 1, 1, 1], [1, -1, 1, -1], [-1, 1, 1, 1], [-1, -1, -1, 1]]])
def test_another_square_code_is_not_taken_for_one_vs_all(coding):
    scores = np.random.default_rng(0).normal(size=(200, len(coding)))
    assert_array_equal(ec.decode(scores, coding), ec.neg_loss(scores, coding).argmax(axis=1))
