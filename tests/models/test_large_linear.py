"""The linear solvers for sparse data and for many columns, against the exact ones."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

import ecocloss as ec
from ecocloss._kernels.scalar import SparseRows
from ecocloss._models.learners.linear import methods, solve
from ecocloss._models.learners.linear.ascent import CoordinateAscent
from ecocloss._models.learners.linear.by_pairs import ByPairs
from ecocloss._models.learners.linear.conjugate import TruncatedNewton

import shared

learners = pytest.mark.parametrize("learner", [ec.LinearSVM, ec.LinearLogistic])


def documents(n, p, K=2, seed=0, words=12):
    """Rows of length 1, whose words are partly common and partly their class's."""
    rng, y = np.random.default_rng(seed), np.arange(n) % K
    columns = (rng.zipf(1.3, (n, words)) + y[:, None] * 7 * (rng.random((n, words)) < 0.4)) % p
    return sparse.csr_array((np.full(n * words, words**-0.5), (np.arange(n).repeat(words), columns.ravel())), (n, p)), y


def rows_of(X):
    X = sparse.csr_array(X)
    return SparseRows(X.indptr.astype(np.intp), X.indices.astype(np.int32), X.data, X.shape[1])


def objective(X, signs, c, plane, logistic):
    margins = signs * (X @ plane.coef + plane.intercept)
    return plane.coef @ plane.coef / 2 + c @ (np.logaddexp(0, -margins) if logistic else np.maximum(1 - margins, 0))


METHODS = {
    "ascent": lambda X, signs: CoordinateAscent(rows_of(X), signs),
    "sparse pairs": lambda X, signs: ByPairs(rows_of(X), signs, 10**7),
    "dense pairs": lambda X, signs: ByPairs(X, signs, 10**7),
    "sparse logistic": lambda X, signs: TruncatedNewton(rows_of(X), signs, 20_000),
    "dense logistic": lambda X, signs: TruncatedNewton(X, signs, 20_000),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # as solve() does
@pytest.mark.parametrize("name", METHODS)
@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([40, 300]),
    C=st.sampled_from([0.02, 0.3, 3]),
    twist=st.sampled_from(["plain", "weights", "duplicates", "a large column", "few positives"]),
)
def test_each_method_reaches_its_certified_gap_on_a_path(name, seed, n, C, twist):
    (X, y), rng, logistic = documents(n, 80, seed=seed), np.random.default_rng(seed), "logistic" in name
    X, signs, c = X.toarray(), 2.0 * y - 1, np.full(n, C, float)
    if twist == "weights":
        c *= np.exp(rng.normal(size=n))
    if twist == "duplicates":
        X[: n // 2] = X[n // 2 :][::-1]
    if twist == "a large column":
        X[:, 5] = 30 * rng.normal(size=n)
    if twist == "few positives":
        signs[8:] = -1
    method = METHODS[name](X, signs)
    for weights in (c / 3, c):
        least = objective(
            X, signs, weights, solve._exact(X, signs, solve.Objective(logistic, None)).solve(weights), logistic
        )
        assert objective(X, signs, weights, method.solve(weights), logistic) <= least * (1 + 1e-4)


def test_where_the_ascent_gives_up_another_method_takes_over():
    X, y = documents(400, 3000)
    X = sparse.hstack([X, np.random.default_rng(0).normal(y, size=(1, 400)).T * 1e4]).tocsr()
    learner = ec.LinearSVM(C=[1e-6, 1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CoordinateAscent, "solve", lambda *_: None)
        scores = ec.fit_ecoc(X, y, learner=learner).binary_scores(X)
    assert_allclose(scores, ec.fit_ecoc(X, y, learner=learner).binary_scores(X), atol=0.02)


@pytest.mark.parametrize("error", [0.003, 0.1])
def test_no_certificate_is_given_for_a_plane_that_is_off(error):
    X, y = documents(100, 80)
    X, signs, c = X.toarray(), 2.0 * y - 1, np.ones(100)
    pairs = ByPairs(X, signs, 10**7)
    off = pairs.solve(c).coef + error * np.random.default_rng(0).normal(size=80)
    assert methods.certified_hinge(X, signs, c, off, pairs.dual.coef * signs, 1e-4) is None
    best = TruncatedNewton(X, signs, 1000).solve(c)
    wrong = best._replace(intercept=best.intercept + 30 * error)
    excess = 1 - objective(X, signs, c, best, True) / objective(X, signs, c, wrong, True)
    assert methods.logistic_gap(X, signs, c, wrong) >= excess > 1e-4


@learners
@pytest.mark.parametrize("standardize", [False, True])
def test_sparse_rows_with_offsets_gaps_and_weights_give_the_dense_objective(learner, standardize):
    (X, y), rng = documents(300, 500), np.random.default_rng(1)
    X, w = X.toarray(), rng.random(300) + 0.1
    X[:, 0], X[:, 1], X[:, 2] = 2000 + rng.integers(9, size=300) + y, 1e4 * rng.random(300) ** 9, np.nan
    X[::50, 1] = np.nan
    options = {"learner": learner(lambdas=[0.003, 0.1], standardize=standardize), "sample_weight": w}
    models = ec.fit_ecoc(sparse.csc_array(X), y, **options), ec.fit_ecoc(X, y, **options)

    def objectives(model):
        margins = model.binary_scores(X, binary_loss="hinge")[..., 0] * model.coding[y, 0]
        losses = np.maximum(1 - margins, 0) if learner is ec.LinearSVM else np.logaddexp(0, -margins)
        return losses @ w / w.sum() + (model.learners[0].coef ** 2).sum(axis=1) * [0.003, 0.1] / 2

    assert_allclose(*map(objectives, models), rtol=2e-4)
    assert_allclose(models[0].neg_loss(sparse.csr_matrix(X)), models[0].neg_loss(X), atol=1e-12)
    assert_allclose(models[0].select(1).neg_loss(X), models[0].neg_loss(X)[1], atol=1e-12)


@learners
@pytest.mark.parametrize("shape", [(60, 6000), (700, 200)])
def test_many_dense_columns_give_the_exact_objective(learner, shape, monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(shape[0]) % 3
    X = rng.normal(size=shape) + 0.2 * rng.normal(size=(3, shape[1]))[y]
    monkeypatch.setattr(solve, "_CHEAP", 0)
    with monkeypatch.context() as patch:
        patch.setattr(solve, "_exact", None)
        quick = [ec.fit_ecoc(X + offset, y, learner=learner(), coding="onevsall") for offset in (0, 1e6)]
    monkeypatch.setattr(solve, "_CHEAP", np.inf)
    exact = ec.fit_ecoc(X, y, learner=learner(), coding="onevsall")
    for offset, model in zip((0, 1e6), quick):
        for k, (ours, best) in enumerate(zip(model.learners, exact.learners)):
            problem = np.where(y == k, 1.0, -1.0), np.ones(len(y))
            least = objective(X, *problem, best, learner is ec.LinearLogistic)
            assert objective(X + offset, *problem, ours, learner is ec.LinearLogistic) <= least * (1 + 1e-4)


@learners
def test_memory_and_the_pickle_follow_the_nonzeros(learner):
    X, y = documents(200, 1 << 20, K=10)
    tracemalloc.start()
    model = ec.fit_ecoc(X, y, learner=learner())
    loss, learners = model.loss(X, y), model.learners
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert loss < 0.2
    assert peak < 30e6  # the coefficients alone would be 380 MB if they were dense
    assert len(pickle.dumps(model)) < 1e6
    first = pickle.loads(pickle.dumps(learners[0]))
    assert first.coef.shape == first.mean.shape == first.scale.shape == (1 << 20,)
    assert_allclose(X @ first.coef + first.intercept, model.binary_scores(X, binary_loss="hinge")[:, 0], atol=1e-12)


def test_gaps_and_infinities_in_columns_that_training_left_empty():
    X, y = documents(60, 50)
    X = np.c_[X.toarray(), np.zeros(60), np.full(60, np.nan)]
    for missing in ("mean", "omit"):
        dense, thin = (ec.fit_ecoc(each, y, missing=missing) for each in (X, sparse.csr_array(X)))
        rows = X[:3].copy()
        rows[0, 50] = rows[1, 1] = np.nan
        for test in (rows, sparse.csr_array(rows)):
            assert_allclose(thin.neg_loss(test), dense.neg_loss(rows), atol=1e-6)
        rows[2, 50] = np.inf
        with pytest.raises(ValueError, match="row 2: column 50"):
            thin.predict(sparse.csr_array(rows))


@learners
def test_rows_without_any_cell(learner):
    X, y = sparse.csr_array((40_000, 5)), np.arange(40_000) % 4 == 0
    assert not ec.fit_ecoc(X, y, learner=learner()).predict(X[:9]).any()


def test_workers_and_posteriors_on_sparse_rows():
    X, y = documents(600, 400, K=3)
    one, two = (ec.fit_ecoc(X, y, coding="onevsall", fit_posterior=True, workers=n) for n in (1, 2))
    assert_array_equal(one.predict_proba(X), two.predict_proba(X))
    assert_allclose(one.predict_proba(X).mean(axis=0), 1 / 3, atol=0.03)


def test_real_text():
    train, test = shared.table("banking77_train"), shared.table("banking77_test")
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    model = ec.fit_ecoc(words.fit_transform(train["text"]), train["category"], coding="onevsall")
    assert model.loss(words.transform(test["text"]), test["category"], prior="empirical") == pytest.approx(
        0.114, abs=1e-3
    )
