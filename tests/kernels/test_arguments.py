"""No arguments make a kernel leave its arrays: each entry refuses those that disagree."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ecocloss as ec
from ecocloss import _kernels
from ecocloss._decoding.plan import Plan

pytestmark = pytest.mark.usefixtures("build")
N = 20
HINGE = 0, 0, False
REFUSED = ValueError, TypeError, OverflowError, AttributeError, BufferError


def numbers(*shape):
    return np.full(shape, 0.25)


def classes(*shape):
    return np.zeros(shape, np.intp)


def entries():
    """For each entry: the function, good arguments, and the places of those that index and of those that it fills."""
    vector, scalar = _kernels.vector, _kernels.scalar
    kernel = Plan(ec.coding_matrix(40, "hadamard")).kernel
    pairs = np.array([0, 1, 1, 0], np.intp)
    sides = np.arange(7), np.array([0, 1, 0, 2, 1, 2])
    normal = numbers(N, 5), numbers(3, 4, 5), numbers(1, 4), numbers(4)
    votes = numbers(N, 3), sides[1].reshape(3, 2), 3, numbers(N, 1), True, classes(N)
    mass = numbers(6), numbers(6), 0, 1.0, 1.0, numbers(N), numbers(N), numbers(N)
    csr = np.arange(N + 1), classes(N) + 4, numbers(N)
    codes = np.zeros((N, 2), np.uint32)
    spans = np.array([[0, 2, 0], [5, 1, 1]])
    return {
        "decode": (kernel.decode, [HINGE, numbers(N, 63), numbers(N, 40), classes(N)], [], [2, 3]),
        "top": (kernel.top, [HINGE, numbers(N, 63), classes(N, 2), numbers(N, 2), True], [], [2, 3]),
        "gradient": (kernel.gradient, [HINGE, numbers(N, 63), numbers(N, 40), numbers(N, 63)], [], [3]),
        "best_class": (vector.best_class, [numbers(N, 1), classes(N)], [], [1]),
        "best_columns": (vector.best_columns, [numbers(N, 2), classes(N, 2), numbers(N, 2)], [], [1, 2]),
        "true_scores": (vector.true_scores, [numbers(N, 1), classes(N), numbers(N), True], [1], [2]),
        "proper_scores": (vector.proper_scores, [numbers(N, 1), classes(N), numbers(N), 0.1, True], [1], [2]),
        "normal_joint": (vector.normal_joint, [*normal, numbers(N, 4)], [], [4]),
        "normal_joint's classes": (vector.normal_joint, [*normal, None, classes(N)], [], [5]),
        "kernel_mass": (vector.kernel_mass, mass, [2], [6, 7]),
        "normalise": (vector.normalise, [numbers(N, 3), numbers(N, 3), numbers(N, 2)], [], [1, 2]),
        "linear_scores": (vector.linear_scores, [numbers(N, 5), numbers(5), numbers(6, 2), numbers(N, 2)], [], [3]),
        "sparse_scores": (vector.sparse_scores, [*csr, None, numbers(5, 2), numbers(2), numbers(N, 2)], [0, 1], [6]),
        "add_booleans": (vector.add_booleans, [np.ones((N, 5), np.uint8), numbers(32, 8), numbers(N, 1)], [], [2]),
        "add_levels": (vector.add_levels, [codes[:, :1].copy(), numbers(1, 8), numbers(N, 1)], [], [2]),
        "clear_largest": (vector.clear_largest, [numbers(N, 1), classes(N), 0.0, 1.0, 0.0], [], [1]),
        "code_levels": (scalar.code_levels, [numbers(N, 2), spans, codes[:4, 0].copy(), codes], [1], [3]),
        "most_votes": (vector.most_votes, votes, [1, 2], [5]),
        "couple": (vector.couple, [*sides, numbers(3), numbers(N, 3), numbers(N, 3)], [0, 1], [4]),
        "couple_one_vs_all": (vector.couple_one_vs_all, [numbers(3), numbers(N, 3), numbers(N, 3)], [], [2]),
        "couple_one_vs_one": (vector.couple_one_vs_one, [pairs, numbers(2), numbers(N, 2), numbers(N, 2)], [0], [3]),
        "add_products": (vector.add_products, [*sides, numbers(6), classes(1), numbers(3, 3)], [0, 1, 3], [4]),
        "tally": (scalar.tally, [numbers(3, 4), classes(N), numbers(N), None, classes(N), numbers(3, 3)], [1, 4], [0]),
        "tally of errors": (scalar.tally, [numbers(1, 4), classes(N), None, None, classes(N), None], [1], [0]),
        "tally of terms": (scalar.tally, [numbers(1, 4), classes(N), None, numbers(N), None, None], [1], [0]),
        "multipliers": (scalar.multipliers, [numbers(3, 4), numbers(3), numbers(3)], [], [2]),
        "tally_mean": (scalar.tally_mean, [numbers(3, 4), numbers(3)], [], []),
        "row_weights": (scalar.row_weights, [numbers(3, 4), numbers(3), classes(N), numbers(N), numbers(N)], [2], [4]),
        "add_pairs": (scalar.add_pairs, [numbers(4, 3), classes(N), classes(N), numbers(N)], [1, 2], [0]),
        "place_integers": (scalar.place_integers, [classes(N), classes(1), classes(N)], [], [2]),
        "merge_tallies": (scalar.merge_tallies, [numbers(3, 4), numbers(3, 4)], [], [0]),
    }


def replaced(arguments, place, value):
    return [*arguments[:place], value, *arguments[place + 1 :]]


@pytest.mark.parametrize("name", entries())
def test_an_array_that_is_too_short_is_refused(name):
    function, arguments, _, _ = entries()[name]
    function(*arguments)
    for place, array in enumerate(arguments):
        if isinstance(array, np.ndarray):
            for axis in np.flatnonzero(np.array(array.shape) > 1):
                for length in (0, array.shape[axis] - 1):
                    with pytest.raises(ValueError, match=r"must|range|cannot|too few"):
                        function(*replaced(arguments, place, array.take(range(length), axis)))


@pytest.mark.parametrize("name", entries())
def test_bad_indices_and_outputs_that_cannot_be_written_are_refused(name):
    function, arguments, indices, outputs = entries()[name]
    for place in indices:
        for bad in (-4, 9, 2**63 - 1, -(2**63)):
            value = np.array(arguments[place])
            value.flat[-1] = bad
            with pytest.raises(REFUSED):
                function(*replaced(arguments, place, value[()]))
    for place in outputs:
        array = arguments[place]
        for value in (array.astype(np.float32), np.broadcast_to(array, array.shape), array[None]):
            with pytest.raises(REFUSED):
                function(*replaced(arguments, place, value))


@pytest.mark.parametrize("name", entries())
def test_odd_values_are_refused_or_leave_the_inputs_alone(name):
    function, arguments, _, outputs = entries()[name]
    for place, good in enumerate(arguments):
        for odd in (np.nan, np.inf, -np.inf, -1e300, 0.0):
            is_floats = np.asarray(good).dtype == float
            for value in (None, np.full_like(good, odd)[()] if is_floats else odd):
                given = replaced(arguments, place, value)
                before = [np.copy(each) for each in given]
                with contextlib.suppress(*REFUSED):
                    function(*given)
                for i in set(range(len(given))) - set(outputs):
                    assert_array_equal(given[i], before[i])


@pytest.mark.parametrize("rule", [(7, 0, 0), (-1, 0, 0), (0, 3, 0), (0, -1, 0), (0, 0, 2), (0, 0, -1)])
def test_an_unknown_rule_is_refused(rule):
    with pytest.raises(ValueError, match="no such rule"):
        Plan(ec.coding_matrix(3)).kernel.entry(rule)


def kernel_arguments(coding, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_kernels.vector, "CompiledCode", lambda *arguments: arguments)
        return Plan(coding).kernel


def test_tables_that_do_not_fit_the_code_are_refused(monkeypatch):
    arguments = kernel_arguments(ec.coding_matrix(70, "onevsall"), monkeypatch)
    _kernels.vector.CompiledCode(*arguments)
    changes = [(place, table[:length]) for place, table in enumerate(arguments) if place for length in (0, -1)]
    changes += [(0, columns) for columns in (-1, 0, 69, 200, 2**62)]
    changes += [(2, np.full(70, count)) for count in (0.0, 71.0, np.nan)]
    changes += [(4, np.full(71, rival)) for rival in (70, -71)]
    for place, value in changes:
        with pytest.raises(ValueError, match=r"must|range|fit"):
            _kernels.vector.CompiledCode(*replaced(arguments, place, value))


def test_a_changed_plan_is_refused_or_reads_only_what_it_wrote(monkeypatch):
    coding = np.random.default_rng(0).choice(np.int8([-1, 1]), (24, 68))
    arguments = kernel_arguments(coding, monkeypatch)
    rng = np.random.default_rng(1)
    accepted = 0
    for _ in range(2000):
        plan = arguments[1].copy()
        plan[rng.integers(len(plan))] = rng.choice([-(2**31), -25, -1, 0, 1, 9, 24, 127, 128, 200, 5000, 2**31 - 1])
        with contextlib.suppress(ValueError):
            values = numbers(1, 24)
            _kernels.vector.CompiledCode(*replaced(arguments, 1, plan)).decode(HINGE, np.zeros((1, 68)), values, None)
            assert set((values * 136).round(9).flat) <= set(range(-140, 0))  # whole numbers of g(0)
            accepted += 1
    assert 0 < accepted < 1500


def test_a_class_without_a_learner_is_refused():
    with pytest.raises(ValueError, match="no learner"):
        Plan(np.int8([[1, -1], [0, 0], [-1, 1]]))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("make_plan", [np.zeros((0, 3), np.int8)]),
        ("make_plan", [np.zeros((3, 0), np.int8)]),
        ("factorize", [np.zeros((3, 0))]),
        ("factorize", [np.zeros(())]),
        ("distinct_columns", [np.zeros((3, 0), np.int8), 3]),
        ("distinct_columns", [np.zeros((3, 2), np.int8), 0]),
        ("distinct_columns", [np.zeros((3, 2), np.int8), 2**62]),
    ],
)
def test_the_entries_that_allocate_their_results(name, arguments):
    with pytest.raises(ValueError, match="must"):
        getattr(_kernels.scalar, name)(*arguments)
