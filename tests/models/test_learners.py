"""The built-in solvers against scikit-learn's."""

import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import ecocloss as ec
from ecocloss._models.learners.kernel.kernel_fits import KernelTrainer
from ecocloss._models.learners.linear import conditioning
from ecocloss._models.learners.linear.linear_fits import LinearTrainer

import shared


def pair(name):
    rng = np.random.default_rng(0)
    if name in ("vowel", "letter"):
        frame = shared.table(name)
        frame = frame[frame["label"].isin(["hid", "hId", "O", "Q"])]
        return frame.iloc[:, :-1].to_numpy(float), frame["label"].isin(["hid", "O"]).to_numpy()
    X, y = ec.datasets.load_iris()
    return {
        "iris": (X[50:], y[50:] == "virginica"),
        "separable": (X[:100], y[:100] == "setosa"),
        "duplicated": (np.hstack([X[50:], X[50:], np.ones((100, 1))]), y[50:] == "virginica"),
        "wide": (rng.normal(size=(30, 200)), np.arange(30) % 2 == 0),
        "noise": (rng.normal(size=(60, 8)), rng.random(60) < 0.4),
        "two rows": (np.array([[0.0], [2.0]]), np.array([False, True])),
        "same rows": (np.ones((6, 2)), np.arange(6) < 2),
    }[name]


PAIRS = ["iris", "separable", "duplicated", "wide", "noise", "two rows", "same rows", "vowel", "letter"]


def hinge_objective(X, y, c, coef, intercept):
    return coef @ coef / 2 + (c * np.maximum(0, 1 - np.where(y, 1, -1) * (X @ coef + intercept))).sum()


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("C", [0.01, 1, 10])
def test_the_svm_is_no_worse_than_libsvm(name, C):
    X, y = pair(name)
    w = np.random.default_rng(0).random(len(y)) + 0.5
    w /= w.mean()
    (ours,) = ec.fit_ecoc(X, y, learner=ec.LinearSVM(C=C), sample_weight=7 * w).learners
    peer = SVC(kernel="linear", C=C, tol=1e-8).fit(X, y, sample_weight=w)
    best = hinge_objective(X, y, C * w, peer.coef_[0], peer.intercept_[0])
    assert hinge_objective(X, y, C * w, ours.coef, ours.intercept) <= best * (1 + 1e-10)


def test_a_bias_that_is_not_unique_is_libsvms(iris):
    X, y = iris[0][50:], iris[1][50:]
    (ours,) = ec.fit_ecoc(X, y, learner=ec.LinearSVM(C=0.001)).learners
    assert ours.intercept == pytest.approx(SVC(kernel="linear", C=0.001, tol=1e-10).fit(X, y).intercept_[0], abs=1e-5)


@pytest.mark.parametrize("name", PAIRS)
def test_logistic_matches_scikit_learn(name):
    X, y = pair(name)
    model = ec.fit_ecoc(X, y, learner=ec.LinearLogistic())
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(model.learners[0].coef, peer.coef_[0], atol=1e-7)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("learner", [ec.LinearSVM, ec.LinearLogistic])
@pytest.mark.parametrize("name", ["iris", "separable", "duplicated", "wide", "noise"])
def test_converges_whatever_the_scales_and_offsets(learner, name):
    X, y = pair(name)
    X = np.round(X * 64) / 64  # so that the shift is exact
    plain = ec.fit_ecoc(X, y, learner=learner()).binary_scores(X)
    assert_allclose(ec.fit_ecoc(X + 2**30, y, learner=learner()).binary_scores(X + 2**30), plain, atol=1e-5)
    for size in (1e-8, 1e8):  # the same problem, with the penalty scaled to match
        scaled = ec.fit_ecoc(X * size, y, learner=learner(lambdas=size**2 / len(y)))
        assert_allclose(scaled.binary_scores(X * size), plain, atol=1e-5)
    for scales in (np.geomspace(1e-8, 1e8, X.shape[1]), 1e9, 1e-9):  # would be refused if it stopped short
        assert ec.fit_ecoc(X * scales, y, learner=learner()).loss(X * scales, y) <= 0.5
    standard = ec.fit_ecoc(X, y, learner=learner(standardize=True)).binary_scores(X)
    for changed in (X * 1e200, X * 1e-200):
        assert_allclose(
            ec.fit_ecoc(changed, y, learner=learner(standardize=True)).binary_scores(changed), standard, atol=1e-5
        )


@pytest.mark.parametrize("learner", [ec.LinearSVM, ec.LinearLogistic])
@pytest.mark.parametrize("seed", range(3))
def test_wild_cells_give_the_optimum_or_a_refusal_whose_advice_works(learner, seed):
    rng, y = np.random.default_rng(seed), np.arange(100) % 2
    X = np.where(rng.random((100, 150)) < 0.02, 1e20, rng.normal(size=(100, 150)))
    try:
        model = ec.fit_ecoc(X, y, learner=learner())
    except ValueError as error:
        assert re.search(r"column \d+ reaches 1e\+20.*standardize=True", str(error))  # noqa: PT017
        X = np.where(X == 1e20, np.nan, X)
        model = ec.fit_ecoc(X, y, learner=learner(standardize=True))
    assert model.loss(X, y) == 0


def test_a_path_of_c_is_its_points(iris):
    path = ec.fit_ecoc(*iris, learner=ec.LinearSVM(C=[1, 0.01, 100])).binary_scores(iris[0])
    for scores, C in zip(path, [1, 0.01, 100]):
        assert_allclose(scores, ec.fit_ecoc(*iris, learner=ec.LinearSVM(C=C)).binary_scores(iris[0]), atol=1e-7)


@pytest.mark.parametrize("learner", [ec.LinearSVM, ec.LinearLogistic])
@pytest.mark.parametrize("fit_posterior", [False, True])
def test_a_path_is_its_points_in_the_order_given(learner, fit_posterior, iris):
    X, y = iris
    lambdas = [0.1, 10, 0.001]
    path, *points = (
        ec.fit_ecoc(X, y, learner=learner(lambdas=each, standardize=True), fit_posterior=fit_posterior)
        for each in [lambdas, *lambdas]
    )
    calls = [
        lambda m: m.loss(X, y),
        lambda m: m.edge(X, y),
        lambda m: m.margin(X, y),
        lambda m: m.neg_loss(X),
        lambda m: m.binary_scores(X),
        lambda m: m.predict(X) == y,
        lambda m: m.learners[1].coef,
    ]
    for call in calls + [lambda m: m.predict_proba(X)] * fit_posterior:
        assert_allclose(call(path), [call(point) for point in points], atol=1e-7, strict=True)
    assert ec.fit_ecoc(X, y, learner=learner(lambdas=[0.1])).loss(X, y).shape == (1,)
    assert "a path of 3" in repr(path)


def test_what_would_be_too_large_when_dense_is_refused_with_a_way_that_works():
    y = np.arange(20_000) % 2
    with pytest.raises(ValueError, match="too large.*sparse matrix"):
        ec.fit_ecoc({"id": pd.Categorical(np.arange(20_000))}, y)
    for kernel in ("gaussian", "linear"):
        with pytest.raises(ValueError, match="20000 rows by 20000 coded columns is too large"):
            ec.fit_ecoc({"id": pd.Categorical(np.arange(20_000))}, y, learner=ec.KernelSVM(kernel=kernel))
    with pytest.raises(ValueError, match="4950 learners of 60000 coefficients.*sparse matrix"):
        ec.fit_ecoc(np.broadcast_to(1.0, (100, 60_000)), np.arange(100))
    X = sparse.eye_array(20_000, format="csr")
    assert ec.fit_ecoc(X, y).loss(X, y) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"C": 1, "lambdas": 1}, "not both"),
        ({"C": 0}, "C must be positive"),
        ({"C": [[1, 2]]}, "a number or a non-empty sequence"),
        ({"lambdas": []}, "non-empty"),
        ({"lambdas": [1, np.inf]}, "finite"),
        ({"standardize": "no"}, "True or False"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.LinearSVM(**options)


@pytest.mark.parametrize("span", [10**6, 10**9])
def test_the_gap_between_two_timestamps_is_found(span):
    rng = np.random.default_rng(0)
    start, wait = 1.7e9 + rng.integers(span, size=500), rng.integers(10, size=500)
    X, y = np.c_[start, start + wait], wait >= 5
    assert_allclose(ec.fit_ecoc(X, y).learners[0].coef, [-2, 2], rtol=1e-4)
    assert ec.fit_ecoc(X, y, learner=ec.LinearLogistic()).loss(X, y) == 0


@pytest.mark.parametrize("learner", [ec.LinearSVM(), ec.LinearLogistic()])
@pytest.mark.parametrize("sentinel", [999_999_999, 1e20, 9.97e36])
def test_a_wild_cell_on_its_own_side_changes_nothing(learner, sentinel):
    X, y = pair("iris")
    (wild,) = ec.fit_ecoc(np.r_[X, [[6, 3, sentinel, 1.4]]], np.r_[y, True], learner=learner).learners
    assert_allclose(wild.coef, ec.fit_ecoc(X, y, learner=learner).learners[0].coef, atol=1e-6)


def test_rounding_noise_in_place_of_zeros_changes_nothing():
    X, y = pair("noise")
    noisy, clean = (ec.fit_ecoc(np.where(X > 0.7, X, size * X), y).learners[0].coef for size in (1e-17, 0))
    assert_allclose(noisy, clean, atol=1e-6)


def test_a_wild_cell_does_not_reach_the_learners_that_never_saw_it(iris):
    X, y = iris
    before = ec.fit_ecoc(X, y, learner=ec.LinearSVM(standardize=True)).binary_scores(X[50:])
    X[0, 2] = 1e20
    after = ec.fit_ecoc(X, y, learner=ec.LinearSVM(standardize=True)).binary_scores(X[50:])
    assert_allclose(after[:, 2], before[:, 2], atol=1e-9)


def test_what_float64_cannot_solve_is_refused():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((100, 150)) < 0.02, 1e20, rng.normal(size=(100, 150)))
    X[0, 7] = 1e21
    with pytest.raises(ValueError, match=r"optimum cannot be found.*column 7 reaches 1e\+21"):
        ec.fit_ecoc(X, np.arange(100) % 2)
    with pytest.raises(ValueError, match="column 1 of X spans"):
        ec.fit_ecoc([[0, -1e308], [1, 1e308]], [0, 1])


def awkward_sparse(n, p):
    """Columns of three sizes, an offset, a constant, an empty column, gaps, and repeated and empty rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.1) * rng.choice([1e-4, 1, 1e3], p, p=[0.4, 0.58, 0.02])
    X[1], X[2], X[3] = X[0], 0, 0
    X[rng.random((n, p)) < 0.005] = np.nan
    X[:, 0], X[:, 1], X[:, 2], X[:, 3] = 1e4 + rng.normal(size=n), 0.1, np.nan, 0
    return X, np.arange(n) % 3, rng.random(n) + 0.1


@pytest.mark.parametrize("learner", [ec.LinearSVM, ec.LinearLogistic])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", [(45, 600), (150, 12)])
@pytest.mark.parametrize("lambdas", [None, [0.01, 1]])
def test_sparse_data_gives_the_dense_result(learner, standardize, shape, lambdas):
    X, y, w = awkward_sparse(*shape)
    options = {"learner": learner(standardize=standardize, lambdas=lambdas), "sample_weight": w}
    dense, thin = ec.fit_ecoc(X, y, **options), ec.fit_ecoc(sparse.csr_array(X), y, **options)
    for ours, theirs in zip(thin.learners, dense.learners):
        assert_allclose(ours.coef, theirs.coef, atol=1e-6)
        assert_allclose([ours.mean, ours.scale], [theirs.mean, theirs.scale], rtol=1e-10)
    assert_allclose(thin.binary_scores(sparse.csr_array(X)), thin.binary_scores(X), atol=1e-9)
    seen = y < 2  # by the first learner
    assert_allclose(thin.binary_scores(X[seen])[..., 0], dense.binary_scores(X[seen])[..., 0], atol=1e-5)


@pytest.mark.parametrize("learner", [ec.LinearSVM(), ec.LinearLogistic(standardize=True)])
def test_wide_sparse_data_is_never_dense(learner):
    rng, n, p = np.random.default_rng(0), 300, 100_000
    X = sparse.csr_array((rng.random(n * 200), (np.arange(n).repeat(200), rng.integers(1, p, size=n * 200))), (n, p))
    X += sparse.csr_array((np.full(n, np.nan), (np.arange(n), np.zeros(n, int))), (n, p))
    y = np.arange(n) % 2
    tracemalloc.start()
    loss = ec.fit_ecoc(X, y, learner=learner).loss(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert loss == 0
    assert peak < 8 * n * p / 5


@pytest.mark.parametrize("name", ["iris", "duplicated", "wide", "noise"])
@pytest.mark.parametrize("work", [1, 1 << 32])
def test_the_last_resort_finds_the_same_optimum_whole_or_in_pieces(name, work, monkeypatch):
    monkeypatch.setattr(conditioning, "_WORK", work)
    X, y = pair(name)
    for learner in (ec.LinearSVM(), ec.LinearLogistic()):
        coef, _ = conditioning.fit_with_care(X, np.where(y, 1.0, -1.0), np.ones(len(y)), learner.loss)
        assert_allclose(coef, ec.fit_ecoc(X, y, learner=learner, coding=[[-1], [1]]).learners[0].coef, atol=1e-6)


def test_a_last_resort_that_stops_short_gives_nothing(monkeypatch):
    monkeypatch.setattr(conditioning, "_MAX_STEPS", 2)
    X, y = pair("iris")
    assert conditioning.fit_with_care(X, np.where(y, 1.0, -1.0), np.ones(len(y)), "hinge") is None


@pytest.mark.parametrize("learner", [ec.LinearSVM(), ec.LinearLogistic()])
@pytest.mark.parametrize("p", [100, 129, 600])
@pytest.mark.parametrize("unit", [1e-3, 1e-7])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_small_cells_still_get_their_coefficients(learner, p, unit, layout):
    """So strong a penalty leaves the difference of the classes' means, though no slopes at all are nearly as good."""
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    X = unit * (rng.random((2000, p)) < 0.05 + 0.04 * np.outer(y, np.arange(p) % 2)) * rng.random((2000, p)) / p**0.5
    model = ec.fit_ecoc(layout(X), y, learner=learner, coding=[[-1], [1]])
    direction = (2 * y - 1) @ X / (2 if learner.gives_log_odds else 1)
    assert_allclose(model.learners[0].coef, direction, atol=1e-3 * np.abs(direction).max())


def test_c_is_the_inverse_of_lambda_times_the_rows(iris):
    for penalty in ("ridge", "lasso"):
        by_c = ec.fit_ecoc(*iris, learner=ec.LinearLogistic(C=[4, 0.5], penalty=penalty))
        by_lambda = ec.fit_ecoc(*iris, learner=ec.LinearLogistic(lambdas=[1 / 400, 1 / 50], penalty=penalty))
        assert_allclose(by_c.bank.coef, by_lambda.bank.coef, atol=1e-7)
    with pytest.raises(ValueError, match="not both"):
        ec.LinearLogistic(C=1, lambdas=1)
    with pytest.raises(ValueError, match="'ridge', 'lasso'"):
        ec.LinearLogistic(penalty="l1")
    assert repr(ec.LinearLogistic(C=2)) == "LinearLogistic(C=2.0, lambdas=None, standardize=False)"


def assert_lasso_optimum(X, y, v, strength, learner):
    """No column pulls more than lambda, those in use pull just that, and the bias is free."""
    X = (X - learner.mean) / learner.scale
    pulls = v * (y - expit(X @ learner.coef + learner.intercept))
    slopes = pulls @ (X - X.mean(axis=0)) / strength
    assert abs(pulls.sum()) < 1e-8
    assert np.abs(slopes).max() < 1 + 1e-4
    assert_allclose(slopes[learner.coef != 0], np.sign(learner.coef[learner.coef != 0]), atol=1e-4)


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_each_point_of_a_lasso_path_is_the_optimum_with_exact_zeros(name, standardize, layout):
    X, y = pair(name)
    w = np.random.default_rng(0).random(len(y)) + 0.5
    lambdas = [0.05, 100, 0.001]
    learner = ec.LinearLogistic(lambdas=lambdas, penalty="lasso", standardize=standardize)
    path = ec.fit_ecoc(layout(X), y, learner=learner, sample_weight=w, coding=[[-1], [1]])
    for point, strength in enumerate(lambdas):
        assert_lasso_optimum(X, y, w / w.sum(), strength, path.select(point).learners[0])
    assert not path.learners[0].coef[1].any()


@pytest.mark.parametrize("shape", [(200, 60), (30, 300)])
def test_the_lasso_copes_with_columns_that_are_much_alike(shape):
    y = np.arange(shape[0]) % 2
    spectra = (np.random.default_rng(0).normal(size=shape) + 0.2 * y[:, None]).cumsum(axis=1).cumsum(axis=1)
    model = ec.fit_ecoc(spectra, y, learner=ec.LinearLogistic(lambdas=1e-3, penalty="lasso"), coding=[[-1], [1]])
    assert_lasso_optimum(spectra, y, 1 / len(y), 1e-3, model.learners[0])


@pytest.mark.parametrize(
    "learner", [ec.LinearSVM(), ec.LinearLogistic(penalty="lasso"), ec.KernelSVM(standardize=True)]
)
def test_the_size_of_a_batch_changes_nothing(learner, monkeypatch):
    rng = np.random.default_rng(0)
    y = np.arange(200) % 6
    X = rng.normal(size=(6, 3))[y] + rng.normal(size=(200, 3))
    options = {"learner": learner, "fit_posterior": "softmax", "cost": rng.random((6, 6)) * (1 - np.eye(6))}
    together = ec.fit_ecoc(X, y, **options)
    for trainer in (LinearTrainer, KernelTrainer):
        monkeypatch.setattr(trainer, "batch_size", lambda *_: 1)
    alone = ec.fit_ecoc(X, y, **options)
    assert_allclose(alone.neg_loss(X), together.neg_loss(X), atol=1e-4)
    assert_allclose(alone.predict_proba(X), together.predict_proba(X), atol=1e-9)


def test_an_svm_whose_optimum_is_constant_is_exactly_so():
    X = np.random.default_rng(0).normal(size=(300, 3))
    (learner,) = ec.fit_ecoc(X, np.arange(300) % 6 == 0, coding=[[-1], [1]]).learners
    assert not learner.coef.any()
    assert learner.intercept == -1
