"""Making sure that a Classification Learner export does nothing to the data before its model sees it."""

import re

from .values import Value, function_name

# The steps that only name and choose columns, or call the model, with x for the argument.
_NAMES = r"\{'\w+'(?:,'\w+')*\}"
_HARMLESS = re.compile(
    r"predict\(\w+,x\)|x\(:,\w+\)|array2table\(x'?,'VariableNames',\w+\)"
    rf"|\[x\(:,setdiff\(x\.Properties\.VariableNames,{_NAMES}\)\),"
    rf"array2table\(table2array\(x\(:,{_NAMES}\)\),'VariableNames',{_NAMES}\)\]"
)
_CHAIN = re.compile(r"((?:[\w.]+\()+)x\)+")  # f(g(x)), where each is a handle that the function has captured


def check_export(export: Value) -> None:
    """Follow ``predictFcn`` through the functions that it is composed of, and refuse any that is not known."""
    if any(field.upper().startswith("PCA") for field in export.fields):
        raise _refusal(export, "PCA")
    pending, seen = [export["predictFcn"]], set()
    while pending:
        step = pending.pop()
        if id(step.raw) in seen:
            continue
        seen.add(id(step.raw))
        handle, source = step.handle(), step.function().replace(" ", "")
        anonymous = re.fullmatch(r"@\((\w+)\)(.*)", source)
        body = re.sub(rf"\b{anonymous[1]}\b", "x", anonymous[2]) if anonymous else ""
        if _HARMLESS.fullmatch(body):
            continue
        if handle is None or not (chain := _CHAIN.fullmatch(body)):
            raise _refusal(export, "PCA" if "pca" in source.lower() else function_name(source))
        for name in chain[1].split("(")[:-1]:
            if "pca" in name.lower():
                raise _refusal(export, "PCA")
            if (inner := _captured(handle, name)).handle() is None:
                raise _refusal(export, function_name(name))
            pending.append(inner)


def _captured(handle: Value, name: str) -> Value:
    workspace = handle.get("workspace").get("any")
    value = workspace.cells()[-1] if workspace.is_cell and not workspace.empty else workspace
    for field in name.split("."):
        value = value.get(field)
    return value


def _refusal(export: Value, step: str) -> ValueError:
    return export.unsupported(f"has a predictFcn that applies {step}")
