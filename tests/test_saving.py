"""save and load: what comes back, what is refused, and what a failure leaves."""

import bz2
import datetime
import enum
import errno
import gzip
import io
import json
import lzma
import os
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
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space.*model.zip"):
            save(model, path)
    assert list(tmp_path.iterdir()) == [path]
    assert load(path) == ec.LinearSVM(C=2)
    save(model, str(path))
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (saved(model), 0o600)


posix = pytest.mark.skipif(os.name != "posix", reason="needs owners, links and pipes")
FIRST = ec.LinearSVM(C=1)
SECOND = ec.Decoder(ec.coding_matrix(3))


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        save(FIRST, path)
        assert load(reader) == FIRST
    assert path.is_fifo()


@posix
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_every_name_of_a_file_gets_the_new_object(tmp_path, link):
    save(SECOND, tmp_path / "a")
    link(tmp_path / "a", tmp_path / "b")
    save(FIRST, tmp_path / "b")
    assert load(tmp_path / "a") == load(tmp_path / "b") == FIRST


@posix
def test_a_file_keeps_its_owner(tmp_path):
    if os.getuid():
        pytest.skip("only root can give a file away")
    path = tmp_path / "model.zip"
    path.touch()
    os.chown(path, 65534, 65534)
    save(FIRST, path)
    assert path.stat().st_uid == path.stat().st_gid == 65534


@posix
def test_permissions_count_as_they_do_for_open():
    source = """
import os, pathlib, tempfile, pytest, ecocloss as ec
ec.save(ec.LinearSVM(), tempfile.TemporaryFile())
if os.getuid() == 0:  # root may write anything
    os.setuid(65534)
with tempfile.TemporaryDirectory() as folder:
    path = pathlib.Path(folder, "model.zip")
    path.write_bytes(b"earlier")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="model.zip"):
        ec.save(ec.LinearSVM(), path)
    assert path.read_bytes() == b"earlier"
    path.chmod(0o644)
    path.parent.chmod(0o555)
    ec.save(ec.LinearSVM(), path)
    assert path.read_bytes().startswith(b"PK")
    with pytest.raises(PermissionError, match="new.zip"):
        ec.save(ec.LinearSVM(), path.with_name("new.zip"))
    path.parent.chmod(0o755)
"""
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["missing/model.zip", "missing/", "file/model.zip", "folder"])
def test_a_bad_path_fails_as_open_does(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    path = f"{tmp_path}/{name}"
    with pytest.raises(OSError, match=name) as expected:
        open(path, "wb").close()
    with pytest.raises(expected.type) as caught:
        save(FIRST, path)
    assert caught.value.filename == path
    assert sorted(os.listdir(tmp_path)) == ["file", "folder"]


@pytest.mark.parametrize("opener", [open, gzip.open, bz2.open, lzma.open])
@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_a_stream_takes_one_object_and_gives_it_back(tmp_path, opener, mode):
    with opener(tmp_path / "model", mode) as file:
        save(SECOND, file)
        with pytest.raises(ValueError, match="already holds.*its own file"):
            save(FIRST, file)
    with opener(tmp_path / "model", "rb") as file:
        assert saved(load(file)) == saved(SECOND)


def test_appending_to_a_file_is_refused_and_leaves_it_whole(tmp_path):
    save(FIRST, tmp_path / "model.zip")
    with open(tmp_path / "model.zip", "ab") as file, pytest.raises(ValueError, match="model.zip.*already holds"):
        save(SECOND, file)
    assert load(tmp_path / "model.zip") == FIRST


def test_a_rewound_stream_holds_only_the_new_object():
    file = io.BytesIO(saved(SECOND))
    save(FIRST, file)
    assert file.getvalue() == saved(FIRST)


def test_an_unbuffered_stream_gets_every_byte():
    received = bytearray()

    class Slow(io.RawIOBase):
        def write(self, data):
            received.extend(data[:100])
            return len(data[:100])

    save(SECOND, Slow())
    assert received == saved(SECOND)


def test_joined_files_are_not_taken_for_the_last_one():
    file = io.BytesIO(saved(SECOND) + saved(FIRST))
    with pytest.raises(ValueError, match=f"several objects.*seek to byte {len(saved(SECOND))}$"):
        load(file)
    file.seek(len(saved(SECOND)))
    assert load(file) == FIRST


both = pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
EVEN = np.arange(12) % 2


@both
@pytest.mark.parametrize("name", [np.nan, None, ("a", np.nan)], ids=repr)
def test_a_column_whose_name_is_missing_is_found_after_loading(fit, name):
    table = {name: X[:, 0], "b": EVEN + X[:, 0] ** 2}
    cv = ec.cross_validate(fit, table, Y, folds=2, rng=0)
    assert_array_equal(again(cv).scores(), cv.scores())
    assert_array_equal(again(cv.models[0]).predict(table), cv.models[0].predict(table))


def test_the_column_that_pandas_makes_for_missing_cells():
    table = pd.get_dummies(pd.Series(["a", "b", None] * 4), dummy_na=True)
    cv = ec.cross_validate(ec.fit_ecoc, table, Y, folds=2, rng=0)
    assert_array_equal(again(cv).scores(), cv.scores())
    assert_array_equal(again(cv.models[0]).predict(table), cv.models[0].predict(table))


@both
@pytest.mark.parametrize("container", [dict, pd.DataFrame])
@pytest.mark.parametrize("levels", [[("a", 1), ("b", 2), None], [(1, 2), (3,), (1, 2)]], ids=repr)
def test_a_cross_validation_keeps_levels_that_are_tuples(fit, container, levels):
    table = container({"x": X[:, 0], "c": np.fromiter(levels * 4, object)})
    cv = ec.cross_validate(fit, table, Y, categorical=["c"], folds=2, rng=0)
    assert_array_equal(again(cv).scores(), cv.scores())


@pytest.mark.parametrize("name", [pd.NA, pd.NaT, np.float32("nan"), pd.Timestamp(0)], ids=repr)
def test_a_name_that_would_not_come_back_is_refused(name):
    with pytest.raises(TypeError, match="name of column .*rename it") as caught:
        saved(ec.fit_ecoc({name: X[:, 0]}, Y))
    assert repr(name) in str(caught.value)


@both
def test_a_level_that_cannot_be_saved_names_its_column(fit):
    table = pd.DataFrame({"x": X[:, 0], "band": pd.cut(EVEN, 2)})
    for thing in fit(table, Y), ec.cross_validate(fit, table, Y, folds=2, rng=0):
        with pytest.raises(TypeError, match="column 'band'.*Interval.*make the column text"):
            saved(thing)
    as_text = table.astype({"band": str})
    assert_array_equal(again(fit(as_text, Y)).predict(as_text), fit(table, Y).predict(table))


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
    "damaged or truncated .*CRC": GOOD.replace(b"lossweighted", b"LOSSWEIGHTED"),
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


def test_saving_a_wide_naive_bayes_model_makes_no_object_for_each_column():
    model = ec.fit_naive_bayes(np.eye(4, 1000), [0, 0, 1, 1], distribution="mn")
    ec.save(model, io.BytesIO())
    assert "densities" not in vars(model)


def test_a_kernel_svm_takes_no_more_entries_for_more_learners():
    X = np.random.default_rng(0).normal(size=(120, 3))
    few, many = (ec.fit_ecoc(X, np.arange(120) % K, learner=ec.KernelSVM()) for K in (3, 12))
    assert len(entries_of(saved(few))) == len(entries_of(saved(many)))
    assert_array_equal(again(many).neg_loss(X), many.neg_loss(X))
    entries = entries_of(saved(few))
    description = entries["description.json"]
    for wrong in b'"lengths": [1, ', b'"lengths": [-1, 1, ', b'"lengths": [0.0, ':
        entries["description.json"] = description.replace(b'"lengths": [', wrong)
        with pytest.raises(ValueError, match="cannot be split into the lengths"):
            ec.load(io.BytesIO(zipped(entries)))
