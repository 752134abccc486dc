"""Row weights, priors and costs."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from .arrays import Array, Floats, parameter, require
from .checks import RowError, is_a, listing, option
from .labels import Classes

Prior = Floats | Literal["empirical"] | None


def check_weights(weights: Floats) -> None:
    valid = (weights >= 0) & (weights < np.inf)
    if not valid.all():
        row = int(valid.argmin())
        raise RowError(row, f"sample_weight must be finite and not negative, got {weights[row]}")


@np.errstate(under="ignore")
def shares(weights: Array) -> Floats:
    """Weights of any size, scaled to sum to 1."""
    scaled = np.ldexp(weights, -np.frexp(weights.max())[1])
    return scaled / scaled.sum()


def as_prior(prior: Any, classes: Classes) -> Prior:
    """A read-only vector that sums to 1; or None or "empirical", which depend on the rows."""
    if prior is None:
        return None
    if isinstance(prior, str):
        if option(prior, "prior", ("uniform", "empirical"), ", a vector or a mapping") == "empirical":
            return "empirical"
        prior = np.ones(len(classes))
    elif isinstance(prior, Mapping):
        if prior.keys() != classes.index.keys():
            odd = [label for label in (*prior, *classes.index) if (label in prior) != (label in classes.index)]
            raise ValueError(
                f"prior must map exactly the classes {listing(classes.index)}; it differs in {listing(odd)}"
            )
        prior = [prior[label] for label in classes.index]
    elif is_a(prior, "pandas", "Series"):
        _refuse_reordered(prior.index, classes, "prior", "prior.to_dict() to match by label, or prior.to_numpy()")
    vector = parameter(prior, "prior")
    if vector.shape != (len(classes),):
        raise ValueError(f"prior must have shape ({len(classes)},), one value a class; got {vector.shape}")
    require(vector >= 0, vector, "prior", "non-negative")
    if not vector.any():
        raise ValueError("prior must be positive for some class, got all zeros")
    if vector.max() <= 1 and abs(vector.sum() - 1) < 1e-15:  # so that a stored prior comes back to the bit
        return vector
    return parameter(shares(vector), "prior")


def as_cost(cost: Any, classes: Classes) -> Floats | None:
    """A read-only (K, K) matrix, or None for the default, which is never built."""
    if cost is None:
        return None
    if is_a(cost, "pandas", "DataFrame"):
        for axis in cost.axes:
            _refuse_reordered(axis, classes, "cost", "cost.loc[classes, classes], or cost.to_numpy()")
    matrix = parameter(cost, "cost")
    if matrix.shape != (len(classes),) * 2:
        raise ValueError(f"cost must have shape {(len(classes),) * 2}, truth by prediction; got {matrix.shape}")
    require(matrix >= 0, matrix, "cost", "non-negative")
    return None if np.array_equal(matrix, full_cost(None, len(classes))) else matrix


def full_cost(cost: Floats | None, n_classes: int) -> Floats:
    return parameter(1 - np.eye(n_classes), "cost") if cost is None else cost


def _refuse_reordered(index: Any, classes: Classes, name: str, fix: str) -> None:
    """Pandas objects are matched by position, which cannot be meant if they name the classes in another order."""
    labels = index.tolist()
    unlabelled = is_a(index, "pandas", "RangeIndex") and labels == list(range(len(labels)))
    if not unlabelled and set(labels) == classes.index.keys() and labels != list(classes.index):
        raise ValueError(
            f"{name} is labelled {listing(labels)} but the classes are in the order {listing(classes.index)}; "
            f"pass {fix} to match by position"
        )
