"""from_matlab on small files that the tests write, in MATLAB's layouts."""

import pickle
import subprocess
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from matio import load_from_mat, save_to_mat
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.io import savemat
from scipy.special import expit

import ecocloss as ec

from matlab_layouts import (
    ALPHA,
    BETA,
    CODING,
    SAMPLES,
    SIGNS,
    VECTORS,
    X,
    Z,
    base,
    bayes,
    categorical_svm,
    cell,
    changed,
    ecoc,
    feature_scores,
    kernel_bayes,
    logistic,
    random_features,
    svm,
)


@pytest.fixture
def opened(tmp_path):
    def save_and_open(model, variable=None, **others):
        savemat(tmp_path / "saved.mat", {"compactStruct": model} | others, long_field_names=True)
        return ec.from_matlab(tmp_path / "saved.mat", variable)

    return save_and_open


def normalised(joint):
    return joint / joint.sum(axis=1, keepdims=True)


def test_each_kernel(opened):
    model, V = opened(ecoc()), VECTORS / 1.5
    gaussian, polynomial = np.exp(-((Z[:, None] - V) ** 2).sum(axis=2)), (1 + Z @ V.T) ** 2
    scores = np.c_[Z @ BETA, gaussian @ (ALPHA * SIGNS), polynomial @ (ALPHA * SIGNS)] + 0.25
    assert model.classes.tolist() == ["b", "aa", "c"]
    assert_allclose(model.binary_scores(X), scores)
    assert_allclose(model.neg_loss(X), ec.neg_loss(scores, CODING))
    assert np.isnan(model.neg_loss([[np.nan, 1]])).all()
    assert model.predict([[np.nan, 1]]) == "c"  # the largest prior
    without_beta = opened(changed(svm(), {"Impl.Beta": []}))
    assert_allclose(without_beta.binary_scores(X)[:, 0], Z @ V.T @ (ALPHA * SIGNS) + 0.25)


def test_a_kernel_offset_is_already_in_the_bias(opened):
    offset = opened(changed(svm("gaussian"), {"Impl.KernelParameters.Offset": 0.1}))
    assert_array_equal(offset.binary_scores(X), opened(svm("gaussian")).binary_scores(X))


@pytest.mark.parametrize(("p", "length"), [(1, 1), (2, 2), (5, 8), (40, 64), (1100, 2048)])
def test_a_kernel_classifier(opened, p, length):
    stored = random_features(p, length)
    rows = np.random.default_rng(1).normal(size=(5, p))
    model = opened(stored)
    assert_allclose(model.binary_scores(rows)[:, 0], feature_scores(stored, rows), atol=1e-12)
    assert model.binary_scores(rows[:0]).shape == (0, 1)


def test_kernel_classifiers_as_learners(opened):
    learners = [random_features(seed=j) | {"ScoreTransform": "logit"} for j in range(3)]
    learners[1] |= {"Mu": [], "Sigma": []}
    model = opened(ecoc(*learners, loss="quadratic"))
    expected = expit(np.transpose([feature_scores(each, X) for each in learners]))
    assert_allclose(model.binary_scores(X), expected)
    assert_allclose(model.binary_scores(sparse.csr_array(X)), expected)
    assert_allclose(model.binary_scores(np.tile(X, (2000, 1)), workers=2)[-len(X) :], expected)
    assert np.isnan(model.binary_scores([[np.nan, 1], [0, 0]])).tolist() == [[True] * 3, [False] * 3]
    with pytest.raises(ValueError, match="too large"):
        model.predict([[1.7e308, 1.7e308]])


def test_the_prior_follows_the_second_list_of_classes(opened):
    reordered = {"ClassSummary.NonzeroProbClasses": ["aa", "c ", "b "], "ClassSummary.Cost": 2 - 2 * np.eye(3)}
    model = opened(changed(ecoc(), reordered))
    assert_allclose(model.prior, np.array([3, 1, 2]) / 6)
    assert_array_equal(model.neg_loss(X), opened(ecoc()).neg_loss(X))


def test_an_svms_categorical_predictor(opened):
    stored = categorical_svm()
    model = opened(stored)
    coded = np.array([[0.25, 0, 0, 1], [-0.25, 1, 0, 0]])
    distances = ((coded[:, None] - stored["Impl"]["SupportVectors"]) ** 2).sum(axis=2)
    scores = model.binary_scores({"colour": ["blue", "red", "pink", None], "x": [1, 0, 0, 0]})[:, 0]
    assert_allclose(scores[:2], np.exp(-distances / 1.5**2) @ (ALPHA * SIGNS) + 0.25)
    assert np.isnan(scores[2:]).all()
    assert model.coded_predictors == ("x", "colour=red", "colour=green", "colour=blue")


def test_categorical_predictors_of_an_ecoc_model(opened):
    def made(*codes):
        inner = {"DataSummary.TableInput": False}
        learners = [changed(categorical_svm(), inner | {"DataSummary.VariableRange.1": each}) for each in codes]
        return ecoc(*learners) | {"DataSummary": categorical_svm()["DataSummary"]}

    table = {"colour": ["blue", "red"], "x": [1, 0]}
    alone = opened(categorical_svm()).binary_scores(table)
    assert_allclose(opened(made(*[[1.0, 2, 3]] * 3)).binary_scores(table), np.tile(alone, 3))
    with pytest.raises(ValueError, match=r"BinaryLearners\{2\} saw other levels of categorical predictor 2"):
        opened(made([1.0, 2, 3], [1.0, 3], [1.0, 2, 3]))


def test_a_kernel_density_that_underflows_gives_the_prior(opened):
    model = opened(kernel_bayes())
    assert_allclose(model.predict_proba([[100, 0]]), [model.prior])
    assert model.predict_proba([[10, 0]])[0, 1] > 0.99


def test_numbered_learners_are_ordered_by_number(opened):
    learners = {f"Learner_{j}": changed(svm(), {"Impl.Bias": float(j)}) for j in sorted(range(1, 13), key=str)}
    model = opened(ecoc() | {"BinaryLearners": learners, "CodingMatrix": np.tile(CODING, 4)})
    assert model.bank.intercept.tolist() == list(range(1, 13))


def test_a_sigmoid_decides_a_two_class_label(opened):
    model = opened(svm() | {"ScoreTransform": "sigmoid", "ScoreTransformArgumentsNum": [-2, 1.5]})
    second = 1 / (1 + np.exp(-2 * (Z @ BETA + 0.25) + 1.5))
    assert ((second > 0.5) != (Z @ BETA + 0.25 > 0)).any()
    assert_allclose(model.predict_proba(X)[:, 1], second, atol=1e-9)
    assert_array_equal(model.predict(X), np.where(second > 0.5, 1, -1))


def test_a_path_of_sparse_logistic_learners(opened):
    betas = [np.outer(BETA, [j, 2, 0]) for j in range(3)]
    model = opened(ecoc(*(logistic(sparse.csc_array(b), [1.0, 2, 3], [0.1, 1, 9]) for b in betas), loss="quadratic"))
    assert_allclose(model.binary_scores(X), np.transpose([expit(X @ b + [1, 2, 3]) for b in betas]))


def test_posteriors_are_coupled_with_the_learner_weights(opened):
    model = opened(ecoc(*(logistic(BETA * j) for j in (1, -2, 3)), loss="quadratic") | {"LearnerWeights": [1.0, 5, 2]})
    assert_allclose(model.predict_proba(X), ec.ecoc_posterior(model.binary_scores(X), CODING, learner_weight=[1, 5, 2]))


def test_names_prior_and_cost_come_along(opened):
    cost = np.array([[0, 9.0], [1, 0]])
    names = {"DataSummary.PredictorNames": ["x   ", "kind"], "DataSummary.PredictorNamesLength": [1.0, 4]}
    model = opened(changed(bayes(), names | {"ClassSummary.Cost": cost, "DataSummary.ResponseName": "truth"}))
    table = {"kind": [10, 20] * 10, "truth": [7] * 20, "x": X[:, 0]}
    posterior = normalised(
        stats.norm.pdf(X[:, :1], [0, 1], [1, 2]) * np.tile([[0.2, 0.6], [0.8, 0.4]], (10, 1)) * [1, 2]
    )
    assert_allclose(model.predict_proba(table), posterior)
    assert model.loss(table) == pytest.approx(9 * (posterior @ cost).argmin(axis=1).mean())
    assert_allclose(model.predict_proba([[0, 15]]), [[1 / 3, 2 / 3]])


def test_a_tables_levels_are_positions(opened):
    table = {"DataSummary.TableInput": True, "DataSummary.VariableRange": cell([], [5.0, 1, 9])}
    assert opened(changed(bayes(), table | {"CategoricalLevels.1": [1.0, 3]})).densities[1].levels.tolist() == [5, 9]


def test_token_counts(opened):
    model = opened(bayes(parameters=[0.2, 0.8, 0.6, 0.4]) | {"DistributionNames": "mn"})
    assert_allclose(model.predict_proba([[2, 1]]), normalised(np.array([[0.2**2 * 0.8, 2 * 0.6**2 * 0.4]])))


@pytest.mark.parametrize(
    ("support", "t"), [("unbounded", np.array), ("positive", np.log), ([0.0, 9], lambda x: np.log(x / (9 - x)))]
)
def test_kernel_densities(opened, support, t):
    rows = np.abs(X)
    joint = np.transpose([stats.norm.pdf(t(rows[:, :1]), t(x), 0.5).mean(axis=1) for x in SAMPLES]) * [1, 2]
    assert_allclose(opened(kernel_bayes(support=support)).predict_proba(rows), normalised(joint))


def test_standardised_kernel_densities(opened):
    mean, std = (SAMPLES[0].mean() + 2 * SAMPLES[1].mean()) / 3, 1.3
    stored = kernel_bayes([(x - mean) / std for x in SAMPLES], 0.5 / std) | {"Mu": [mean, 0], "Sigma": [std, 1]}
    assert_allclose(opened(stored).predict_proba(X), opened(kernel_bayes()).predict_proba(X))


@pytest.mark.parametrize(
    ("make", "changes", "message"),
    [
        (svm, {"FromStructFcn": "a.CompactClassificationTree.fromStruct"}, "CompactClassificationTree"),
        (svm, {"FromStructFcn": "a.ClassificationPartitionedECOC.fromStruct"}, "cross-validated"),
        (svm, {"ScoreTransform": "symmetric"}, "ScoreTransform symmetric"),
        (svm, {"ScoreTransform": "@(S)system('/private/x')"}, "ScoreTransform system"),
        (svm, {"ScoreTransformFull": "classreg.learning.transform.logit"}, "disagree"),
        (svm, {"CustomScoreTransform": True}, "custom ScoreTransform"),
        (svm, {"LabelPredictor": "mine.maxScore"}, "LabelPredictor is mine.maxScore"),
        (svm, {"DefaultLoss": "classreg.learning.loss.hinge"}, "DefaultLoss"),
        (svm, {"Impl.KernelParameters.Function": "mine"}, "KernelFunction .mine"),
        (svm, {"Impl.KernelParameters.Function": "/private/k.m"}, "KernelFunction"),
        (svm, {"Impl.KernelParameters.Scale": 0.0}, "Scale must be positive"),
        (svm, {"Impl.Beta": [1.0, 2, 3]}, "Beta must be a vector of 2"),
        (svm, {"DataSummary.PredictorNames": 1e12, "Impl.Mu": [], "Impl.Sigma": []}, "Beta must be a vector of 1000"),
        (svm, {"Impl.Bias": np.nan}, "Bias must be finite"),
        (svm, {"Impl.Bias": 1j}, "Bias must hold real numbers"),
        (svm, {"Impl.Mu": []}, "Mu must be a vector of 2"),
        (svm, {"Impl": 1.0}, "has no field KernelParameters"),
        (svm, {"DataSummary.CategoricalPredictors": 1.0}, "CategoricalPredictors"),
        (svm, {"DataSummary.VariableRange": cell([], cell("a", "b"))}, "VariableRange.2. has categories"),
        (svm, {"DataSummary.VariableRange": cell([], [], [])}, "an entry for each of the 2"),
        (svm, {"DataSummary.PredictorNames": ["a", "a"]}, "PredictorNames must be distinct, but lists 'a' 2 times"),
        (svm, {"ClassSummary": base("", [1.0, 2, 3])["ClassSummary"]}, "two classes"),
        (svm, {"DataSummary.NumPredictors": 3.0}, "NumPredictors is 3"),
        (svm, {"ClassSummary.ClassNames": 1.0}, "one-class"),
        (svm, {"ClassSummary.NonzeroProbClasses": [1.0, -1]}, "differs from ClassNames"),
        (categorical_svm, {"DataSummary.OrdinalPredictors": [False, True]}, "OrdinalPredictors"),
        (categorical_svm, {"DataSummary.ReferenceLevels": [0.0, 1]}, "ReferenceLevels"),
        (categorical_svm, {"DataSummary.CategoricalPredictors": 3.0}, "positions from 1 to 2"),
        (categorical_svm, {"CategoricalVariableCoding": "index"}, "not dummy"),
        (categorical_svm, {"Impl.Mu": [0, 0, 0, 0.5]}, "Mu other than 0"),
        (categorical_svm, {"Impl.SupportVectors": np.c_[np.eye(4, 3), ALPHA]}, "no 0/1 columns"),
        (categorical_svm, {"FromStructFcn": "ClassificationLinear.fromStruct"}, "is set in a ClassificationLinear"),
        (
            categorical_svm,
            {"Impl": svm()["Impl"] | {"Beta": ALPHA, "SupportVectors": [], "Mu": [], "Sigma": []}},
            "no support vectors to show",
        ),
        (random_features, {"FeatureMapper.t": "KitchenSinks"}, "KitchenSinks"),
        (random_features, {"FeatureMapper.S": []}, "only the seed"),
        (random_features, {"FeatureMapper.n": 10.0}, "does not fill"),
        (random_features, {"FeatureMapper.d": 1.0}, "not for the model's 2"),
        (random_features, {"FeatureMapper.P": np.ones((2, 3))}, "permutation"),
        (random_features, {"KernelScale": 1e-320}, "finite"),
        (random_features, {"Impl.Beta": BETA}, "Beta must be a vector of 12"),
        (ecoc, {"BinaryLearners.1": random_features()}, "mixes ClassificationKernel"),
        (
            ecoc,
            {"ClassSummary.NonzeroProbClasses": ["c", "aa", "b"], "ClassSummary.Cost": np.tri(3, k=-1)},
            "Cost could follow",
        ),
        (bayes, {"ClassSummary.NonzeroProbClasses": [3.0, 7]}, "differs from ClassNames"),
        (logistic, {"Mu": [1.0, 1]}, "Mu is set"),
        (logistic, {"Impl.Beta": np.eye(2)}, "Beta must be a vector"),
        (ecoc, {"ScoreTransform": "logit"}, "ScoreTransform logit"),
        (ecoc, {"ClassSummary.NonzeroProbClasses": ["b", "c"]}, "'aa'.*zero probability"),
        (ecoc, {"ClassSummary.Prior": [0.5, 0.5]}, "Prior must be a vector of 3"),
        (ecoc, {"ClassSummary.Cost": np.eye(2)}, "Cost must have shape"),
        (ecoc, {"CodingMatrix": CODING[:, :2]}, "CodingMatrix must have shape"),
        (ecoc, {"CodingMatrix": 2 * CODING}, "coding"),
        (ecoc, {"NumBinaryLearners": 4.0}, "NumBinaryLearners is 4"),
        (ecoc, {"BinaryLoss": "mine"}, "custom loss .mine"),
        (ecoc, {"BinaryLoss": "quadratic"}, "decision values"),
        (ecoc, {"BinaryLearners.0": logistic()}, "'hinge' over learners that give probabilities"),
        (ecoc, {"BinaryLearners.1": []}, "BinaryLearners.2. is empty"),
        (ecoc, {"BinaryLearners.1.FromStructFcn": "ClassificationTree.fromStruct"}, "is a ClassificationTree"),
        (ecoc, {"BinaryLearners.1.ClassSummary": {"ClassNames": [1.0, -1]}}, "in place of"),
        (ecoc, {"BinaryLearners.1.DataSummary.PredictorNames": 3.0}, "has 3 predictors"),
        (ecoc, {"BinaryLearners.1.Impl.Alpha": ALPHA[:3]}, "SupportVectorLabels must be a vector of 3"),
        (ecoc, {"BinaryLearners.1.Impl.SupportVectors": VECTORS.T}, "SupportVectors must have shape"),
        (ecoc, {"BinaryLearners.2.Impl.KernelParameters.PolyOrder": 2.5}, "PolyOrder"),
        (bayes, {"ScoreTransform": "logit"}, "ScoreTransform logit"),
        (bayes, {"DistributionNames.0": "gamma"}, "distribution gamma"),
        (bayes, {"DistributionParameters": cell([0.0, 1], [0.0, 1])}, "must have shape"),
        (bayes, {"DistributionParameters.0": [0.0, 0]}, "positive standard deviations"),
        (bayes, {"DistributionParameters.1": [0.5, 0.6]}, "sum to 1"),
        (bayes, {"DataSummary.CategoricalPredictors": 1.0}, "CategoricalPredictors"),
        (bayes, {"CategoricalLevels": cell([])}, "no entry for predictor 2"),
        (bayes, {"DataSummary.VariableRange": cell([], [10.0, 30])}, "not in VariableRange"),
        (bayes, {"ModelParams": {"Standardize": True}}, "no Mu and Sigma"),
        (bayes, {"Mu": [1.0, 0], "Sigma": [2.0, 1]}, "Mu and Sigma"),
        (kernel_bayes, {"Mu": [1.0, 0], "Sigma": [2.0, 1]}, "Mu and Sigma"),
        (kernel_bayes, {"DistributionParameters.0.Truncation": [0.0, 1]}, "Truncation"),
        (kernel_bayes, {"DistributionParameters.0.Support.range": "nonnegative"}, "nonnegative"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(opened, make, changes, message):
    with pytest.raises(ValueError, match=f"saved.mat: compactStruct.*{message}") as caught:
        opened(changed(make(), changes))
    assert "private" not in str(caught.value)


def paths(value, path=""):
    if isinstance(value, dict) or getattr(value, "dtype", None) == np.dtype(object):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value.flat):
            yield f"{path}{key}"
            yield from paths(inner, f"{path}{key}.")


@pytest.mark.parametrize("make", [ecoc, logistic, bayes, kernel_bayes, random_features, categorical_svm])
def test_no_field_of_the_wrong_type_is_anything_but_a_value_error(opened, make):
    messages = []
    for path in paths(make()):
        for junk in [], "junk", np.ones((3, 5)), {"a": 1.0}, cell(1.0, "a"):
            try:
                opened(changed(make(), {path: junk}))
            except ValueError as error:
                messages.append(str(error))
    assert messages
    assert all("saved.mat" in message for message in messages)


def test_variable_picks_a_model(opened):
    others = {"results": {"models": cell(bayes(), ecoc())}, "results2": {"best": bayes()}}
    with pytest.raises(ValueError, match=r"(?s)4 models.*'compactStruct'.*'results.models\{2\}'"):
        opened(svm(), **others)
    with pytest.raises(ValueError, match="(?s)'res' names no model.*results2.best"):
        opened(svm(), "res", **others)
    with pytest.raises(TypeError, match="variable"):
        opened(svm(), 0)
    assert len(opened(svm(), "results.models{2}", **others).classes) == 3
    assert isinstance(opened(svm(), "results2", **others), ec.NaiveBayesModel)


def test_the_choices_mark_what_cannot_be_opened(opened):
    tree = base("ClassificationTree", [0.0, 1])
    regression = {"FromStructFcn": "CompactRegressionGP.fromStruct", "inner": svm()}
    with pytest.raises(ValueError, match="3 models") as caught:
        opened(svm(), tree=tree, odd=svm() | {"ScoreTransform": "sign"}, gp=regression)
    assert str(caught.value).splitlines()[1:] == [
        "  'compactStruct' (CompactClassificationSVM)",
        "  'tree' (ClassificationTree), which cannot be opened",
        "  'odd' (CompactClassificationSVM), which cannot be opened: "
        "odd has as its ScoreTransform sign, which is not supported",
    ]
    assert isinstance(opened(svm(), gp=regression), ec.ECOCModel)
    with pytest.raises(ValueError, match=r"all of other kinds \(2 ClassificationTree, 1 ClassificationKNN\)"):
        opened(tree, second=tree, third=base("ClassificationKNN", [0.0, 1]))


def test_files_without_a_model(opened, tmp_path):
    with pytest.raises(FileNotFoundError, match="none.mat"):
        ec.from_matlab(tmp_path / "none.mat")
    with pytest.raises(ValueError, match="saved.mat.*no classification model.*'X'"):
        opened({"a": 1}, X=X)
    opened(ecoc())
    whole = (tmp_path / "saved.mat").read_bytes()
    for data, cause in (b"", "empty"), (b"a,b\n1,2\n" * 99, "not a MAT-file"), (whole[:900], "truncated"):
        (tmp_path / "bad.mat").write_bytes(data)
        with pytest.raises(ValueError, match=f"bad.mat.*{cause}"):
            ec.from_matlab(tmp_path / "bad.mat")


def test_version_7_3(opened, tmp_path):
    model = opened(ecoc())
    save_to_mat(tmp_path / "hdf.mat", load_from_mat(tmp_path / "saved.mat"), version="v7.3")
    assert_array_equal(ec.from_matlab(tmp_path / "hdf.mat").neg_loss(X), model.neg_loss(X))


def test_the_models_run_on_dask_and_with_numpy_alone(opened, tmp_path):
    models, y = [opened(make()) for make in (svm, ecoc, kernel_bayes, random_features)], np.arange(len(X)) % 2
    losses = [model.loss(X, model.classes[y]) for model in models]
    lazy = [model.loss(da.from_array(X, (7, 2)), da.from_array(model.classes[y], 7)) for model in models]
    assert_allclose(lazy, losses)
    source = """
import pickle, sys
sys.modules.update(matio=None, scipy=None, pandas=None, h5py=None)
models, X, y = pickle.load(sys.stdin.buffer)
print([float(model.loss(X, model.classes[y])) for model in models])
import ecocloss
ecocloss.from_matlab("saved.mat")
"""
    done = subprocess.run(
        [sys.executable, "-c", source], input=pickle.dumps((models, X, y)), cwd=tmp_path, capture_output=True
    )
    assert done.stdout.decode().strip() == str(list(map(float, losses))), done.stderr
    assert b"pip install mat-io" in done.stderr


def test_opening_a_file_neither_warns_nor_changes_the_options_of_pandas(opened, tmp_path):
    opened(svm())
    source = """
import warnings, ecocloss, pandas
with warnings.catch_warnings(action="ignore"):
    pandas.options.future.infer_string = False
ecocloss.from_matlab("saved.mat")
with warnings.catch_warnings(action="ignore"):
    print(pandas.options.future.infer_string)
"""
    done = subprocess.run([sys.executable, "-W", "error", "-c", source], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr


@pytest.mark.parametrize("page", ["matlab.md", "matlab-files.md"])
def test_the_manuals_first_line(page, tmp_path, monkeypatch):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    line = text.split("```")[1].removeprefix("python")
    monkeypatch.chdir(tmp_path)
    savemat("trainedModel.mat", {"model": changed(svm(), {"DataSummary.PredictorNames": ["a", "b"]})})
    table = {"b": [-9, 9], "a": [0, 0], "species": [1, 1]}
    assert eval(line, {"ec": ec, "table": table}) == 0.5
