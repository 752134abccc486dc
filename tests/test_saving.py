"""save and load: what comes back, what is refused, and what a failure leaves."""

import datetime
import enum
import io
import json
import pickle
import subprocess
import sys
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.svm import SVC

import ecocloss as ec
from ecocloss import load, save
from ecocloss._saving import archive
from ecocloss.sklearn import ECOCClassifier

import stored
from awkward import TABLES, mixed_frame

TABLE = mixed_frame(30).to_dict("list")
X, Y = np.arange(12.0)[:, None], np.arange(12) // 6


def saved(thing):
    file = io.BytesIO()
    save(thing, file)
    return file.getvalue()


def again(thing):
    return load(io.BytesIO(saved(thing)))


def entries_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as file:
        return {name: file.read(name) for name in file.namelist()}


def zipped(entries, compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as file:
        for name, data in entries.items():
            file.writestr(name, data)
    return content.getvalue()


def test_everything_comes_back_bit_for_bit_or_holds_an_estimator():
    for name, thing in stored.everything(TABLE).items():
        if stored.holds_an_estimator(pickle.dumps(thing)):
            with pytest.raises(TypeError, match="cannot save.*pickle"):
                saved(thing)
            continue
        copy = again(thing)
        assert type(copy) is type(thing)
        assert saved(copy) == saved(thing), name
        for before, after in zip(stored.all_results(thing, TABLE), stored.all_results(copy, TABLE), strict=True):
            assert_array_equal(after, before, err_msg=name, strict=True)


VALUES = [
    ["a", "é\0"],
    [b"a", b"\xff\0"],
    [False, True],
    [-1, 2**70],
    [0.5, -0.0],
    ["one", 2],
    [("a", 1), ("b", (2.0, None))],
    np.array([3, 200], np.uint8),
    np.array([0.1, 0.2], np.float32),
    np.array(["x", "y"], np.dtypes.StringDType()),
]


def types_and_values(values):
    return [(type(each), repr(each)) for each in values]


@pytest.mark.parametrize("values", VALUES, ids=repr)
@pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
def test_labels_names_and_levels_keep_their_types(fit, values):
    pair = values if isinstance(values, np.ndarray) else np.fromiter(values, object)
    levels = (
        pair
        if isinstance(values, np.ndarray)
        else pd.Categorical.from_codes([0, 1], pd.Index(pair, object, tupleize_cols=False))
    )
    table = {pair[0]: X[:, 0], pair[1]: levels[np.arange(12) % 2]}
    model = fit(table, pair[Y], classes=pair, categorical=[False, True])
    copy = again(model)
    assert copy.classes.dtype == model.classes.dtype
    assert types_and_values(copy.classes) == types_and_values(model.classes)
    assert types_and_values(copy.predictors) == types_and_values(model.predictors)
    ours, theirs = (m.bank.encoding.levels[1] if fit is ec.fit_ecoc else m.densities[1].levels for m in (copy, model))
    assert types_and_values(ours) == types_and_values(theirs)
    assert_array_equal(copy.predict(table), model.predict(table), strict=True)


@pytest.mark.parametrize(
    "values",
    [list(enum.IntEnum("Size", "S L")), [Decimal(1), Decimal(2)], [datetime.date(2020, 1, d) for d in (1, 2)]],
    ids=["enum", "decimal", "date"],
)
def test_a_label_that_would_not_come_back_as_itself_is_refused(values):
    with pytest.raises(TypeError, match=f"of the type {type(values[0]).__name__}.*pickle the object"):
        saved(ec.fit_naive_bayes(X, np.fromiter(values, object)[Y]))


@pytest.mark.parametrize("container", TABLES)
def test_a_cross_validation_keeps_its_rows_from_any_table(container):
    cv = ec.cross_validate(ec.fit_naive_bayes, TABLES[container](mixed_frame(30)), "fruit", folds=2, rng=0)
    assert_array_equal(again(cv).scores(), cv.scores())


@pytest.mark.parametrize(
    "container", [sparse.coo_array, lambda X: np.ma.masked_equal(X, 3), lambda X: np.ma.masked_equal(X.astype(int), 3)]
)
def test_a_cross_validation_keeps_its_rows_from_any_matrix(container):
    cv = ec.cross_validate(ec.fit_ecoc, container(X), Y, folds=2, rng=0)
    assert_array_equal(again(cv).scores(), cv.scores())


def test_a_sparse_model_stays_sparse():
    rows = sparse.eye_array(12, 1 << 24, format="csr")
    model = ec.fit_ecoc(rows, Y)
    assert len(saved(model)) < 5000
    assert_array_equal(again(model).neg_loss(rows), model.neg_loss(rows))


def test_what_cannot_be_saved_says_what_to_do():
    class Mine(ec.LinearSVM):
        pass

    for thing, message in [
        (ec.Decoder([[1], [-1]], binary_loss=max), "a callable.*pickle the object"),
        (ec.fit_ecoc(X, Y, learner=SVC()), "another library's estimator.*pickle the object"),
        (ECOCClassifier().fit(X, Y), "save its model_"),
        (Mine(), "Mine.*pickle the object"),
        ([1, 2], "must be a model"),
    ]:
        file = io.BytesIO()
        with pytest.raises(TypeError, match=message):
            save(thing, file)
        assert not file.getvalue()
    with pytest.raises(TypeError, match="binary file object"):
        save(ec.LinearSVM(), io.StringIO())


def test_a_failure_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    path, model = tmp_path / "model.zip", ec.fit_ecoc(X, Y)
    save(ec.LinearSVM(C=2), path)
    path.chmod(0o600)

    def full(*_, **__):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(archive.npy, "write_array", full)
        with pytest.raises(OSError, match="No space"):
            save(model, path)
    assert list(tmp_path.iterdir()) == [path]
    assert load(path) == ec.LinearSVM(C=2)
    save(model, str(path))
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (saved(model), 0o600)


def test_it_loads_and_scores_with_numpy_alone(tmp_path):
    save(ec.cross_validate(ec.fit_ecoc, mixed_frame(), "fruit", folds=2, rng=0), tmp_path / "cv.zip")
    source = "import sys; sys.modules.update(pandas=None, scipy=None, sklearn=None); import ecocloss as ec"
    command = [sys.executable, "-c", f"{source}; print(ec.load('cv.zip').loss() < 0.5)"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).stdout.strip() == b"True"


def npy(descr, shape, data=b""):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": shape})
    return file.getvalue() + data


def described(root, version=3):
    return zipped({"description.json": json.dumps({"format": version, "root": root})})


def template(name="LinearSVM", **parameters):
    return {"object": {"class": name, "parameters": parameters, "state": []}}


GOOD = saved(ec.Decoder(ec.coding_matrix(3)))
BAD = {
    "is a pickle": pickle.dumps(ec.LinearSVM()),
    "not a zip": b"",
    "damaged or truncated": GOOD[:-30],
    "damaged or truncated .*CRC": GOOD.replace(b"hinge", b"logit"),
    "format 99.*upgrade": described(None, 99),
    "lacks a known format": described(template(), 1),
    "nested over 32": described(template(C=json.loads("[" * 40 + "]" * 40))),
    "nested too deep": zipped({"description.json": "[" * 10**6}),
    "larger than its entry": zipped(entries_of(GOOD) | {"0.npy": npy("<f8", (10**6, 10**6))}),
    "never a pickle": zipped(entries_of(GOOD) | {"0.npy": npy("|O", (1,), pickle.dumps(0))}),
    "has the shape": zipped(entries_of(GOOD) | {"0.npy": npy("<f8", (10**12, 0))}),
    "not Unicode": zipped(entries_of(GOOD) | {"0.npy": npy("<U1", (1,), b"\xff" * 4)}),
    "unpack to over": zipped(entries_of(GOOD) | {"0.npy": bytes(10**7)}, zipfile.ZIP_DEFLATED),
    "other than deflate": zipped(entries_of(GOOD), zipfile.ZIP_BZIP2),
    "'0.npy' is missing": zipped({"description.json": entries_of(GOOD)["description.json"]}),
    "class 'os.system'": described(template("os.system")),
    "class 'ExternalBank'": described(template("ExternalBank")),
    "LinearSVM are wrong: C must be positive": described(template(C=-1)),
    "no known kind of value": described(template(C={"eval": "1"})),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_its_cause(cause):
    with pytest.raises(ValueError, match=f"cannot load this file: .*{cause}"):
        load(io.BytesIO(BAD[cause]))


def test_a_file_that_was_compressed_afterwards_opens():
    assert saved(load(io.BytesIO(zipped(entries_of(GOOD), zipfile.ZIP_DEFLATED)))) == GOOD
