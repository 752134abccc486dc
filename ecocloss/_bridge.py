"""All that the core asks about scikit-learn's objects. The core does not import `_sklearn`, which fills this in."""

from collections.abc import Callable
from typing import Any

# `_sklearn/__init__.py` says which function or class each is.
template_of: Callable[..., Any]
pipeline_of: Callable[..., Any]
is_splitter: Callable[..., bool]
splits_of: Callable[..., Any]
with_callers_settings: Callable[..., Any]
