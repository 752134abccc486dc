"""MATLAB's naive Bayes models."""

import math

import numpy as np

from ..._inputs.arrays import Array
from ..._models.bayes.densities import (
    KERNELS,
    CategoricalDensity,
    Density,
    KernelDensity,
    NormalDensity,
    TokenDensity,
    as_support,
    unbounded,
)
from ..._models.bayes.model import NaiveBayesModel
from ...typing import Floats
from .summary import check_numeric, check_rule, description, link_of, ranges_of
from .values import Value, function_name, identifier


def bayes_model(model: Value) -> NaiveBayesModel:
    described = description(model)
    K, p = len(described["classes"]), described["n_predictors"]
    link_of(model, allowed=False)
    check_rule(model, "LabelPredictor", "minCost")
    check_rule(model, "DefaultLoss", "mincost", *(["classiferror"] if described["cost"] is None else []))
    names, stored = model["DistributionNames"], model["DistributionParameters"]
    kinds = names.labels(model.get("DistributionNamesLength")).tolist()
    if len(kinds) not in (1, p):
        raise names.error(f"must have an entry for each of the {p} predictors, got {len(kinds)}")
    cells = stored.cells()
    if stored.raw.shape != (K, p):
        raise stored.error(f"must have shape {(K, p)}, classes by predictors; got {stored.raw.shape}")
    densities = []
    for j, (kind, values) in enumerate(zip(kinds * (p // len(kinds)), ranges_of(model, p))):
        by_class = [Value(cells[j * K + k].raw, f"{stored.name}{{{k + 1},{j + 1}}}") for k in range(K)]
        column = Value(None, f"{stored.name}(:,{j + 1})")
        if kind != "mvmn":
            check_numeric(values)
            if j + 1 in model["DataSummary"].get("CategoricalPredictors").vector():
                raise column.unsupported(f"is {identifier(str(kind))} for one of the CategoricalPredictors")
        densities.append(_density(kind, by_class, column, _levels(model, j, values) if kind == "mvmn" else None))
    densities = _in_raw_units(model, densities, described["prior"])
    with model.blamed():
        return NaiveBayesModel(densities, unseen="prior", **described)


def _density(kind: str, by_class: list[Value], column: Value, levels: Array | None) -> Density:
    if kind == "kernel":
        return _kernel(by_class, column)
    if kind not in ("normal", "mn", "mvmn"):
        raise column.unsupported(f"has the distribution {identifier(str(kind))}")
    length = len(levels) if levels is not None else 2 if kind == "normal" else 1
    table = np.array([each.vector(length) for each in by_class])
    if kind == "normal" and table[:, 1].min() <= 0:
        raise column.error(f"must have positive standard deviations, got {table[:, 1].min():g}")
    with column.blamed():
        if kind == "mvmn":
            return CategoricalDensity(levels, table)
        return NormalDensity(*table.T) if kind == "normal" else TokenDensity(table[:, 0])


def _levels(model: Value, j: int, values: Value) -> Array:
    """A matrix's levels are its own numbers, and a table's are positions among the column's `values`."""
    if j >= len(cells := model["CategoricalLevels"].cells()):
        raise model["CategoricalLevels"].error(f"has no entry for predictor {j + 1}")
    levels = cells[j]
    if model["DataSummary"].get("TableInput").any():
        if values.empty:
            raise values.unsupported("is empty: a table's column made mvmn without being in CategoricalPredictors")
        return levels.pick(values.labels())
    if not values.empty and not (values.is_numeric and np.isin(levels.vector(), values.vector()).all()):
        raise levels.unsupported("holds levels that are not in VariableRange")
    return levels.vector()


def _kernel(by_class: list[Value], column: Value) -> KernelDensity:
    samples, weights, bandwidth, shapes = [], [], [], set()
    for each in by_class:
        data, bounds = each["InputData"], each["Support"]["range"]
        if each["Kernel"].handle() or (kernel := each["Kernel"].text()) not in KERNELS:
            raise each.unsupported(f"has a custom Kernel ({function_name(each['Kernel'].function())})")
        if not each.get("Truncation").empty:
            raise each.unsupported("has a Truncation")
        if data.get("cens").any():
            raise each.unsupported("has censored data")
        given = bounds.vector(2, finite=False) if bounds.is_numeric else identifier(bounds.text())
        with bounds.blamed():
            shapes.add((kernel, support := as_support(given)))
        x = data["data"].vector()
        samples.append(x)
        weights.append(np.ones(len(x)) if data.get("freq").empty else data["freq"].vector(len(x)))
        bandwidth.append(each["Bandwidth" if "Bandwidth" in each.fields else "BandWidth"].number())
        if not each.get("ksinfo").empty:
            _check_points(each["ksinfo"], unbounded(x, support)[0], weights[-1])
    if len(shapes) > 1:
        raise column.unsupported("has a Kernel or a Support that differs between classes")
    with column.blamed():
        return KernelDensity(samples, weights, bandwidth, kernel, support)


@np.errstate(all="ignore")
def _check_points(info: Value, points: Floats, weights: Floats) -> None:
    """MATLAB evaluates from ``ksinfo``: the sample after the support's transform. Ours has to be the same."""

    def in_order(t: Floats, w: Floats) -> Floats:
        return np.array([t, w / w.sum()])[:, np.lexsort((w, t))]

    theirs = info["ty"].vector()
    stored, ours = in_order(theirs, info["weight"].vector(len(theirs))), in_order(points, weights)
    stored, ours = stored[:, stored[1] != 0], ours[:, ours[1] != 0]
    folded = np.isfinite(info.get("foldpoint").numbers(finite=False)).any()
    if folded or stored.shape != ours.shape or not np.allclose(stored, ours, rtol=1e-5, atol=1e-6):
        raise info.unsupported("does not follow from InputData and Support")


def _in_raw_units(model: Value, densities: list[Density], prior: Floats) -> list[Density]:
    """Undo ``Standardize``, which is for kernel predictors. Posteriors are the same in any units."""
    mu, sigma = model.get("Mu"), model.get("Sigma")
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
            with mu.blamed():
                samples, bandwidth = [mean + scale * sample for sample in density.samples], scale * density.bandwidth
                density = KernelDensity(samples, density.weights, bandwidth, density.kernel)
        restored.append(density)
    return restored


def _is_standardised(density: KernelDensity, prior: Floats) -> bool:
    """No sample file has Mu and Sigma, so the file itself must show that its samples are in those units."""
    mean, square = prior @ [[w @ x, w @ x**2] for x, w in zip(density.samples, density.weights)] / prior.sum()
    return density.support == (-math.inf, math.inf) and abs(mean) < 1e-6 and (square == 0 or 0.5 <= square < 1 + 1e-6)
