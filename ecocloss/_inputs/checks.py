"""Checks of scalar options, and the errors and warnings that every layer shares."""

import logging
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, SupportsInt, TypeVar

import numpy as np

T = TypeVar("T")

logger = logging.getLogger("ecocloss")


class RowError(ValueError):
    """Bad input in one row. Code that works on part of the data counts from 0; `counting_from` corrects it."""

    def __init__(self, row: SupportsInt, problem: str) -> None:
        super().__init__(int(row), problem)

    def __str__(self) -> str:
        return "row {}: {}".format(*self.args)


def counting_from(start: int, work: Callable[..., T], *arguments: Any) -> T:
    """Call `work` on some data whose first row is number `start` of the whole."""
    try:
        return work(*arguments)
    except RowError as error:
        row, problem = error.args
        error.args = (start + row, problem)
        raise


@contextmanager
def needing(package: str, extra: str, feature: str) -> Iterator[None]:
    """Around the import of an optional dependency, to say what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"{feature} needs {package}: pip install {package}, or install ecocloss with the extra [{extra}]"
        raise ModuleNotFoundError(message, name=error.name) from error


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("ecocloss._"):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def is_a(value: object, library: str, *classes: str) -> bool:
    """`isinstance` for a library that we do not import: if it is not loaded, `value` is not from it."""
    module = sys.modules.get(library)
    if module is not None:
        for name in classes:  # a plain loop, since every call asks this many times
            if isinstance(value, getattr(module, name, ())):
                return True
    return False


def option(value: object, name: str, valid: Collection[str], alternative: str = "") -> Any:
    """One of the `valid` names, in any letter case."""
    if isinstance(value, str) and value.lower() in valid:
        return value.lower()
    kind = ValueError if isinstance(value, str) else TypeError
    raise kind(f"{name} must be one of {', '.join(map(repr, valid))}{alternative}; got {value!r}")


def integer(value: Any, name: str) -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, int | np.integer)):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    return int(value)


def flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def generator(rng: Any) -> "np.random.Generator":
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be None, a seed >= 0, a Generator or a RandomState; got {rng!r}") from None


def listing(items: Collection[Any], limit: int = 8) -> str:
    """The first few items, for a message."""
    shown = ", ".join(repr(item) for item, _ in zip(items, range(limit)))
    return f"[{shown}{', ...' if len(items) > limit else ''}]"
