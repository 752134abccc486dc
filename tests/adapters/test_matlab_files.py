"""Files that MATLAB wrote, as they are and with one stored field changed."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matio import load_from_mat
from numpy.testing import assert_allclose, assert_array_equal

import ecocloss as ec

import shared

pytestmark = pytest.mark.skipif(not shared.FOLDER, reason=shared.REASON)
FOLDER = Path(shared.FOLDER or "", "reference", "mat")
EXPECTED = json.loads((FOLDER / "expected.json").read_text()) if shared.FOLDER else {}


def files(*kinds):
    return pytest.mark.parametrize("name", [name for name, case in EXPECTED.items() if case["kind"] in kinds])


@files("ecoc", "svm", "naive_bayes")
def test_classes_scores_and_labels(name):
    case = EXPECTED[name]
    opened = ec.from_matlab(FOLDER / name, case["variable"] if "other_model_variables" in case else None)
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
    variables = load_from_mat(FOLDER / f"{name}.mat")
    holder, key = at(variables, path)
    holder[key] = np.array([value])
    monkeypatch.setattr("matio.load_from_mat", lambda path: variables)
    with pytest.raises(ValueError, match=message) as caught:
        ec.from_matlab(FOLDER / f"{name}.mat")
    assert "private" not in str(caught.value)
