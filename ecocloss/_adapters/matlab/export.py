"""What a Classification Learner export does to the data before its model sees it.

Its ``predictFcn`` is composed of small anonymous functions. Their text is matched against the known ones, never run.
"""

import re
from collections.abc import Iterator

import numpy as np

from .surroundings import Surroundings
from .values import Value, function_name

_MAX_FUNCTIONS = 100  # the app composes fewer than ten, and a damaged file may have a cycle

# The bodies of the known functions, without spaces, and with x for the argument.
_CAPTURED = r"[\w.]+"  # a variable, or a field of one
_NAMES = rf"(?:\{{'[^']+'(?:,'[^']+')*\}}|{_CAPTURED})"
_SPLITS_MATRICES = (
    rf"\[x\(:,setdiff\(x\.Properties\.VariableNames,{_NAMES}\)\)"
    rf"(?:,array2table\(table2array\(x\(:,{_NAMES}\)\),'VariableNames',{_NAMES}\))+\]"
)
_IDLE = re.compile(rf"x|predict\({_CAPTURED},x\)|{_SPLITS_MATRICES}")
_NAMES_COLUMNS = re.compile(rf"array2table\(x'?,'VariableNames',({_CAPTURED})\)")
_CHOOSES_COLUMNS = re.compile(rf"x\(:,({_CAPTURED})\)")
_PCA = re.compile(
    r"\[array2table\(\(table2array\(varfun\(@double,x\(:,~(?P<categorical>\w+)\)\)\)-(?P<centre>\w+)\)"
    r"\*(?P<coef>\w+)\),x\(:,(?P=categorical)\)\]"
)
_CHAIN = re.compile(r"((?:[\w.]+\()+)x\)+")  # f(g(x)), where each is a handle that the function has captured


def read_export(export: Value) -> Surroundings:
    """Follow the data through ``predictFcn``, and refuse any step that is not known."""
    has_pca = any(field.upper().startswith("PCA") for field in export.fields)
    found = Surroundings()
    for step in _steps(export):
        body = _body(step)
        naming = _NAMES_COLUMNS.fullmatch(body) or _CHOOSES_COLUMNS.fullmatch(body)
        pca = _PCA.fullmatch(body)
        if naming and found.components is None:
            found.included = _chosen(_captured(step, naming[1]), found.included)
            found.offered = found.offered or found.included
        elif pca and not _captured(step, pca["categorical"]).empty:
            found.add_pca(*(_captured(step, pca[part]) for part in ("centre", "coef", "categorical")))
        elif not _IDLE.fullmatch(body):
            mentions_pca = has_pca or "pca" in body.lower()
            raise _refusal(export, "PCA" if mentions_pca else function_name(step.function().replace(" ", "")))
    if has_pca and found.components is None:
        raise _refusal(export, "PCA")
    return found


def _steps(export: Value) -> Iterator[Value]:
    """The functions that are not just compositions of others, in the order in which they act."""
    pending = [export["predictFcn"]]
    for _ in range(_MAX_FUNCTIONS):
        if not pending:
            return
        step = pending.pop()
        chain = _CHAIN.fullmatch(_body(step))
        if chain is None:
            yield step
            continue
        for name in chain[1].split("(")[:-1]:  # the innermost is pushed last, and so acts first
            inner = _captured(step, name)
            if inner.handle() is None:
                raise _refusal(export, "PCA" if "pca" in name.lower() else function_name(name))
            pending.append(inner)
    raise export.error(f"has a predictFcn of over {_MAX_FUNCTIONS} functions")


def _body(step: Value) -> str:
    """That of an anonymous function of one argument; for any other function, nothing."""
    anonymous = re.fullmatch(r"@\((\w+)\)(.*)", step.function().replace(" ", ""))
    return re.sub(rf"\b{anonymous[1]}\b", "x", anonymous[2]) if anonymous else ""


def _captured(step: Value, name: str) -> Value:
    """A variable in an anonymous function's workspace, or a field of one. It is empty if it is not there."""
    workspace = (step.handle() or step).get("workspace").get("any")
    value = workspace.cells()[-1] if workspace.is_cell and not workspace.empty else workspace
    for field in name.split("."):
        value = value.get(field)
    return Value(value.raw, f"predictFcn's {name}")


def _chosen(selector: Value, names: list[str] | None) -> list[str] | None:
    """The columns that are left, if that can be told. The selector holds names, a mask or positions."""
    if not selector.is_numeric:
        return selector.names() or None
    if names is None:
        return None
    if selector.raw.dtype == bool:
        return [name for name, kept in zip(names, selector.vector(len(names))) if kept]
    return list(selector.pick(np.array(names, object)))


def _refusal(export: Value, step: str) -> ValueError:
    how = " in an unknown way" if step == "PCA" else ""
    return export.unsupported(f"has a predictFcn that applies {step}{how}")
