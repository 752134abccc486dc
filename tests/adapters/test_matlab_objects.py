"""from_matlab on files of objects that the tests write: sessions, exports, folds, and damaged ones."""

import pickle
import struct
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matio import load_from_mat, save_to_mat
from matio.utils.converters.matstring import string_to_mat
from matio.utils.matclass import MatReadWarning
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import loadmat, savemat

import ecocloss as ec
from ecocloss._matlab import objects
from ecocloss._models.learners.encoding import Encoding
from ecocloss._models.learners.kernel.fastfood import Fastfood, FeatureBank, FeatureLearner
from ecocloss._models.steps import ColumnSelection, PrincipalComponents

from matlab_layouts import (
    as_object,
    base,
    bayes,
    categorical_svm,
    cell,
    changed,
    ecoc,
    entry,
    handle,
    instance,
    kernel_bayes,
    logistic,
    named,
    random_features,
    session,
    svm,
)

RNG = np.random.default_rng(0)
NAMES = ("a", "b", "c", "d")
TABLE = pd.DataFrame(RNG.normal(size=(12, 4)), columns=NAMES)
CENTRE = RNG.normal(size=3)
COEF = RNG.normal(size=(3, 2))
COMPONENTS = (TABLE[["d", "a", "c"]].to_numpy() - CENTRE) @ COEF
PCA = "TrainedPCA", {"PCACenters": CENTRE, "PCACoefficients": COEF, "WasCategoricalBeforePCA": np.zeros(3, bool)}


def choosing(*names):
    return "TrainedManualFeatureSelection", {"IncludedPredictorNames": cell(*names)}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.mat"


@pytest.fixture
def opened(path):
    def save_and_open(value, variable=None, version="v7"):
        save_to_mat(path, {"saved": value}, version=version)
        return ec.from_matlab(path, variable)

    return save_and_open


def scores(model, X):
    return model.predict_proba(X) if isinstance(model, ec.NaiveBayesModel) else model.binary_scores(X)


def several():
    return session(
        entry("2.10", named(logistic(), "a", "b"), leaf="TrainedClassificationLinear", field="ClassificationLinear"),
        entry("2.1", named(svm(), "a", "b"), ("TrainedHyperParameterModel", {})),
        entry("2.2", base("ClassificationTree", [0.0, 1]), leaf="TrainedClassificationTree", field="Tree"),
        entry("3", named(svm(), "a", "b"), ("TrainedWhitening", {})),
        {"ModelNumber": "4", "TrainedModel": []},
    )


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_a_sessions_model_is_picked_by_its_number(opened, version):
    model = opened(several(), "2.10", version)
    assert (model.binary_loss, model.predictors, model.response) == ("quadratic", ("a", "b"), "truth")
    assert opened(several(), "2.1", version).binary_loss == "hinge"


def test_a_session_lists_its_trained_models_in_order(opened):
    with pytest.raises(ValueError, match="4 models") as caught:
        opened(several())
    assert str(caught.value).splitlines()[1:] == [
        "  '2.1' (CompactClassificationSVM)",
        "  '2.2' (ClassificationTree), which cannot be opened",
        "  '2.10' (ClassificationLinear)",
        "  '3' (CompactClassificationSVM), which cannot be opened: "
        "model 3: TrainedWhitening is an unknown step in front of the model, which is not supported",
    ]
    with pytest.raises(ValueError, match="3 models"):
        opened(several(), "2")
    with pytest.raises(ValueError, match="'4' names no model that is trained"):
        opened(several(), "4")
    with pytest.raises(ValueError, match="model 2.2: Tree is a ClassificationTree"):
        opened(several(), "2.2")
    with pytest.raises(ValueError, match="no classification model"):
        opened(session(entry("1", base("RegressionSVM", [0.0])), app="Regression Learner"))


@pytest.mark.parametrize("kind", ["FailedTrainedFullStackModel", "EmptyTrainedModel"])
def test_a_model_that_the_app_did_not_train_is_not_listed(opened, kind):
    untrained = instance(f"mlearnapp.{kind}", TrainingStatus=1.0)
    wrapped = instance("mlearnapp.TrainedValidator", DecoratedTrainedModel=untrained)
    others = [{"ModelNumber": "1", "TrainedModel": untrained}, {"ModelNumber": "2", "TrainedModel": wrapped}]
    assert opened(session(*others, entry("3", named(svm(), "a", "b")))).predictors == ("a", "b")
    with pytest.raises(ValueError, match="no classification model that is trained"):
        opened(session(*others))


@pytest.mark.parametrize("field", ["ClassNames", "NonzeroProbClasses"])
def test_a_class_that_is_listed_twice_is_named(opened, field):
    stored = changed(ecoc(), {f"ClassSummary.{field}": cell("b", "aa", "b")})
    with pytest.raises(ValueError, match=f"{field} must be distinct, but lists 'b' 2 times"):
        opened(stored)


def test_the_other_models_of_a_session_are_not_decoded(opened, monkeypatch):
    decoded = []
    decode = objects.ObjectIndex._properties

    def recorded(*arguments):
        decoded.append(decode(*arguments))
        return decoded[-1]

    monkeypatch.setattr(objects.ObjectIndex, "_properties", recorded)
    opened(several(), "2.1")
    assert sum("ClassSummary" in properties for properties in decoded) == 1


@pytest.mark.parametrize("make", [svm, ecoc, kernel_bayes, random_features])
def test_column_selection_and_pca_stand_in_front_of_any_model(opened, make):
    expected = scores(opened(make()), COMPONENTS)
    stored = entry("1", named(make(), "PCAComponent_1", "PCAComponent_2"), choosing("d", "a", "c"), PCA)
    model = pickle.loads(pickle.dumps(opened(session(stored, predictors=NAMES))))
    chosen = TABLE[["d", "a", "c"]]
    assert model.predictors == ("d", "a", "c")
    for X in TABLE, chosen.iloc[:, ::-1], TABLE.to_numpy(), chosen.to_numpy(), sparse.csr_array(TABLE.to_numpy()):
        assert_allclose(scores(model, X), expected, atol=1e-12)
    labelled = TABLE.assign(truth=model.classes[np.arange(len(TABLE)) % 2])
    assert model.loss(dd.from_pandas(labelled, 3)) == pytest.approx(model.loss(labelled))


def test_bad_input_to_the_steps(opened):
    model = opened(session(entry("1", svm(), choosing("d", "a", "c"), PCA), predictors=NAMES))
    assert np.isnan(model.binary_scores([[np.nan, 0, 0, 0], [0, np.nan, 0, 0]])).ravel().tolist() == [True, False]
    with pytest.raises(ValueError, match="the 3 predictors, or all the 4 columns"):
        model.predict(COMPONENTS)
    with pytest.raises(ValueError, match="column 'c' of X must be finite"):
        model.predict(TABLE.assign(c=np.inf))
    with pytest.raises(ValueError, match="too large"):
        model.predict([1.7e308 * np.sign(COEF[:, np.abs(COEF).sum(axis=0).argmax()])])


def test_column_selection_alone(opened):
    model = opened(session(entry("1", named(svm(), "c", "a"), choosing("a", "c")), predictors=NAMES))
    expected = opened(svm()).binary_scores(TABLE[["c", "a"]].to_numpy())
    assert_allclose(model.binary_scores(TABLE), expected)
    assert_allclose(model.binary_scores(TABLE.to_numpy()), expected)


def test_column_selection_in_front_of_a_categorical_predictor(opened):
    model = opened(session(entry("1", categorical_svm(), choosing("x", "colour")), predictors=("x", "y", "colour")))
    table = {"y": [7, 8], "colour": ["blue", "red"], "x": [1, 0]}
    assert_array_equal(model.binary_scores(table), opened(categorical_svm()).binary_scores(table))


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (entry("1", svm(), ("TrainedPCA", PCA[1] | {"WasCategoricalBeforePCA": True})), "PCA beside categorical"),
        (entry("1", svm(), PCA), r"PCACoefficients must have shape \(4, 2\)"),
        (entry("1", random_features(1, 1), choosing("d", "a", "c"), PCA), "other predictors than the 2 components"),
        (entry("1", svm(), choosing("d", "a", "c"), PCA, choosing("a")), "Selection is an unknown step"),
        (entry("1", named(svm(), "a", "b"), choosing("a", "c")), "not among the chosen"),
        (entry("1", svm(), leaf="TrainedRescaledSVM", Factor=2.0), "TrainedRescaledSVM is an unknown wrapper"),
    ],
)
def test_what_a_session_does_otherwise_is_refused(opened, stored, message):
    with pytest.raises(ValueError, match=f"model 1: .*{message}"):
        opened(session(stored, predictors=NAMES))


def export(model, *steps):
    captured = {f"step{i}": step for i, step in enumerate([*steps, handle("@(x)predict(model,x)")])}
    chain = "".join(f"{name}(" for name in reversed(captured))
    return {"predictFcn": handle(f"@(x){chain}x{')' * len(captured)}", **captured), "Model": model}


NAMING = handle("@(x)array2table(x,'VariableNames',predictorNames)", predictorNames=cell(*NAMES))
PCA_SOURCE = "@(x) [ array2table((table2array(varfun(@double, x(:, ~isCat))) - centres) * coef), x(:,isCat) ]"


def test_an_exports_column_selection(opened):
    masking = handle("@(x)x(:,included)", included=np.array([True, False, True, False]))
    model = opened(export(named(svm(), "a", "c"), handle("@(t)t"), NAMING, masking))
    expected = opened(svm()).binary_scores(TABLE[["a", "c"]].to_numpy())
    for X in TABLE, TABLE.to_numpy(), TABLE[["a", "c"]].to_numpy():
        assert_allclose(model.binary_scores(X), expected)


SPLITTING_SOURCE = (
    "@(t)[t(:,setdiff(t.Properties.VariableNames,splittedColumns)),"
    "array2table(table2array(t(:,splittedColumns)),'VariableNames',namesOfSplittedVariables)]"
)
THIS = instance("mlearnapp.DatasetSpecification", PredictorNames=cell(*NAMES))


@pytest.mark.parametrize(
    "steps",
    [
        [handle("@(x)array2table(x,'VariableNames',this.PredictorNames)", this=THIS)],
        [handle("@(y)y(:,this.PredictorNames)", this=THIS)],
        [handle(SPLITTING_SOURCE, splittedColumns=cell("m"), namesOfSplittedVariables=cell("c", "d")), NAMING],
    ],
)
def test_the_steps_of_older_exports(opened, steps):
    model = opened(export(named(svm(), "c", "a"), *steps))
    expected = opened(svm()).binary_scores(TABLE[["c", "a"]].to_numpy())
    for X in TABLE, TABLE.to_numpy():
        assert_allclose(model.binary_scores(X), expected)


def test_an_exports_pca_is_read_only_in_the_known_form(opened):
    def made(source):
        pca = handle(source, isCat=np.zeros(3, bool), centres=CENTRE, coef=COEF)
        return export(svm(), NAMING, handle("@(x) x(:,names)", names=cell("d", "a", "c")), pca)

    assert_allclose(opened(made(PCA_SOURCE)).binary_scores(TABLE), opened(svm()).binary_scores(COMPONENTS))
    with pytest.raises(ValueError, match="applies PCA in an unknown way"):
        opened(made(PCA_SOURCE.replace("- centres", "+ centres")) | {"PCACenters": CENTRE})
    with pytest.raises(ValueError, match="applies PCA in an unknown way"):
        opened(export(svm(), NAMING) | {"PCACenters": CENTRE})
    with pytest.raises(ValueError, match="applies zscore"):
        opened(export(svm(), handle("@(x)zscore(x)")))


def partitioned(outer, *folds):
    impl = instance("CompactEnsembleImpl", Trained=cell(*map(as_object, folds)))
    ensemble = instance("ClassificationEnsemble", DataSummary=outer, ClassSummary=[], Impl=impl)
    return instance("classreg.learning.partition.ClassificationPartitionedModel", Ensemble=ensemble)


def test_a_fold_takes_the_names_of_its_levels_from_the_whole(opened):
    outer = categorical_svm()["DataSummary"]
    colours = instance("categorical", categoryNames=cell("blue", "green", "grey", "red"), codes=np.uint8([4, 3, 2, 1]))
    outer["VariableRange"] = cell([], colours)
    inner = {"DataSummary.TableInput": False, "DataSummary.VariableRange.1": [1.0, 3, 4]}
    stored = partitioned(outer, *(changed(categorical_svm(), inner | {"Impl.Bias": bias}) for bias in (9.0, 0.25)))
    table = {"colour": ["blue", "red", "grey"], "x": [1, 0, 0]}
    fold = opened(stored, "saved.Trained{2}")
    assert_array_equal(fold.binary_scores(table), opened(categorical_svm()).binary_scores(table))
    with pytest.raises(ValueError, match=r"(?s)2 models.*'saved.Trained\{1\}'"):
        opened(stored, "saved")


def test_a_fold_of_naive_bayes(opened):
    inner = changed(bayes(), {"CategoricalLevels.1": [1.0, 3], "DataSummary.CategoricalPredictors": 2.0})
    fold = opened(partitioned(categorical_svm()["DataSummary"], inner))
    assert fold.densities[1].levels.tolist() == ["red", "blue"]


def test_an_image_classifier_names_its_classes(opened):
    inner = as_object(svm() | {"ClassSummary": base("", [2.0, 1])["ClassSummary"]})
    stored = instance("imageCategoryClassifier", Labels=cell("cat", "dog"), Classifier=inner)
    assert opened(stored).classes.tolist() == ["dog", "cat"]
    assert opened(stored, "saved.Classifier").classes.tolist() == [2, 1]


def test_classes_that_are_strings(opened):
    labels = instance("string", **string_to_mat(np.array([["naïve"], ["b"]])))
    stored = svm() | {"ClassSummary": {"ClassNames": labels, "Prior": [0.5, 0.5]}}
    assert opened(as_object(stored)).classes.tolist() == ["naïve", "b"]


@pytest.mark.parametrize("classes", [["élevé", "正常"], ["a", "größer"], ["🙂", "é"]])
@pytest.mark.parametrize("container", [list, lambda names: cell(*names)], ids=["padded", "cell"])
def test_text_that_is_not_ascii(path, classes, container):
    stored = svm() | {"ClassSummary": {"ClassNames": container(classes), "Prior": [0.5, 0.5]}}
    savemat(path, {"model": named(stored, "Länge", "幅"), "note": "é"}, long_field_names=True)
    model = ec.from_matlab(path)
    assert model.classes.tolist() == classes
    assert model.predictors == ("Länge", "幅")


@pytest.mark.parametrize(
    ("kind", "codec", "text"),
    [(2, "latin-1", "élevéàçù"), (4, "utf-16-le", "é正常é"), (17, "utf-16-le", "é正常é"), (16, "utf-8", "éléve!")],
)
def test_text_in_the_other_encodings_of_the_format(path, kind, codec, text):
    data = text.encode(codec)
    n_units = 4 if "16" in codec else 8
    savemat(path, {"model": named(svm(), "ABCDEFGH", "b")}, long_field_names=True)
    plain = struct.pack("<6i", 1, 8, 1, 0, 16, 8) + b"ABCDEFGH"  # the shape, an empty name, and the text
    path.write_bytes(path.read_bytes().replace(plain, struct.pack("<6i", 1, n_units, 1, 0, kind, 8) + data))
    assert ec.from_matlab(path).predictors == (text, "b")


def test_a_stream_that_was_flushed_but_not_ended(path):
    savemat(path, {"model": svm()}, long_field_names=True)
    whole = path.read_bytes()
    expected = ec.from_matlab(path).binary_scores(COMPONENTS)

    def write_flushed(array):
        stream = zlib.compressobj()
        body = stream.compress(array) + stream.flush(zlib.Z_SYNC_FLUSH)
        path.write_bytes(whole[:128] + struct.pack("<II", 15, len(body)) + body)

    write_flushed(whole[128:])
    assert "model" in loadmat(path)
    assert_array_equal(ec.from_matlab(path).binary_scores(COMPONENTS), expected)
    for array in whole[128:-1], whole[128:132], whole[128:] + bytes(8):
        write_flushed(array)
        with pytest.raises(ValueError, match="truncated or damaged"):
            ec.from_matlab(path)


def test_threads_see_no_warning_and_mat_io_is_left_as_it_was(opened, path):
    opened(several(), "2.1")
    with warnings.catch_warnings(record=True, action="always") as caught:
        filters = list(warnings.filters)
        with ThreadPoolExecutor(4) as pool:
            opening = pool.map(ec.from_matlab, [path] * 8, ["2.1"] * 8)
            for _ in range(3):
                load_from_mat(path, raw_data=True)
            assert len(list(opening)) == 8
        assert warnings.filters == filters
    assert [each.category for each in caught] == [MatReadWarning] * 3  # mat-io's own caller still hears of its trouble


@pytest.mark.parametrize(
    ("version", "compressed", "tries"), [("v7", False, 400), ("v7", True, 50), ("v7.3", False, 25)]
)
def test_a_damaged_file_opens_or_gives_a_value_error(path, version, compressed, tries):
    stored = session(entry("1", named(logistic(sparse.csc_array([[1.0], [2]])), "a", "b")))
    save_to_mat(path, {"saved": stored}, version=version, do_compression=compressed)
    whole = np.fromfile(path, np.uint8)
    rng = np.random.default_rng(0)
    messages = []
    for _ in range(tries):
        damaged = whole.copy()
        damaged[rng.choice(np.flatnonzero(whole), 2)] = rng.integers(256, size=2)
        damaged.tofile(path)
        try:
            ec.from_matlab(path)
        except ValueError as error:
            messages.append(str(error))
    assert any("damaged" in message for message in messages)
    assert all("saved.mat" in message for message in messages)


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_a_session_cut_short_is_called_truncated(opened, path, version):
    opened(several(), "2.1", version)
    whole = path.read_bytes()
    before_objects = struct.unpack("<Q", whole[116:124])[0] if version == "v7" else 512
    for length in 100, 140, before_objects, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated"):
            ec.from_matlab(path, "2.1")


@pytest.mark.parametrize(
    ("value", "sound", "damaged", "message"),
    [
        (np.ones(1), (9, 8), (200, 8), "unknown type 200"),
        (cell(1.0, 2.0, 3.0), (3, 1), (2**31 - 1, 2**31 - 1), "past the end"),
        ("", (5, 8, 0, 0), (5, 8, 2**31 - 1, 0), "without contents"),
    ],
)
def test_what_would_crash_the_reader_is_caught_first(path, value, sound, damaged, message):
    savemat(path, {"x": value})
    sound, damaged = (struct.pack(f"<{len(numbers)}i", *numbers) for numbers in (sound, damaged))
    path.write_bytes(path.read_bytes().replace(sound, damaged))
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        ec.from_matlab(path)


def test_the_heap_on_which_hdf5_would_hang_is_never_read(opened, path):
    whole = opened(svm(), version="v7.3")
    data = bytearray(path.read_bytes())
    first_entry = data.index(b"GCOL") + 16
    data[first_entry : first_entry + 16] = bytes(16)
    path.write_bytes(data)
    assert_array_equal(ec.from_matlab(path).binary_scores(COMPONENTS), whole.binary_scores(COMPONENTS))


ONES = np.ones((1, 2))
DIRECTIONS = Fastfood(ONES, ONES, ONES, [[1, 0]])
LEARNER = FeatureLearner(DIRECTIONS, np.eye(2), 0, [0, 0], [1, 1])


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (Fastfood, [np.ones((1, 3))] * 4, "power of two"),
        (Fastfood, [ONES, ONES.T, ONES, [[1, 0]]], "middle"),
        (Fastfood, [ONES, ONES, ONES, [[2, 0]]], "permutation"),
        (FeatureLearner, [None, np.eye(2), 0, [0], [1]], "Fastfood"),
        (FeatureLearner, [DIRECTIONS, ONES, 0, [0], [1]], "coef"),
        (FeatureLearner, [DIRECTIONS, np.eye(2), 0, [0, 0, 0], [1, 1, 1]], "mean"),
        (FeatureLearner, [DIRECTIONS, np.eye(2), 0, [0], [-1]], "scale"),
        (FeatureBank, [[], Encoding.plain(2)], "at least one"),
        (FeatureBank, [[DIRECTIONS], Encoding.plain(2)], "FeatureLearner"),
        (FeatureBank, [[LEARNER], Encoding.plain(1)], "2 columns"),
        (ColumnSelection, [[0, 0], 3], "once each"),
        (ColumnSelection, [[1, 0], 2], "some of the 2"),
        (ColumnSelection, [[3], 3], "from 0 to 2"),
        (PrincipalComponents, [[0, 0], [1, 1]], "matrix"),
        (PrincipalComponents, [[0], np.eye(2)], "centre"),
    ],
)
def test_the_stored_classes_check_their_arguments(kind, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kind(*arguments)
