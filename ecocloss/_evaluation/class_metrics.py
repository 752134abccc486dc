"""Figures for each class, from a confusion matrix."""

from typing import Any

import numpy as np

from .._inputs.arrays import Array, real_array
from .._inputs.labels import as_classes
from .._inputs.naming import axis_names, class_order
from .._inputs.parameters import parameter, require


def as_confusion(matrix: Any, classes: Any) -> tuple[Array, Array]:
    """A checked (K, K) or (L, K, K) matrix in the order of the classes, and their labels. Counts stay integers."""
    values = real_array(matrix, "matrix")
    are_counts = type(values) is np.ndarray and values.dtype.kind in "iu"
    values = values if are_counts else parameter(values, "matrix")
    if values.ndim not in (2, 3) or values.shape[-1] != values.shape[-2] or not values.size:
        raise ValueError(f"matrix must have shape (K, K), truth by prediction, or (L, K, K); got {values.shape}")
    require(values >= 0, values, "matrix", "non-negative")
    are_counts &= _total(values) < 2**53  # past which they would be rounded in a ratio
    values = values.astype(np.int64 if are_counts else np.float64, copy=False)

    K = values.shape[-1]
    row_names = axis_names(matrix, 0) if values.ndim == 2 else None
    column_names = axis_names(matrix, -1)
    if classes is None:
        _refuse_margins(values)
        classes = row_names or column_names or range(K)
    if K == 1 and len(classes) == 1:  # of rows that all have one label, and were all given it
        return values, np.array(list(classes))
    known = as_classes(classes).of_length(K)

    if row_names and column_names:  # the columns follow the rows, whatever the classes are called
        values = _reordered(values, -1, class_order(column_names, row_names, "matrix", strict=True))
    order = class_order(row_names or column_names, known.index, "matrix")
    return _reordered(_reordered(values, -1, order), -2, order), known.labels


@np.errstate(over="ignore")
def _total(values: Array) -> float:
    total = values.sum(dtype=np.float64)
    if not np.isfinite(2 * total):  # F1 counts the diagonal twice
        raise ValueError("the sums of matrix are too large for float64; scale it down")
    return float(total)


def _refuse_margins(values: Array) -> None:
    """With two classes, any matrix of equal cells would look as if it had them."""
    if values.shape[-1] < 3:
        return
    for matrix in values[..., -1:, :], values, values.mT:  # one row is nearly always enough to tell
        totals = matrix[..., -1]
        if (abs(matrix[..., :-1].sum(axis=-1) - totals) > 1e-9 * totals).any():
            return
    if not values.any():
        return
    raise ValueError(
        "the last row and column of matrix are the totals of the others, as crosstab(margins=True) gives. Leave them "
        "out; or, if they are a class, pass classes="
    )


def _reordered(values: Array, axis: int, order: Array | None) -> Array:
    return values if order is None else values.take(order, axis)


@np.errstate(all="ignore")
def class_metrics(matrix: Any, classes: Any = None) -> dict[str, Array]:
    """Each class's precision, recall, specificity, F1 and support, with that class against all the rest.

    Parameters
    ----------
    matrix : (K, K) or (L, K, K) array, or a frame
        A `confusion_matrix`: the truth down the side, and the prediction across the top.
    classes : (K,) labels, optional
        By default the names of the matrix's rows, or else ``range(K)``.

    Returns
    -------
    dict of (K,) arrays
        ``"class"``, ``"precision"``, ``"recall"``, ``"specificity"``, ``"f1"`` and ``"support"``, ready for a data
        frame. 0 / 0 is NaN. For a path, all but ``"class"`` are (L, K).

    Examples
    --------
    >>> metrics = class_metrics([[3, 1], [0, 4]], ["ham", "spam"])
    >>> metrics["precision"].tolist(), metrics["recall"].tolist()
    ([1.0, 0.8], [0.75, 1.0])
    """
    values, labels = as_confusion(matrix, classes)
    right = values.diagonal(axis1=-2, axis2=-1)
    false_alarms = values.sum(axis=-2, where=~np.eye(len(labels), dtype=bool))
    support = values.sum(axis=-1)
    predicted = right + false_alarms
    # Summed, since the total less the class's own support would round a small remainder away.
    others = np.zeros_like(support)
    others[..., 1:] = support[..., :-1].cumsum(axis=-1)
    others[..., :-1] += support[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return {
        "class": labels.copy(),
        "precision": right / predicted,
        "recall": right / support,
        "specificity": np.maximum(others - false_alarms, 0) / others,  # the two sums may round differently
        "f1": 2 * right / (support + predicted),
        "support": support,
    }
