"""Pictures of codes, losses and margins. Needs the extra ``plot``.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import cycle
from typing import Any, Literal

import numpy as np

from ._decoding.coding import as_coding
from ._decoding.decoder import neg_loss
from ._decoding.rule import BINARY_LOSSES
from ._evaluation.class_metrics import as_confusion
from ._evaluation.losses import LOSSES
from ._inputs.arrays import Array
from ._inputs.checks import needing, option
from ._inputs.columns import as_column
from ._inputs.labels import as_classes, values_present
from ._inputs.naming import axis_names
from ._inputs.parameters import parameter, require

with needing("matplotlib", "plot", "ecocloss.plot"):
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.colors import ListedColormap, to_rgb
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator

__all__ = ["binary_losses", "classification_losses", "coding_matrix", "confusion_matrix", "loss_path", "margins"]

# Okabe and Ito's palette, which colour-blind readers can tell apart. Curves differ in dashes too.
_BLUE = "#0072B2"
_ORANGE = "#E69F00"
_COLOURS = (_BLUE, "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#000000", _ORANGE)
# There is one more pattern than colours, so a colour that comes round again has other dashes.
_DASHES: tuple[Any, ...] = ("-", "--", "-.", ":", (0, (3, 3)), (0, (7, 2)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 3)))

_MAX_WRITTEN = 30  # classes whose cells still have room for their values
_MAX_TICKS = 40  # names that fit along an axis and can still be read


def _axes(ax: Axes | None, xlabel: str, ylabel: str, inches: tuple[float, float] | None = None) -> Axes:
    """The caller's axes, or those of a new figure of that size."""
    if ax is None:
        ax = pyplot.figure(figsize=inches, layout="constrained").add_subplot()
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return ax


def _names(losses: str | Iterable[str] | None, valid: Iterable[str]) -> list[Any]:
    known = list(valid)
    if losses is None:
        return known
    wanted = [losses] if isinstance(losses, str) else losses
    return [option(name, "losses", known) for name in wanted]


def _curves(ax: Axes, curves: dict[str, tuple[Any, Any]], top: float) -> Axes:
    for (name, (x, y)), colour, dashes in zip(curves.items(), cycle(_COLOURS), cycle(_DASHES)):
        ax.plot(x, y, label=name, color=colour, linestyle=dashes)
    ax.set_ylim(top=top)
    ax.grid(alpha=0.3)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def coding_matrix(coding: Any, classes: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a (K, B) coding matrix, with its rows named by `classes`.

    Parameters
    ----------
    coding : (K, B) array of -1, 0 and +1
        A positive score favours a column's +1 classes, and 0 means that the learner never saw the class.
    classes : (K,) labels, optional
        By default the names of the coding's rows, or else their numbers.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.
    """
    labels = axis_names(coding, 0) if classes is None else list(as_classes(classes))
    matrix = as_coding(coding, labels)
    ax = _axes(ax, "binary learner", "class")
    colours = {"-1": _ORANGE, "0": "#F2F2F2", "+1": _BLUE}
    ax.imshow(
        matrix, cmap=ListedColormap(list(colours.values())), vmin=-1.5, vmax=1.5, aspect="auto", interpolation="nearest"
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    if labels is not None:
        ax.set_yticks(range(len(labels)), list(map(str, labels)), parse_math=False)
    key = [Patch(facecolor=colour, edgecolor="grey", label=entry) for entry, colour in reversed(colours.items())]
    ax.legend(handles=key, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def confusion_matrix(
    matrix: Any, classes: Any = None, *, normalize: Literal["true", "predicted"] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a (K, K) confusion matrix: right answers in blue and errors in orange, shaded by size.

    Up to 30 classes, the cells that are not 0 show their values.

    Parameters
    ----------
    matrix : (K, K) array, or a frame
        The truth down the side, and the prediction across the top.
    classes : (K,) labels, optional
        By default the names of the matrix's rows, or else ``range(K)``.
    normalize : {"true", "predicted"}, optional
        Show each cell as a share of its true class, so that the diagonal is the recall; or of its predicted class,
        so that the diagonal is the precision. A class without rows stays blank.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.
    """
    values, labels = as_confusion(matrix, classes)
    if values.ndim != 2:
        raise ValueError(f"matrix must have shape (K, K), got {values.shape}; of a path's, pick one")
    if normalize is not None:
        by_truth = option(normalize, "normalize", ("true", "predicted"), " or None") == "true"
        totals = values.sum(axis=1 if by_truth else 0, keepdims=True)
        values = values / np.where(totals > 0, totals, 1)

    K = len(values)
    side = min(4 + K / 6, 9)  # in inches; it stops growing where the cells stop showing their values
    ax = _axes(ax, "predicted class", "true class", inches=(side, side))
    is_right = np.eye(K, dtype=bool)
    shades = _shades(values, is_right)
    hues = np.where(is_right[..., None], to_rgb(_BLUE), to_rgb(_ORANGE))
    ax.imshow(1 - shades[..., None] * (1 - hues), interpolation="nearest")
    _name_classes(ax, list(map(str, labels.tolist())))
    if K <= _MAX_WRITTEN:
        _write_cells(ax, values, is_dark=is_right & (shades > 0.6))  # there white reads better than black
    return ax


def _shades(values: Array, is_right: Array) -> Array:
    """From 0 to 1. Errors have a scale of their own, so that a few still show beside many right answers."""
    largest_error = values[~is_right].max(initial=0)
    # It reaches at least a quarter of the largest cell, so a stray error stays pale. 0.12 can be told from white.
    peak = np.where(is_right, values[is_right].max(), max(largest_error, values.max() / 4))
    return np.where(values > 0, 0.12 + 0.88 * values / np.where(peak > 0, peak, 1), 0)


def _name_classes(ax: Axes, names: list[str]) -> None:
    """Along both axes; of many classes, only some."""
    ticks = range(0, len(names), math.ceil(len(names) / _MAX_TICKS))
    shown = [names[k] for k in ticks]
    size = min(10, 200 / len(ticks))  # in points, of which the shortest axis has about 200
    is_crowded = len(shown) * max(map(len, shown)) > 40 + len(names)  # the letters that fit, as the figure grows
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(ticks, shown, parse_math=False, fontsize=size, **slant)
    ax.set_yticks(ticks, shown, parse_math=False, fontsize=size)
    ax.tick_params(length=0)


def _write_cells(ax: Axes, values: Array, is_dark: Array) -> None:
    are_counts = (values % 1 == 0).all()
    for i, j in np.argwhere(values > 0):
        value = values[i, j]
        text = f"{value:.0f}" if are_counts or value >= 100 else f"{value:.2g}".removeprefix("0")
        size = min(12, 620 / len(values) / max(len(text), 3))  # in points, so that the text fits its cell
        ax.text(j, i, text, ha="center", va="center", color="white" if is_dark[i, j] else "black", fontsize=size)


def binary_losses(losses: str | Iterable[str] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw g(u) for the named binary losses, by default all. Probabilities reach only -1 <= u <= 1.

    Parameters
    ----------
    losses : str or list of str, optional
        The names of the losses to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.
    """
    curves = {}
    for name in _names(losses, BINARY_LOSSES):
        score_type: Any = BINARY_LOSSES[name][0]
        u = np.arange(-200, 201) / (100 if score_type == "decision" else 200)
        scores = u if score_type == "decision" else (u + 1) / 2
        curves[name] = u, -neg_loss(scores, [[1], [-1]], binary_loss=name, score_type=score_type)[:, 0]
    return _curves(_axes(ax, "u: coding entry times score", "binary loss g(u)"), curves, top=2.5)


def classification_losses(losses: str | Iterable[str] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a row's loss against its true class's score m, by default for all the losses that have such a curve.

    The error is drawn for two classes scored (-m, m), and the losses of probabilities for (1 - m, m).

    Parameters
    ----------
    losses : str or list of str, optional
        The names of the losses to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.
    """
    curves = {}
    for name, loss in LOSSES.items():
        m = np.geomspace(1e-4, 1, 200) if loss.reads == "probabilities" else np.arange(-200, 301) / 100
        if loss.curve is not None:
            curves[name] = m, loss.curve(m)
    ax = _axes(ax, "m: score of the true class", "loss of one row")
    _curves(ax, {name: curves[name] for name in _names(losses, curves)}, top=4)
    ax.set_ylim(bottom=-0.1)
    return ax


def loss_path(lambdas: Any, losses: Any, *, ax: Axes | None = None) -> Axes:
    """Draw (L,) losses against lambda and mark the least; among equals, the one of largest lambda.

    Parameters
    ----------
    lambdas : (L,) array
        The regularisation strengths, which must be positive.
    losses : (L,) array
        The loss at each.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.
    """
    lambdas = parameter(lambdas, "lambdas")
    losses = parameter(losses, "losses", finite=False)
    if lambdas.ndim != 1 or lambdas.shape != losses.shape or not np.isfinite(losses).any():
        raise ValueError(
            f"lambdas and losses must both be (L,), with a finite loss; got {lambdas.shape} and {losses.shape}"
        )
    require(lambdas > 0, lambdas, "lambdas", "positive")
    order = lambdas.argsort()
    best = np.lexsort((-lambdas, losses))[0]
    ax = _axes(ax, "regularisation strength λ", "loss")
    ax.semilogx(lambdas[order], losses[order], "o-", color=_BLUE, markersize=4)
    label = f"least: {losses[best]:.4g} at λ = {lambdas[best]:.3g}"
    ax.plot(lambdas[best], losses[best], "*", color=_COLOURS[1], markersize=15, label=label)
    ax.grid(alpha=0.3)
    ax.legend()
    return ax


def margins(y_true: Any, margins: Any, classes: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a box of the (n,) margins for each true class. Rows below 0 are misclassified.

    Parameters
    ----------
    y_true : (n,) labels
        Rows with a missing label are left out.
    margins : (n,) array
        Those that are not finite are left out.
    classes : (K,) labels, optional
        The order of the boxes. By default the labels of `y_true`, sorted or in their categorical's order.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.
    """
    column = as_column(y_true, "y_true")
    values = parameter(margins, "margins", finite=False)
    if values.shape != (len(column),):
        raise ValueError(f"margins must have shape ({len(column)},), like y_true; got {values.shape}")
    if classes is None:
        labels, truth = values_present(column)
    else:
        given = as_classes(classes)
        labels = list(given.index)
        truth = given.encode(column)
    ax = _axes(ax, "true class", "margin")
    ax.axhline(0, color="grey", linestyle="--", linewidth=1)
    ax.boxplot(
        [values[(truth == k) & np.isfinite(values)] for k in range(len(labels))],
        patch_artist=True,
        boxprops={"facecolor": "#56B4E9"},
        medianprops={"color": "black"},
        flierprops={"markersize": 3},
    )
    ax.set_xticks(range(1, len(labels) + 1), list(map(str, labels)), parse_math=False)
    return ax
