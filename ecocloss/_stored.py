"""Immutable objects that pickle as the public arguments of their constructor.

A pickle names only `restore` and a class's bare name, so classes are free to move. This module and
that function must keep their names for as long as old pickles are to open.
"""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

FORMAT = 4
KINDS: dict[str, type] = {}
# What builds an object from its parameters in an earlier format, by its name there and that format. See _migrations.py.
MIGRATIONS: dict[tuple[str, int], Callable[..., Any]] = {}

Kind = TypeVar("Kind", bound=type)
S = TypeVar("S", bound="Stored")


def storable(kind: Kind) -> Kind:
    """Let `restore` find one of the package's classes by name."""
    if kind.__module__.startswith("ecocloss."):
        KINDS[kind.__name__] = kind
    return kind


def reduced(instance: object, parameters: dict[str, Any]) -> tuple[Any, ...]:
    """What ``__reduce__`` returns. A user's subclass is pickled by reference, as usual."""
    kind = type(instance)
    return restore, (kind.__name__ if KINDS.get(kind.__name__) is kind else kind, FORMAT, parameters)


def restore(kind: str | type, version: int, parameters: dict[str, Any]) -> Any:
    if version > FORMAT:
        raise ValueError(f"this pickle has format {version}, and this ecocloss reads up to {FORMAT}; upgrade it")
    if not isinstance(kind, str):
        return kind(**parameters)
    make = MIGRATIONS.get((kind, version)) or KINDS[kind]
    return make(**parameters)


class Stored:
    """Every constructor argument of a subclass is also its attribute, and nothing can be assigned."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        storable(cls)

    def _set(self, **attributes: Any) -> None:
        self.__dict__.update(attributes)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable; make a new one to change {name}")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def _parameters(self, **known: Any) -> dict[str, Any]:
        """The constructor's arguments. A subclass passes as `known` those that it holds in another form."""
        names = inspect.signature(type(self)).parameters
        return {name: known[name] if name in known else getattr(self, name) for name in names}

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, self._parameters())

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self._parameters().items())
        return f"{type(self).__name__}({arguments})"


class HoldsEstimators:
    """Marks a stored class that holds another library's objects, which only a pickle can keep."""


def unchecked(kind: type[S], **attributes: Any) -> S:
    """An object of values that the package has just worked out, which its constructor would only check and copy."""
    for value in attributes.values():
        if type(value) is np.ndarray:
            value.setflags(write=False)
    instance = kind.__new__(kind)
    instance._set(**attributes)
    return instance


def parameters_of(instance: Stored) -> dict[str, Any]:
    """The arguments from which its constructor would make the same object."""
    return instance._parameters()


def replaced(instance: S, **changes: Any) -> S:
    """A new object, with some of those arguments changed."""
    return type(instance)(**instance._parameters() | changes)
