"""Stored objects open later, in a new process, from public parameters alone."""

import io
import pickle
import pickletools
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal

import ecocloss as ec
from ecocloss import _stored

import stored
from awkward import mixed_frame

FOLDER = Path(__file__).with_name("stored")
TABLE = mixed_frame(30).to_dict("list")
# Each fixture, and the function of stored.py that gave its results.
FIXTURES = {
    "format1_each": "results",
    "format2_each": "results",
    "format2_more": "all_results",
    "format3_each": "all_results",
    "format3_saved": "all_results",
    "format4_each": "newest_results",
    "format4_saved": "newest_results",
}
# Every pickle opens in a fork of an interpreter that has never imported ecocloss. That interpreter imports
# scikit-learn, which is slow, only before the pickles that would import it themselves.
OPEN = """
import io, multiprocessing, pickle, runpy, sys
sys.dont_write_bytecode = False  # or each fork would compile the package again
pickles, table = pickle.load(sys.stdin.buffer)
helpers = runpy.run_path(sys.argv[1])

def opened(name):
    assert "ecocloss" not in sys.modules
    data = pickles[name]
    thing = __import__("ecocloss").load(io.BytesIO(data)) if data.startswith(b"PK") else pickle.loads(data)
    return eval(sys.argv[2], helpers | {"thing": thing, "table": table})

results = {}
for with_sklearn in (False, True):
    names = [name for name, data in pickles.items() if helpers["holds_an_estimator"](data) == with_sklearn]
    if with_sklearn and names:
        from sklearn import compose, ensemble, model_selection, multiclass, naive_bayes, pipeline, svm
    with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        results |= zip(names, pool.map(opened, names, chunksize=1))
pickle.dump(results, sys.stdout.buffer)
"""


def each_in_a_new_process(pickles, table, folder, expression):
    command = [sys.executable, "-c", OPEN, stored.__file__, expression]
    done = subprocess.run(command, input=pickle.dumps((pickles, table)), cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


class WithoutOurs(pickle.Unpickler):
    def find_class(self, module, name):
        return (
            (lambda *_: None) if (module, name) == ("ecocloss._stored", "restore") else super().find_class(module, name)
        )


def beyond_this_sklearn(data):
    """Whether it holds estimators of a later scikit-learn, or of an earlier one that this one itself cannot open."""
    if b"_sklearn_version" not in data:
        return False
    words = [word for _, word, _ in pickletools.genops(data) if isinstance(word, str)]
    versions = words[words.index("_sklearn_version") + 1], sklearn.__version__
    theirs, ours = (list(map(int, version.split(".")[:2])) for version in versions)
    if theirs < ours:
        try:
            with warnings.catch_warnings(action="ignore"):
                WithoutOurs(io.BytesIO(data)).load()
        except (TypeError, ValueError):
            return True
    return theirs > ours


@pytest.mark.parametrize("file", FIXTURES)
def test_each_stored_object_opens_alone_with_the_results_that_it_had(file, tmp_path):
    table, fixture = pickle.loads((FOLDER / f"{file}.pickle").read_bytes())
    if file.startswith("format2"):  # it gave NaN as the probability of a class that a fold lacks
        np.nan_to_num(fixture["cross-validation"][1][1], copy=False)
    pickles = {name: data for name, (data, _) in fixture.items() if not beyond_this_sklearn(data)}
    opened = each_in_a_new_process(pickles, table, tmp_path, f"{FIXTURES[file]}(thing, table)")
    for name in pickles:
        for got, expected in zip(opened[name], fixture[name][1], strict=True):
            if isinstance(expected, str) or getattr(expected, "dtype", None) not in (None, float):
                assert_array_equal(got, expected, err_msg=name)
            else:
                # This one's terms cancel, so that even libsvm's own scores differ with the CPU.
                rtol = 1e-9 if name == "adopted NuSVC" else 1e-12
                assert_allclose(got, expected, rtol=rtol, atol=1e-11, err_msg=name)


@pytest.mark.parametrize("file", ["format3_intervals_each", "format3_intervals_saved"])
def test_what_format_3_stored_gives_the_intervals_that_its_contents_allow(file, tmp_path):
    table, fixture = pickle.loads((FOLDER / f"{file}.pickle").read_bytes())
    pickles = {name: data for name, (data, _) in fixture.items()}
    opened = each_in_a_new_process(pickles, table, tmp_path, "intervals(thing, table)")
    today = stored.with_intervals(table)
    # It did not keep that its weights were counts.
    today["folds of counts"] = today["folds of counts"].row_losses(weighting="relative")
    for name, (_, then) in fixture.items():
        assert_allclose(opened[name][0], then[0], rtol=1e-12, err_msg=name)
        expected = stored.intervals(today[name], table) if "folds" in name else then
        assert_allclose(opened[name], expected, rtol=1e-12, err_msg=name)
    for name in ("dealt folds", "dealt folds, stated prior"):
        assert opened[name][1] == pytest.approx(2**0.5 * fixture[name][1][1])


def test_row_losses_of_format_3_are_compared_unless_their_limits_show_two_losses():
    table, fixture = pickle.loads((FOLDER / "format3_intervals_each.pickle").read_bytes())
    old = {name: pickle.loads(data) for name, (data, _) in fixture.items()}
    y = table["fruit"]
    assert ec.compare(old["rows of a test set"], ec.row_losses(y, y)).difference == 0.4
    brier = ec.row_losses(y, np.full((len(y), 3), 1 / 3), loss_fun="brier")  # it has the limits of the hinge loss
    for name, other in [("rows with a cost", ec.row_losses(y, y)), ("rows of a hinge loss", brier)]:
        with pytest.raises(ValueError, match="stored without its name"):
            ec.compare(old[name], other)


def test_the_first_fixture_still_opens(tmp_path):
    expression = """[
        thing[0]["decoder"].neg_loss([[1, -2, 3]]), thing[0]["accumulator"].result(), thing[0]["learner"].lambdas,
        *(thing[0][name].margin(thing[1]) for name in ("ecoc", "bayes", "tokens")),
        *(thing[0][name].loss(thing[1], loss_fun="classifcost") for name in ("ecoc", "bayes", "tokens")),
    ]"""
    data = (FOLDER / "format1.pickle").read_bytes()
    results = each_in_a_new_process({"all": data}, None, tmp_path, expression)["all"]
    for got, expected in zip(results, pickle.loads(data)[2], strict=True):
        assert_allclose(got, expected, atol=1e-12)


@pytest.fixture(scope="module")
def everything():
    return stored.everything(TABLE)


def test_a_round_trip_keeps_every_bit(everything):
    for name, thing in everything.items():
        copy = pickle.loads(pickle.dumps(thing))
        for before, after in zip(stored.newest_results(thing, TABLE), stored.newest_results(copy, TABLE)):
            assert_array_equal(after, before, err_msg=name)


def test_the_newest_fixture_holds_every_class_and_nothing_private(everything):
    _, fixture = pickle.loads((FOLDER / f"format{_stored.FORMAT}_each.pickle").read_bytes())
    assert fixture.keys() == everything.keys()
    words = {word for _, word, _ in pickletools.genops(pickle.dumps(everything)) if isinstance(word, str)}
    assert {word for word in words if word.startswith("ecocloss")} == {
        "ecocloss._stored",
        "ecocloss._sklearn.estimators",
    }
    assert {name for name, kind in _stored.KINDS.items() if not kind.__subclasses__()} <= words


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(ValueError, match="upgrade"):
        _stored.restore("Decoder", _stored.FORMAT + 1, {})
