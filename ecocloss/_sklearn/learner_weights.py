"""Passing a problem's row weights to another library's ``fit``."""

import inspect
import sys
from typing import Any

import numpy as np

from .._inputs.checks import is_a
from .._models.learners.problems import Batch
from ..typing import Floats
from .conventions import contents, innermost, is_pipeline, is_stock, layers

_ROUNDING = 1e-12  # of scaling the weights to the prior


def row_weights(problem: Batch) -> Floats | None:
    """Weights that sum to the number of rows that the problem stands for; None if they are all 1."""
    weights = problem.v * problem.n
    if np.allclose(weights, 1, rtol=_ROUNDING, atol=0):
        return None
    if np.allclose(weights, problem.counts, rtol=_ROUNDING, atol=0):
        return problem.counts.copy()  # whole numbers, to the bit
    return weights


def weights_argument(learner: Any, weights: Floats | None) -> dict[str, Floats]:
    """The keyword of ``fit`` that takes the weights to the classifier at the end of the learner."""
    if weights is None:
        return {}
    classifier = innermost(learner)
    parameters = inspect.signature(classifier.fit).parameters
    if "sample_weight" not in parameters and all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
        raise TypeError(
            f"learner {type(classifier).__name__} takes no sample_weight, and the rows have weights from "
            "sample_weight, prior or cost; choose a learner that takes them, or repeat rows in place of weighting them"
        )
    if _is_routed(learner):
        return {"sample_weight": weights}
    last_steps = [layer.steps[-1][0] for layer in layers(learner) if is_pipeline(layer)]
    return {"__".join([*last_steps, "sample_weight"]): weights}


def surely_takes_weights(learner: Any) -> bool:
    """Whether weights are safe to pass to a learner that has only been seen to fit without them.

    Only a plain classifier of scikit-learn's is sure to. A wrapper may hand them to an estimator that takes none, a
    pipeline may resample the rows, and a router may refuse them until its parts have said whether they want them.
    """
    is_wrapper = any(hasattr(part, "fit") for part in contents(learner) if part is not learner)
    if is_wrapper or not is_stock(learner, "fit"):
        return False
    if _is_routed(learner) and is_a(learner.get_metadata_routing(), "sklearn.utils.metadata_routing", "MetadataRouter"):
        return False
    return "sample_weight" in inspect.signature(learner.fit).parameters


def _is_routed(learner: Any) -> bool:
    """Whether scikit-learn's metadata routing decides where the weights go."""
    if not is_a(learner, "sklearn.base", "BaseEstimator"):
        return False
    return bool(sys.modules["sklearn"].get_config()["enable_metadata_routing"])
