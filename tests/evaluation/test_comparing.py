"""Row losses, and by seeded simulation, their intervals and paired tests."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import ecocloss as ec
from ecocloss._evaluation.losses import LOSSES
from ecocloss._running import blocks
from ecocloss._stored import parameters_of, replaced

COST = np.array([[0, 1, 4], [2, 0, 1], [6, 1, 0]])
TRIALS = 1000  # they are the points of one path, so that a design takes one call


def assert_is_the_loss(rows, loss):
    assert_array_equal(rows.mean, loss)
    assert_allclose(rows.terms @ rows.weights, loss, rtol=1e-12)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("prior", [None, "empirical", "uniform", [0, 1, 2]])
def test_the_mean_is_the_loss(name, prior, monkeypatch):
    monkeypatch.setattr(blocks, "_MAX_ROWS", 32)
    rng = np.random.default_rng(0)
    y, S, w = np.r_[np.nan, rng.integers(3, size=99)], rng.dirichlet(np.ones(3), (2, 100)), rng.integers(3, size=100)
    if name.startswith("classif") and prior:
        S[:, 5:12] = np.nan  # these go to the likeliest class
    options = {"loss_fun": name, "prior": prior, "cost": COST if name.endswith("cost") else None}
    rows = ec.row_losses(y, S, sample_weight=w * 1e300, workers=2, **options)
    assert_is_the_loss(rows, ec.classification_loss(y, S, sample_weight=w * 1e300, **options))
    assert_array_equal(rows.weights == 0, np.isnan(y) | (w == 0) | ((y == 0) & (prior == [0, 1, 2])))
    assert rows.stderr[1] == pytest.approx(ec.row_losses(y, S[1], sample_weight=w, **options).stderr)


@pytest.mark.parametrize(
    ("fit", "options"), [(ec.fit_naive_bayes, {}), (ec.fit_ecoc, {"learner": ec.LinearLogistic(lambdas=[1, 0.01])})]
)
def test_models_and_cross_validations(iris, fit, options):
    X, y = iris[0][:130], iris[1][:130]
    model = fit(X, y, cost=COST, **options)
    cv = ec.cross_validate(fit, X, y, folds=3, rng=0, cost=COST, **options)
    for keywords in ({}, {"loss_fun": "logloss", "prior": "uniform"}, {"loss_fun": "classiferror", "top": 2}):
        assert_is_the_loss(model.row_losses(X, y, **keywords), model.loss(X, y, **keywords))
        assert_is_the_loss(cv.row_losses(**keywords), cv.loss(**keywords))
    ours, by_hand = cv.row_losses(loss_fun="brier"), ec.row_losses(y, cv.predict_proba(), loss_fun="brier")
    assert_allclose(ours.terms, by_hand.terms)
    assert_allclose(ours.stderr, 2**0.5 * by_hand.stderr)  # the rows' own shares are no stated prior
    assert_allclose(ec.compare(ours, by_hand).difference, 0, atol=1e-15)


def test_dask_rows_keep_their_order_unless_a_shuffle_hides_it(iris):
    X, y = iris
    model = ec.fit_naive_bayes(pd.DataFrame(X).rename(columns=str).assign(y=y), "y")
    S = model.predict_proba(pd.DataFrame(X).rename(columns=str))
    lazy = ec.row_losses(y, da.from_array(S, chunks=(4, 3)), loss_fun="logloss")
    assert_array_equal(lazy.terms, ec.row_losses(y, S, loss_fun="logloss").terms)
    frame = dd.from_pandas(pd.DataFrame(X).rename(columns=str).assign(y=y), npartitions=2)
    with pytest.raises(ValueError, match="persist"):
        model.row_losses(frame.shuffle("0"))


def guesses(rng, y, error, K=2, trials=TRIALS):
    """One-hot scores that are wrong at the rate `error`, for each class."""
    wrong = rng.random((trials, len(y))) < np.broadcast_to(error, K)[y]
    return np.eye(K)[(y + wrong * rng.integers(1, K, wrong.shape)) % K]


def coverage(interval, truth):
    return np.mean((interval[0] <= truth) & (truth <= interval[1]))


DESIGNS = {  # rows of each class, their errors, and the prior
    "few rows, hardly an error": ([15, 15], [0.02, 0.02], None),
    "few rows, many errors": ([5, 5], [0.3, 0.3], None),
    "a rare class": ([195, 5], [0.02, 0.1], "uniform"),
    "a rare class that is hard": ([100, 50, 3], [0.05, 0.1, 0.5], "uniform"),
    "one row a class": ([1] * 20, [0.2] * 20, "uniform"),
    "two rows a class": ([2] * 25, [0.3] * 25, "uniform"),
    "a stated prior": ([40, 40], [0.05, 0.3], [0.9, 0.1]),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_the_error_is_covered_and_a_true_null_is_kept(design):
    sizes, errors, prior = DESIGNS[design]
    rng, K = np.random.default_rng(1), len(sizes)
    y = np.repeat(range(K), sizes)
    a, b = (ec.row_losses(y, guesses(rng, y, errors, K), prior=prior) for _ in range(2))
    assert coverage(a.interval(), a.weights @ np.take(errors, y)) >= 0.93
    result = ec.compare(a, b)
    assert coverage((result.low, result.high), 0) >= 0.93
    assert np.mean(result.p_value < 0.05) <= 0.06


@pytest.mark.parametrize("prior", [None, "uniform"])
def test_unequal_weights_and_costs(prior):
    rng = np.random.default_rng(2)
    y, w = np.arange(60) % 3, rng.lognormal(size=60)
    options = {"loss_fun": "classifcost", "cost": COST, "sample_weight": w, "prior": prior}
    a, b = (ec.row_losses(y, guesses(rng, y, 0.15, 3), **options) for _ in range(2))
    assert coverage(a.interval(), a.weights @ (0.075 * COST.sum(axis=1))[y]) >= 0.93
    assert np.mean(ec.compare(a, b).p_value < 0.05) <= 0.06


@pytest.mark.parametrize("name", ["logloss", "brier", "hinge"])
@pytest.mark.parametrize("separation", [1.5, 3])
def test_skewed_losses_are_covered_with_30_rows(name, separation):
    y = np.arange(30) % 3
    scores = np.random.default_rng(3).normal(size=(TRIALS, 30, 3)) + separation * np.eye(3)[y]
    rows = ec.row_losses(y, scores if name == "hinge" else special.softmax(separation * scores, 2), loss_fun=name)
    assert coverage(rows.interval(), rows.mean.mean()) >= 0.93


@pytest.mark.parametrize("name", ["classiferror", "logloss"])
@pytest.mark.parametrize("prior", [None, [0.2, 0.8]])
def test_with_many_rows_the_intervals_are_the_plain_ones(name, prior):
    rng = np.random.default_rng(4)
    y = rng.integers(2, size=100_000)
    S = special.softmax(rng.normal(size=(2, 100_000, 2)) + np.eye(2)[y] * [1, 2], axis=2)
    a, b = (ec.row_losses(y, each, loss_fun=name, prior=prior) for each in S)
    result = ec.compare(a, b, level=0.9)
    for terms, stderr, interval in [
        (a.terms, a.stderr, a.interval(0.9)),
        (a.terms - b.terms, result.stderr, (result.low, result.high)),
    ]:
        plain = stats.sem(terms) if prior is None else np.hypot(*(prior[k] * stats.sem(terms[y == k]) for k in (0, 1)))
        assert stderr == pytest.approx(plain)
        assert_allclose((interval - terms @ a.weights) / plain, stats.norm.ppf([0.05, 0.95]), rtol=0.03)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_real_difference_is_found(weighted):
    rng = np.random.default_rng(5)
    y = np.arange(400) % 2
    w = rng.uniform(1, 2, 400) if weighted else None
    result = ec.compare(
        *(ec.row_losses(y, guesses(rng, y, error, trials=300), sample_weight=w) for error in (0.1, 0.2))
    )
    assert np.mean(result.p_value < 0.05) > 0.93  # the normal approximation promises 0.97
    assert np.mean(result.high < 0) > 0.93


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (0, 1), (3, 3), (2, 9), (40, 17), (0, 900), (49_000, 50_000)])
def test_mcnemar_is_the_binomial_mid_p(wins, losses):
    a, b = np.repeat([[0, 1, 0, 1], [1, 0, 0, 1]], [wins, losses, 5, 2], axis=1)
    y = np.zeros_like(a)
    binomial, k = stats.binom(wins + losses, 0.5), min(wins, losses)
    result = ec.compare(ec.row_losses(y, a), ec.row_losses(y, b))
    assert result.p_value == pytest.approx(2 * binomial.cdf(k) - binomial.pmf(k), rel=1e-8, abs=0)
    assert result.difference == pytest.approx((losses - wins) / len(y))


def test_one_row_infinite_terms_and_huge_terms():
    alone = ec.row_losses([0], [0])
    assert np.isnan(alone.stderr)
    assert alone.interval()[1] > 0.8
    infinite = ec.row_losses([0, 1], [[0, 1], [0, 1]], loss_fun="logloss")
    assert infinite.mean == np.inf
    assert np.isnan([infinite.stderr, *infinite.interval(), ec.compare(infinite, infinite).p_value]).all()
    assert ec.row_losses([0, 1], [[-2e200, 0], [0, 1]], loss_fun="hinge").stderr == pytest.approx(1e200)


def test_the_order_of_the_classes_does_not_matter_and_a_path_meets_one_model():
    y, S = [0, 1, 1, 0], np.eye(2)[[[0, 1, 0, 0], [1, 1, 1, 1]]]
    other = ec.row_losses(y, [0, 1, 1, 2], classes=[2, 1, 0])
    assert ec.compare(ec.row_losses(y, S), other).difference.tolist() == [0, 0.25]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: ec.row_losses([0, 1], [0, 1]), "3 rows and 2"),
        (lambda: ec.row_losses([1, 1, 0], [0, 1, 1]), "row 0 has the label 0 in a and 1 in b"),
        (lambda: ec.row_losses([0, 1, 1], [0, 1, 1], prior="uniform"), "same weights"),
        (lambda: ec.row_losses([0, 1, None], [0, 1, 1]), "same weights"),
        (lambda: 0.25, "result of row_losses"),
        (lambda: ec.row_losses([0, 1], np.eye(2), loss_fun=lambda *_: 0), "must be a name"),
        (lambda: ec.row_losses([0, 1], [0, 1]).interval(95), "between 0 and 1"),
    ],
)
def test_what_is_refused(other, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.compare(ec.row_losses([0, 1, 1], [0, 1, 0]), other())


def test_results_are_immutable_and_picklable_and_check_their_arguments():
    rows = ec.row_losses(["a", "b", "b"], np.eye(2)[[[0, 1, 0], [0, 0, 0]]], prior="uniform")
    for result in (rows, ec.compare(rows, rows)):
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
        for name, value in parameters_of(result).items():
            assert not isinstance(value, np.ndarray) or not value.flags.writeable
            with pytest.raises(AttributeError):
                setattr(result, name, value)
            for wrong in (None, "text", np.full((5, 1, 7), -9)):
                if wrong is None and name in ("loss_fun", "cost", "counts", "prior_rows"):
                    continue
                with pytest.raises((ValueError, TypeError)):
                    replaced(result, **{name: wrong})
    with pytest.raises(ValueError, match="mean must be terms @ weights"):
        replaced(rows, mean=[0.9, 0.9])
