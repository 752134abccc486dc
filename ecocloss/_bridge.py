"""All that the core asks about scikit-learn's objects. The core does not import `_sklearn`, which fills this in."""

from collections.abc import Callable
from typing import Any

# Each is described where it is written.
template_of: Callable[..., Any]
pipeline_of: Callable[..., Any]
is_splitter: Callable[..., bool]
splits_of: Callable[..., Any]
with_callers_settings: Callable[..., Any]
