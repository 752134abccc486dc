"""Running the steps of an adopted pipeline."""

from collections.abc import Hashable, Sequence
from typing import Any

from ...._inputs.handover import native, private_copy
from ...._inputs.tables import Table


def run_pipeline(steps: Sequence[Any], table: Table, rows: slice, names: Sequence[Hashable] | None) -> Any:
    """What the transformers make of some rows. `names` are the columns that the first was fitted on."""
    X = private_copy(native(table, rows, names))
    for step in steps:
        X = step.transform(X)
    return X
