"""Linear learners whose columns are too ill-conditioned for the compiled solvers.

A rotation of the columns leaves a ridge penalty as it is. It parts the large columns of sparse rows beforehand. It is
also the last resort for a learner that was not certified: logistic regression then goes back to its solver, and the
SVM goes to an interior-point method, which is slow on many rows but hardly ever stuck.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .... import _kernels
from ...._inputs.arrays import Array
from ...._kernels.scalar import SparseRows
from ...._running.blocks import block_rows, check_interrupt
from ....typing import Floats, Integers
from ...row_sets import RowSets, points_of, workspace

GAP = 1e-4  # a fit is kept only if its objective is certainly within this part of the least
MAX_CELLS = 1 << 28  # of any dense matrix that the predictors are turned into
_MAX_SIDE = 4096  # of the square system that each step factorises
_MAX_STEPS = 500  # about 20 are needed, and a few more for each power of ten in a wild cell
_WORK = 1 << 32  # multiplications in one call to LAPACK or BLAS, which Ctrl-C cannot interrupt
_NEGLIGIBLE = 1e-100  # the penalty leaves nothing of a smaller column


class Rotation(NamedTuple):
    """Sparse rows in which some `columns` became ``(x - centre) @ basis``, with a cell in every row."""

    X: "_kernels.solvers.Points"
    columns: Integers
    centre: Floats
    basis: Floats

    def undo(self, columns: RowSets, coef: Floats, intercept: Floats) -> None:
        """In place, for learners that have their (L, m) coefficients along those columns."""
        rotated = np.isin(columns.rows, self.columns)
        given = coef[:, rotated].reshape(*intercept.shape, -1) @ self.basis.T
        coef[:, rotated] = given.reshape(len(coef), -1)
        intercept -= given @ self.centre


@np.errstate(all="ignore")
def part_large_columns(X: SparseRows) -> Rotation | None:
    """For a few columns, such as two timestamps among words, that are far larger than most and nearly parallel.

    Their difference would be lost to any solver that treats the columns one by one.
    """
    sizes = np.abs(X.data)
    sample = np.sort(sizes[:: max(len(sizes) // 1000, 1)])
    # Columns that are a thousand times the others' size can differ by as much as those, and yet be nearly parallel.
    large = np.unique(X.indices[sizes > 1000 * sample[len(sample) // 10]]) if len(sample) else ()
    if not 2 <= len(large) <= 64:  # more would fill the matrix
        return None
    n = X.shape[0]
    row_of_cell = np.arange(n).repeat(np.diff(X.indptr))
    cells = np.isin(X.indices, large)
    block = np.zeros((n, len(large)))
    block[row_of_cell[cells], np.searchsorted(large, X.indices[cells])] = X.data[cells]
    parallel = (np.abs(np.corrcoef(block.T)) > 0.99).sum(axis=0) > 1
    if not parallel.any():
        return None

    columns = np.compress(parallel, large)
    centre = np.median(block[:, parallel], axis=0)
    block = block[:, parallel] - centre
    basis = np.linalg.svd(np.linalg.qr(block, mode="r"))[2].T
    rotated = block @ basis
    rotated *= np.abs(rotated).max(axis=0) > 1e-12 * np.abs(block).max()  # any less is rounding, which is no predictor
    kept = ~np.isin(X.indices, columns)
    ends = np.bincount(row_of_cell[kept], minlength=n).cumsum()
    places = ends.repeat(len(columns))
    indptr = np.append(0, ends) + len(columns) * np.arange(n + 1)
    indices = np.insert(X.indices[kept], places, np.tile(columns, n))
    rows = SparseRows(indptr, indices, np.insert(X.data[kept], places, rotated.ravel()), X.shape[1])
    return Rotation(points_of(rows), columns, centre, basis)


def dense_part(matrix: Any, rows: Integers, columns: Array) -> Floats | None:
    """Some rows of a dense or sparse matrix, in the columns where they have cells; or None if that is too large."""
    if min(len(rows), len(columns)) > _MAX_SIDE or len(rows) * len(columns) > MAX_CELLS:
        return None
    if isinstance(matrix, np.ndarray):
        return matrix[rows]
    place = np.zeros(matrix.shape[1], np.intp)
    place[columns] = np.arange(len(columns))
    dense = np.zeros((len(rows), len(columns)))
    for row, start, end in zip(dense, matrix.indptr[rows], matrix.indptr[rows + 1]):
        row[place[matrix.indices[start:end]]] = matrix.data[start:end]
    return dense


def fit_with_care(X: Floats, signs: Floats, c: Floats, loss: str) -> tuple[Floats, float] | None:
    """The coefficients and the intercept, or None if they cannot be certified. `c` weights the rows' losses."""
    centre = np.sort(X, axis=0)[len(X) // 2]  # a median, so that one wild cell does not flatten the rest of its column
    X = X - centre
    Z, restore = _rotated(X, always=loss == "logistic")
    plane = _by_interior_point(Z, signs, c) if loss == "hinge" else _logistic(Z, signs, c)
    if plane is None:
        return None
    coef = restore(plane[0])
    # Rounding can mislead the rotation, so the given columns must score as the solver's did.
    if not np.allclose(X @ coef + plane[1], Z @ plane[0] + plane[1], rtol=1e-3, atol=1e-3):
        return None
    return coef, plane[1] - centre @ coef


def _rotated(X: Floats, *, always: bool) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Distinct columns, no more than there are rows, and what turns their coefficients into those of X."""
    n = len(X)
    # m equal columns share their coefficient evenly, and act as one column sqrt(m) times as large.
    distinct: dict[bytes, int] = {}
    order = np.argsort(-np.abs(X).max(axis=0), kind="stable")  # largest first, as QR needs to keep the small ones
    group = np.array([distinct.setdefault(X[:, j].tobytes(), len(distinct)) for j in order])
    gain = np.sqrt(np.bincount(group))
    columns = np.frombuffer(b"".join(distinct)).reshape(len(distinct), n) * gain[:, None]

    bases = []
    if len(columns) > n:  # the coefficients lie in the span of the rows: X = R'Q', found in pieces
        triangle = np.empty((0, n))
        step = max(n, _WORK // n**2)
        for start in range(0, len(columns), step):
            check_interrupt()
            basis, triangle = np.linalg.qr(np.vstack([triangle, columns[start : start + step]]))
            bases.append(basis)
        columns = triangle
    elif always:  # two timestamps, for one, become their sum and their difference
        bases.append(np.linalg.qr(_triangle(columns.T, np.empty((0, len(columns)))).T)[0])
        columns = bases[0].T @ columns

    def restore(reduced: Floats) -> Floats:
        tails = []
        for basis in bases[:0:-1]:
            reduced, tail = np.split(basis @ reduced, [len(reduced)])
            tails.append(tail)
        merged = np.concatenate([bases[0] @ reduced if bases else reduced, *tails[::-1]])
        return (merged / gain)[group][order.argsort()]

    return columns.T, restore


def _blocks(A: Floats) -> list[Floats]:
    step = max(block_rows(A.shape[1] ** 2, _WORK), A.shape[1])
    return np.split(A, range(step, len(A), step))


def _triangle(A: Floats, upper: Floats) -> Floats:
    """R, of the QR factors of A's rows and `upper`'s together."""
    for block in _blocks(A):
        check_interrupt()
        upper = np.asarray(np.linalg.qr(np.vstack([block, upper]), mode="r"))
    return upper


def _logistic(Z: Floats, signs: Floats, c: Floats) -> tuple[Floats, float] | None:
    n = len(Z)
    problem = np.array([0, n]), np.arange(n), signs, c / c.sum(), np.ones(n), np.full((1, 1), c.sum())
    loss = _kernels.solvers.LOSSES.index("logistic")
    _, _, coef, _, intercept, gap = _kernels.solvers.fit_planes(points_of(Z), *problem, loss, None, None, workspace())
    return (coef[0], intercept.item()) if gap.item() <= GAP else None


def _newton_system(A: Floats, penalty: Floats) -> Callable[[Floats], Floats]:
    """A solver for diag(penalty) + A'A."""
    system = np.diag(penalty)
    for block in _blocks(A):
        check_interrupt()
        system += block.T @ block
    unit = 1 / np.sqrt(np.maximum(system.diagonal(), 1e-300))
    system *= unit
    system *= unit[:, None]
    with suppress(np.linalg.LinAlgError):
        if np.linalg.cholesky(system).diagonal().min() > 1e-6:
            return lambda right: unit * np.linalg.solve(system, unit * right)

    # Squaring has left too few digits of some direction, such as the gap between two timestamps.
    # QR works without squaring. Its floor is for dependent columns too large for the penalty to tell apart.
    upper = _triangle(A * unit, np.diag(np.maximum(np.sqrt(penalty) * unit, 1e-14)))
    lower = upper.T[::-1, ::-1]  # reversed, it is upper triangular too, so LU is just back substitution

    def solve(right: Floats) -> Floats:
        halfway = np.linalg.solve(lower, (unit * right)[::-1])[::-1]
        return unit * np.linalg.solve(upper, halfway)

    return solve


def _lower_bound(A: Floats, penalty: Floats, signs: Floats, alpha: Floats) -> float:
    """The dual objective at alpha with its two sides balanced, allowing for the precision that alpha reaches."""
    minus, plus = np.bincount(signs > 0, alpha, 2)
    feasible = alpha * np.minimum(np.where(signs > 0, minus / plus, plus / minus), 1)
    pulled = np.maximum(np.abs((signs * feasible) @ A) - 1e-10 * (feasible @ np.abs(A)), 0)
    return float(feasible.sum() - (pulled[:-1] ** 2 / penalty[:-1]).sum() / 2)


def _by_interior_point(Z: Floats, signs: Floats, c: Floats) -> tuple[Floats, float] | None:
    """Mehrotra's predictor-corrector method, on columns whose median size is made 1.

    The constraints are ``signs * f + shortfall - 1 = surplus``, with both non-negative. Their multipliers are
    ``spare = c - alpha`` and ``alpha``.
    """
    n = len(signs)
    middle = n - 1 - np.count_nonzero(Z, axis=0) // 2  # of the cells that are not 0
    size = np.maximum(np.sort(np.abs(Z), axis=0)[middle, np.arange(Z.shape[1])], _NEGLIGIBLE)
    A = np.column_stack([Z / size, np.ones(n)])
    penalty = np.append(size**-2.0, 0)
    theta = np.zeros(A.shape[1])
    # A row far out starts light and far from its margin, unless the penalty keeps that column's effect small.
    reach = np.abs(A[:, :-1]) * np.minimum(size * c.sum() ** 0.5, 1)
    wild = np.maximum(reach.max(axis=1, initial=0) / 100, 1)
    state = np.array([wild, np.full(n, 2.0), c / 2 / wild, c - c / 2 / wild])
    surplus, shortfall, alpha, spare = state  # views, which follow the state
    primal = state[:2]
    dual = state[2:]
    change = np.empty_like(state)

    def direction(target: Floats, passes: int) -> tuple[Floats, float]:
        """The step that adds `target` to primal * dual, put in `change`, and the reciprocal of its limit."""
        change[2] = curvature * (target[0] / alpha - target[1] / spare - residual)
        step = np.zeros(len(theta))
        for _ in range(passes):  # a second pass undoes the rounding of the first, which matters near the end
            more = solve((signs * (alpha + change[2])) @ A - penalty * (theta + step))
            change[2] -= curvature * signs * (A @ more)
            step += more
        np.negative(change[2], out=change[3])
        np.divide(target - primal * change[2:], dual, out=change[:2])
        return step, -(change / state).min()

    best = theta
    least = np.inf  # the objective there
    bound = -np.inf
    last_gap = np.inf
    for _ in range(_MAX_STEPS):
        margins = signs * (A @ theta)
        products = primal * dual
        gap = products.sum()
        objective = penalty @ theta**2 / 2 + c @ np.maximum(1 - margins, 0)
        if objective < least:
            best = theta
            least = objective
        if gap < 1e-4 * least:
            bound = max(bound, _lower_bound(A, penalty, signs, alpha))
        finished = gap < 1e-11 * least and least - bound < 1e-9 * least
        at_the_limit_of_rounding = 0.9 * last_gap < gap < 1e-6 * least and least - bound < 1e-5 * least
        if finished or at_the_limit_of_rounding or not gap > 1e-50 * least:
            break
        last_gap = gap

        # Predict how far a plain Newton step would get, and then aim at the centre of what that leaves.
        residual = margins + shortfall - surplus - 1
        curvature = 1 / (primal / dual).sum(axis=0)
        solve = _newton_system(A * np.sqrt(curvature)[:, None], penalty)
        _, limit = direction(-products, 1)
        trial = state + change / max(limit, 1)
        centring = (np.vdot(trial[:2], trial[2:]) / gap) ** 3 * gap / (2 * n)
        target = centring - products - change[:2] * change[2:] / max(limit, 1)
        step, limit = direction(target, 2 if gap < 1e-3 * least else 1)
        length = 1 / max(limit / 0.995, 1)
        theta = theta + length * step
        state += length * change
    return (best[:-1] / size, best[-1]) if least - bound < GAP * least else None
