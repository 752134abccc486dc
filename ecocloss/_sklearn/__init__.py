"""All that the package knows of scikit-learn. Only `estimators` needs it in order to be imported."""

from .. import _bridge
from . import scorer  # noqa: F401 (so that a stored one opens before anything else is imported)
from .conventions import is_splitter, splits_of, with_callers_settings
from .learner import ExternalTemplate
from .native_input import pipeline_of

_bridge.template_of = ExternalTemplate
_bridge.pipeline_of = pipeline_of
_bridge.is_splitter = is_splitter
_bridge.splits_of = splits_of
_bridge.with_callers_settings = with_callers_settings
