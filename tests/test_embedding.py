"""The decoder from C, Cython and Numba, and out=."""

import ctypes
import gc
import pickle
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ecocloss as ec

POINTER = ctypes.c_void_p
FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int, POINTER, POINTER, ctypes.c_ssize_t, POINTER, POINTER)
RNG = np.random.default_rng(0)
CODING = ec.coding_matrix(10)
SCORES = RNG.normal(size=(5000, 45))
needs_a_compiler = pytest.mark.skipif(not shutil.which("cc") or sys.platform != "linux", reason="needs cc, on Linux")


def call(compiled, scores, classes=None, values=None):
    places = (None if array is None else array.ctypes.data for array in (classes, values))
    return FUNCTION(compiled.address)(compiled.state, scores.ctypes.data, len(scores), *places)


@pytest.mark.usefixtures("build")
@pytest.mark.parametrize(
    ("design", "K"), [("onevsone", 10), ("onevsall", 40), ("denserandom", 500), ("sparserandom", 9)]
)
@pytest.mark.parametrize("loss", ["hinge", "logit", "hamming", "quadratic"])
def test_the_c_function_has_pythons_bits_on_many_threads(design, K, loss):
    decoder = ec.Decoder(
        ec.coding_matrix(K, design, n_learners=30 if "random" in design else None, rng=0), binary_loss=loss
    )
    scores = RNG.random((2100, decoder.coding.shape[1])) - (loss != "quadratic") / 2
    scores[7, 0] = np.nan
    compiled, expected = decoder.compiled, (decoder.decode(scores), decoder.neg_loss(scores))
    del decoder
    gc.collect()

    def run(wanted):
        outputs = [np.empty_like(each) if keep else None for each, keep in zip(expected, wanted)]
        assert call(compiled, scores, *outputs) == 0
        for got, each in zip(outputs, expected):
            assert got is None or np.array_equal(got, each, equal_nan=True)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, [(1, 0), (0, 1), (1, 1), (0, 0)] * 2))


def test_error_codes():
    coding, classes = ec.coding_matrix(3), np.empty(3, np.intp)
    decisions, probabilities = (ec.Decoder(coding, binary_loss=loss).compiled for loss in ("hinge", "quadratic"))
    scores = np.array([[2, 2, 2], [np.nan] * 3, [-np.inf, np.inf, -np.inf]])
    assert (call(decisions, scores, classes), classes.tolist()) == (4, [0, -1, -2])
    assert call(decisions, scores, None, np.empty((3, 3))) == call(decisions, scores[:0], classes) == 0
    assert call(probabilities, scores[:1], classes) == 3
    function, data = FUNCTION(decisions.address), scores.ctypes.data
    for arguments in [(None, data, 1), (decisions.state, None, 1), (decisions.state, data, -1)]:
        assert function(*arguments, classes.ctypes.data, None) == 1


def test_what_has_no_c_function_or_no_pickle():
    decoder = ec.Decoder(CODING)
    with pytest.raises(TypeError, match="pickle the Decoder"):
        pickle.dumps(decoder.compiled)
    assert pickle.loads(pickle.dumps(decoder)).compiled.state != decoder.compiled.state
    with pytest.raises(TypeError, match="no C function"):
        _ = ec.Decoder(CODING, binary_loss=max).compiled


@needs_a_compiler
def test_from_c(tmp_path):
    (tmp_path / "errors.c").write_text("""
        #include "ecocloss.h"
        int count_errors(ecocloss_decode_function *decode, const void *state, const double *scores, ptrdiff_t *y) {
            int errors = 0;
            for (ptrdiff_t i = 0, chosen; i < 5000; i++) {
                if (decode(state, scores + 45 * i, 1, &chosen, NULL) != ECOCLOSS_OK) return -1;
                errors += chosen != y[i];
            }
            return errors;
        }
    """)
    flags = ["-std=c99", "-Wall", "-Werror", "-pedantic", "-shared", "-fPIC", "-I", ec.get_include()]
    subprocess.run(["cc", *flags, "errors.c", "-o", "errors.so"], cwd=tmp_path, check=True)
    decoder, y = ec.Decoder(CODING), np.arange(5000) % 10
    arguments = map(POINTER, (decoder.compiled.address, decoder.compiled.state, SCORES.ctypes.data, y.ctypes.data))
    assert ctypes.CDLL(tmp_path / "errors.so").count_errors(*arguments) == (decoder.decode(SCORES) != y).sum()


@needs_a_compiler
def test_from_cython_without_the_gil(tmp_path):
    pytest.importorskip("Cython")
    (tmp_path / "user.pyx").write_text("""
cdef extern from "ecocloss.h" nogil:
    ctypedef int ecocloss_decode_function(const void*, const double*, ptrdiff_t, ptrdiff_t*, double*) noexcept nogil

def neg_loss(size_t address, size_t state, const double[:, ::1] scores, double[:, ::1] out):
    cdef int status
    with nogil:
        status = (<ecocloss_decode_function*>address)(<void*>state, &scores[0, 0], scores.shape[0], NULL, &out[0, 0])
    return status
""")
    check = """
import numpy as np, ecocloss as ec, user
decoder = ec.Decoder(ec.coding_matrix(10))
scores, out = np.random.default_rng(0).normal(size=(99, 45)), np.empty((99, 10))
assert user.neg_loss(decoder.compiled.address, decoder.compiled.state, scores, out) == 0
assert (out == decoder.neg_loss(scores)).all()
"""
    includes = ["-I", ec.get_include(), "-I", sysconfig.get_paths()["include"]]
    for command in (
        [sys.executable, "-m", "cython", "-3", "user.pyx"],
        ["cc", "-shared", "-fPIC", *includes, "user.c", "-o", "user.so"],
        [sys.executable, "-c", check],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)


def test_from_numba():
    numba = pytest.importorskip("numba")
    decoder = ec.Decoder(CODING, binary_loss="exponential")
    decode = FUNCTION(decoder.compiled.address)

    @numba.njit(nogil=True)
    def classes_of(state, scores):
        classes = np.empty(len(scores), np.intp)
        return decode(state, scores.ctypes.data, len(scores), classes.ctypes.data, 0), classes

    status, classes = classes_of(decoder.compiled.state, SCORES)
    assert status == 0
    assert_array_equal(classes, decoder.decode(SCORES))


@pytest.mark.parametrize(
    "make",
    [
        lambda shape, dtype, _: np.zeros(shape, dtype, order="F"),
        lambda shape, dtype, _: np.zeros((*shape, 3), dtype)[..., ::-1, 1],
        lambda shape, dtype, _: np.zeros(shape, np.dtype(dtype).newbyteorder()),
        lambda shape, dtype, _: np.zeros(shape, [("pad", "u1"), ("x", dtype)])["x"],
        lambda shape, dtype, path: np.lib.format.open_memmap(path / f"{dtype}.npy", "w+", dtype, shape),
    ],
)
@pytest.mark.parametrize("scores", [SCORES, SCORES.reshape(2, -1, 45), SCORES[:0]])
def test_out(make, scores, tmp_path):
    for function, dtypes in [(ec.neg_loss, ["f8", "f4"]), (ec.decode, ["i8", "u1"])]:
        expected = function(scores, CODING)
        for dtype in dtypes:
            out = make(expected.shape, dtype, tmp_path)
            assert function(scores, CODING, out=out, workers=2) is out
            assert_array_equal(out, expected.astype(dtype))


def test_bad_out():
    both = np.zeros((5, 55))
    assert ec.neg_loss(both[:, :45], CODING, score_type="decision", out=both[:, 45:]).max() == -0.5  # side by side
    scores, frozen = SCORES[:5].copy(), np.zeros((5, 10))
    frozen.flags.writeable = False
    for out, message in [
        (scores[:, :10], "overlaps"),
        (frozen, "read-only"),
        (np.lib.stride_tricks.as_strided(np.zeros(10), (5, 10), (0, 8)), "broadcast"),
        (np.zeros((10, 5)), r"shape, \(5, 10\)"),
        (np.zeros((5, 10), int), "float64 or float32"),
        ([[0.0] * 10] * 5, "NumPy array"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            ec.neg_loss(scores, CODING, out=out)
    for out in (np.zeros(1), np.zeros(1, np.int8)):
        with pytest.raises(TypeError, match="integer type that holds 199"):
            ec.decode(np.ones((1, 199)) * 2, ec.coding_matrix(200, "ordinal"), out=out)
