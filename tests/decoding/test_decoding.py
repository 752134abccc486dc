import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.svm import SVC

import ecocloss as ec

import shared
from awkward import CONTAINERS

OVO = ec.coding_matrix(3)
NAN, INF = math.nan, math.inf


def test_margins_break_a_voting_tie():
    s = [[0.1, -0.9, 0.2]]
    assert_allclose(ec.neg_loss(s, OVO), [[-0.7, -0.475, -0.325]])
    assert ec.decode(s, OVO) == 2
    assert ec.neg_loss(s, OVO, binary_loss="hamming").tolist() == [[-0.5] * 3]
    assert ec.decode(s, OVO, binary_loss="Hamming") == 0


def test_a_row_does_not_depend_on_its_batch():
    for batch in ([[1, 1, 0.5]], [[1, 1, 0.5], [100, -100, 100]]):
        assert ec.neg_loss(batch, OVO)[0].tolist() == [0, -0.625, -0.875]


def test_probabilities_are_thresholded_at_a_half():
    assert_allclose(ec.neg_loss([0.2], [[1], [-1]], score_type="probability"), [[-1.28, -0.08]])
    assert ec.neg_loss([0.2], [[1], [-1]], score_type="probability", binary_loss="hamming").tolist() == [[-1, 0]]


def test_a_zero_entry_never_touches_its_score():
    got = ec.neg_loss([[-800, 1, -1]], OVO, binary_loss="exponential")[0]
    assert got[0] == -INF
    assert got[2] == pytest.approx(-(math.e + 1 / math.e) / 4, rel=1e-15)


def test_abstentions():
    s = [[2.0, 2, 2], [NAN, NAN, -1], [NAN, NAN, NAN]]
    assert_array_equal(ec.neg_loss(s, OVO, decoding="allwein")[1:], [[NAN, -1, 0], [NAN] * 3])
    assert ec.decode(s, OVO, prior={0: 1, 1: 5, 2: 1}).tolist() == [0, 2, 1]
    assert ec.decode(s, OVO, prior="uniform")[2] == 0
    assert ec.ecoc_loss([0, 2, 1], s, OVO, prior=[1, 5, 1]) == 0
    assert ec.ecoc_loss([0, 2, 1], s, OVO, sample_weight=[1, 1, 0]) == 0
    for call in (
        lambda: ec.decode(s, OVO),
        lambda: ec.ecoc_loss([0, 1, 2], s, OVO),
        lambda: ec.ecoc_loss([0, 1, 2], s, OVO, loss_fun=max),
    ):
        with pytest.raises(ValueError, match="row 2: .*prior="):
            call()


@pytest.mark.parametrize(
    ("row", "loss"), [([-INF, INF, -INF], "hinge"), ([-800, 800, -800], "exponential"), ([INF, -INF, 1], "linear")]
)
@pytest.mark.parametrize("workers", [1, 2])
def test_nothing_is_guessed_after_overflow(row, loss, workers):
    scores = np.full((100_000, 3), 2.0)
    scores[70_001] = row
    options = {"binary_loss": loss, "prior": "uniform", "workers": workers}
    with pytest.raises(ValueError, match="row 70001: no class"):
        ec.decode(scores, OVO, **options)
    with pytest.raises(ValueError, match="row 70001: no class"):
        ec.ecoc_loss(np.arange(100_000) % 3, scores, OVO, **options)


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_gives_the_same_bits_and_is_left_alone(container):
    scores = np.random.default_rng(0).normal(size=(40, 3))
    scores[3, 1] = NAN
    held, expected = CONTAINERS[container](scores.copy()), ec.neg_loss(scores, OVO)
    for _ in range(2):
        got = ec.neg_loss(held, CONTAINERS[container](OVO.astype(float)))
        assert type(got) is np.ndarray
        assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "f4"])
def test_any_real_dtype(dtype):
    assert ec.neg_loss(np.array([[1, 1, 0]], dtype), OVO, score_type="decision").tolist() == [[0, -0.75, -0.75]]


def test_memory_mapped(tmp_path):
    scores = np.random.default_rng(0).normal(size=(50, 3))
    np.save(tmp_path / "s.npy", scores)
    assert_array_equal(ec.decode(np.load(tmp_path / "s.npy", mmap_mode="r"), OVO), ec.decode(scores, OVO))


def test_paths_and_empty_input():
    path, y = np.random.default_rng(0).normal(size=(4, 30, 3)), np.arange(30) % 3
    assert_array_equal(ec.neg_loss(path, OVO), [ec.neg_loss(s, OVO) for s in path])
    assert_array_equal(ec.decode(path, OVO), [ec.decode(s, OVO) for s in path])
    for loss_fun in ("classiferror", lambda C, S, W, cost: W @ S[C]):
        assert_array_equal(
            ec.ecoc_loss(y, path, OVO, loss_fun=loss_fun), [ec.ecoc_loss(y, s, OVO, loss_fun=loss_fun) for s in path]
        )
    assert ec.neg_loss(path[:, :0], OVO).shape == (4, 0, 3)
    assert ec.neg_loss(path[0, :0], OVO).shape == (0, 3)
    assert ec.decode([], OVO).shape == (0,)
    with pytest.raises(ValueError, match="no row has any weight"):
        ec.ecoc_loss([], path[0, :0], OVO)


def test_ecoc_loss_is_the_loss_of_the_negated_losses():
    rng = np.random.default_rng(0)
    scores, y = rng.normal(size=(200, 3)), rng.choice(list("abc"), 200)
    options = {
        "loss_fun": "classifcost",
        "classes": list("cab"),
        "sample_weight": rng.random(200),
        "prior": [1, 2, 3],
        "cost": rng.random((3, 3)),
    }
    assert ec.ecoc_loss(y, scores, OVO, **options) == ec.classification_loss(y, ec.neg_loss(scores, OVO), **options)


def test_a_callable_binary_loss():
    def hinge(M, s):
        assert (M.dtype, M.tolist(), s.shape) == (np.float64, OVO.tolist(), (3,))
        return (np.abs(M) * np.maximum(0, 1 - M * s)).sum(axis=1) / 4

    scores = np.random.default_rng(0).normal(size=(300, 3))
    assert_allclose(ec.neg_loss(scores, OVO, binary_loss=hinge), ec.neg_loss(scores, OVO))
    assert_array_equal(ec.decode(scores, OVO, binary_loss=hinge), ec.decode(scores, OVO))


def test_scores_that_look_like_probabilities_need_a_score_type():
    scores, coding = np.random.default_rng(0).random((32, 1)), [[-1], [1]]
    for call in (
        lambda: ec.decode(scores, coding),
        lambda: ec.neg_loss(scores.reshape(2, 16, 1), coding),
        lambda: ec.decode(scores.round().astype(int), coding, binary_loss="hamming"),
        lambda: ec.ecoc_loss([0, 1] * 16, scores, coding),
        lambda: ec.decode(np.r_[scores[:8], np.full((100_000, 1), NAN), scores[8:]], coding, prior=[1, 2], workers=2),
    ):
        with pytest.raises(ValueError, match="score_type='probability'"):
            call()
    assert ec.decode(scores, coding, score_type="decision").all()
    assert ec.decode(scores[:31], coding).all()
    assert np.isnan(ec.neg_loss(np.append(scores[:31], NAN), coding)).sum() == 2
    assert ec.decode(np.append(np.tile(scores, 10_000), -1), coding).sum() == 320_000


def test_decision_scores_that_happen_to_lie_in_the_unit_interval_are_decoded():
    coding = ec.coding_matrix(4)
    assert ec.decode([[0.9, 0.8, 0.7, 0.1, 0.2, 0.3]], coding).tolist() == [0]
    for constant in (0, 0.5, 1):
        assert not ec.decode(np.full((32, 6), constant), coding).any()
    untrained = np.random.default_rng(0).uniform(0, 0.01, (32, 6))
    for loss in ("hinge", "exponential", "binodeviance", "logit", "linear"):
        expected = ec.neg_loss(untrained, coding, binary_loss=loss, score_type="decision")
        assert_array_equal(ec.neg_loss(untrained, coding, binary_loss=loss), expected)


def test_a_stored_decoder_knows_whether_its_loss_was_named():
    scores = np.random.default_rng(0).random((32, 3))
    default = pickle.loads(pickle.dumps(ec.Decoder(OVO)))
    named = pickle.loads(pickle.dumps(ec.Decoder(OVO, binary_loss="hinge")))
    assert default.binary_loss == named.binary_loss == "hinge"
    assert len(named.decode(scores)) == 32
    with pytest.raises(ValueError, match="score_type='probability'"):
        default.decode(scores)
    total = ec.LossAccumulator(range(3), decoder=default).update([0], [[2, 2, 2]])
    assert total.merge(ec.LossAccumulator(range(3), decoder=named)).result() == 0


def test_one_row_of_probabilities_or_of_bits_needs_a_score_type():
    coding = ec.coding_matrix(10, "onevsall")
    row = np.where(coding[[7]] > 0, 0.95, 0.05)
    for scores in (row, row > 0.5):
        with pytest.raises(ValueError, match="score_type='probability'"):
            ec.decode(scores, coding)
        assert ec.decode(scores, coding, score_type="probability") == [7]
    for bits in ([[False]], np.array([[True]], object), np.ma.array([[True]])):
        with pytest.raises(ValueError, match="score_type='probability'"):
            ec.Decoder([[-1], [1]]).neg_loss(bits)


def test_a_decoder_is_immutable_and_pickles():
    coding = OVO.copy()
    decoder = ec.Decoder(coding, binary_loss="logit", decoding="allwein")
    before = decoder.neg_loss([[1, 2, 3]])
    coding[:] = 0
    assert_array_equal(pickle.loads(pickle.dumps(decoder)).neg_loss([[1, 2, 3]]), before)
    assert "3 classes, 3 learners, binary_loss='logit'" in repr(decoder)
    with pytest.raises(AttributeError, match="immutable"):
        decoder.decoding = "lossbased"
    with pytest.raises(ValueError, match="read-only"):
        decoder.coding[0, 0] = 0


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (np.ones((3, 5)), {}, "transpose of scores"),
        (np.ones((5, 4)), {}, r"shape \(n, 3\).*got \(5, 4\)"),
        (np.ones(3), {}, r"scores\[None\]"),
        (np.ones((1, 1, 1, 3)), {}, "shape"),
        (None, {}, "shape"),
        (np.ones((1, 3), complex), {}, "scores must hold real numbers, got complex"),
        (np.array([["1", "2", "3"]]), {}, "scores must hold real numbers, got text"),
        ([[1, "2", 3]], {}, "scores must hold real numbers, got '2'"),
        ([[1, 10**400, 3]], {}, "too large"),
        (np.ones((1, 3), "m8[s]"), {}, "real numbers"),
        ([[0, 1, 0], [0, 1.5, 0]], {"score_type": "probability"}, r"row 1: .*\[0, 1\], got 1.5 in column 1"),
        (np.array([[0, -0.1, 0]]), {"binary_loss": "quadratic"}, "row 0: .*got -0.1"),
        ([[0, 2, 0]], {"binary_loss": max, "score_type": "probability"}, "got 2.0"),
        ([[1, 2, 3]], {"binary_loss": "square"}, "'hinge', .*'quadratic' or a callable"),
        ([[1, 2, 3]], {"binary_loss": 3}, "binary_loss must be one of"),
        ([[1, 2, 3]], {"decoding": "vote"}, "'lossweighted', 'lossbased', 'allwein'"),
        ([[1, 2, 3]], {"score_type": "odds"}, "'decision', 'probability'"),
        ([[1, 2, 3]], {"binary_loss": "hinge", "score_type": "probability"}, "needs score_type='decision'"),
        ([[1, 2, 3]], {"binary_loss": "quadratic", "score_type": "decision"}, "needs score_type='probability'"),
        ([[1, 2, 3]], {"binary_loss": max, "decoding": "lossbased"}, "own aggregating"),
        ([[1, 2, 3]], {"binary_loss": lambda M, s: 1.0}, r"must return shape \(3,\)"),
        ([[1, 2, 3]], {"binary_loss": lambda M, s: s * NAN}, "NaN for finite scores"),
        ([[1, 2, 3]], {"prior": "empirical"}, "needs labels"),
        (np.ones((1, 3)), {"workers": 0}, "workers must be at least 1"),
        (np.ones((1, 3)), {"workers": 1.0}, "workers must be an integer"),
    ],
)
def test_bad_input(scores, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.decode(scores, OVO, **options)


def test_a_binary_loss_given_as_loss_fun_is_pointed_to_its_place():
    with pytest.raises(ValueError, match="binary_loss="):
        ec.ecoc_loss([0, 1, 2], np.eye(3), OVO, loss_fun="hinge")


@pytest.mark.parametrize("name", ["digits", "letter"])
def test_hamming_decoding_reproduces_svc_on_real_data_ties_included(name):
    if name == "digits":
        X, y = load_digits(return_X_y=True)
        X, y, test = X[:300], y[:300], X[300:]
    else:
        train, test = shared.split(name)
        X, y, test = train.iloc[:2000, :-1], train["label"][:2000], test.iloc[:, :-1]
    svc = SVC(decision_function_shape="ovo").fit(X, y)
    decoder, scores = (
        ec.Decoder(ec.coding_matrix(len(svc.classes_)), binary_loss="hamming"),
        svc.decision_function(test),
    )
    top = np.sort(decoder.neg_loss(scores))
    assert (top[:, -1] == top[:, -2]).any()
    assert_array_equal(svc.classes_[decoder.decode(scores)], svc.predict(test))
