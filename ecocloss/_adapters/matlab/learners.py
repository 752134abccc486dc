"""MATLAB's binary learners, as a bank."""

from typing import NamedTuple

import numpy as np

from ..._inputs.parameters import require
from ..._models.learners.bank import Bank
from ..._models.learners.encoding import Encoding
from ..._models.learners.kernel.bank import KernelBank, KernelLearner
from ..._models.learners.linear.bank import LinearBank
from ...typing import Floats, SVMKernel
from .summary import check_numeric, predictors_of, ranges_of
from .values import Value, function_name

LEARNERS = ("ClassificationSVM", "ClassificationLinear")
_KERNELS: dict[str, SVMKernel] = {
    "linear": "linear",
    "gaussian": "gaussian",
    "rbf": "gaussian",
    "polynomial": "polynomial",
}


class _Linear(NamedTuple):
    coef: Floats  # (p,), or (L, p) for a path
    intercept: Floats
    mean: Floats
    scale: Floats


def check_predictors(model: Value, p: int) -> None:
    """Refuse what MATLAB would code as numbers first. No sample file shows how it lays those columns out."""
    for field in "CategoricalPredictors", "OrdinalPredictors":
        if (marked := model["DataSummary"].get(field)).any():
            raise marked.unsupported("is set in a model of SVMs or linear learners")
    if (own := predictors_of(model)[1]) != p:
        raise model.error(f"has {own} predictors, in a model of {p}")
    if not model["DataSummary"].get("VariableRange").empty:
        for values in ranges_of(model, p):
            check_numeric(values)


def bank_of(stored: list[Value], p: int, model: Value) -> Bank:
    learners = [_linear(each, p) if each.kind == "ClassificationLinear" else _svm(each, p) for each in stored]
    if len({np.shape(each.intercept) for each in learners}) > 1:
        raise model.error("has learners with different numbers of Lambda values")
    encoding = Encoding.plain(p)  # as in MATLAB, a row with a missing cell scores NaN
    with model.blamed():
        if len(linear := [each for each in learners if isinstance(each, _Linear)]) == len(learners):
            coef, intercept, mean, scale = zip(*linear)
            return LinearBank(np.stack(coef, axis=-2), np.stack(intercept, axis=-1), mean, scale, encoding)
        return KernelBank.of([_as_kernel(each) if isinstance(each, _Linear) else each for each in learners], encoding)


def _as_kernel(learner: _Linear) -> KernelLearner:
    return KernelLearner([learner.coef], [1], float(learner.intercept), learner.mean, learner.scale, kernel="linear")


def _linear(learner: Value, p: int) -> _Linear:
    impl = learner["Impl"]
    for moment in impl.get("Mu"), impl.get("Sigma"), learner.get("Mu"), learner.get("Sigma"):
        if not moment.empty:
            raise moment.unsupported("is set in a ClassificationLinear")
    if (L := len(impl.get("Lambda").vector())) > 1:
        return _Linear(impl["Beta"].matrix(p, L).T, impl["Bias"].vector(L), np.zeros(p), np.ones(p))
    return _Linear(impl["Beta"].vector(p), np.array(impl["Bias"].number()), np.zeros(p), np.ones(p))


def _svm(learner: Value, p: int) -> _Linear | KernelLearner:
    impl = learner["Impl"]
    settings = impl["KernelParameters"]
    if (name := settings["Function"].function()) not in _KERNELS or settings.get("IsCustomKernel").any():
        raise learner.unsupported(f"has a custom KernelFunction ({function_name(name)})")
    if settings.get("Offset").any():
        raise learner.unsupported(f"has a KernelOffset of {settings['Offset'].number():g}")
    if (kernel_scale := settings["Scale"].number()) <= 0:
        raise settings["Scale"].error(f"must be positive, got {kernel_scale:g}")
    kernel, bias = _KERNELS[name], impl["Bias"].number()
    mu, sigma = impl["Mu"], impl["Sigma"]
    if mu.empty and sigma.empty:  # views, since nothing has yet shown p to be true
        mean, scale = np.broadcast_to(0.0, p), np.broadcast_to(1.0, p)
    else:
        mean, scale = mu.vector(p), sigma.vector(p)
        require(scale >= 0, scale, sigma.name, "non-negative")
    if kernel == "linear" and not impl.get("Beta").empty:
        with np.errstate(over="ignore"):
            return _Linear(impl["Beta"].vector(p) / kernel_scale, np.array(bias), mean, scale)
    if not len(alpha := impl["Alpha"].vector()):
        raise learner.unsupported("has no support vectors")
    signs = impl["SupportVectorLabels"].vector(len(alpha))
    require(np.abs(signs) == 1, signs, impl["SupportVectorLabels"].name, "-1 or 1")
    vectors = impl["SupportVectors"].matrix(len(alpha), p)
    order = settings["PolyOrder"].count() if kernel == "polynomial" else 1
    with learner.blamed():
        return KernelLearner(vectors, alpha * signs, bias, mean, scale, kernel_scale, kernel, order)
