"""The caller's settings, carried to the threads and processes that do the work."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


def with_callers_settings(work: Callable[..., T]) -> Callable[..., T]:
    """scikit-learn keeps its configuration by thread, and it can change what a learner does. The result pickles."""
    get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
    return work if get_config is None else partial(_configured, get_config(), work)


def _configured(config: dict[str, Any], work: Callable[..., T], *arguments: Any) -> T:
    if "sklearn" not in sys.modules:  # another process, in which nothing has needed it
        return work(*arguments)
    with sys.modules["sklearn"].config_context(**config):
        return work(*arguments)
