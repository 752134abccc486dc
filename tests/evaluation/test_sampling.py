"""Groups, counts, folds and estimated priors in intervals and tests: exact values, against SciPy and plain formulas."""

import math
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import ecocloss as ec
from ecocloss._evaluation.uncertainty import student_quantile, student_tail
from ecocloss._stored import replaced

from awkward import TABLES

both = pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
COST = np.array([[0, 1, 4], [2, 0, 1], [6, 1, 0]])
RNG = np.random.default_rng(0)
Y = RNG.choice(3, 120, p=[0.5, 0.3, 0.2])
SUBJECT = np.arange(120) // 10
X = RNG.normal(size=(120, 2)) + Y[:, None] * RNG.uniform(-1, 4, 12)[SUBJECT, None]
FRAME = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "y": Y, "subject": [f"s{each:02}" for each in SUBJECT]})
COUNTS = RNG.integers(5, size=120)
# Two classifiers' probabilities. Each suits some subjects better than others.
P, Q = special.softmax(RNG.normal(size=(2, 120, 3)) + np.eye(3)[Y] * RNG.uniform(-1, 4, (2, 12, 1))[:, SUBJECT], 2)


def figures(rows):
    return [rows.mean, rows.stderr, *rows.interval()]


@pytest.mark.parametrize("dof", [1, 1.3, 2, 7.5, 50, 1e4, 1e9, 1e30, math.inf])
def test_students_t_is_scipys(dof):
    for t in (0, 0.01, 0.5, 2, 5, 12, 30):
        assert student_tail(t, dof) == pytest.approx(2 * stats.t.sf(t, dof), rel=1e-10, abs=0)
    for level in (0.01, 0.5, 0.95, 0.999999):
        assert student_quantile(level, dof) == pytest.approx(stats.t.isf((1 - level) / 2, dof), rel=1e-8)


# Independent rows


def test_the_added_rows_are_shared_by_the_prior_squared_over_the_rows():
    n = np.array([40, 10])
    prior = np.array([0.2, 0.8])
    y = np.repeat([0, 1], n)
    z = stats.norm.isf(0.025)
    added = z**2 / 2 * (prior**2 / n) / (prior**2 / n).sum()
    error = added / (n + 2 * added)
    high = prior @ error + z * np.sqrt(prior**2 @ (error * (1 - error) / (n + 2 * added)))
    assert ec.row_losses(y, y, prior=prior).interval() == pytest.approx((0, high), rel=1e-12)


def test_the_classes_are_strata_only_if_both_sides_fix_their_weights():
    y = np.arange(40) % 2
    fixed = ec.row_losses(y, np.zeros_like(y), prior="uniform")
    drawn = ec.row_losses(y, np.ones_like(y))
    assert ec.compare(fixed, drawn).stderr == pytest.approx(stats.sem(2 * y - 1))
    assert ec.compare(drawn, fixed).stderr == pytest.approx(stats.sem(2 * y - 1))


@pytest.mark.parametrize("name", ["classiferror", "brier", "logloss"])
@pytest.mark.parametrize(
    "options",
    [
        {"sample_weight": COUNTS},
        {"prior": "uniform"},
        {"groups": SUBJECT},
        {"groups": SUBJECT // 4, "prior": [1, 2, 6], "sample_weight": COUNTS, "weighting": "counts"},
    ],
)
def test_the_p_value_is_where_the_interval_reaches_zero(name, options):
    a = ec.row_losses(Y, P, loss_fun=name, **options)
    b = ec.row_losses(Y, Q, loss_fun=name, **options)
    result = ec.compare(a, b)
    at_that_level = ec.compare(a, b, level=1 - result.p_value)
    assert min(abs(at_that_level.low), abs(at_that_level.high)) < 1e-10
    assert ec.compare(b, a).p_value == pytest.approx(result.p_value)
    assert ec.compare(a, a).p_value == 1


# Groups


def test_equal_groups_have_the_standard_error_of_their_means():
    rows = ec.row_losses(Y, P, loss_fun="brier", groups=SUBJECT)
    assert rows.stderr == pytest.approx(stats.sem(rows.terms.reshape(12, 10).mean(axis=1)))


def test_unequal_groups_take_students_t_for_their_excess():
    rng = np.random.default_rng(1)
    groups = np.repeat(range(6), [4000, 8000, 12_000, 20_000, 24_000, 32_000])
    y = np.zeros_like(groups)
    true_score = rng.normal(size=len(y)) - 0.01 * groups - 9
    rows = ec.row_losses(y, np.c_[true_score, y], loss_fun="hinge", classes=[0, 1], groups=groups)
    W = np.bincount(groups) / len(y)
    r = np.bincount(groups, rows.terms - rows.mean) / len(y)
    total = (r**2 / (1 - W)).sum()
    excess = total - stats.sem(rows.terms) ** 2
    dof = (1 / (W @ W) - 1) * (total / excess) ** 2
    low, high = rows.interval()
    assert rows.stderr == pytest.approx(np.sqrt(total))
    assert (high - low) / 2 == pytest.approx(stats.t.isf(0.025, dof) * np.sqrt(total), rel=1e-3)


def test_groups_within_the_classes_are_held_against_their_own_class():
    y = (SUBJECT >= 9).astype(int)
    rows = ec.row_losses(y, P[:, :2], loss_fun="hinge", prior="uniform", groups=SUBJECT)
    means = rows.terms.reshape(12, 10).mean(axis=1)
    assert rows.stderr == pytest.approx(np.hypot(stats.sem(means[:9]), stats.sem(means[9:])) / 2)


def test_a_class_of_one_group_is_not_taken_as_certain():
    y = (SUBJECT == 0).astype(int)
    rows = ec.row_losses(y, np.zeros_like(y), prior="uniform", groups=SUBJECT)
    assert rows.stderr > 0.25


def test_copies_of_a_row_in_its_group_add_no_certainty():
    once = ec.row_losses(Y, P)
    copied = ec.row_losses(Y.repeat(20), P.repeat(20, axis=0), groups=np.arange(120).repeat(20))
    assert copied.stderr == pytest.approx(once.stderr)
    assert_allclose(copied.interval(), once.interval(), atol=0.002)


def test_groups_never_narrow_an_interval_and_lone_rows_are_no_groups():
    y = np.arange(40) % 2
    predicted = np.arange(40) // 2 % 2
    plain = ec.row_losses(y, predicted)
    assert figures(ec.row_losses(y, predicted, groups=np.arange(40) // 4)) == figures(plain)
    perfect = ec.row_losses(y, y)
    assert list(ec.compare(ec.row_losses(y, predicted, groups=range(40)), perfect)) == list(ec.compare(plain, perfect))


def test_a_single_group_shows_no_spread():
    rows = ec.row_losses(Y, P, groups=["one"] * 120)
    assert rows.mean == ec.classification_loss(Y, P)
    assert np.isnan([rows.stderr, *rows.interval(), ec.compare(rows, ec.row_losses(Y, Q)).p_value]).all()


def test_compare_takes_the_groups_of_either_side_or_of_both():
    rows = partial(ec.row_losses, Y, loss_fun="brier")
    expected = list(ec.compare(rows(P, groups=SUBJECT), rows(Q, groups=-SUBJECT)))
    assert list(ec.compare(rows(P, groups=SUBJECT), rows(Q))) == pytest.approx(expected)
    assert list(ec.compare(rows(P), rows(Q, groups=SUBJECT))) == pytest.approx(expected)
    halves = np.arange(120) // 5
    assert ec.compare(rows(P, groups=halves), rows(Q)).stderr < expected[1]
    assert ec.compare(rows(P, groups=halves), rows(Q, groups=SUBJECT)).stderr == pytest.approx(expected[1])


@pytest.mark.parametrize(
    "groups",
    [
        FRAME["subject"],
        FRAME["subject"].astype("category"),
        FRAME[["subject"]],
        (SUBJECT - 3.5).tolist(),
        np.datetime64("2020-01-01") + SUBJECT,
        pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(SUBJECT, "D")),
    ],
)
def test_any_values_name_the_groups(groups):
    assert figures(ec.row_losses(Y, P, groups=groups)) == figures(ec.row_losses(Y, P, groups=SUBJECT))


def test_rows_that_do_not_count_need_no_group():
    y = np.where(np.arange(120) < 15, None, Y)
    kept = (np.arange(120) >= 15) & (COUNTS > 0) & (Y != 1)
    options = {"prior": [1, 0, 3], "classes": range(3), "weighting": "counts"}
    rows = ec.row_losses(y, P, sample_weight=COUNTS, groups=np.where(kept, SUBJECT, None), **options)
    alone = ec.row_losses(Y[kept], P[kept], sample_weight=COUNTS[kept], groups=SUBJECT[kept], **options)
    assert_allclose(figures(rows), figures(alone))


def test_each_point_of_a_path_has_its_own_spread():
    rows = partial(ec.row_losses, Y, groups=SUBJECT, sample_weight=COUNTS, weighting="counts", prior="uniform")
    assert_allclose(figures(rows(np.array([P, Q]))), np.c_[figures(rows(P)), figures(rows(Q))])


@both
@pytest.mark.parametrize("kind", TABLES)
def test_a_model_finds_the_groups_by_name(fit, kind):
    model = fit(FRAME.drop(columns="subject"), "y")
    named = model.row_losses(TABLES[kind](FRAME), groups="subject")
    assert figures(named) == figures(model.row_losses(FRAME, groups=SUBJECT))
    assert named.stderr > model.row_losses(FRAME).stderr


@both
def test_a_model_of_a_matrix_does_not_read_the_column_of_groups(fit):
    model = fit(X, Y)
    assert figures(model.row_losses(FRAME, "y", groups="subject")) == figures(model.row_losses(X, Y, groups=SUBJECT))


def test_with_dask_the_groups_must_be_in_memory():
    model = ec.fit_naive_bayes(FRAME.drop(columns="subject"), "y")
    frame = dd.from_pandas(FRAME.assign(n=COUNTS), npartitions=3)
    counts = {"sample_weight": "n", "weighting": "counts"}
    expected = model.row_losses(frame.compute(), groups="subject", **counts)
    assert_allclose(figures(model.row_losses(frame, groups=frame["subject"].compute(), **counts)), figures(expected))
    for groups in ("subject", frame["subject"], da.from_array(SUBJECT)):
        with pytest.raises(TypeError, match=r"groups must be in memory.*\.compute\(\)"):
            model.row_losses(frame, groups=groups)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": SUBJECT[1:]}, "groups has 119 rows but y has 120"),
        ({"groups": np.where(np.arange(120) == 7, np.nan, SUBJECT)}, "row 7: groups is missing"),
        ({"groups": "subject"}, "groups must have one value a row"),
        ({"weighting": "frequency"}, "weighting must be one of"),
        ({"weighting": "counts", "sample_weight": np.full(120, 0.5)}, "whole numbers.*weighting='relative'"),
        ({"weighting": "counts", "sample_weight": np.full(120, 1e300)}, r"less than 2\^53"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        ec.row_losses(Y, P, **options)


# Counts


@pytest.mark.parametrize("name", ["classiferror", "brier", "logloss"])
@pytest.mark.parametrize("prior", [None, [1, 2, 6]])
@pytest.mark.parametrize("grouped", [False, True])
def test_counts_are_the_repeated_rows(name, prior, grouped):
    def results(rows, **options):
        options |= {"loss_fun": name, "prior": prior, "groups": SUBJECT[rows] if grouped else None}
        a = ec.row_losses(Y[rows], P[rows], **options)
        return [*figures(a), *ec.compare(a, ec.row_losses(Y[rows], Q[rows], **options))]

    counted = results(np.arange(120), sample_weight=COUNTS, weighting="counts")
    assert_allclose(counted, results(np.arange(120).repeat(COUNTS)), rtol=1e-9)


@pytest.mark.parametrize("n", [10**7, 10**14])
def test_mcnemar_takes_huge_counts(n):
    counts = {"sample_weight": [n, n + 3 * math.isqrt(n)], "weighting": "counts"}
    result = ec.compare(ec.row_losses([0, 1], [0, 0], **counts), ec.row_losses([0, 1], [1, 1], **counts))
    assert result.p_value == pytest.approx(2 * stats.norm.sf(3 / math.sqrt(2)), rel=2e-3)


def test_counts_are_not_compared_with_relative_weights():
    with pytest.raises(ValueError, match="same sample_weight and weighting"):
        ec.compare(
            ec.row_losses(Y, P, sample_weight=COUNTS, weighting="counts"), ec.row_losses(Y, Q, sample_weight=COUNTS)
        )


# A model's prior


@both
def test_a_model_knows_how_many_rows_its_prior_is_worth(fit):
    assert fit(X, Y).prior_rows == pytest.approx(120)
    assert fit(X, Y, prior="empirical").prior_rows == pytest.approx(120)
    assert fit(X, Y, sample_weight=COUNTS, weighting="counts").prior_rows == COUNTS.sum()
    assert fit(X, Y, sample_weight=COUNTS * 1e300).prior_rows == pytest.approx(COUNTS.sum() ** 2 / (COUNTS @ COUNTS))
    assert fit(X, Y, prior="uniform").prior_rows is None


@both
def test_an_estimated_prior_adds_the_variance_between_the_classes(fit):
    model = fit(X[::3], Y[::3])
    estimated = model.row_losses(X, Y)
    stated = model.row_losses(X, Y, prior=model.prior)
    by_class = np.array([estimated.terms[k == Y].mean() for k in range(3)])
    assert estimated.stderr**2 == pytest.approx(stated.stderr**2 + model.prior @ (by_class - estimated.mean) ** 2 / 40)
    assert model.row_losses(X, Y, prior="empirical").stderr == pytest.approx(stats.sem(estimated.terms))

    perfect = ec.row_losses(Y, Y, prior=model.prior)
    assert ec.compare(estimated, perfect).stderr == pytest.approx(estimated.stderr)
    assert ec.compare(perfect, estimated).stderr == pytest.approx(estimated.stderr)


def test_a_point_of_a_path_keeps_the_rows_of_its_prior():
    path = ec.fit_ecoc(X[::3], Y[::3], learner=ec.LinearSVM(lambdas=[1, 0.01]))
    assert path.select(1).row_losses(X, Y).stderr == path.row_losses(X, Y).stderr[1]


def test_mcnemar_needs_a_prior_from_as_many_rows_as_are_tested():
    y = np.arange(200) % 2
    a = ec.row_losses(y, np.where(np.arange(200) < 60, 0, y), prior="uniform")
    b = ec.row_losses(y, y, prior="uniform")
    assert ec.compare(replaced(a, prior_rows=200), b).p_value == pytest.approx(2.0**-30)
    few = ec.compare(replaced(a, prior_rows=2), b)
    assert few.low < 0
    assert few.p_value > 0.05


# Which loss it is


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"loss_fun": "logloss"}),
        ({}, {"top": 2}),
        ({}, {"loss_fun": "mincost", "cost": COST}),
        ({"loss_fun": "brier"}, {"loss_fun": "hinge"}),
        ({"loss_fun": "logloss"}, {"loss_fun": "crossentropy"}),
        ({"loss_fun": "brier"}, {"loss_fun": "classifcost", "cost": 2 - 2 * np.eye(3)}),
        ({}, {"loss_fun": "classifcost", "cost": [[0, 1, 0.5], [1, 0, 1], [1, 1, 0]]}),
    ],
)
def test_two_losses_are_not_compared(first, second):
    for a, b in [(first, second), (second, first)]:
        with pytest.raises(ValueError, match="must be of the same loss"):
            ec.compare(ec.row_losses(Y, P, **a), ec.row_losses(Y, Q, **b))


def test_the_costs_of_labels_are_one_loss_if_their_costs_are_equal():
    error = ec.row_losses(Y, P)
    for name in ("mincost", "classifcost"):
        assert ec.compare(error, ec.row_losses(Y, P, loss_fun=name, cost=1 - np.eye(3))).difference == 0
    forwards = ec.row_losses(Y, P, loss_fun="mincost", cost=COST)
    backwards = ec.row_losses(Y, P[:, ::-1], loss_fun="mincost", cost=COST[::-1, ::-1], classes=[2, 1, 0])
    assert ec.compare(forwards, backwards).difference == pytest.approx(0)


def test_models_with_a_cost_are_compared_by_it_or_by_their_errors():
    bayes = ec.fit_naive_bayes(X, Y, cost=COST)
    ecoc = ec.fit_ecoc(X, Y, cost=COST)
    with pytest.raises(ValueError, match=r"'mincost' with the cost \[\[0.* and b of 'classiferror'"):
        ec.compare(bayes.row_losses(X, Y), ecoc.row_losses(X, Y))
    for ours, theirs in [("mincost", "classifcost"), ("classiferror", "classiferror")]:
        result = ec.compare(bayes.row_losses(X, Y, loss_fun=ours), ecoc.row_losses(X, Y, loss_fun=theirs))
        assert result.difference == bayes.loss(X, Y, loss_fun=ours) - ecoc.loss(X, Y, loss_fun=theirs)


# Cross-validations


@pytest.mark.parametrize("groups", [None, SUBJECT])
@pytest.mark.parametrize("prior", [None, [1, 2, 6], np.bincount(Y)])
def test_a_cross_validation_doubles_the_variance_and_only_a_stated_prior_is_fixed(prior, groups):
    cv = ec.cross_validate(ec.fit_naive_bayes, X, Y, folds=4, groups=groups, prior=prior, rng=0)
    as_test_set = ec.row_losses(Y, cv.predict(), prior=prior, groups=groups)
    assert cv.row_losses().stderr == pytest.approx(math.sqrt(2) * as_test_set.stderr)
    perfect = ec.row_losses(Y, Y, prior=prior)
    assert ec.compare(cv.row_losses(), perfect).stderr == pytest.approx(cv.row_losses().stderr)
    assert ec.compare(perfect, cv.row_losses()).stderr == pytest.approx(cv.row_losses().stderr)
    uniform = ec.row_losses(Y, cv.predict(), prior="uniform", groups=groups)
    assert cv.row_losses(prior="uniform").stderr == pytest.approx(math.sqrt(2) * uniform.stderr)


def test_a_prior_of_only_the_complete_rows_is_estimated_too():
    gaps = np.where(np.arange(120)[:, None] < 9, [np.nan, 0], 0)
    assert not ec.cross_validate(ec.fit_ecoc, X + gaps, Y, folds=3, rng=0, missing="omit").row_losses().stratified


def test_folds_for_each_row_are_groups_also_beside_finer_ones():
    expected = ec.cross_validate(ec.fit_naive_bayes, FRAME, "y", folds="subject")
    by_hand = ec.row_losses(Y, expected.predict(), groups=SUBJECT)
    assert expected.row_losses().stderr == pytest.approx(math.sqrt(2) * by_hand.stderr)
    nested = ec.cross_validate(ec.fit_naive_bayes, X, Y, folds=SUBJECT, groups=np.arange(120) // 2)
    assert nested.row_losses().stderr == pytest.approx(expected.row_losses().stderr)


def test_a_cross_validation_passes_on_its_counts_and_takes_other_groups():
    counts = {"sample_weight": COUNTS, "weighting": "counts"}
    cv = ec.cross_validate(ec.fit_naive_bayes, X, Y, folds=4, groups=SUBJECT, rng=0, **counts)
    assert_array_equal(cv.row_losses().counts, COUNTS)
    assert cv.row_losses(weighting="relative").counts is None
    by_hand = ec.row_losses(Y, cv.predict(), groups=SUBJECT // 2, **counts)
    assert cv.row_losses(groups=SUBJECT // 2).stderr == pytest.approx(math.sqrt(2) * by_hand.stderr)
    with pytest.raises(TypeError, match="pass the values"):
        cv.row_losses(groups="subject")


@pytest.mark.parametrize("prior", [None, "uniform"])
def test_rounding_in_equal_terms_is_not_taken_for_a_difference_between_groups(prior):
    for weights in np.random.default_rng(0).random((30, len(Y))):
        all_wrong = partial(ec.row_losses, Y, (Y + 1) % 3, sample_weight=weights, prior=prior)
        assert_allclose(all_wrong(groups=SUBJECT // 4).interval(), all_wrong().interval(), rtol=1e-12)
