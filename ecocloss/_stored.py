"""Immutable objects that pickle as the public arguments of their constructor.

A pickle names only `restore` and a class's bare name, so classes are free to move. This module and
that function must keep their names for as long as old pickles are to open.
"""

import inspect
from typing import Any, TypeVar

FORMAT = 2
_KINDS: dict[str, type] = {}
Kind = TypeVar("Kind", bound=type)


def storable(kind: Kind) -> Kind:
    """Let `restore` find one of the package's classes by name."""
    if kind.__module__.startswith("ecocloss."):
        _KINDS[kind.__name__] = kind
    return kind


def recipe(instance: object, parameters: dict[str, Any]) -> tuple[Any, ...]:
    """What ``__reduce__`` returns. A user's subclass is pickled by reference, as usual."""
    kind = type(instance)
    return restore, (kind.__name__ if _KINDS.get(kind.__name__) is kind else kind, FORMAT, parameters)


def restore(kind: str | type, version: int, parameters: dict[str, Any]) -> Any:
    if version > FORMAT:
        raise ValueError(f"this pickle has format {version}, and this ecocloss reads up to {FORMAT}; upgrade it")
    make: Any = _KINDS[kind] if isinstance(kind, str) else kind
    if version == 1 and hasattr(make, "_from_format_1"):
        return make._from_format_1(**parameters)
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
        names = inspect.signature(type(self)).parameters
        return {name: known[name] if name in known else getattr(self, name) for name in names}

    def __reduce__(self) -> tuple[Any, ...]:
        return recipe(self, self._parameters())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self._parameters().items())})"
