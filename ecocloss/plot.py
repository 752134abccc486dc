"""Pictures of codes, losses and margins. Needs the extra ``plot``.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np

from ._decoding.coding import as_coding
from ._decoding.decoder import neg_loss
from ._decoding.rule import BINARY_LOSSES
from ._evaluation.losses import LOSSES
from ._inputs.checks import needing, option
from ._inputs.columns import as_column
from ._inputs.labels import Classes, values_present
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
_BLUE, _ORANGE = "#0072B2", "#E69F00"
_COLOURS = (_BLUE, "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#000000", _ORANGE)
_DASHES: tuple[Any, ...] = ("-", "--", "-.", ":", (0, (3, 3)), (0, (7, 2)), (0, (3, 1, 1, 1, 1, 1)))


def _axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    ax = pyplot.subplots(layout="constrained")[1] if ax is None else ax
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return ax


def _names(losses: str | Iterable[str] | None, valid: Iterable[str]) -> list[Any]:
    valid = list(valid)
    losses = [losses] if isinstance(losses, str) else losses
    return valid if losses is None else [option(name, "losses", valid) for name in losses]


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
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.
    """
    labels = axis_names(coding, 0) if classes is None else list(Classes(classes).index)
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


def confusion_matrix(matrix: Any, classes: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a (K, K) confusion matrix: right answers in blue and errors in orange, shaded by size.

    Up to 30 classes, the cells that are not 0 show their values.

    Parameters
    ----------
    matrix : (K, K) array
    classes : (K,) labels, optional
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.
    """
    values = parameter(matrix, "matrix")
    if values.ndim != 2 or len(values) != values.shape[1] or not values.size:
        raise ValueError(f"matrix must have shape (K, K), got {values.shape}; of a path's, pick one")
    require(values >= 0, values, "matrix", "non-negative")
    K, right = len(values), np.eye(len(values), dtype=bool)
    labels = list(map(str, range(K) if classes is None else Classes(classes).of_length(K).index))
    new = ax is None
    ax = _axes(ax, "predicted class", "true class")
    if new:
        side = min(4 + K / 6, 9)
        ax.figure.set_size_inches(side, side)  # type: ignore[union-attr]
    peak = np.where(right, values[right].max(), values[~right].max(initial=values.max() / 4))
    shade = np.where(values > 0, 0.12 + 0.88 * values / np.where(peak > 0, peak, 1), 0)
    ax.imshow(
        1 - shade[..., None] * (1 - np.where(right[..., None], to_rgb(_BLUE), to_rgb(_ORANGE))), interpolation="nearest"
    )
    ticks = range(0, K, -(-K // 40))
    shown, size = [labels[k] for k in ticks], min(10, 200 / len(ticks))
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if len(shown) * max(map(len, shown)) > 40 + K else {}
    )
    ax.set_xticks(ticks, shown, parse_math=False, fontsize=size, **slant)
    ax.set_yticks(ticks, shown, parse_math=False, fontsize=size)
    ax.tick_params(length=0)
    whole = (values % 1 == 0).all()
    for i, j in np.argwhere(values > 0) if K <= 30 else ():
        text = f"{values[i, j]:.0f}" if whole or values[i, j] >= 100 else f"{values[i, j]:.2g}".removeprefix("0")
        colour = "white" if i == j and shade[i, j] > 0.6 else "black"
        ax.text(j, i, text, ha="center", va="center", color=colour, fontsize=min(12, 620 / K / max(len(text), 3)))
    return ax


def binary_losses(losses: str | Iterable[str] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw g(u) for the named binary losses, by default all. Probabilities reach only -1 <= u <= 1.

    Parameters
    ----------
    losses : names of losses, or for `loss_path` an (L,) array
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

    The error is drawn for two classes scored (-m, m), and the cross-entropy for two classes and 0 < m <= 1.

    Parameters
    ----------
    losses : names of losses, or for `loss_path` an (L,) array
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.
    """
    curves = {}
    for name, loss in LOSSES.items():
        m = np.geomspace(1e-4, 1, 200) if loss.reads == "probabilities" else np.arange(-200, 301) / 100
        if loss.curve is not None:
            curves[name] = m, loss.curve(m)
    ax = _axes(ax, "m: score of the true class", "loss of one row")
    _curves(ax, {name: curves[name] for name in _names(losses, curves)}, top=4).set_ylim(bottom=-0.1)
    return ax


def loss_path(lambdas: Any, losses: Any, *, ax: Axes | None = None) -> Axes:
    """Draw (L,) losses against lambda and mark the least; among equals, the one of largest lambda.

    Parameters
    ----------
    lambdas : (L,) array
    losses : names of losses, or for `loss_path` an (L,) array
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.
    """
    lambdas, losses = parameter(lambdas, "lambdas"), parameter(losses, "losses", finite=False)
    if lambdas.ndim != 1 or lambdas.shape != losses.shape or not np.isfinite(losses).any():
        raise ValueError(
            f"lambdas and losses must both be (L,), with a finite loss; got {lambdas.shape} and {losses.shape}"
        )
    require(lambdas > 0, lambdas, "lambdas", "positive")
    order, best = lambdas.argsort(), np.lexsort((-lambdas, losses))[0]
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
    classes : (K,) labels, optional
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.
    """
    column, values = as_column(y_true, "y_true"), parameter(margins, "margins", finite=False)
    if values.shape != (len(column),):
        raise ValueError(f"margins must have shape ({len(column)},), like y_true; got {values.shape}")
    if classes is None:
        labels, truth = values_present(column)
    else:
        given = Classes(classes)
        labels, truth = list(given.index), given.encode(column, slice(None))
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
