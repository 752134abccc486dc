"""The kernel SVM's solver: the conditions for an optimum, which need no peer, and its guards."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from ecocloss import _kernels
from ecocloss._models.learners.kernel import dual
from ecocloss._models.learners.kernel.expansion import Shape
from ecocloss._models.row_sets import RowSets, points_of, workspace

import duals

TOLERANCE = 1e-5


def assert_solves(case, shared=False):
    shape = Shape.of(case.kernel, case.scale, 2)
    products = dual.products_of(case.X, centred=shape.gaussian) if shared else None
    gram = dual.Gram(points_of(case.X), products, shape.gaussian, np.array([shape.numbers], float))
    every = RowSets.repeated(np.arange(len(case.X)))
    solution = gram.solve(every, (case.box * case.signs)[None], np.full((1, 1), TOLERANCE))
    (coef,) = solution.coef
    sums = case.gram() @ coef
    alpha = coef * case.signs
    margins = (sums + (solution.top + solution.bottom).item() / 2) * case.signs
    assert ((alpha >= 0) & (alpha <= case.box)).all()
    assert abs(coef.sum()) <= 1e-9 * alpha.max()
    assert (margins[alpha < case.box] >= 1 - TOLERANCE).all()
    assert (margins[alpha > 0] <= 1 + TOLERANCE).all()
    assert_allclose(gram.sums(every, gram, every, solution.coef)[0], sums, atol=1e-7)


@settings(max_examples=60)
@given(duals.cases(), st.booleans())
def test_the_conditions_for_an_optimum_hold(build, case, shared):
    assert_solves(case, shared)


@settings(max_examples=10)
@given(duals.cases(sizes=st.sampled_from([700]), C=st.sampled_from([0.01, 1, 30])))
def test_working_sets_reach_an_optimum_too_even_if_the_margin_outgrows_them(build, monkeypatch, case):
    monkeypatch.setattr(dual, "MAX_ROWS", 300)
    monkeypatch.setattr(dual, "_FINE_STEPS", dual._MAX_STEPS)  # as for any learner of so few rows
    assert_solves(case)


def test_a_search_that_keeps_pausing_to_listen_reaches_the_optimum(build, monkeypatch):
    calls = []
    monkeypatch.setattr(dual, "workspace", lambda: _kernels.solvers.Workspace(lambda: calls.append(None), 3000))
    assert_solves(duals.case(0, 300, 3, "gaussian", 10, "plain"))
    assert len(calls) > 10


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_plus", [5, 6])
def test_the_median_distance_to_the_nearest_row_that_differs(build, layout, n_plus):
    X = np.random.default_rng(0).integers(4, size=(40, 3)) ** 2.0
    distances = np.linalg.norm(X[:n_plus, None] - X[n_plus:], axis=-1)
    signs = np.where(np.arange(40) < n_plus, 1.0, -1.0)
    problem = np.array([0, 40]), np.arange(40), signs, np.ones(40)
    (scale,) = _kernels.solvers.automatic_scales(points_of(layout(X)), *problem, workspace())
    assert scale == pytest.approx(np.median(np.where(distances > 0, distances, np.inf).min(axis=1)))


def test_wrong_shapes_and_rows_are_refused(build):
    solvers = _kernels.solvers
    points = points_of(np.ones((3, 2)))
    starts = np.array([0, 3])
    rows = np.arange(3)
    three = np.ones(3)
    shapes = np.array([[-1.0, 0, 1]])
    thin = points_of(sparse.eye_array(3, format="csr"))
    for function, good, changes in [
        (
            solvers.solve_duals,
            [points, None, starts, rows, True, shapes, three[None], 0 * three, three, np.ones((2, 1, 1)), 9, 9],
            [
                thin,
                np.ones((3, 2)),
                starts - 1,
                rows + 1,
                None,
                shapes * np.nan,
                shapes[:, :2].copy(),
                three[:2],
                three[:2],
                np.ones((2, 1, 2)),
                0,
                0,
            ],
        ),
        (
            solvers.kernel_scores,
            [points, starts, rows, three[None], True, shapes, points, starts, rows],
            [
                points_of(np.eye(3)),
                np.array([0, 1, 3]),
                rows - 1,
                np.ones((1, 2)),
                None,
                shapes[:0],
                thin,
                starts + 1,
                rows + 1,
            ],
        ),
        (
            solvers.automatic_scales,
            [points, starts, rows, three, three],
            [None, starts[:1], rows + 1, three[:2], three[:2]],
        ),
    ]:
        function(*good, workspace())
        for place, value in enumerate(changes):
            if value is not None:
                with pytest.raises(ValueError, match="must|need|disagree"):
                    function(*good[:place], value, *good[place + 1 :], workspace())
