"""By seeded simulation: how often intervals hold the truth and tests reject, where rows are not a plain test set."""

import numpy as np
import pytest
from scipy import stats

import ecocloss as ec

import shared

TRIALS = 600  # they are the points of one path, so that a design takes one call


def covers(rows, truth):
    low, high = rows.interval()
    return np.mean((low <= truth) & (truth <= high))


def width(rows):
    low, high = rows.interval()
    return np.median(high - low)


def rejects(a, b):
    """How often the test does, having checked that the interval says the same each time."""
    result = ec.compare(a, b)
    significant = np.less(result.p_value, 0.05)
    assert np.array_equal(significant, (result.low > 0) | (result.high < 0))
    return significant.mean()


def guesses(rng, y, error):
    """One-hot scores of two classes, wrong with the chance `error`."""
    return np.eye(2)[y ^ (rng.random((TRIALS, len(y))) < error)]


def guesses_by_group(rng, y, groups, error, evenness=4):
    """Each group has an error rate of its own, from a beta distribution whose mean is `error`."""
    rates = rng.beta(error * evenness, (1 - error) * evenness, (TRIALS, groups.max() + 1))
    return guesses(rng, y, rates[:, groups])


# The groups' sizes, the mean error, each group's class if it has one, the prior; the least coverage and most size.
GROUPED = {
    "20 groups": ([50] * 20, 0.2, None, None, 0.93, 0.06),
    "10 groups": ([50] * 10, 0.2, None, None, 0.91, 0.064),
    "100 small groups": ([5] * 100, 0.2, None, None, 0.93, 0.06),
    "unequal groups": (300 // np.arange(1, 31), 0.2, None, None, 0.91, 0.064),
    "very skewed: most errors in a few groups": ([50] * 30, 0.05, None, None, 0.85, 0.06),
    "3 groups": ([100] * 3, 0.2, None, None, 0.85, 0.1),
    "10 very unequal groups": (500 // np.arange(1, 11) ** 2, 0.2, None, None, 0.85, 0.1),
    "a prior": ([50] * 20, 0.2, None, [1, 4], 0.93, 0.06),
    "a prior, and one class in each group": ([30] * 20, 0.2, [0, 1] * 10, "uniform", 0.93, 0.06),
    "a prior, and a class of 3 groups": ([30] * 20, 0.2, [0] * 17 + [1] * 3, "uniform", 0.91, 0.064),
}


@pytest.mark.parametrize("design", GROUPED)
def test_rows_in_groups(design):
    sizes, error, classes, prior, least_coverage, most_size = GROUPED[design]
    rng = np.random.default_rng(0)
    groups = np.repeat(range(len(sizes)), sizes)
    y = np.arange(len(groups)) % 2 if classes is None else np.take(classes, groups)
    a = ec.row_losses(y, guesses_by_group(rng, y, groups, error), groups=groups, prior=prior)
    b = ec.row_losses(y, guesses_by_group(rng, y, groups, error), prior=prior)
    assert covers(a, error) >= least_coverage
    assert rejects(a, b) <= most_size


def test_a_loss_without_a_bound_in_groups():
    rng = np.random.default_rng(1)
    groups = np.arange(600) // 30
    y = np.arange(600) % 2
    margins = 1 + rng.normal(size=(2, TRIALS, 600)) + rng.normal(size=(2, TRIALS, 20))[..., groups] / 2
    scores = margins[..., None] * np.eye(2)[y]
    a = ec.row_losses(y, scores[0], loss_fun="logit", groups=groups)
    b = ec.row_losses(y, scores[1], loss_fun="logit", groups=groups)
    assert covers(a, b.mean.mean()) >= 0.93
    assert rejects(a, b) <= 0.06


@pytest.mark.parametrize("n_groups", [5, 20])
def test_groups_dealt_at_random_cost_next_to_nothing(n_groups):
    y = np.arange(500) % 2
    scores = guesses(np.random.default_rng(2), y, 0.2)
    grouped = ec.row_losses(y, scores, groups=np.arange(500) // 2 % n_groups)
    assert width(grouped) < 1.05 * width(ec.row_losses(y, scores))
    assert covers(grouped, 0.2) >= 0.93


def test_in_groups_the_test_has_the_power_of_a_t_test_of_their_means():
    rng = np.random.default_rng(3)
    groups = np.arange(1000) // 50
    y = np.arange(1000) % 2
    a = ec.row_losses(y, guesses_by_group(rng, y, groups, 0.2, evenness=20), groups=groups)
    b = ec.row_losses(y, guesses_by_group(rng, y, groups, 0.3, evenness=20), groups=groups)
    means = (a.terms - b.terms).reshape(TRIALS, 20, 50).mean(axis=2)
    best = np.mean(stats.ttest_1samp(means, 0, axis=1).pvalue < 0.05)
    assert rejects(a, b) >= best - 0.03


def test_a_rare_class_under_a_prior_does_not_make_a_true_null_certainly_false():
    rng = np.random.default_rng(4)
    y = np.repeat([0, 1], [291, 9])
    a = ec.row_losses(y, guesses(rng, y, np.where(y, 0.02, 0.2)), prior="uniform")
    b = ec.row_losses(y, guesses(rng, y, np.where(y, 0.2, 0.02)), prior="uniform")
    assert rejects(a, b) <= 0.06


def test_a_table_of_counts():
    rng = np.random.default_rng(5)
    y = [0, 0, 1, 1]
    cells = rng.multinomial(1000, [0.88, 0.02, 0.01, 0.09], 300)
    held = [covers(ec.row_losses(y, [0, 1, 0, 1], sample_weight=n, weighting="counts"), 0.03) for n in cells]
    assert 0.93 <= np.mean(held) <= 0.98


def threshold_error(model, share):
    """The true error of a model of one predictor, which is normal about 0 in class 0 and about 1 in class 1."""
    x = stats.norm.ppf(np.arange(0.5, 4000) / 4000)[:, None]
    return (1 - share) * np.mean(model.predict(x) != 0) + share * np.mean(model.predict(x + 1) != 1)


@pytest.mark.parametrize("group_size", [1, 10])
def test_a_prior_from_200_training_rows_and_2000_test_rows(group_size):
    """The rows of a group are all of one class."""
    rng = np.random.default_rng(6)
    groups = np.arange(2200) // group_size
    held = []
    for _ in range(300):
        y = (rng.random(2200) < 0.3)[groups].astype(int)
        X = rng.normal(size=(2200, 1)) + y[:, None]
        if y[:200].any():
            model = ec.fit_naive_bayes(X[:200], y[:200])
            held.append(covers(model.row_losses(X[200:], y[200:], groups=groups[200:]), threshold_error(model, 0.3)))
    assert np.mean(held) >= (0.93 if group_size == 1 else 0.91)


def test_a_cross_validation_of_noise():
    rng = np.random.default_rng(7)
    held = []
    for _ in range(200):
        cv = ec.cross_validate(ec.fit_naive_bayes, rng.normal(size=(100, 2)), rng.integers(2, size=100), rng=rng)
        held.append(covers(cv.row_losses(), 0.5))
    assert np.mean(held) >= 0.93


def test_a_cross_validation_of_400_digits():
    table = shared.table("pendigits")
    X = table.drop(columns="label").to_numpy(float)
    y = table["label"].to_numpy()
    rng = np.random.default_rng(8)
    results = []
    for _ in range(60):
        rows, others = np.split(rng.permutation(len(y))[:3400], [400])
        cv = ec.cross_validate(ec.fit_naive_bayes, X[rows], y[rows], folds=5, rng=rng)
        truth = np.mean([model.loss(X[others], y[others], prior="empirical") for model in cv.models])
        results.append((cv.row_losses(), truth))
    expected = np.mean([truth for _, truth in results])
    assert np.mean([covers(rows, truth) for rows, truth in results]) >= 0.93
    assert np.mean([covers(rows, expected) for rows, _ in results]) >= 0.93


@pytest.mark.parametrize("by", ["folds", "groups"])
def test_two_equally_good_models_of_20_subjects(by):
    """Each reads its own predictor, which suits some subjects better than others."""
    rng = np.random.default_rng(9)
    subject = np.arange(1000) // 50
    y = np.arange(1000) % 2
    options = {"folds": subject} if by == "folds" else {"folds": 5, "groups": subject, "rng": rng}
    pairs = []
    for _ in range(60):
        predictors = rng.normal(size=(2, 1000)) + y * rng.normal(1.5, 1, (2, 20))[:, subject]
        pairs.append([ec.cross_validate(ec.fit_naive_bayes, x[:, None], y, **options).row_losses() for x in predictors])
    expected = np.mean([rows.mean for pair in pairs for rows in pair])
    assert np.mean([rejects(*pair) for pair in pairs]) <= 0.06
    assert np.mean([covers(rows, expected) for pair in pairs for rows in pair]) >= 0.93
