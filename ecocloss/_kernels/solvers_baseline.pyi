# solvers_avx2 and solvers_avx512 have the same interface.
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

LOSSES: tuple[str, ...]

class Workspace:
    def __init__(self, listen: Callable[[], object], between_listens: float = ...) -> None: ...

class Points:
    matrix: Any
    shape: tuple[int, int]
    n_cells: int
    def __init__(self, matrix: Any) -> None: ...

def column_moments(
    points: Points, starts: _Array, rows: _Array, v: _Array, counts: _Array, deviations: bool, space: Workspace
) -> _Array: ...
def fit_planes(
    points: Points,
    starts: _Array,
    rows: _Array,
    signs: _Array,
    v: _Array,
    counts: _Array,
    totals: _Array,
    loss: int,
    indicators: _Array | None,
    alpha: _Array | None,
    space: Workspace,
) -> tuple[_Array, _Array, _Array, _Array, _Array, _Array]: ...
def plane_scores(
    points: Points,
    starts: _Array,
    rows: _Array,
    ends: _Array,
    places: _Array,
    slopes: _Array,
    means: _Array,
    space: Workspace,
) -> _Array: ...
def solve_duals(
    points: Points,
    products: _Array | None,
    starts: _Array,
    rows: _Array,
    gaussian: bool,
    shapes: _Array,
    bounds: _Array,
    first_coef: _Array,
    first_residual: _Array,
    tolerances: _Array,
    fine_steps: int,
    max_steps: int,
    space: Workspace,
) -> tuple[_Array, _Array]: ...
def kernel_scores(
    vectors: Points,
    vector_starts: _Array,
    support: _Array,
    coef: _Array,
    gaussian: bool,
    shapes: _Array,
    points: Points,
    starts: _Array,
    rows: _Array,
    space: Workspace,
) -> _Array: ...
def automatic_scales(
    points: Points, starts: _Array, rows: _Array, signs: _Array, counts: _Array, space: Workspace
) -> _Array: ...
