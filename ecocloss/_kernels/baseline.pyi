# avx2 and avx512 have the same interface.
from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]
_Rule = tuple[int, int, bool]

BINARY_LOSSES: tuple[str, ...]
DECODINGS: tuple[str, ...]
KERNELS: tuple[str, ...]
MAX_LINEAR_WEIGHTS: int
MAX_SCAN_COLUMNS: int
MAX_BEST: int

def elementary(x: float) -> tuple[float, float, float]: ...
def rough(x: float) -> tuple[float, float, float]: ...

class Kernel:
    def __init__(
        self,
        columns: int,
        plan: _Array,
        counts: _Array,
        depths: _Array,
        rivals: _Array | None,
        blocks: _Array | None,
        signs: _Array | None,
    ) -> None: ...
    def decode(
        self, numbers: _Rule, scores: _Array, neg_loss: _Array | None, chosen: _Array | None, fast: bool = True
    ) -> int: ...
    def top(self, numbers: _Rule, scores: _Array, classes: _Array, values: _Array, fast: bool) -> int: ...
    def entry(self, numbers: _Rule) -> tuple[int, int]: ...

def best_class(scores: _Array, chosen: _Array, in_unit: bool = True) -> int: ...
def true_scores(scores: _Array, truth: _Array, out: _Array, margin: bool) -> None: ...
def normal_joint(
    X: _Array,
    parameters: _Array,
    constants: _Array,
    start: _Array,
    joint: _Array | None,
    chosen: _Array | None = None,
    floor: float = ...,
    stretch: float = ...,
    gap: float = ...,
) -> int: ...
def linear_scores(X: _Array, centre: _Array, weights: _Array, out: _Array) -> bool: ...
def most_votes(scores: _Array, pairs: _Array, K: int, doubt: _Array, by_sums: bool, chosen: _Array) -> None: ...
def kernel_mass(
    sample: _Array, weight: _Array, kind: int, bandwidth: float, reach: float, x: _Array, nearest: _Array, mass: _Array
) -> None: ...
def normalise(joint: _Array, posterior: _Array | None, summary: _Array | None) -> None: ...

class Expander:
    def __init__(
        self, chunks: _Array, runs: _Array, places: _Array, coef: _Array, shapes: _Array, points: _Array, frames: _Array
    ) -> None: ...
    def expand(self, X: _Array, out: _Array) -> None: ...

class PairSolver:
    largest: float
    def __init__(
        self, matrix: _Array, of_products: bool, rows: _Array, gaussian: bool, shape: tuple[float, float, int]
    ) -> None: ...
    def solve(
        self, bounds: _Array, coef: _Array, residual: _Array, tolerance: float, work: float
    ) -> tuple[int, float, float]: ...

def nearest_squares(points: _Array, rows: _Array, others: _Array, out: _Array) -> None: ...
def couple(edges: _Array, members: _Array, weight: _Array, probabilities: _Array, out: _Array) -> None: ...
def couple_one_vs_all(weight: _Array, probabilities: _Array, out: _Array) -> None: ...
def add_products(edges: _Array, members: _Array, values: _Array, columns: _Array, out: _Array) -> None: ...
def apply_sigmoids(scores: _Array, sigmoids: _Array) -> None: ...
