"""Linear learners on sparse data and on many columns."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

import ecocloss as ec

import shared

learners = pytest.mark.parametrize("learner", [ec.LinearSVM, ec.LinearLogistic])


def documents(n, p, K=2, seed=0, words=12):
    """Rows of length 1, whose words are partly common and partly their class's."""
    rng, y = np.random.default_rng(seed), np.arange(n) % K
    columns = (rng.zipf(1.3, (n, words)) + y[:, None] * 7 * (rng.random((n, words)) < 0.4)) % p
    return sparse.csr_array((np.full(n * words, words**-0.5), (np.arange(n).repeat(words), columns.ravel())), (n, p)), y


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


@learners
@pytest.mark.parametrize("spread", [0, 1, 3600])
@pytest.mark.parametrize("share", [1, 0.3])
def test_two_timestamps_among_words_are_their_sum_and_their_difference(learner, spread, share):
    words, y = documents(1500, 8000)
    rng = np.random.default_rng(0)
    known = rng.random(1500) < share
    start = known * (1.7e9 + rng.integers(3 * 10**7, size=1500))
    wait = known * (3600 + spread * (rng.random(1500) + 0.3 * y))
    scores = []
    for times in (np.c_[start, start + wait], np.c_[2 * start + wait, wait] / 2**0.5):
        X = sparse.hstack([words, times]).tocsr()
        scores.append(ec.fit_ecoc(X, y, learner=learner()).binary_scores(X, binary_loss="hinge"))
    assert_allclose(*scores, atol=0.05)


@learners
@pytest.mark.parametrize("standardize", [False, True])
def test_dense_rows_that_are_mostly_zeros_give_the_sparse_model(learner, standardize):
    X, y = documents(300, 500, K=3)
    dense, thin = (ec.fit_ecoc(each, y, learner=learner(standardize=standardize)) for each in (X.toarray(), X))
    for ours, theirs in zip(dense.learners, thin.learners):
        assert_allclose([ours.coef, ours.mean, ours.scale], [theirs.coef, theirs.mean, theirs.scale], atol=1e-9)


@learners
@pytest.mark.parametrize("shape", [(60, 6000), (700, 200)])
def test_an_offset_in_many_dense_columns_changes_nothing(learner, shape):
    rng = np.random.default_rng(0)
    y = np.arange(shape[0]) % 3
    X = np.round(64 * (rng.normal(size=shape) + 0.2 * rng.normal(size=(3, shape[1]))[y])) / 64
    near, far = (ec.fit_ecoc(each, y, learner=learner()).neg_loss(each) for each in (X, X + 1e6))
    assert_allclose(far, near, atol=1e-6)


def test_real_text_with_two_timestamps():
    train = shared.table("banking77_train")
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(train["text"])
    y = train["category"].factorize()[0] % 2
    rng = np.random.default_rng(0)
    start = 1.7e9 + rng.integers(3 * 10**7, size=len(y))
    X = sparse.hstack([words, np.c_[start, start + rng.integers(3000, 4200, size=len(y))]]).tocsr()
    assert ec.fit_ecoc(X, y).loss(X, y) == pytest.approx(ec.fit_ecoc(words, y).loss(words, y), abs=0.002)
