import json
import pickle
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import ecocloss as ec
from ecocloss._stored import replaced

import shared
from awkward import TABLES, mixed_frame

both = pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
FRAME = mixed_frame()
COST = [[0, 1, 4], [2, 0, 1], [6, 1, 0]]


def class_scores(model, X):
    return model.neg_loss(X) if isinstance(model, ec.ECOCModel) else model.predict_proba(X)


def matlab():
    if not shared.FOLDER:
        pytest.skip(shared.REASON)
    return json.loads(Path(shared.FOLDER, "reference", "kfold.json").read_text())


def test_matlabs_partitions_row_for_row():
    for case in matlab()["partitions"]:
        rng = np.random.RandomState(5489)
        rng.random(case["skip_draws"])
        assert_array_equal(ec.kfold(case["y"], case["k"], rng=rng), case["fold"])


@pytest.mark.parametrize(("name", "number"), [*(("pump", i) for i in range(8)), ("milk", 0)])
def test_matlabs_studies(name, number):
    study = matlab()["studies"][name]
    saved, X, y = study["models"][number], np.array(study["X"]), study["y"]
    expected = np.array(saved["out_of_fold_scores"])
    if saved["kind"] == "svm":
        settings = {key: saved[key] for key in ("kernel", "scale", "order", "C", "standardize") if key in saved}
        fit, options = ec.fit_ecoc, {"learner": ec.KernelSVM(**settings)}
        tolerance = 4e-4 if saved["kernel"] == "gaussian" else 2e-3 * (1 + np.abs(expected))
    else:
        fit, options = ec.fit_naive_bayes, {"distribution": saved["distribution"]}
        options |= {"bandwidth": "matlab"} if saved["distribution"] == "kernel" else {}
        tolerance = 2e-12 if name == "pump" else 1e-3
    cv = ec.cross_validate(fit, X, y, folds=max(study["fold"]) + 1, rng=np.random.RandomState(5489), **options)
    assert_array_equal(cv.folds, study["fold"])
    assert (np.abs(cv.scores() - expected) <= tolerance).all()
    assert_array_equal(cv.predict(), cv.classes[expected.argmax(axis=1)])
    assert cv.fold_losses().mean() == pytest.approx(saved["mean_of_fold_losses"], abs=1e-12)


def test_folds_are_stratified_and_pass_over_rows_without_a_label():
    y = np.repeat(["a", "", "b", "c"], [23, 4, 9, 1])
    folds = ec.kfold(y, 5, rng=0)
    assert_array_equal(folds == -1, y == "")
    counts = pd.crosstab(y[y != ""], folds[y != ""]).to_numpy()
    assert np.ptp(counts, axis=1).max() == np.ptp(counts.sum(axis=0)) == 1
    assert_array_equal(folds[y != ""], ec.kfold(y[y != ""], 5, rng=0))


@both
@pytest.mark.parametrize("prior", [None, [1, 2, 5]])
def test_it_is_the_loop_that_one_would_write(fit, prior):
    options = {"sample_weight": "weight", "prior": prior, "cost": COST}
    cv = ec.cross_validate(fit, FRAME, "fruit", folds=4, rng=0, **options)
    assert_array_equal(cv.folds, ec.kfold(FRAME["fruit"], 4, rng=0))
    scores, labels, losses = np.empty((120, 3)), np.empty(120, object), []
    for fold in range(4):
        test = cv.folds == fold
        model = fit(FRAME[~test], "fruit", **options)
        scores[test], labels[test] = class_scores(model, FRAME[test]), model.predict(FRAME[test])
        losses.append(model.loss(FRAME[test], sample_weight="weight", loss_fun="classifcost"))
    assert_allclose(cv.scores(), scores, atol=1e-9)
    assert_array_equal(cv.predict(), labels)
    assert_allclose(cv.fold_losses(loss_fun="classifcost"), losses)
    y, weighting = FRAME["fruit"], {"sample_weight": FRAME["weight"], "prior": prior}
    usual = {"loss_fun": "mincost", "cost": COST} if fit is ec.fit_naive_bayes else {}
    assert cv.loss() == pytest.approx(ec.classification_loss(y, scores, **usual, **weighting))
    assert cv.loss(loss_fun=lambda C, S, W, cost: W @ S[C]) == pytest.approx(
        ec.classification_loss(y, scores, loss_fun=lambda C, S, W, cost: W @ S[C], **weighting)
    )
    assert cv.edge() == pytest.approx(ec.edge(y, scores, **weighting))
    assert_allclose(cv.margin(), ec.margin(y, scores), atol=1e-9)
    assert_allclose(cv.confusion_matrix(), pd.crosstab(y, labels, FRAME["weight"], aggfunc="sum").fillna(0))
    assert cv.loss(loss_fun="classiferror", sample_weight=np.ones(120), prior="empirical") == ec.classification_loss(
        y, scores
    )


@both
@pytest.mark.parametrize("kind", TABLES)
def test_every_table(fit, kind):
    expected = ec.cross_validate(fit, FRAME, "fruit", folds=3, rng=0).scores()
    assert_allclose(ec.cross_validate(fit, TABLES[kind](FRAME), "fruit", folds=3, rng=0).scores(), expected, atol=1e-9)


def test_other_kinds_of_x(iris):
    X, y = iris
    options = {"folds": 3, "rng": 0, "learner": SVC(kernel="linear", tol=1e-9)}
    expected = ec.cross_validate(ec.fit_ecoc, X, y, **options).scores()
    for data, changes in [
        (X.T, {"observations_in": "columns"}),
        (sparse.coo_array(X), {}),
        (X @ X.T, {"learner": SVC(kernel="precomputed", tol=1e-9)}),
    ]:
        assert_allclose(ec.cross_validate(ec.fit_ecoc, data, y, **options | changes).scores(), expected, atol=1e-4)
    texts, learner = [f"{name} flower" for name in y], make_pipeline(CountVectorizer(), LinearSVC())
    assert ec.cross_validate(ec.fit_ecoc, texts, y, folds=2, learner=learner).loss() == 0


def test_a_path_and_one_random_code(iris):
    lambdas, options = (
        [0.01, 1],
        {"folds": 3, "rng": 0, "coding": "sparserandom", "n_learners": 4, "fit_posterior": True},
    )
    path = ec.cross_validate(ec.fit_ecoc, *iris, learner=ec.LinearSVM(lambdas=lambdas), **options)
    assert len({model.coding.tobytes() for model in path.models}) == 1
    for point, each in enumerate(lambdas):
        alone = ec.cross_validate(ec.fit_ecoc, *iris, learner=ec.LinearSVM(lambdas=each), **options)
        for name in ("loss", "fold_losses", "scores", "predict_proba", "margin", "edge", "confusion_matrix"):
            assert_allclose(getattr(path, name)()[point], getattr(alone, name)(), atol=1e-5, strict=True)
        assert_array_equal(path.predict()[point], alone.predict())


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        (ec.fit_naive_bayes, {"distribution": ["normal", "kernel", "normal", "mvmn"]}),
        (ec.fit_naive_bayes, {"distribution": "mn", "cost": 1 + np.arange(16).reshape(4, 4) % 3}),
        (ec.fit_ecoc, {"cost": 2 - 2 * np.eye(4)}),
        (ec.fit_ecoc, {"coding": "onevsall", "learner": ec.LinearLogistic(), "prior": [1, 1, 1, 9]}),
        (ec.fit_ecoc, {"coding": "denserandom", "n_learners": 2, "fit_posterior": True}),
        (ec.fit_ecoc, {"coding": "binarycomplete", "learner": SVC(), "fit_posterior": True}),
    ],
)
def test_a_class_of_one_row(fit, options, iris):
    X, y = np.r_[iris[0], [[9, 9, 9, 9]]], [*iris[1], "zinnia"]
    cv = ec.cross_validate(fit, X, y, folds=3, rng=0, **options)
    without = cv.folds == cv.folds[-1]
    assert all(model.classes.tolist() == cv.classes.tolist() for model in cv.models)
    assert_array_equal(np.isnan(cv.scores()), without[:, None] & [False, False, False, True])
    assert (cv.predict()[without] != "zinnia").all()
    wrong = pd.Series(cv.classes[np.nanargmax(cv.scores(), axis=1)] != y).groupby(y).mean()
    assert cv.loss(loss_fun="classiferror") == pytest.approx(wrong @ cv.prior)
    assert cv.confusion_matrix()[3].sum() == 1
    for fold, (model, loss) in enumerate(zip(cv.models, cv.fold_losses())):
        assert model.loss(X[cv.folds == fold], np.array(y)[cv.folds == fold]) == loss
    model = pickle.loads(pickle.dumps(cv.models[cv.folds[-1]]))
    assert model.loss(X[-1:], y[-1:], loss_fun="classiferror") == 1
    assert model.top_k(X[-1:], 4)[0][0, -1] == "zinnia"
    if fit is ec.fit_naive_bayes or "cost" not in options:
        assert (cv.predict_proba()[np.isnan(cv.scores())] == 0).all()
        assert_allclose(cv.predict_proba().sum(axis=1), 1)


@both
def test_a_class_that_a_fold_lacks_has_probability_zero(fit, iris):
    X, y = iris[0][:101], iris[1][:101]
    cv = ec.cross_validate(fit, X, y, rng=0, **({"fit_posterior": True} if fit is ec.fit_ecoc else {}))
    probabilities = cv.predict_proba()
    assert probabilities[100, 2] == 0
    assert (cv.classes[probabilities.argmax(axis=1)] != y).mean() == pytest.approx(1 / 101)
    assert ec.classification_loss(y, probabilities, loss_fun="crossentropy") == np.inf
    if fit is ec.fit_naive_bayes:
        assert cv.loss(loss_fun="crossentropy") == np.inf


@both
@pytest.mark.parametrize("top", [2, 3])
def test_a_class_that_scores_nan_is_never_among_the_top(fit, top, iris):
    assert ec.cross_validate(fit, *iris, folds=iris[1]).loss(top=top) == 1


@both
def test_a_fold_that_lacks_a_class_scales_the_other_priors_to_what_is_left(fit, iris):
    X, y = iris[0][20:], iris[1][20:]  # 30, 50 and 50 rows
    folds = (np.arange(130) < 60).astype(int)
    assert_allclose(ec.cross_validate(fit, X, y, folds=folds).models[1].prior, np.array([30, 200 / 7, 500 / 7]) / 130)


@both
def test_a_fold_without_a_class_has_the_scores_of_a_fit_without_it(fit, iris):
    X, y = iris
    folds = np.where(y == "setosa", "first", np.where(np.arange(150) % 2, "first", "second"))
    cv = ec.cross_validate(fit, X, y, folds=folds)
    assert cv.folds.tolist() == (folds == "second").tolist()
    alone = fit(X[folds == "second"], y[folds == "second"])
    assert_allclose(cv.scores()[folds == "first", 1:], class_scores(alone, X[folds == "first"]), atol=1e-7)


@both
def test_leave_one_out_even_if_one_class_is_left(fit):
    X, y = np.c_[[0.0, 1, 2, 3, 50, 7]], [*"aaaab", None]
    extra = {"fit_posterior": True} if fit is ec.fit_ecoc else {}
    for folds in (5, np.arange(6)):
        cv = ec.cross_validate(fit, X, y, folds=folds, **extra)
        assert (len(cv.models), cv.folds[-1], cv.predict()[4]) == (5, -1, "a")
        assert cv.fold_losses()[cv.folds[4]] == 1
        assert_array_equal(cv.predict_proba()[4], [1, 0])
        assert np.isnan(cv.margin()[-1])
        assert cv.confusion_matrix().sum() == 5


@both
def test_workers_fit_folds_at_once_with_the_same_result(fit, iris, monkeypatch):
    threads, fold = set(), ec._models.training.TrainingSet.fold
    meeting = threading.Barrier(2, timeout=30)
    alone = ec.cross_validate(fit, *iris, folds=4, rng=0).scores()
    monkeypatch.setattr(
        ec._models.training.TrainingSet,
        "fold",
        lambda *a: (threads.add(threading.get_ident()), meeting.wait(), fold(*a))[-1],
    )
    assert_array_equal(ec.cross_validate(fit, *iris, folds=4, rng=0, workers=2).scores(workers=2), alone)
    assert len(threads) == 2


def test_it_keeps_its_own_copy_of_the_rows(iris):
    X, y = iris
    cv = ec.cross_validate(ec.fit_ecoc, X, y, folds=3)
    before = cv.scores()
    X[:] = 0
    assert_array_equal(cv.scores(), before)
    with pytest.raises(AttributeError, match="immutable"):
        cv.folds = None


def test_rows_of_no_weight(iris):
    X, y, w = iris[0], np.r_[["other"], iris[1][1:]], np.arange(150) % 3
    cv = ec.cross_validate(ec.fit_naive_bayes, X, y, folds=np.arange(150) % 3, sample_weight=w)
    assert np.isnan(cv.fold_losses()).tolist() == [True, False, False]
    assert cv.loss() == pytest.approx((cv.predict() != y) @ w / w.sum())
    with pytest.raises(ValueError, match="row 0: sample_weight must be 0"):
        cv.loss(sample_weight=np.ones(150))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "from 2 to the 150 rows"),
        ({"folds": 151}, "from 2 to the 150 rows"),
        ({"folds": 2.5}, "must be an integer"),
        ({"folds": "five"}, "must be an integer"),
        ({"folds": [0, 1]}, "folds has 2 rows but X has 150"),
        ({"folds": np.ones(150)}, "at least two different folds"),
        ({"folds": np.arange(150) % 3 - 1}, "whole numbers from 0"),
        ({"folds": np.linspace(0, 1, 150)}, "whole numbers from 0"),
        ({"folds": [0, 1, None] * 50}, "missing for row 2"),
        ({"folds": [0, 1] * 75, "sample_weight": [0, 1] * 75}, "no row to train on"),
        ({"distribution": "kernel"}, "fit_ecoc has no option 'distribution'"),
        ({"fit": SVC().fit}, "fit must be"),
    ],
)
def test_bad_input(options, message, iris):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.cross_validate(**{"fit": ec.fit_ecoc, "X": iris[0], "y": iris[1]} | options)


def test_an_error_names_the_row_in_the_whole_data(iris):
    X, y = iris
    cv = ec.cross_validate(ec.fit_ecoc, X, y, folds=3)
    with pytest.raises(ValueError, match="row 77: sample_weight"):
        cv.loss(sample_weight=np.where(np.arange(150) == 77, -1, 1))
    X[77, 1] = np.inf
    with pytest.raises(ValueError, match="row 77: column 1"):
        ec.cross_validate(ec.fit_ecoc, X, y, folds=3)
    with pytest.raises(TypeError, match="for ECOC models"):
        ec.cross_validate(ec.fit_naive_bayes, X[:, :1], y).loss(binary_loss="hinge")


@pytest.mark.parametrize(
    "options",
    [
        {"learner": ec.LinearLogistic(lambdas=[1, 0.01])},
        {"learner": ec.LinearSVM(lambdas=[1, 0.01]), "fit_posterior": True, "coding": "hadamard", "n_learners": 3},
    ],
)
def test_selecting_a_point_of_a_path(options, iris):
    X, y = iris[0], np.arange(150) // 25
    path = ec.fit_ecoc(X, y, prior=np.arange(1, 7), rng=0, **options)
    for point in (0, 1, -1):
        model = path.select(point)
        assert_allclose(model.predict_proba(X), path.predict_proba(X)[point], strict=True)
        assert model.loss(X, y) == path.loss(X, y)[point]
    for call, message in [(lambda: path.select(2), "from 0 to 1"), (lambda: model.select(0), "no path")]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_fold_that_lacks_a_class_has_its_other_learners_at_each_point_of_a_path(iris):
    X, y = (each[:101] for each in iris)
    cv = ec.cross_validate(ec.fit_ecoc, X, y, folds=np.arange(101) % 2, learner=ec.LinearSVM(lambdas=[1, 0.01]))
    point = cv.models[0].select(1)
    assert [each is None for each in point.learners] == [False, True, True]
    assert_array_equal(point.neg_loss(X), cv.models[0].neg_loss(X)[1])


def test_a_fold_whose_classes_all_have_a_prior_of_0_takes_them_as_equal():
    X, y = np.array([[0.0], [1], [5], [6], [0.5], [5.5], [9], [10]]), list("aabbabcc")
    cv = ec.cross_validate(ec.fit_naive_bayes, X, y, folds=[0, 0, 0, 0, 1, 1, 1, 1], prior=[0, 0, 1])
    assert cv.predict()[4:6].tolist() == ["a", "b"]


@pytest.mark.parametrize("form", ["splitter", "list", "generator", "masks"])
def test_folds_from_scikit_learn(iris, form):
    X, y = iris
    splitter = StratifiedKFold(4, shuffle=True, random_state=0)
    splits = list(splitter.split(X, y))
    masks = [[np.isin(range(150), rows) for rows in pair] for pair in splits]
    for data in (X, {str(j): X[:, j] for j in range(4)}):
        folds = {"splitter": splitter, "list": splits, "generator": iter(splits), "masks": masks}[form]
        cv = ec.cross_validate(ec.fit_naive_bayes, data, y, folds=folds)
        assert [np.flatnonzero(cv.folds == k).tolist() for k in range(4)] == [test.tolist() for _, test in splits]


def test_a_splitter_with_unlabelled_rows_and_observations_in_columns(iris):
    y = np.where(np.arange(150) < 3, None, iris[1])
    cv = ec.cross_validate(ec.fit_naive_bayes, iris[0].T, y, folds=KFold(5), observations_in="columns")
    assert_array_equal(cv.folds, np.where(np.arange(150) < 3, -1, np.arange(150) // 30))


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (ShuffleSplit(1, random_state=0), "in no test set"),
        (RepeatedKFold(random_state=0), "in two test sets"),
        (TimeSeriesSplit(), "in neither of its sets"),
        (GroupKFold(), "pass groups= with"),
        ([(range(150), range(75)), (range(75), range(75, 150))], "row 0 in both"),
        ([([0], [150])], "row numbers from 0 to 149"),
        ([([0], [1, 1])], "twice"),
        (iter([1, 2]), "pairs of row numbers"),
    ],
)
def test_splits_that_are_no_partition_are_refused(iris, folds, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.cross_validate(ec.fit_naive_bayes, *iris, folds=folds)


@both
def test_top_k_is_the_head_of_the_scores(iris, fit):
    cv = ec.cross_validate(fit, *iris, folds=3, rng=0)
    labels, scores = cv.top_k(2)
    assert_array_equal(labels[:, 0], cv.predict())
    assert_allclose(scores, np.sort(cv.scores())[:, :0:-1])
    assert np.mean((labels != iris[1][:, None]).all(axis=1)) == cv.loss(top=2)


def test_its_constructor_checks_its_arguments(iris):
    X, y = iris
    cv = ec.cross_validate(ec.fit_naive_bayes, X, y, folds=2, rng=0)
    wrong = {
        "models": [[], [1, 2], cv.models * 2, [cv.models[0], ec.fit_naive_bayes(X[:100], y[:100])]],
        "folds": [cv.folds[1:], cv.folds + 2**40, cv.folds - 1, 0 * cv.folds, cv.folds / 2, None],
        "held_out": [cv.held_out[:1], [X, X], None, [None, None]],
        "truth": [cv.truth + 1, cv.truth - 3, cv.truth[:, None], []],
        "weights": [np.ones(3), -np.ones(150), "text"],
        "prior": [[1, 1], [0, 0, 0], [-1, 1, 1], None],
        "groups": [cv.folds[1:], cv.folds - 2, cv.folds / 2],
        "weighting": ["other", 1],
        "folds_are_groups": [None, 1],
        "prior_is_stated": [None, 1],
    }
    for name, values in wrong.items():
        for value in values:
            with pytest.raises((ValueError, TypeError)):
                replaced(cv, **{name: value})


SUBJECT = np.arange(120) * 7 % 12
VISITS = FRAME.assign(subject=[f"s{each:02}" for each in SUBJECT])


@both
@pytest.mark.parametrize("kind", TABLES)
def test_groups_stay_together_and_their_column_is_no_predictor(fit, kind):
    expected = ec.cross_validate(fit, FRAME, "fruit", folds=4, groups=SUBJECT, rng=0)
    assert (pd.crosstab(SUBJECT, expected.folds) > 0).sum(axis=1).tolist() == [1] * 12
    for groups in ("subject", VISITS["subject"].tolist()):
        cv = ec.cross_validate(fit, TABLES[kind](VISITS), "fruit", folds=4, groups=groups, rng=0)
        assert cv.models[0].predictors == expected.models[0].predictors
        assert_array_equal(cv.folds, expected.folds)
        assert cv.row_losses().stderr == pytest.approx(expected.row_losses().stderr)


def test_groups_are_dealt_at_random_into_folds_of_like_sizes_and_classes():
    rng = np.random.default_rng(0)
    groups = np.repeat(range(40), 200 // np.arange(5, 45))
    y = (groups % 8 == 3).astype(int)  # five groups hold the rare class
    X = rng.normal(size=(len(y), 1))
    dealt = [ec.cross_validate(ec.fit_naive_bayes, X, y, folds=5, groups=groups, rng=seed).folds for seed in range(5)]
    assert len({folds.tobytes() for folds in dealt}) == 5
    for folds in dealt:
        assert set(folds[y == 1]) == set(range(5))
        assert np.ptp(np.bincount(folds[y == 0])) < 0.2 * len(y) / 5


def test_as_many_folds_as_groups_leave_one_out():
    cv = ec.cross_validate(ec.fit_naive_bayes, VISITS, "fruit", folds=12, groups="subject", rng=0)
    by_column = ec.cross_validate(ec.fit_naive_bayes, VISITS, "fruit", folds="subject")
    assert_allclose(cv.scores(), by_column.scores())
    assert_allclose(cv.row_losses().interval(), by_column.row_losses().interval())


@pytest.mark.parametrize("splitter", [GroupKFold(5), StratifiedGroupKFold(3), LeaveOneGroupOut()])
def test_a_splitter_is_given_the_groups(splitter):
    splits = list(splitter.split(VISITS, VISITS["fruit"], VISITS["subject"]))
    for folds in (splitter, splits):
        cv = ec.cross_validate(ec.fit_naive_bayes, VISITS, "fruit", folds=folds, groups="subject")
        assert [np.flatnonzero(cv.folds == k).tolist() for k in range(len(splits))] == [b.tolist() for _, b in splits]
        assert "subject" not in cv.models[0].predictors


@pytest.mark.parametrize("folds", [3, GroupKFold(3), SUBJECT // 4])
def test_rows_that_do_not_count_need_no_group(folds):
    row = np.arange(120)
    y = np.where(row < 5, None, FRAME["fruit"])
    options = {"sample_weight": row < 110, "groups": np.where((row < 5) | (row >= 110), None, SUBJECT)}
    path = ec.LinearLogistic(lambdas=[1, 0.01])
    cv = ec.cross_validate(ec.fit_ecoc, FRAME[["count", "weight"]], y, folds=folds, rng=0, learner=path, **options)
    assert_array_equal(cv.folds < 0, row < 5)
    assert_allclose(cv.row_losses().stderr, 2**0.5 * ec.row_losses(y, cv.scores(), **options).stderr)
    with pytest.raises(ValueError, match="row 110: groups is missing"):
        cv.row_losses(sample_weight=np.ones(120))


def test_both_a_column_of_folds_and_one_of_groups_are_left_out():
    cv = ec.cross_validate(ec.fit_ecoc, VISITS.assign(site=SUBJECT % 3), "fruit", folds="site", groups="subject")
    assert set(cv.models[0].predictors) == set(FRAME.columns) - {"fruit"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 13}, "from 2 to the 12 groups"),
        ({"folds": 1}, "from 2 to the 12 groups"),
        ({"folds": np.arange(120) // 60}, "row 60: folds must keep each group together.* than row 0"),
        ({"folds": list(KFold(3).split(SUBJECT))}, "keep each group together"),
        ({"groups": "patient"}, "lacks the columns"),
        ({"groups": [0, 1]}, "groups has 2 rows but y has 120"),
        ({"groups": [None, *SUBJECT[1:]]}, "row 0: groups is missing"),
        ({"groups": [None] * 120}, "from 2 to the 0 groups"),
    ],
)
def test_bad_groups(options, message):
    with pytest.raises(ValueError, match=message):
        ec.cross_validate(ec.fit_naive_bayes, FRAME, "fruit", **{"groups": SUBJECT} | options)


@both
@pytest.mark.parametrize("folds", [2, 10, KFold(2), np.arange(4)])
def test_a_table_of_counts_is_refused_and_its_repeated_rows_are_not(fit, folds):
    X = pd.DataFrame({"test": ["pos", "neg"] * 2, "state": ["ill", "ill", "well", "well"], "n": [99, 1, 20, 880]})
    with pytest.raises(ValueError, match=r"X.iloc\[np.repeat\(range\(len\(X\)\), X\['n'\]\)\].drop\(columns='n'\)"):
        ec.cross_validate(fit, X, "state", folds=folds, sample_weight="n", weighting="counts")
    repeated = X.iloc[np.repeat(range(len(X)), X["n"])].drop(columns="n")
    assert ec.cross_validate(fit, repeated, "state", rng=0).loss() == pytest.approx(0.021)


@both
@pytest.mark.parametrize("test", [["pos", "neg"] * 2, [1.5, 0.5] * 2])
@pytest.mark.parametrize("by_name", [False, True])
def test_the_cells_of_a_table_of_counts_are_not_dealt_to_folds(fit, test, by_name):
    X = pd.DataFrame({"test": test, "state": ["ill", "ill", "well", "well"], "n": [99, 1, 20, 880]})
    folds = [0, 1, 1, 0]
    X, folds = (X.assign(part=folds), "part") if by_name else (X, folds)
    with pytest.raises(ec.SuspectDataError, match="folds deals out the cells of a table of counts"):
        ec.cross_validate(fit, X, "state", folds=folds, sample_weight="n", weighting="counts")


def test_counted_rows_that_share_no_predictors_may_be_dealt_to_folds(iris):
    X, y = iris
    options = {"folds": ec.kfold(y, 5, rng=0), "sample_weight": np.full(150, 3), "weighting": "counts"}
    X = X + np.arange(150)[:, None] * 1e-9
    repeated = ec.cross_validate(ec.fit_naive_bayes, X.repeat(3, 0), y.repeat(3), folds=options["folds"].repeat(3))
    assert ec.cross_validate(ec.fit_naive_bayes, X, y, **options).loss() == pytest.approx(repeated.loss())


@pytest.mark.parametrize("options", [{"folds": "site"}, {"folds": 3, "groups": "site"}])
def test_counts_at_whole_sites_are_the_repeated_rows(options):
    table = pd.DataFrame({"test": ["pos", "neg"] * 6, "state": ["ill", "ill", "well", "well"] * 3})
    table["site"] = np.arange(12) // 4
    counts = np.array([99, 1, 20, 880, 50, 20, 70, 300, 10, 2, 1, 90])
    cv = ec.cross_validate(ec.fit_naive_bayes, table, "state", sample_weight=counts, weighting="counts", **options)
    repeated = ec.cross_validate(ec.fit_naive_bayes, table.iloc[np.arange(12).repeat(counts)], "state", **options)
    assert cv.loss() == pytest.approx(repeated.loss())
    assert_allclose(cv.row_losses().interval(), repeated.row_losses().interval())


def test_a_column_of_dates_may_be_the_groups(iris):
    X, y = iris
    frame = pd.DataFrame({"x": X[:, 2], "day": pd.Timestamp(2020, 1, 1) + pd.to_timedelta(np.arange(150) % 9, "D")})
    by_name = ec.cross_validate(ec.fit_naive_bayes, frame, y, folds=3, groups="day", rng=0)
    by_value = ec.cross_validate(ec.fit_naive_bayes, frame, y, folds=3, groups=frame["day"], rng=0)
    assert by_value.models[0].predictors == ("x",)
    assert_array_equal(by_value.folds, by_name.folds)
