"""The kernel SVM's solver: the conditions for an optimum, which need no peer, and its guards."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ecocloss import _kernels
from ecocloss._models.learners.kernel import dual, matrix
from ecocloss._models.learners.kernel.expansion import Shape

import duals

TOLERANCE = 1e-5


def solved(case):
    shape = Shape.of(case.kernel, case.scale, 2)
    solver = dual.Dual(matrix.KernelMatrix(case.X, np.arange(len(case.X)), shape), case.signs)
    solver.solve(case.box, TOLERANCE, 10**8)
    return solver


def assert_optimal(case, solver):
    scores = case.gram() @ solver.coef + solver.intercept
    alpha, margins = solver.coef * case.signs, scores * case.signs
    assert ((alpha >= 0) & (alpha <= case.box)).all()
    assert abs(solver.coef.sum()) <= 1e-9 * alpha.max()
    assert (margins[alpha < case.box] >= 1 - TOLERANCE).all()
    assert (margins[alpha > 0] <= 1 + TOLERANCE).all()


@settings(max_examples=60)
@given(duals.cases())
def test_the_conditions_for_an_optimum_hold(build, case):
    assert_optimal(case, solved(case))


@settings(max_examples=10)
@given(duals.cases(sizes=st.sampled_from([700]), C=st.sampled_from([0.01, 1, 30])))
def test_working_sets_reach_an_optimum_too_even_if_the_margin_outgrows_them(build, monkeypatch, case):
    monkeypatch.setattr(dual, "MAX_ROWS", 300)
    assert_optimal(case, solved(case))


def test_a_search_that_keeps_pausing_reaches_the_optimum(build, monkeypatch):
    case = duals.case(0, 300, 3, "gaussian", 10, "plain")
    monkeypatch.setattr(dual, "_WORK", 3000)
    assert_optimal(case, solved(case))


def test_the_nearest_row_that_differs(build):
    points = np.random.default_rng(0).integers(3, size=(40, 2)).astype(float)
    squares = ((points[:5, None] - points[5:]) ** 2).sum(axis=-1)
    out = np.empty(5)
    _kernels.vector.nearest_squares(points, np.arange(5), np.arange(5, 40), out)
    assert_allclose(out, np.where(squares > 0, squares, np.inf).min(axis=1))


def test_wrong_shapes_and_rows_are_refused(build):
    points, rows, shape, three = np.ones((3, 2)), np.arange(3), (-1, 0, 1), np.ones(3)
    for call in [
        lambda: _kernels.vector.PairSolver(points, False, rows + 1, True, shape),
        lambda: _kernels.vector.PairSolver(points, False, rows[:0], True, shape),
        lambda: _kernels.vector.PairSolver(points, True, rows, True, shape),
        lambda: _kernels.vector.PairSolver(points, False, rows, False, (1, 1, np.nan)),
        lambda: _kernels.vector.PairSolver(points, False, rows, True, shape).solve(three, three[:2], three, 1, 1),
        lambda: _kernels.vector.nearest_squares(points, rows, rows - 1, three),
        lambda: _kernels.vector.nearest_squares(points, rows, rows, three[:2]),
    ]:
        with pytest.raises(ValueError, match="row|square|order"):
            call()
