"""Finding the models among a file's variables."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._inputs.checks import listing
from .values import Value

_MODEL = re.compile(r"(Compact)?((Classification|Regression)(?!OutputLayer)[A-Z]\w*|TreeBagger)")


class Found(NamedTuple):
    model: Value
    export: Value | None  # the Classification Learner export that it is a field of


def choose(variables: dict[str, Any], variable: str | None) -> Found:
    """The one model in the file, or the one that is, or is within, `variable`."""
    values = [Value(raw, name) for name, raw in variables.items() if not name.startswith("__")]
    found = list(_models(values))
    if not found:
        names = [f"{value.name} ({value.kind})" if value.kind else value.name for value in values]
        raise ValueError(f"it holds no classification model; its variables are {listing(names, 20)}")
    chosen = [each for each in found if variable is None or re.match(rf"{re.escape(variable)}($|[.({{])", each[0].name)]
    if len(chosen) == 1:
        return chosen[0]
    choices = ", ".join(f"{model.name!r} ({model.kind})" for model, _ in chosen or found)
    if chosen:
        raise ValueError(f"it holds {len(chosen)} models; pick one with variable=: {choices}")
    raise ValueError(f"variable={variable!r} names no model; it holds {choices}")


def _models(values: list[Value]) -> Iterator[Found]:
    """Depth first, through structs, cells and objects, but not into models or function handles."""
    pending = [Found(value, None) for value in reversed(values)]
    entered = set()  # handle objects, such as a figure's, refer to each other
    while pending:
        value, export = pending.pop()
        if _MODEL.fullmatch(value.kind) or (value.kind and "ClassSummary" in value.fields):
            yield Found(value, export)
        elif (inside := _inside(value)) and value.handle() is None:
            if hasattr(value.raw, "properties"):
                if id(value.raw) in entered:
                    continue
                entered.add(id(value.raw))
            export = value if "predictFcn" in value.fields else export
            pending.extend(Found(each, export) for each in reversed(inside))


def _inside(value: Value) -> list[Value]:
    if value.is_cell:
        return value.cells()
    if value.is_struct and value.raw.size > 1:
        flat = value.raw.ravel("F")
        return [Value(flat[i : i + 1], f"{value.name}({i + 1})") for i in range(len(flat))]
    return [Value(raw, f"{value.name}.{field}") for field, raw in value.fields.items()]
