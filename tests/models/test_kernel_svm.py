import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import ecocloss as ec
from ecocloss._models.learners.kernel.dual import WIDE
from ecocloss._models.learners.kernel.kernel_bank import KERNELS, KernelBank, KernelLearner
from ecocloss.sklearn import ECOCClassifier

import duals
import shared
from awkward import mixed_frame
from expansions import assert_follows_formula, model_of

kernels = pytest.mark.parametrize("kernel", KERNELS)


def blobs(n=120, p=4, K=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % K
    return np.round((rng.normal(size=(K, p))[y] + rng.normal(size=(n, p))) * 64) / 64, y  # an offset rounds nothing


def fit(X, y, kernel="gaussian", *, options=None, **settings):
    return ec.fit_ecoc(X, y, learner=ec.KernelSVM(kernel=kernel, **settings), **options or {})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"support_vectors": [1, 2]}, "non-empty matrix"),
        ({"support_vectors": [[1, np.nan]]}, "finite"),
        ({"dual_coef": [1, 2]}, r"dual_coef must be of shape \(1,\)"),
        ({"intercept": [0, 1]}, "one number"),
        ({"mean": [0, 0, 0]}, r"mean must be of shape \(2,\)"),
        ({"scale": [1, -1]}, "non-negative"),
        ({"kernel_scale": 0}, "positive"),
        ({"kernel": "sigmoid"}, "'gaussian', 'polynomial', 'linear'"),
        ({"order": 0}, "positive integer"),
    ],
)
def test_a_learner_checks_its_parameters(change, message):
    with pytest.raises(ValueError, match=message):
        KernelLearner(**{"support_vectors": [[1, 2]], "dual_coef": [1], "intercept": 0} | change)


def test_a_bank_checks_its_learners_and_a_scale_of_0_only_centres():
    learner = KernelLearner([[1, 2]], [1], 0, mean=[0, 5], scale=[2, 0])
    assert model_of([learner]).binary_scores([[2, 7]]) == 1
    with pytest.raises(ValueError, match="support must hold numbers from 0 to 0"):
        KernelBank(**model_of([learner]).bank._parameters(support=[[1]]))


@pytest.mark.parametrize(
    "bad", [{"kernel": "poly"}, {"scale": "scale"}, {"scale": 0}, {"C": [[1, 2]]}, {"order": 2.5}, {"standardize": 1}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(bad))} must be"):
        ec.KernelSVM(**bad)


@kernels
@pytest.mark.parametrize("p", [4, WIDE])
@pytest.mark.parametrize("standardize", [False, True])
def test_it_solves_libsvms_problem_with_weights(kernel, p, standardize):
    (X, y), w = blobs(p=p, K=2), np.random.default_rng(1).random(120)
    model = fit(X, y, kernel, scale=p**0.5, C=2, order=2, standardize=standardize, options={"sample_weight": w})
    (learner,), linear = (
        model.learners,
        ec.fit_ecoc(X, y, learner=ec.LinearSVM(standardize=standardize), sample_weight=w),
    )
    assert_allclose([learner.mean, learner.scale], [linear.learners[0].mean, linear.learners[0].scale])
    Z, name = (X - learner.mean) / learner.scale, {"gaussian": "rbf", "polynomial": "poly"}.get(kernel, kernel)
    peer = SVC(kernel=name, gamma=1 / p, coef0=1, degree=2, C=2, tol=1e-8)
    peer.fit(Z / p**0.5 if kernel == "linear" else Z, model.coding[y, 0], sample_weight=w / w.mean())
    assert_allclose(
        model.binary_scores(X)[:, 0], peer.decision_function(Z / p**0.5 if name == kernel else Z), atol=1e-3
    )
    assert_follows_formula(model.binary_scores(X), model.learners, X)


@pytest.mark.parametrize("missing", ["mean", "omit"])
def test_tables_priors_and_costs_are_as_for_the_linear_svm(missing):
    frame = mixed_frame()
    options = {"missing": missing, "prior": [1, 2, 4], "cost": [[0, 1, 2], [3, 0, 4], [5, 6, 0]]}
    ours = fit(frame, "fruit", "linear", scale=1, standardize=True, options=options)
    linear = ec.fit_ecoc(frame, "fruit", learner=ec.LinearSVM(standardize=True), **options)
    assert_allclose(ours.binary_scores(frame), linear.binary_scores(frame), atol=2e-3)
    assert np.isnan(ours.binary_scores(frame)).any() == (missing == "omit")


def test_of_a_range_of_optimal_intercepts_it_takes_the_middle():
    for n in range(4, 40, 2):  # at some sizes, n times 1 / n is not 1
        X, y = blobs(n, K=2)
        expected = SVC(gamma=1 / 400).fit(X, y).decision_function(X)
        model = fit(X, y, scale=20)
        assert_allclose(model.binary_scores(X)[:, 0] * model.coding[1, 0], expected, atol=1e-3)


def test_the_automatic_scale():
    def scale(plus, minus):
        model = fit(
            np.c_[[*plus, *minus]], [0] * len(plus) + [1] * len(minus), scale="auto", options={"coding": [[1], [-1]]}
        )
        return model.learners[0].kernel_scale

    assert scale([0, 1, 10], [3, 30]) == 3
    assert scale([0, 0, 0], [0, 5]) == 5
    assert scale([2, 2], [2]) == 1
    assert scale(np.arange(199), [-1, *np.arange(198) + 1000]) == 100  # every other row


@pytest.mark.parametrize("number", [0, 1, 2, 3, 4, 7])
def test_matlabs_scores_labels_and_scales(number):
    if not shared.FOLDER:
        pytest.skip(shared.REASON)
    study = json.loads(Path(shared.FOLDER, "reference", "kfold.json").read_text())["studies"]["pump"]
    saved, (X, y, folds) = study["models"][number], (np.array(study[key]) for key in ("X", "y", "fold"))
    settings = {key: saved[key] for key in ("kernel", "scale", "order", "C", "standardize") if key in saved}
    for test in (folds == fold for fold in np.unique(folds)):
        model, expected = fit(X[~test], y[~test], **settings), np.array(saved["out_of_fold_scores"])[test]
        tolerance = 4e-4 if saved["kernel"] == "gaussian" else 2e-3 * (1 + np.abs(expected))
        assert (np.abs(model.neg_loss(X[test]) - expected) <= tolerance).all()
        assert_array_equal(model.predict(X[test]), model.classes[expected.argmax(axis=1)])
    if saved["scale"] == "auto":
        assert_allclose(fit(X, y, **settings).bank.kernel_scale, saved["scales_on_all_rows"], rtol=1e-14)


@pytest.mark.parametrize("kernel", ["gaussian", "linear"])
@pytest.mark.parametrize("p", [4, WIDE])
@pytest.mark.parametrize(("standardize", "scale"), [(False, "auto"), (True, "auto"), (None, None), (False, None)])
def test_neither_an_offset_nor_the_unit_matters(kernel, p, standardize, scale):
    X, y = blobs(p=p)
    settings = {"standardize": standardize, "scale": scale}
    expected = fit(X, y, kernel, **settings).binary_scores(X)
    for moved in (X + 100, X + 2.0**40, X * 1e200, X * 1e-200):
        assert_allclose(fit(moved, y, kernel, **settings).binary_scores(moved), expected, atol=1e-3)


def test_clusters_far_apart_keep_their_digits():
    X, y = blobs()
    near, far = (X + np.outer(np.arange(120) < 50, [gap, 0, 0, 0]) for gap in (100, 2.0**40))
    assert_allclose(fit(far, y, scale=2).binary_scores(far), fit(near, y, scale=2).binary_scores(near), atol=1e-4)


def test_a_large_polynomial_kernel_still_puts_free_vectors_on_the_margin(iris):
    X, y = (each[50:] for each in iris)
    model = ec.fit_ecoc(X, y, learner=ec.KernelSVM(kernel="polynomial", scale="auto"))
    (learner,) = model.learners
    free = np.abs(learner.dual_coef) < 0.999
    assert_allclose(
        model.binary_scores(learner.support_vectors[free])[:, 0], np.sign(learner.dual_coef[free]), atol=0.01
    )


def test_what_float64_cannot_solve_is_refused_with_a_way_that_works():
    X, y = blobs(20, 2, 2)
    with pytest.raises(ValueError, match="overflows.*standardize=True"):
        fit(X + 1e60, y, "polynomial", scale=1)
    with pytest.raises(ValueError, match="ill-conditioned.*standardize=True"):
        fit(X + 1e4, y, "polynomial", scale=1)
    assert fit(X + 1e4, y, "polynomial", scale=1, standardize=True).loss(X + 1e4, y) < 0.3


@pytest.mark.parametrize("kernel", ["polynomial", "linear"])
def test_a_score_that_overflows_is_refused(kernel):
    X, y = blobs()
    model, X[70] = fit(X / 100, y, kernel, scale="auto"), 1.7e308
    with pytest.raises(ValueError, match="row 70: X is too large"):
        model.predict(X)


def test_sparse_input_workers_and_posteriors():
    X, y = blobs()
    X[np.abs(X) < 0.7], X[5, 1] = 0, np.nan
    model = fit(X, y, standardize=True, options={"fit_posterior": True})
    other = fit(sparse.csc_array(X), y, standardize=True, options={"fit_posterior": True, "workers": 2})
    many = np.tile(X, (300, 1))
    assert_allclose(other.predict_proba(sparse.csr_array(X)), model.predict_proba(X), atol=1e-4)
    assert_array_equal(model.neg_loss(many, workers=2), np.tile(model.neg_loss(X), (300, 1)))
    assert (model.predict_proba(X).argmax(axis=1) == y).mean() > 0.75


def test_sparse_data_too_wide_to_hold_is_refused_with_a_way_that_works():
    X, y = sparse.eye_array(100, 1_000_000, format="csr"), np.arange(100) % 2
    with pytest.raises(ValueError, match=r"learner=sklearn\.svm\.SVC"):
        fit(X, y)
    assert ec.fit_ecoc(X, y, learner=SVC(kernel="rbf", gamma=1)).loss(X, y) == 0


def test_fitting_draws_no_random_numbers():
    before = np.random.get_state()[1:3]  # noqa: NPY002
    fit(*blobs())
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


def test_its_settings_are_nested_parameters(iris):
    search = GridSearchCV(ECOCClassifier(ec.KernelSVM()), {"learner__scale": [0.01, None]}, cv=3).fit(*iris)
    assert {search.best_estimator_.learner} == {ec.KernelSVM()} != {ec.KernelSVM(C=2)}


@pytest.mark.parametrize("standardize", [False, True])
def test_a_pickle_holds_each_vector_once_and_needs_only_numpy(standardize):
    X, y = blobs(300, 100, 6)
    model = fit(X, y, standardize=standardize)
    data = pickle.dumps((model, X[:3], model.neg_loss(X[:3])))
    assert len(data) < 1.4 * X.nbytes < sum(each.support_vectors.nbytes for each in model.learners)
    source = """
import pickle, sys
sys.modules["sklearn"] = sys.modules["scipy"] = None
model, X, expected = pickle.load(sys.stdin.buffer)
assert (model.neg_loss(X) == expected).all()
import ecocloss as ec
print(ec.fit_ecoc(X, [0, 1, 1], learner=ec.KernelSVM(C=10), fit_posterior=True).loss(X, [0, 1, 1]))
"""
    assert subprocess.run([sys.executable, "-c", source], input=data, capture_output=True).stdout == b"0.0\n"


def test_by_default_columns_in_different_units_do_no_harm():
    assert ec.cross_validate(ec.fit_ecoc, *load_wine(return_X_y=True), learner=ec.KernelSVM(), rng=0).loss() < 0.04


@pytest.mark.parametrize("kernel", ["gaussian", "polynomial"])
def test_by_default_overlapping_classes_are_not_overfitted(kernel):
    rng, y = np.random.default_rng(0), np.arange(10_200) % 2
    X = rng.normal(size=(len(y), 2)) + np.outer(y, [1, 0])
    assert fit(X[:200], y[:200], kernel).loss(X[200:], y[200:]) < 0.36


def test_the_default_scale_is_half_the_spread_where_the_sides_overlap():
    X = np.c_[np.arange(40.0)]
    y = np.arange(40) % 2
    assert fit(X, y).bank.kernel_scale == pytest.approx([0.5])
    assert fit(X, y, standardize=False).bank.kernel_scale == pytest.approx([X.std(ddof=1) / 2])


def test_the_default_scale_and_standardisation():
    X, y = blobs()
    X = X * [1, 10, 100, 1000]
    Z = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    for learner in fit(X, y).learners:
        assert_allclose([learner.mean, learner.scale], [X.mean(axis=0), X.std(axis=0, ddof=1)])
    assert_allclose(fit(X, y).bank.kernel_scale, np.maximum(1, fit(Z, y, scale="auto").bank.kernel_scale))
    assert_allclose(fit(X, y, "polynomial").bank.kernel_scale, 2)
    assert_allclose(fit(X, y, "linear", standardize=True).bank.kernel_scale, 2)
    assert_allclose(fit(X, y, "linear", standardize=False).bank.kernel_scale, X.var(axis=0, ddof=1).sum() ** 0.5)
    assert (fit(X, y, scale=500).learners[0].scale == 1).all()
    assert ec.KernelSVM(kernel="RBF") == ec.KernelSVM()


@pytest.mark.parametrize("learner", [ec.KernelSVM(), ec.KernelSVM(standardize=True), ec.LinearSVM(standardize=True)])
def test_the_columns_of_a_category_are_not_standardised(learner):
    model = ec.fit_ecoc(mixed_frame(), "fruit", learner=learner)
    names = "size", "count", "colour=blue", "colour=green", "colour=red", "ripe=False", "ripe=True", "weight"
    assert model.coded_predictors == names
    levels = np.array(["=" in name for name in names])
    for each in model.learners:
        assert_array_equal(each.mean == 0, levels)
        assert_array_equal(each.scale == 1, levels)


def test_a_standardised_gaussian_on_a_table_with_rare_levels():
    train, test = (frame.dropna() for frame in shared.split("adult"))
    model = fit(train[:2000], train.columns[-1], scale=3.7, standardize=True)
    assert model.loss(test[:5000]) < 0.18


@pytest.mark.parametrize("learner", [ec.KernelSVM(), ec.LinearSVM()])
def test_if_incomplete_rows_are_omitted_an_unseen_level_scores_nan(learner):
    frame = mixed_frame().dropna()
    model = ec.fit_ecoc(frame, "fruit", learner=learner, missing="omit")
    assert np.isnan(model.neg_loss(frame.assign(colour="pink"))).all()
    assert np.isfinite(ec.fit_ecoc(frame, "fruit", learner=learner).neg_loss(frame.assign(colour="pink"))).all()


@kernels
@pytest.mark.parametrize("options", [{}, {"fit_posterior": True}])
def test_a_path_is_its_points_in_the_order_given(kernel, options):
    (X, y), values = blobs(), [1, 30, 0.1]
    path = fit(X, y, kernel, C=values, options=options)
    assert path.loss(X, y).shape == (3,)
    assert path.learners[0].dual_coef.shape[0] == 3
    assert_follows_formula(path.select(1).binary_scores(X, binary_loss="hinge"), path.select(1).learners, X)
    for point, C in enumerate(values):
        assert_allclose(path.neg_loss(X)[point], fit(X, y, kernel, C=C, options=options).neg_loss(X), atol=1e-3)
        assert_allclose(path.select(point).neg_loss(X), path.neg_loss(X)[point], atol=1e-12)


@settings(max_examples=60)
@given(duals.cases())
def test_the_objective_is_no_worse_than_libsvms(case):
    gram, total = case.gram(), case.box.sum()
    model = fit(
        case.X,
        case.signs,
        case.kernel,
        scale=case.scale,
        order=2,
        C=total / len(gram),
        options={"sample_weight": case.box, "coding": [[-1], [1]]},
    )
    peer = SVC(kernel="precomputed", tol=1e-6).fit(gram, case.signs, sample_weight=case.box)
    coef = np.zeros(len(gram))
    coef[peer.support_] = peer.dual_coef_[0]
    (learner,) = model.learners
    vectors = learner.support_vectors * learner.scale + learner.mean
    own = case._replace(X=vectors).gram()
    ours = np.abs(learner.dual_coef).sum() - learner.dual_coef @ own @ learner.dual_coef / 2
    assert ours >= (np.abs(coef).sum() - coef @ gram @ coef / 2) * (1 - 1e-6)
    assert_allclose(model.binary_scores(case.X)[:, 0] - learner.intercept, gram @ coef, atol=2e-3)


@kernels
def test_standardising_once_can_go_with_the_scale_that_a_default_fit_reports(kernel):
    X, y = blobs(K=2)
    X = X * [1, 10, 100, 1000]
    default = fit(X, y, kernel)
    again = fit(X, y, kernel, scale=default.learners[0].kernel_scale, standardize="once")
    assert_array_equal(again.binary_scores(X), default.binary_scores(X))
    assert_array_equal(fit(X, y, kernel, standardize="once").binary_scores(X), default.binary_scores(X))
    with pytest.raises(ValueError, match="standardize must be.*'once', True, False or None"):
        ec.KernelSVM(standardize="twice")


@pytest.mark.parametrize("standardize", [True, "once"])
def test_no_refusal_advises_what_was_done(standardize):
    with pytest.raises(ValueError, match="overflows.*; pass a larger scale"):
        fit(*blobs(), "polynomial", scale=1e-10, order=30, standardize=standardize)


@pytest.mark.parametrize(("scale", "standardize"), [(0.01, True), (3, False), (1e-4, False)])
@pytest.mark.parametrize("units", [1, [1e6, 1, 1e-3, 1]])
def test_a_linear_kernel_is_the_linear_svm(scale, standardize, units):
    X, y = blobs(400)
    X = (X + 5) * units
    C = np.array([100, 0.01])
    ours = fit(X, y, "linear", C=C, scale=scale, standardize=standardize)
    linear = ec.fit_ecoc(X, y, learner=ec.LinearSVM(C=C / scale**2, standardize=standardize))
    assert_allclose(ours.binary_scores(X), linear.binary_scores(X), atol=1e-4)
    assert_allclose(ours.select(0).binary_scores(X), linear.binary_scores(X)[0], atol=1e-4)


def test_a_linear_kernel_on_raw_columns():
    train, test = shared.split("adult")
    assert fit(train[:4000], train.columns[-1], "linear", scale="auto").loss(test[:4000]) < 0.22


@pytest.mark.parametrize("scale", [None, "auto", 2])
@pytest.mark.parametrize("standardize", [True, False, "once"])
def test_a_linear_kernel_takes_sparse_rows_that_are_too_wide_to_hold(scale, standardize):
    X, y = blobs()
    X[np.abs(X) < 0.5] = 0
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 1_000_000))]).tocsr()
    settings = {"scale": scale, "standardize": standardize, "C": [1, 5]}
    expected = fit(X, y, "linear", **settings).binary_scores(X)
    assert_allclose(fit(wide, y, "linear", **settings).binary_scores(wide), expected, atol=1e-5)
