import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.integrate import trapezoid
from scipy.stats import norm
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

import ecocloss as ec
from ecocloss._stored import parameters_of

import reference
import shared
from awkward import mixed_frame

NAN = np.nan


def test_an_unseen_level_counts_as_missing_or_gives_the_prior():
    X, y = [[0, 0], [0, 0], [1, 1], [1, 1]], [0, 0, 1, 1]
    model = ec.fit_naive_bayes(X, y, distribution="mvmn")
    assert_allclose(model.predict_proba([[0, 2], [0, NAN]]), [[0.75, 0.25]] * 2)
    assert_array_equal(model.log_density([[0, 2], [0, NAN]]), [-np.inf, NAN])
    strict = ec.fit_naive_bayes(X, y, distribution="mvmn", unseen="prior")
    assert_allclose(strict.predict_proba([[0, 2], [0, NAN]]), [[0.5, 0.5], [0.75, 0.25]])


def test_many_columns_do_not_underflow():
    X = np.tile(np.random.default_rng(0).normal(size=(5, 2000)), (2, 1))
    model = ec.fit_naive_bayes(X, np.arange(10) // 5, prior=[0.25, 0.75])
    assert_allclose(model.predict_proba(X), [[0.25, 0.75]] * 10)


def test_variance_survives_an_offset_and_a_dominant_weight():
    X, y = 1e9 + np.c_[[1, 2, 3, 1, 5]], [0, 0, 0, 1, 1]
    assert_allclose(
        ec.fit_naive_bayes(X, y, sample_weight=[1, 1, 1, 1, 1e-20]).densities[0].std ** 2, [1, 8], rtol=1e-15
    )


def test_columns_without_spread_or_values():
    X = np.array([[0.1, 7, NAN, NAN], [0.1, 7, NAN, NAN], [0.1, 7, NAN, NAN], [2, 7, NAN, 1], [4, 7, NAN, 5]])
    model = ec.fit_naive_bayes(X, [0, 0, 0, 1, 1])
    assert_allclose(model.densities[0].std ** 2, [X[:, 0].var(ddof=1) / 4, 2])
    assert_allclose([model.densities[3].mean, model.densities[3].std ** 2], [[3, 3], [8, 8]])
    narrow = ec.fit_naive_bayes(X[:, [0, 3]], [0, 0, 0, 1, 1])
    assert_allclose(model.predict_proba([[1, 1e300, 5, 2]]), narrow.predict_proba([[1, 2]]))
    assert_allclose(model.log_density([[1, NAN, NAN, 2]]), narrow.log_density([[1, 2]]))
    kernel = ec.fit_naive_bayes(X[:, 2:], [0, 0, 0, 1, 1], distribution="kernel")
    assert_allclose(kernel.predict_proba([[0, 2]]), [[0.6, 0.4]])


def test_a_mixed_weighted_table_by_hand():
    frame = mixed_frame()
    model = ec.fit_naive_bayes(frame, "fruit", sample_weight="weight")
    joint = []
    for _, rows in frame.groupby("fruit"):
        product = np.full(len(frame), rows["weight"].sum())
        for name in ("size", "count", "colour", "ripe"):
            x, w = rows[name].dropna(), rows["weight"][rows[name].notna()]
            if name in ("size", "count"):
                product *= np.nan_to_num(
                    norm.pdf(frame[name], np.average(x, weights=w), np.cov(x, aweights=w) ** 0.5), nan=1
                )
            else:
                levels = frame[name].dropna().unique()
                smoothed = {
                    level: (1 + len(x) * w[x == level].sum() / w.sum()) / (len(levels) + len(x)) for level in levels
                }
                product *= [smoothed.get(cell, 1) for cell in frame[name]]
        joint.append(product)
    assert_allclose(model.predict_proba(frame), (joint / np.sum(joint, axis=0)).T, rtol=1e-12)
    assert repr(model) == "<NaiveBayesModel: 3 classes, 4 predictors (2 normal, 2 mvmn)>"


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array, sparse.csc_matrix])
def test_token_counts_with_weights_and_a_gap(kind):
    X = kind(np.array([[2, 0], [4, 8], [NAN, 0], [0, 5]]))
    model = ec.fit_naive_bayes(X, [0, 0, 0, 1], distribution="mn", sample_weight=[1, 3, 4, 2])
    probability = np.array([[1 + 2 * 14 / 4, 1 + 3 * 24 / 8], [1, 6]]) / [[18], [7]]
    assert_allclose(np.transpose([each.probability for each in model.densities]), probability)
    joint = [0.8, 0.2] * (probability ** np.array([[2, 0], [4, 8], [0, 0], [0, 5]])[:, None]).prod(axis=2)
    assert_allclose(model.predict_proba(X), joint / joint.sum(axis=1, keepdims=True))
    assert_array_equal(np.isnan(model.log_density(X)), [0, 0, 1, 0])
    with pytest.raises(ValueError, match="row 1: column 0 .*not negative"):
        model.predict(kind(np.array([[0, 1], [-1, 0]])))


def test_mincost_and_classifcost_differ():
    # Posteriors are (3/4, 1/4) at "u" and (1/4, 3/4) at "v". Missing class 1 costs 5, so it is always chosen:
    # 3/4 * 1 < 1/4 * 5. The argmax is wrong on both test rows, at costs 5 and 1.
    model = ec.fit_naive_bayes({"x": list("uuvv")}, [0, 0, 1, 1], cost=[[0, 1], [5, 0]])
    X, y = {"x": ["u", "v"]}, [1, 0]
    assert_allclose(model.expected_cost(X), [[1.25, 0.75], [3.75, 0.25]])
    assert model.predict(X).tolist() == [1, 1]
    assert [model.loss(X, y, loss_fun=name) for name in ("mincost", "classifcost", "classiferror")] == [0.5, 3, 1]
    assert model.loss(X, y) == 0.5
    assert model.loss(X, y, cost=1 - np.eye(2)) == 1
    assert model.loss(X, y, prior=[0.9, 0.1]) == pytest.approx(0.9)


@pytest.mark.parametrize("distribution", ["normal", "kernel"])
@pytest.mark.parametrize(("scale", "shift"), [(1e100, 0), (1e-100, 0), (1, 1e9)])
def test_posteriors_ignore_a_columns_units(distribution, scale, shift, iris):
    X, y = np.round(iris[0] * 10), iris[1]
    changed = X * [1, scale, 1, 1] + [0, shift, 0, 0]
    got, expected = (
        ec.fit_naive_bayes(each, y, distribution=distribution).predict_proba(each) for each in (changed, X)
    )
    assert_allclose(got, expected, atol=1e-7 if shift else 1e-12)  # a mean near 1e9 is stored to 6e-8


@pytest.mark.parametrize("distribution", ["normal", "kernel"])
@pytest.mark.parametrize("far", [1e3, 1e17, 1e200, 1.7e308])
def test_a_far_row_goes_to_the_likeliest_class(distribution, far):
    y, options = [0, 0, 0, 1, 1, 1], {"distribution": distribution, "prior": [0.9, 0.1]}
    wider = ec.fit_naive_bayes(np.c_[[0, 1, 2, -9, 1, 11]], y, **options)
    assert wider.predict_proba([[far], [-far]]).tolist() == [[0, 1], [0, 1]]
    shifted = ec.fit_naive_bayes(np.c_[[0, 1, 2, 4, 5, 6]], y, **options)
    assert shifted.predict([[far], [-far], [5], [NAN]]).tolist() == [1, 0, 1, 0]
    alike = ec.fit_naive_bayes(np.c_[[0, 1, 2, 0, 1, 2], [0, 1, 2, 1, 2, 3]], y, **options)
    assert_allclose(alike.predict_proba([[far, 2]]), alike.predict_proba([[NAN, 2]]), rtol=1e-9)


@pytest.mark.parametrize(("scale", "distribution"), [(1e200, "normal"), (1e-200, "normal"), (1e-320, "kernel")])
def test_a_spread_that_cannot_be_represented_is_refused(scale, distribution, iris):
    with pytest.raises(ValueError, match="spread of column 'b'"):
        ec.fit_naive_bayes({"a": iris[0][:, 0], "b": iris[0][:, 1] * scale}, iris[1], distribution=distribution)


@pytest.mark.parametrize("kernel", ["normal", "box", "triangle", "epanechnikov"])
@pytest.mark.parametrize("support", ["unbounded", "positive", (0, 9), (1, np.inf), (-np.inf, 9)])
def test_kernel_densities_integrate_to_one(kernel, support, iris):
    model = ec.fit_naive_bayes(iris[0][:, :1], iris[1], distribution="kernel", kernel=kernel, support=support)
    grid = np.linspace(-1, 12, 50_001)
    assert trapezoid(np.exp(model.log_density(grid[:, None])), grid) == pytest.approx(1, abs=1e-4)


def test_an_impossible_row_gets_the_prior(iris):
    model = ec.fit_naive_bayes(*iris, distribution="kernel", kernel="box", support="positive", prior=[1, 2, 1])
    rows = [[100, 3, 1.4, 0.2], [-1, 3, 1.4, 0.2]]
    assert_allclose(model.predict_proba(rows), [[0.25, 0.5, 0.25]] * 2)
    assert model.log_density(rows).tolist() == [-np.inf] * 2


def test_kernel_options_by_column(iris):
    X = {"a": iris[0][:, 0], "b": iris[0][:, 1]}
    options = {"kernel": {"b": "Box"}, "support": ["positive", (0, 9)], "bandwidth": {"a": [1, 2, 3]}}
    a, b = ec.fit_naive_bayes(X, iris[1], distribution="kernel", **options).densities
    assert (a.kernel, a.support, a.bandwidth.tolist(), b.kernel, b.support) == (
        "normal",
        (0, np.inf),
        [1, 2, 3],
        "box",
        (0, 9),
    )
    for bandwidth, expected in [(2, [2, 2, 2]), ([1, 2], [2, 2, 2]), ([[1], [2], [3]], [1, 2, 3])]:
        assert (
            ec.fit_naive_bayes(X, iris[1], distribution="kernel", bandwidth=bandwidth).densities[1].bandwidth.tolist()
            == expected
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distribution": "gauss"}, "'normal', 'kernel', 'mn', 'mvmn'"),
        ({"distribution": ["normal"]}, "each of the 4 predictors"),
        ({"distribution": {"petal": "kernel"}}, "not among the predictors"),
        ({"distribution": {0: "mn"}}, "all columns or none"),
        ({"kernel": "box"}, "need distribution='kernel'"),
        ({"distribution": "kernel", "kernel": "cosine"}, "'epanechnikov'"),
        ({"distribution": "kernel", "bandwidth": 0}, "positive"),
        ({"distribution": "kernel", "bandwidth": [1, 2, 3]}, "shape"),
        ({"distribution": "kernel", "support": (1, 0)}, "low < high"),
        ({"distribution": "kernel", "support": (0.1, 10)}, "row 9: column 3 must lie strictly inside"),
        ({"unseen": "error"}, "'skip', 'prior'"),
    ],
)
def test_bad_fit(options, message, iris):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.fit_naive_bayes(*iris, **options)


@pytest.mark.parametrize(
    ("name", "most"),
    [("adult", 0.18), ("hypothyroid", 0.06), ("soybean", 0.08), ("letter", 0.4), ("pendigits", 0.2), ("digits", 0.1)],
)
def test_real_data_with_default_settings(name, most):
    train, test = (
        [load_digits(as_frame=True).frame.rename(columns={"target": "label"})] * 2
        if name == "digits"
        else shared.split(name)
    )
    model = ec.fit_naive_bayes(train, "label")
    assert model.loss(test) < most
    assert np.isfinite(model.loss(test, loss_fun="crossentropy"))
    p = model.predict_proba(test)
    own = p[test["label"].to_numpy()[:, None] == model.classes]
    unclipped = own > 1e-15
    ours = model.loss(test[unclipped], loss_fun="crossentropy", prior="empirical")
    assert ours == pytest.approx(
        log_loss(test["label"][unclipped], p[unclipped], labels=model.classes) / len(model.classes)
    )


def test_adult_with_sampling_weights_a_prior_and_a_cost():
    train, test = shared.split("adult")
    model = ec.fit_naive_bayes(train, "label", sample_weight="fnlwgt", prior=[0.7, 0.3], cost=[[0, 1], [4, 0]])
    assert "fnlwgt" not in model.predictors
    rich, guessed_rich, w = test["label"] == ">50K", model.predict_proba(test)[:, 1] > 0.2, test["fnlwgt"]
    expected = 0.7 * np.average(guessed_rich[~rich], weights=w[~rich]) + 1.2 * np.average(
        ~guessed_rich[rich], weights=w[rich]
    )
    assert model.loss(test, sample_weight="fnlwgt") == pytest.approx(expected)
    assert expected < model.loss(test, sample_weight="fnlwgt", loss_fun="classifcost")


def test_a_very_wide_support_is_all_but_unbounded(iris):
    wide, unbounded = (
        ec.fit_naive_bayes(*iris, distribution="kernel", support=s) for s in [(-1e15, 1e15), "unbounded"]
    )
    assert_allclose(wide.log_density(iris[0]), unbounded.log_density(iris[0]), atol=1e-9)


def test_a_series_of_distributions_is_read_by_name(iris):
    X = {"a": iris[0][:, 0], "b": iris[0][:, 1]}
    assert hasattr(
        ec.fit_naive_bayes(X, iris[1], distribution=pd.Series({"b": "kernel", "a": "normal"})).densities[1], "bandwidth"
    )
    with pytest.raises(ValueError, match="column 'b', whose distribution"):
        ec.fit_naive_bayes(X, iris[1], distribution={"a": "kernel"}, bandwidth={"b": 0.3})


def test_a_token_gap_in_a_very_heavy_row():
    model = ec.fit_naive_bayes([[NAN, 1], [3, 0], [1, 1]], [0, 0, 1], distribution="mn", sample_weight=[1e20, 1, 1])
    assert_allclose(model.densities[0].probability, [4 / 7, 1 / 2])


@pytest.mark.parametrize("kernel", ["normal", "box"])
def test_kernel_densities_do_not_depend_on_the_units(kernel):
    X, y = load_digits(return_X_y=True)
    X[1000:, 0] = 3  # a column that is constant in training
    first, *others = (
        ec.fit_naive_bayes(X[:1000] * unit, y[:1000], distribution="kernel", kernel=kernel).predict(X[1000:] * unit)
        for unit in (1, 0.001, 1e100)
    )
    assert (first != y[1000:]).mean() < (0.17 if kernel == "normal" else 0.4)
    for labels in others:
        assert_array_equal(labels, first)


def test_the_bandwidth_where_the_median_deviation_is_zero():
    a, b, c = [0] * 8 + [1, 40], list(range(10)), [7] * 10
    X, y, factor = np.c_[a + b + c], np.repeat(list("abc"), 10), (4 / 30) ** 0.2
    model = ec.fit_naive_bayes(X, y, distribution="kernel")
    assert_allclose(model.densities[0].bandwidth / factor, [1 / 0.6745, 2.5 / 0.6745, X.std(ddof=1)])
    tame = ec.fit_naive_bayes(np.where(X == 40, 2, X), y, distribution="kernel")
    assert tame.densities[0].bandwidth[0] / factor == pytest.approx(np.std([0] * 8 + [1, 2], ddof=1))
    for bandwidth in ("MATLAB", {0: "matlab"}, ["matlab"]):
        matlab = ec.fit_naive_bayes(X, y, distribution="kernel", bandwidth=bandwidth)
        assert_allclose(matlab.densities[0].bandwidth, [40 * factor, 2.5 / 0.6745 * factor, 1])
    with pytest.raises(ValueError, match="'matlab' or numbers"):
        ec.fit_naive_bayes(X, y, distribution="kernel", bandwidth="scott")
    assert ec.fit_naive_bayes(X[:20], y[:20], distribution="kernel").predict([[0]]) == "a"


@pytest.mark.parametrize("smoothing", [0, 0.5, 3])
def test_smoothing(smoothing):
    X, y = [[2, 0], [2, 1], [0, 1], [0, 5]], list("aaab")
    levels = ec.fit_naive_bayes(X, y, distribution="mvmn", smoothing=smoothing).densities[0]
    assert_allclose(levels.probability, (np.array([[1, 2], [1, 0]]) + smoothing) / (np.c_[[3, 1]] + 2 * smoothing))
    tokens = ec.fit_naive_bayes(X, y, distribution="mn", smoothing=smoothing)
    assert_allclose(
        tokens.densities[0].probability, (np.array([4, 0]) + smoothing) / (np.array([6, 5]) + 2 * smoothing)
    )
    assert np.isfinite(tokens.predict_proba(X)).all()
    for bad in (-1, np.nan, [1, 1], "1"):
        with pytest.raises((ValueError, TypeError), match="smoothing"):
            ec.fit_naive_bayes(X, y, distribution="mn", smoothing=bad)


def test_the_expected_default_cost_is_exact_and_takes_no_square_memory():
    K = 100_000
    model = ec.NaiveBayesModel([ec.NormalDensity(np.arange(K) * 20.0, np.ones(K))], classes=range(K), prior="uniform")
    assert_allclose(model.expected_cost([[100.0]])[0, 4:7], [1, 2 * np.exp(-200), 1], rtol=1e-12)


def test_far_cells_scattered_among_many_columns():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 40)), np.arange(60) % 3
    X[:, 0] = np.repeat(rng.normal(size=20), 3)  # alike in every class, so the other columns must still decide
    model, test = ec.fit_naive_bayes(X, y), rng.normal(size=(30, 40))
    test[:20, 0] = -1e12
    test[10:][rng.random((20, 40)) < 0.05] = -9999
    for row, got in zip(test.tolist(), model.predict_proba(test)):
        logs = [
            sum(reference.normal_log_density(x, each.mean[k], each.std[k]) for x, each in zip(row, model.densities))
            for k in range(3)
        ]
        assert_allclose(got, reference.posterior(logs, model.prior)[0], atol=1e-9)


def test_what_cannot_be_added_up_or_does_not_fit_the_classes_is_refused(iris):
    with pytest.raises(ValueError, match="too large to add up"):
        ec.fit_naive_bayes(np.eye(2), [0, 1], distribution="mn", smoothing=1e308)
    with pytest.raises(ValueError, match=r"bandwidth must be a number or have shape \(3,\)"):
        ec.fit_naive_bayes(*iris, distribution="kernel", bandwidth={0: [1, 2]})


def test_a_table_of_counts():
    table = {"test": ["pos", "neg", "pos", "neg"], "state": ["ill", "ill", "well", "well"], "n": [99, 1, 20, 880]}
    model = ec.fit_naive_bayes(table, "state", sample_weight="n", weighting="counts")
    assert model.predict_proba({"test": ["pos"]})[0, 0] == pytest.approx(0.824, abs=5e-4)
    assert model.loss(table, sample_weight="n") == pytest.approx(0.021)
    with pytest.raises(ValueError, match="weighting='counts'"):
        ec.fit_naive_bayes(table, "state", sample_weight="n")
    relative = ec.fit_naive_bayes(table, "state", sample_weight="n", weighting="relative")
    assert relative.predict_proba({"test": ["pos"]})[0, 0] == pytest.approx(0.241, abs=5e-4)


def assert_same_densities(got, expected):
    for ours, theirs in zip(got.densities, expected.densities, strict=True):
        assert type(ours) is type(theirs)
        for name, value in parameters_of(ours).items():
            wanted = getattr(theirs, name)
            if name in ("samples", "weights"):
                assert_allclose(np.concatenate(value), np.concatenate(wanted), rtol=1e-12)
            elif name in ("kernel", "support", "levels"):
                assert_array_equal(value, wanted)
            else:
                assert_allclose(value, wanted, rtol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"distribution": "mvmn", "smoothing": 0.5},
        {"distribution": "mn"},
        {"distribution": "kernel"},
        {"distribution": "kernel", "bandwidth": "matlab", "support": "positive"},
    ],
    ids=str,
)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32), gaps=st.sampled_from([0, 0.2, 0.7]))
def test_counts_give_the_fit_of_the_repeated_rows(options, seed, gaps):
    rng = np.random.default_rng(seed)
    y = np.r_[np.arange(13) % 2, 2, 2]  # the last class is rare, so that a fold may lack it
    n = len(y)
    X = np.c_[rng.random(n) + 1, rng.integers(1, 4, n), rng.choice([1, 2, 9], n, p=[0.8, 0.1, 0.1]), y + 1, np.ones(n)]
    X[rng.random(X.shape) < gaps] = NAN
    counts = rng.choice([1, 1, 2, 3, 20], n)
    counts[rng.integers(n - 1)] = 0
    repeated = np.repeat(np.arange(n), counts)
    counted = options | {"sample_weight": counts, "weighting": "counts"}

    got = ec.fit_naive_bayes(X, y, **counted)
    expected = ec.fit_naive_bayes(X[repeated], y[repeated], **options)
    assert_same_densities(got, expected)
    assert_allclose(got.prior, expected.prior)

    folds = rng.permutation(n) % 2
    got = ec.cross_validate(ec.fit_naive_bayes, X, y, folds=folds, check_data=False, **counted)
    expected = ec.cross_validate(ec.fit_naive_bayes, X[repeated], y[repeated], folds=folds[repeated], **options)
    for pair in zip(got.models, expected.models, strict=True):
        assert_same_densities(*pair)
    assert_allclose(got.predict_proba()[repeated], expected.predict_proba(), atol=1e-9)
    assert got.loss(loss_fun="crossentropy") == pytest.approx(expected.loss(loss_fun="crossentropy"))


def test_counts_too_large_to_repeat():
    n = 10**15

    def fitted(distribution):
        X = [[1, 1], [3, 1], [5, 1], [9, 1]]
        options = {"distribution": distribution, "sample_weight": [n] * 4, "weighting": "counts"}
        return ec.fit_naive_bayes(X, [0, 0, 1, 1], **options).densities[0]

    assert_allclose(fitted("normal").std, [1, 2])
    assert_allclose(fitted("kernel").bandwidth, np.array([1, 2]) / 0.6745 * (4 / (6 * n)) ** 0.2)
    assert_allclose(fitted("mvmn").probability[0], [0.5, 0.5, 0.5 / n, 0.5 / n])
    assert_allclose(fitted("mn").probability, [4 / 6, 14 / 16])


@pytest.mark.parametrize("distribution", [None, "mn", "a list"])
def test_fitting_storing_and_opening_take_no_python_for_each_column(distribution):
    def python_calls(p):
        X = np.random.default_rng(0).random((8, p))
        X[0] = NAN
        X[:, ::3] = 1
        stated = ["normal"] * p if distribution == "a list" else distribution
        events = []
        previous = sys.getprofile()
        sys.setprofile(lambda *_: events.append(1))
        try:
            model = pickle.loads(pickle.dumps(ec.fit_naive_bayes(X, [0, 1] * 4, distribution=stated)))
            model.predict(X)
        finally:
            sys.setprofile(previous)
        assert len(model.densities) == p
        return len(events)

    python_calls(10)  # which may import modules
    assert python_calls(1010) - python_calls(10) < 200
