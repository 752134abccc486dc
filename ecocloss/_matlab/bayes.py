"""MATLAB's naive Bayes models."""

from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Array
from .._models.bayes.densities import (
    KERNELS,
    UNBOUNDED,
    CategoricalDensity,
    Density,
    KernelDensity,
    NormalDensity,
    TokenDensity,
    as_support,
    unbounded,
)
from .._models.bayes.model import NaiveBayesModel
from ..typing import Floats
from .fields import Columns, check_function, common_arguments, sigmoid_of
from .values import Value, function_name, identifier

_ROUNDING = 1e-6  # a few steps of single precision, in which a file may hold its samples


def bayes_model(model: Value, columns: Columns) -> NaiveBayesModel:
    common = common_arguments(model, columns)
    sigmoid_of(model, allowed=False)
    check_function(model, "LabelPredictor", "minCost")
    usual_losses = ["mincost", "classiferror"] if common["cost"] is None else ["mincost"]  # the same, without a cost
    check_function(model, "DefaultLoss", *usual_losses)
    densities = _in_raw_units(model, _densities(model, columns, len(common["classes"])), common["prior"])
    has_kernels = any(isinstance(density, KernelDensity) for density in densities)
    with model.named_in_errors():
        return NaiveBayesModel(densities, unseen="prior", underflow="prior" if has_kernels else "exact", **common)


def _densities(model: Value, columns: Columns, K: int) -> list[Density]:
    p = columns.count
    names = model["DistributionNames"]
    kinds = names.labels(model.get("DistributionNamesLength")).tolist()
    if len(kinds) not in (1, p):
        raise names.error(f"must have an entry for each of the {p} predictors, got {len(kinds)}")
    stored = model["DistributionParameters"]
    cells = stored.cells()
    if stored.raw.shape != (K, p):
        raise stored.error(f"must have shape {(K, p)}, classes by predictors; got {stored.raw.shape}")

    densities = []
    for j, kind in enumerate(kinds * p if len(kinds) == 1 else kinds):
        by_class = [Value(cells[j * K + k].raw, f"{stored.name}{{{k + 1},{j + 1}}}") for k in range(K)]
        column = Value(None, f"{stored.name}(:,{j + 1})")
        levels = None
        if kind == "mvmn":
            levels = _levels(model, columns, j)
        elif j in columns.categorical:
            raise column.unsupported(f"is {identifier(str(kind))} for one of the CategoricalPredictors")
        else:
            columns.check_numeric(j)
        densities.append(_density(kind, by_class, column, levels))
    return densities


def _density(kind: str, by_class: list[Value], column: Value, levels: Array | None) -> Density:
    if kind == "kernel":
        return _kernel_density(by_class, column)
    if kind not in ("normal", "mn", "mvmn"):
        raise column.unsupported(f"has the distribution {identifier(str(kind))}")
    n_parameters = {"normal": 2, "mn": 1}[kind] if levels is None else len(levels)
    table = np.array([each.vector(n_parameters) for each in by_class])
    if kind == "normal" and table[:, 1].min() <= 0:
        raise column.error(f"must have positive standard deviations, got {table[:, 1].min():g}")
    with column.named_in_errors():
        if kind == "mvmn":
            return CategoricalDensity(levels, table)
        return NormalDensity(*table.T) if kind == "normal" else TokenDensity(table[:, 0])


def _levels(model: Value, columns: Columns, j: int) -> Array:
    codes = model["CategoricalLevels"].cells()
    if j >= len(codes):
        raise model["CategoricalLevels"].error(f"has no entry for predictor {j + 1}")
    if columns.from_table and columns.range_of(j).empty:
        raise columns.range_of(j).unsupported(
            "is empty: a table's column made mvmn without being in CategoricalPredictors"
        )
    return columns.levels(j, codes[j])


class _ClassKernel(NamedTuple):
    """One class's part of a kernel density."""

    sample: Floats
    weights: Floats
    bandwidth: float
    shape: tuple[Any, tuple[float, float]]  # the kernel and the support


def _kernel_density(by_class: list[Value], column: Value) -> KernelDensity:
    samples, weights, bandwidths, shapes = zip(*map(_class_kernel, by_class))
    if len(set(shapes)) > 1:
        raise column.unsupported("has a Kernel or a Support that differs between classes")
    with column.named_in_errors():
        return KernelDensity(samples, weights, bandwidths, *shapes[0])


def _class_kernel(stored: Value) -> _ClassKernel:
    kernel = stored["Kernel"]
    if kernel.handle() or kernel.text() not in KERNELS:
        raise stored.unsupported(f"has a custom Kernel ({function_name(kernel.function())})")
    if not stored.get("Truncation").empty:
        raise stored.unsupported("has a Truncation")
    data = stored["InputData"]
    if data.get("cens").any():
        raise stored.unsupported("has censored data")

    bounds = stored["Support"]["range"]
    given = bounds.vector(2, finite=False) if bounds.is_numeric else identifier(bounds.text())
    with bounds.named_in_errors():
        support = as_support(given)
    sample = data["data"].vector()
    weights = np.ones(len(sample)) if data.get("freq").empty else data["freq"].vector(len(sample))
    bandwidth = stored["Bandwidth" if "Bandwidth" in stored.fields else "BandWidth"].number()
    if not stored.get("ksinfo").empty:
        _check_points(stored["ksinfo"], unbounded(sample, support)[0], weights)
    return _ClassKernel(sample, weights, bandwidth, (kernel.text(), support))


@np.errstate(all="ignore")
def _check_points(info: Value, points: Floats, weights: Floats) -> None:
    """MATLAB evaluates from ``ksinfo``: the sample after the support's transform. Ours has to be the same."""

    def in_order(t: Floats, w: Floats) -> Floats:
        """The points that have some weight, above their shares."""
        pairs = np.array([t, w / w.sum()])[:, np.lexsort((w, t))]
        return pairs[:, pairs[1] != 0]

    their_points = info["ty"].vector()
    stored = in_order(their_points, info["weight"].vector(len(their_points)))
    ours = in_order(points, weights)
    folded = np.isfinite(info.get("foldpoint").numbers(finite=False)).any()
    if folded or stored.shape != ours.shape or not np.allclose(stored, ours, rtol=10 * _ROUNDING, atol=_ROUNDING):
        raise info.unsupported("does not follow from InputData and Support")


def _in_raw_units(model: Value, densities: list[Density], prior: Floats) -> list[Density]:
    """Undo ``Standardize``, which is for kernel predictors. Posteriors are the same in any units."""
    mu = model.get("Mu")
    sigma = model.get("Sigma")
    if mu.empty and sigma.empty:
        if any(model.get("ModelParams").get(field).any() for field in ("Standardize", "StandardizeData")):
            raise model.unsupported("was trained with Standardize but has no Mu and Sigma")
        return densities
    moments = zip(densities, mu.vector(len(densities)), sigma.vector(len(densities)))
    restored = []
    for j, (density, mean, scale) in enumerate(moments):
        if mean or scale not in (0, 1):
            if not (isinstance(density, KernelDensity) and scale >= 0 and _is_standardised(density, prior)):
                raise model.unsupported(f"has Mu and Sigma for predictor {j + 1} without a standardised kernel sample")
            scale = scale or 1
            with mu.named_in_errors():
                samples = [mean + scale * sample for sample in density.samples]
                density = KernelDensity(samples, density.weights, scale * density.bandwidth, density.kernel)
        restored.append(density)
    return restored


def _is_standardised(density: KernelDensity, prior: Floats) -> bool:
    """Whether the samples themselves show that Mu and Sigma were applied to them."""
    moments = [[w @ x, w @ x**2] for x, w in zip(density.samples, density.weights)]
    mean, square = prior @ moments / prior.sum()
    has_unit_variance = square == 0 or 0.5 <= square < 1 + _ROUNDING  # (n - 1) / n, for n from 2
    return density.support == UNBOUNDED and abs(mean) < _ROUNDING and has_unit_variance
