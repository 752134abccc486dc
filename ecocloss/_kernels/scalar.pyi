from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

CODES: dict[str, int]

def supported_builds() -> list[str]: ...
def make_plan(coding: _Array) -> tuple[_Array, _Array, _Array]: ...
def factorize(values: _Array) -> tuple[_Array, _Array]: ...
def tally(
    sums: _Array,
    truth: _Array,
    weights: _Array | None,
    terms: _Array | None,
    chosen: _Array | None,
    cost: _Array | None,
) -> bool: ...
def merge_tallies(sums: _Array, other: _Array) -> None: ...
