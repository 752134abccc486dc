"""Row weights, priors and costs."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..typing import Floats
from .arrays import Array, floats, least, real_array
from .checks import RowError, listing, option
from .labels import Classes
from .naming import axis_names, class_order, places_of
from .parameters import parameter, require

Prior = Floats | Literal["empirical"] | None


def check_weights(weights: Floats) -> None:
    valid = (weights >= 0) & (weights < np.inf)
    if not valid.all():
        row = int(valid.argmin())
        raise RowError(row, f"sample_weight must be finite and not negative, got {weights[row]}")


@np.errstate(under="ignore")
def shares(weights: Array) -> Floats:
    """Weights of any size, scaled to sum to 1."""
    scaled = np.ldexp(weights, -math.frexp(weights.max())[1])
    return scaled / scaled.sum()


def as_prior(prior: Any, classes: Classes) -> Prior:
    """A read-only vector that sums to 1; or None or "empirical", which depend on the rows."""
    vector = None if prior is None else relative_prior(prior, classes)
    if not isinstance(vector, np.ndarray):
        return vector
    is_tidy = vector.max() <= 1 and abs(vector.sum() - 1) < 1e-15  # so that a stored prior comes back to the bit
    return parameter(vector if is_tidy else shares(vector), "prior", finite=False)


def relative_prior(prior: Any, classes: Classes) -> Floats | Literal["empirical"]:
    """A checked vector in the order of the classes, of any sum. It may be the caller's own."""
    if isinstance(prior, str):
        if option(prior, "prior", ("uniform", "empirical"), ", a vector or a mapping") == "empirical":
            return "empirical"
        return np.ones(len(classes))
    values = _in_class_order(prior, classes) if isinstance(prior, Mapping) else prior
    vector = floats(real_array(values, "prior"), "prior").astype(np.float64, copy=False)
    if vector.shape != classes.labels.shape:
        raise ValueError(f"prior must have shape ({len(classes)},), one value a class; got {vector.shape}")
    if (names := axis_names(values, 0)) is not None:
        order = class_order(names, classes, "prior", strict=True)
        vector = vector if order is None else vector[order]
    if not (least(vector) >= 0 and 0 < vector[vector.argmax()] < np.inf):
        require(np.isfinite(vector), vector, "prior", "finite")
        require(vector >= 0, vector, "prior", "non-negative")
        raise ValueError("prior must be positive for some class, got all zeros")
    return vector


def _in_class_order(prior: Mapping[Any, Any], classes: Classes) -> list[Any]:
    if prior.keys() == classes.index.keys():
        return [prior[label] for label in classes.index]
    places = places_of(classes, list(prior))
    if places is None or len(prior) != len(classes):
        odd = [label for label in (*prior, *classes) if (label in prior) != (label in classes)]
        raise ValueError(f"prior must map exactly the classes {listing(classes)}; it differs in {listing(odd)}")
    values = list(prior.values())
    return [values[place] for place in places]


def as_cost(cost: Any, classes: Classes) -> Floats | None:
    """A read-only (K, K) matrix, or None for the default, which is never built."""
    if cost is None:
        return None
    matrix = parameter(cost, "cost")
    if matrix.shape != (len(classes),) * 2:
        raise ValueError(f"cost must have shape {(len(classes),) * 2}, truth by prediction; got {matrix.shape}")
    require(matrix >= 0, matrix, "cost", "non-negative")
    rows = class_order(axis_names(cost, 0), classes, "cost", strict=True)
    columns = class_order(axis_names(cost, -1), classes, "cost", strict=True)
    if rows is not None and columns is not None:
        matrix = parameter(matrix[np.ix_(rows, columns)], "cost")
    elif any(order is not None and (np.diff(order) < 0).any() for order in (rows, columns)):
        raise ValueError(
            f"cost is labelled on one axis only, and not in the order of the classes {listing(classes)}; "
            "label both, or put both in that order"
        )
    is_default = np.count_nonzero(matrix == 1) == matrix.size - len(matrix) and not matrix.trace()
    return None if is_default else matrix


def full_cost(cost: Floats | None, n_classes: int) -> Floats:
    """The (K, K) matrix. The default is a read-only view of 2K - 1 numbers."""
    if cost is not None:
        return cost
    by_diagonal = np.ones(2 * n_classes - 1)
    by_diagonal[n_classes - 1] = 0
    return sliding_window_view(by_diagonal, n_classes)[::-1]
