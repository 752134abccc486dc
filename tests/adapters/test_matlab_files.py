"""Files that MATLAB wrote, as they are and with one stored field changed."""

import json
import pickle
import re
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matio import load_from_mat
from numpy.testing import assert_allclose, assert_array_equal

import ecocloss as ec
from ecocloss._matlab.opening import variables_in
from ecocloss._matlab.values import Value

import shared

pytestmark = pytest.mark.skipif(not shared.FOLDER, reason=shared.REASON)
FOLDER = Path(shared.FOLDER or "", "reference", "mat")
EXPECTED = json.loads((FOLDER / "expected.json").read_text()) if shared.FOLDER else {}
MORE_FOLDER = FOLDER.with_name("more_mat")
MORE = json.loads((MORE_FOLDER / "expected.json").read_text()) if shared.FOLDER else {}


def files(*kinds):
    return pytest.mark.parametrize("name", [name for name, case in EXPECTED.items() if case["kind"] in kinds])


@files("ecoc", "svm", "naive_bayes")
def test_classes_scores_and_labels(name):
    case = EXPECTED[name]
    opened = ec.from_matlab(FOLDER / name, case["variable"])
    data = pickle.dumps(opened)
    assert not re.search(rb"(?i)toolbox|matio|scipy|pandas", data)
    model, X = pickle.loads(data), case["X"]
    assert model.classes.tolist() == case["classes"]
    assert model.predictors == (case["predictor_names"] and tuple(case["predictor_names"]))
    assert_allclose(model.prior, case["prior"], rtol=1e-14)
    assert model.predict(X).tolist() == case["labels"]
    assert model.loss(X, case["labels"]) == 0
    if "binary_scores" in case:
        raw = {"binary_loss": "hinge"} if case["kind"] == "svm" else {}
        assert_allclose(model.binary_scores(X, **raw), case["binary_scores"], rtol=1e-9, atol=1e-9)
    if case["kind"] == "ecoc":
        assert_array_equal(model.coding, case["coding"])
        assert model.binary_loss == case["binary_loss"]
        assert_allclose(model.neg_loss(X), case["neg_loss"], rtol=1e-9, atol=1e-9)
    if "posterior" in case:
        assert_allclose(model.predict_proba(X), case["posterior"], atol=1e-9)


@files("unsupported")
def test_other_models_are_refused_by_name(name):
    with pytest.raises(ValueError, match=f"{name}.*{EXPECTED[name]['matlab_class']}"):
        ec.from_matlab(FOLDER / name)


@pytest.mark.parametrize("variable", ["cl", "cl2"])
def test_matlabs_own_predictions(variable):
    saved = EXPECTED["svm_gaussian_matlab_scores.mat"]["matlab_predict"]
    model = ec.from_matlab(FOLDER / "svm_gaussian_matlab_scores.mat", variable)
    assert_allclose(model.binary_scores(saved["X"])[:, 0], np.array(saved[variable])[:, 1], atol=1e-11)


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("svm_gaussian_matlab_scores", "cl"),
        ("svm_gaussian_matlab_scores", "cl2"),
        ("svm_sigmoid_unsorted_classes", "model"),
    ],
)
def test_free_support_vectors_are_on_the_margin(name, variable):
    stored = load_from_mat(FOLDER / f"{name}.mat")[variable].properties
    impl = {key: np.ravel(value) for key, value in stored["Impl"].properties.items()}
    rows = impl["IsSupportVector"].astype(bool)
    free = impl["Alpha"] < impl["C"][rows] * (1 - 1e-6)
    scores = ec.from_matlab(FOLDER / f"{name}.mat", variable).binary_scores(stored["PrivX"], binary_loss="hinge")
    assert free.any()
    assert_allclose(scores[rows, 0][free], impl["SupportVectorLabels"][free], atol=1e-3)  # MATLAB's tolerance


def test_free_support_vectors_of_polynomial_learners_are_on_the_margin():
    path = FOLDER / "ecoc_polynomial_standardized_app.mat"
    stored, model = load_from_mat(path)["trainedModel"][0, 0]["ClassificationSVM"].properties, ec.from_matlab(path)
    X = stored["PrivX"]
    for learner, scores in zip(model.learners, model.binary_scores(X).T):
        free = np.abs(learner.dual_coef) < 0.99  # the box constraint is 1
        Z = (X - learner.mean) / learner.scale
        rows = [np.abs(Z - vector).sum(axis=1).argmin() for vector in learner.support_vectors[free]]
        assert rows
        assert_allclose(scores[rows], np.sign(learner.dual_coef[free]), atol=1e-3)


def test_a_table_is_read_by_name_with_its_response():
    case, model = EXPECTED["nb_mvmn_mixed_table.mat"], ec.from_matlab(FOLDER / "nb_mvmn_mixed_table.mat")
    table = pd.DataFrame(case["X"]).assign(y=case["true_labels"]).iloc[:, ::-1]
    wrong = np.not_equal(case["labels"], case["true_labels"])
    assert model.loss(table) == pytest.approx(model.prior @ [wrong[table.y == k].mean() for k in model.classes])
    assert_allclose(model.predict_proba(table.assign(job="astronaut"))[0], model.prior)


@pytest.mark.parametrize("name", ["nb_normal_app.mat", "coder_ecoc_old.mat"])
def test_a_file_cut_anywhere_is_refused(name, tmp_path):
    data = (FOLDER / name).read_bytes()
    for length in range(1, len(data) - 16, len(data) // 25):
        (tmp_path / "cut.mat").write_bytes(data[:length])
        with pytest.raises(ValueError, match="cut.mat"):
            ec.from_matlab(tmp_path / "cut.mat")


def at(value, path):
    """What holds the last field of a path such as "a.b.0.c", and its key there."""
    for key in path.split("."):
        holder = getattr(value, "properties", value)
        if isinstance(holder, np.ndarray):
            holder, key = (holder.flat, int(key)) if key.isdigit() else (holder.flat[0], key)
        value = holder[key]
    return holder, key


STEP = "trainedModel.predictFcn.function_handle.workspace.any.1.exportableModel.predictFcn.any.function_handle.function"
KERNEL = "Mdl_NB_best_pca.DistributionParameters.0"
TRANSFORM = "model.PrivScoreTransform.1.function_handle.function"


@pytest.mark.parametrize(
    ("name", "path", "value", "message"),
    [
        ("nb_normal_app", STEP, "sf%1@(x)decoratedPredictFunction(pcaTransformationFcn(x))", "applies PCA"),
        ("nb_normal_app", STEP, "sf%1@(x)decoratedPredictFunction(zscore(x))", "applies zscore"),
        ("nb_normal_app", STEP, "sf%1@(x)decoratedPredictFunction(x*2)", "predictFcn"),
        ("nb_normal_app", STEP, "sf%1@(x)predict(m,x,'Decoding','lossbased')", "predictFcn"),
        ("svm_sigmoid_unsorted_classes", TRANSFORM, "sf%0@(S)step(S,-1,1,0.5)", "ScoreTransform step"),
        ("svm_sigmoid_unsorted_classes", TRANSFORM, "logit", "ScoreTransform logit"),
        ("svm_sigmoid_unsorted_classes", TRANSFORM, "@(S)S+load('/private/folder')", "ScoreTransform a custom"),
        ("nb_kernel", f"{KERNEL}.Truncation", [0.0, 1], "Truncation"),
        ("nb_kernel", f"{KERNEL}.InputData.cens", [1.0] * 7, "censored"),
        ("nb_kernel", f"{KERNEL}.Kernel", "box", "differs between classes"),
        ("nb_kernel", f"{KERNEL}.Kernel", "mine", "custom Kernel .mine"),
        ("nb_kernel", f"{KERNEL}.Support.range", [-5.0, 5], "ksinfo"),
        ("nb_kernel", f"{KERNEL}.ksinfo.weight", [1.0, 2, 1, 1, 1, 1, 1], "ksinfo"),
        ("nb_mvmn_mixed_table", "mdlNB.DataSummary.VariableRange.1", [], "made mvmn"),
        ("nb_mvmn_mixed_table", "mdlNB.CategoricalLevels.2", [0.0, 1, 2], "positions from 1 to 3"),
    ],
)
def test_a_changed_field_is_refused_by_name(name, path, value, message, monkeypatch):
    with variables_in(FOLDER / f"{name}.mat") as variables:
        holder, key = at(variables, path)
        holder[key] = np.array([value])
        monkeypatch.setattr("ecocloss._matlab.opening.variables_in", lambda path: nullcontext(variables))
        with pytest.raises(ValueError, match=message) as caught:
            ec.from_matlab(FOLDER / f"{name}.mat")
    assert "private" not in str(caught.value)


@pytest.mark.parametrize("name", ["app_identity_step.mat", "app_optimized.mat", "svm_kernel_offset.mat"])
def test_more_svms(name):
    case = MORE[name]
    model = ec.from_matlab(MORE_FOLDER / name)
    assert model.classes.tolist() == case["classes"]
    assert_allclose(model.binary_scores(case["X"])[:, 0], case["scores"], atol=1e-9)
    assert model.predict(case["X"]).tolist() == case["labels"]


def test_a_prior_in_another_order():
    case = MORE["ecoc_fitposterior_unsorted.mat"]
    model = ec.from_matlab(MORE_FOLDER / "ecoc_fitposterior_unsorted.mat")
    assert model.classes.tolist() == case["classes"]
    assert_allclose(model.prior, case["prior_in_class_order"], rtol=1e-14)
    assert_allclose(model.binary_scores(case["X"]), case["binary_scores"], atol=1e-9)
    assert_allclose(model.neg_loss(case["X"]), case["neg_loss"], atol=1e-9)
    assert model.predict(case["X"]).tolist() == case["labels"]


def test_an_image_classifiers_labels():
    name = "image_category_labels.mat"
    assert ec.from_matlab(MORE_FOLDER / name).classes.tolist() == MORE[name]["classes"]


def test_a_fold_with_categorical_predictors():
    case = MORE["partitioned_holdout_categorical.mat"]
    model = ec.from_matlab(MORE_FOLDER / "partitioned_holdout_categorical.mat", "myModel.Trained{1}")
    rows = [levels + coded[2:] for levels, coded in zip(case["levels_of_columns_0_1"], case["X_coded"])]
    table = pd.DataFrame(rows, columns=model.predictors)
    assert_allclose(model.binary_scores(table)[:, 0], case["scores"], atol=1e-9)
    assert model.predict(table).tolist() == case["labels"]


@pytest.mark.parametrize(("name", "number"), [(name, k) for name, case in MORE.items() for k in case.get("models", ())])
def test_a_sessions_expected_scores(name, number):
    case = MORE[name]["models"][number]
    data = pickle.dumps(ec.from_matlab(MORE_FOLDER / name, number))
    assert not re.search(rb"(?i)toolbox|matio|scipy|pandas", data)
    model = pickle.loads(data)
    assert list(model.predictors) == case["predictors"]
    if "posterior" in case:
        assert_allclose(model.predict_proba(case["X"]), case["posterior"], atol=1e-9)
    else:
        assert_allclose(
            model.binary_scores(case["X"], binary_loss="hinge").squeeze(), case["decision_values"], atol=1e-9
        )


@cache
def session(name):
    with variables_in(MORE_FOLDER / f"session_{name}.mat") as variables:
        return Value(variables["SessionData"], name)  # all of it is in memory, since it is older than version 7.3


def stored_entry(name, number):
    return next(each for each in session(name)["ModelList"].cells() if each["ModelNumber"].text() == number)


def rows_of(dataset, response):
    """The predictors and the labels in one of the app's data sets."""
    if "DecoratedDataset" in dataset.fields:
        return rows_of(dataset["DecoratedDataset"], response)
    if "PredictorTable" in dataset.fields:
        columns = dict(zip(dataset["PredictorNames"].names(), dataset["PredictorTable"]["data"].cells()))
    else:
        columns = dict(zip(dataset["Table"]["varnames"].names(), dataset["Table"]["data"].cells()))
    table = {name: columns[name].vector() for name in dataset["PredictorNames"].names()}
    return table | {response: dataset["ResponseVector"]["ClassLabel"].labels()}


TESTED = {
    "ecoc_matlab_scores": "2.10 2.11 3",
    "kernel_standardized": "3",
    "nb_underflow": "2.7 2.8 2.9 2.10 2.11 2.12 2.13 2.14 2.15 2.16 2.33 2.34",
    "pca_svm": "3 4",
}
UNTESTED = {"ecoc_kernel_epanechnikov": "2.2 2.3 2.4 5.1 6 7 8 9 11", "small": "3 4 5"}


@pytest.mark.parametrize(("name", "numbers"), (TESTED | UNTESTED).items())
def test_every_model_of_our_kinds_opens(name, numbers):
    with pytest.raises(ValueError, match="pick one") as caught:
        ec.from_matlab(MORE_FOLDER / f"session_{name}.mat")
    assert re.findall(r"'(.*)' \(\w+\)$", str(caught.value), re.MULTILINE) == numbers.split()
    assert not re.search(r"(ECOC|SVM|Linear|Kernel|Bayes)\), which cannot", str(caught.value))


@pytest.mark.parametrize(("name", "number"), [(name, k) for name, numbers in TESTED.items() for k in numbers.split()])
def test_matlabs_own_test_results(name, number):
    result = stored_entry(name, number)["RawTestResult"]
    model = ec.from_matlab(MORE_FOLDER / f"session_{name}.mat", number)
    table = rows_of(result["TrueDataset"], model.response)
    if len(model.classes) > 2:
        scores = model.neg_loss(table)
    elif isinstance(model, ec.NaiveBayesModel) or model.has_probabilities:
        scores = model.predict_proba(table)
    else:
        scores = model.binary_scores(table) * [-1, 1]
    assert_allclose(scores, result["Prediction"]["Scores"].raw, rtol=0, atol=1e-10)
    assert_array_equal(model.predict(table), result["Prediction"]["PredictedResponse"]["ClassLabel"].labels())
    assert model.loss(table, loss_fun="classiferror") == pytest.approx(result["Loss"].number(), abs=1e-12)


def test_the_epanechnikov_kernel_against_matlabs_folds():
    name = "ecoc_kernel_epanechnikov"
    model = ec.from_matlab(MORE_FOLDER / f"session_{name}.mat", "6")
    problem = session(name)["SupervisedProblem"]
    table = pd.DataFrame(rows_of(problem["TrainingDataset"], model.response))
    folds = problem["ValidationPartition"]["CVPartition"]["Impl"]["indices"].vector()
    expected = stored_entry(name, "6")["RawValidationResult"]["Prediction"]["Scores"].raw
    options = {"distribution": "kernel", "kernel": model.densities[0].kernel, "bandwidth": "matlab"}
    assert options["kernel"] == "epanechnikov"
    for fold in np.unique(folds):
        refitted = ec.fit_naive_bayes(table[folds != fold], model.response, **options)
        assert_allclose(refitted.predict_proba(table[folds == fold]), expected[folds == fold], atol=1e-12)
    whole = ec.fit_naive_bayes(table, model.response, **options)
    assert_allclose(model.predict_proba(table), whole.predict_proba(table), atol=1e-12)


def test_text_labels_are_dealt_out_as_matlab_numbered_them():
    problem = session("ecoc_matlab_scores")["SupervisedProblem"]
    y = rows_of(problem["TrainingDataset"], "y")["y"]
    assert list(dict.fromkeys(y)) == ["run", "walk", "sit"]
    theirs = problem["ValidationPartition"]["CVPartition"]["Impl"]["indices"].vector() - 1
    ours = ec.kfold(y, 10, rng=np.random.RandomState(0))
    # The session's seed is unknown, but each fold's count of each class depends only on the classes' order.
    assert_array_equal(pd.crosstab(y, ours), pd.crosstab(y, theirs))
    assert not np.array_equal(pd.crosstab(y, ec.kfold(y, 10, rng=0)), pd.crosstab(y, theirs))
