"""MATLAB's binary learners, as a bank."""

import math

import numpy as np

from .._inputs.arrays import Array
from .._inputs.parameters import require
from .._models.learners.bank import Bank
from .._models.learners.encoding import Encoding
from .._models.learners.features.bank import FeatureBank, FeatureLearner
from .._models.learners.features.fastfood import Fastfood
from .._models.learners.kernel.bank import KernelBank, KernelLearner
from .._models.learners.linear.bank import LinearBank, LinearLearner
from ..typing import Floats, SVMKernel
from .fields import Columns
from .values import Value, function_name, identifier

Learner = LinearLearner | KernelLearner | FeatureLearner

_KERNELS: dict[str, SVMKernel] = {
    "linear": "linear",
    "gaussian": "gaussian",
    "rbf": "gaussian",
    "polynomial": "polynomial",
}


def bank_of(stored: list[Value], columns: Columns, model: Value) -> Bank:
    levels = _shared_levels(stored, columns)
    width = columns.count + sum(len(each) - 1 for each in levels.values())
    # The learners come first: nothing may be allocated for each predictor until their arrays bear out the count.
    learners = [LEARNERS[each.full_kind](each, width) for each in stored]
    if len({np.shape(each.intercept) for each in learners}) > 1:
        raise model.error("has learners with different numbers of Lambda values")
    if len({isinstance(each, FeatureLearner) for each in learners}) > 1:
        raise model.unsupported("mixes ClassificationKernel learners with others")
    with model.named_in_errors():
        # As in MATLAB, a row with a missing cell or an unseen level scores NaN.
        by_predictor = [levels.get(j) for j in range(columns.count)]
        encoding = Encoding(by_predictor, np.zeros(columns.count), omit=True, omit_unseen=bool(levels))
    if levels:
        for svm in stored:
            _check_layout(svm, encoding)
    with model.named_in_errors():
        return _bank(learners, encoding)


def _bank(learners: list[Learner], encoding: Encoding) -> Bank:
    features = [each for each in learners if isinstance(each, FeatureLearner)]
    linear = [each for each in learners if isinstance(each, LinearLearner)]
    if features:
        return FeatureBank(features, encoding)
    if len(linear) == len(learners):
        return LinearBank.of(linear, encoding)
    return KernelBank.of([_as_kernel(each) for each in learners if not isinstance(each, FeatureLearner)], encoding)


def _as_kernel(learner: LinearLearner | KernelLearner) -> KernelLearner:
    """A linear learner is a linear kernel's, with its coefficients for the one support vector."""
    if isinstance(learner, KernelLearner):
        return learner
    return KernelLearner([learner.coef], [1], learner.intercept, learner.mean, learner.scale, kernel="linear")


def check_unstandardised(holder: Value) -> None:
    for moment in holder.get("Mu"), holder.get("Sigma"):
        if not moment.empty:
            raise moment.unsupported("is set in a model that is not known to standardise")


def _moments(holder: Value, p: int) -> tuple[Floats, Floats]:
    """Call it only once some array of the file has shown p to be true."""
    mu = holder.get("Mu")
    sigma = holder.get("Sigma")
    if mu.empty and sigma.empty:
        return np.zeros(p), np.ones(p)
    mean = mu.vector(p)
    scale = sigma.vector(p)
    require(scale >= 0, scale, sigma.name, "non-negative")
    return mean, scale


def _kernel_scale(stored: Value) -> float:
    if stored.number() <= 0:
        raise stored.error(f"must be positive, got {stored.number():g}")
    return stored.number()


def _linear(learner: Value, p: int) -> LinearLearner:
    impl = learner["Impl"]
    check_unstandardised(learner)
    check_unstandardised(impl)
    n_lambdas = len(impl.get("Lambda").vector())
    if n_lambdas > 1:
        return LinearLearner(impl["Beta"].matrix(p, n_lambdas).T, impl["Bias"].vector(n_lambdas))
    return LinearLearner(impl["Beta"].vector(p), impl["Bias"].number())


def _svm(learner: Value, p: int) -> LinearLearner | KernelLearner:
    impl = learner["Impl"]
    settings = impl["KernelParameters"]  # its Offset is already in Bias
    name = settings["Function"].function()
    if name not in _KERNELS or settings.get("IsCustomKernel").any():
        raise learner.unsupported(f"has a custom KernelFunction ({function_name(name)})")
    kernel = _KERNELS[name]
    kernel_scale = _kernel_scale(settings["Scale"])
    bias = impl["Bias"].number()

    if kernel == "linear" and not impl.get("Beta").empty:
        coef = impl["Beta"].vector(p) / kernel_scale
        mean, scale = _moments(impl, p)
        with learner.named_in_errors():
            return LinearLearner(coef, bias, mean, scale)

    alpha = impl["Alpha"].vector()
    if not len(alpha):
        raise learner.unsupported("has no support vectors")
    signs = impl["SupportVectorLabels"].vector(len(alpha))
    require(np.abs(signs) == 1, signs, impl["SupportVectorLabels"].name, "-1 or 1")
    vectors = impl["SupportVectors"].matrix(len(alpha), p)
    mean, scale = _moments(impl, p)
    order = settings["PolyOrder"].count() if kernel == "polynomial" else 1
    with learner.named_in_errors():
        return KernelLearner(vectors, alpha * signs, bias, mean, scale, kernel_scale, kernel, order)


def _random_features(learner: Value, p: int) -> FeatureLearner:
    impl = learner["Impl"]
    check_unstandardised(impl)
    directions = _fastfood(learner["FeatureMapper"], p, _kernel_scale(learner["KernelScale"]))
    n_blocks, length = directions.first.shape
    n_directions = n_blocks * length
    # Beta has each block's cosines and then its sines, and MATLAB divides the features by the root of their number.
    by_block = impl["Beta"].vector(2 * n_directions).reshape(n_blocks, 2, length)
    coef = by_block.swapaxes(0, 1).reshape(2, n_directions) / math.sqrt(n_directions)
    return FeatureLearner(directions, coef, impl["Bias"].number(), *_moments(learner, p))


def _fastfood(mapper: Value, p: int, kernel_scale: float) -> Fastfood:
    method = mapper.get("t")
    if not method.empty and method.text().lower() != "fastfood":
        raise mapper.unsupported(f"makes its features by {identifier(method.text())}")
    if mapper["S"].empty:
        raise mapper.unsupported("keeps only the seed of its random features")
    length = mapper["o"].count()
    n_blocks = mapper["b"].count()
    if mapper["d"].count() != p or length < p:
        raise mapper.error(f"is not for the model's {p} predictors")
    if mapper["n"].count() != 2 * length * n_blocks:
        raise mapper.unsupported("has a number of features that does not fill its blocks")
    S, G, B, P = (mapper[field].matrix(length, n_blocks).T for field in "SGBP")
    with mapper.named_in_errors():
        return Fastfood(first=S, middle=G, last=B * (math.sqrt(2 / length) / kernel_scale), places=P - 1)


def _shared_levels(learners: list[Value], columns: Columns) -> dict[int, Array]:
    """The levels of each categorical predictor, in the order of the 0/1 columns that an SVM makes of them."""
    columns.check_for_learner()
    first, *others = (_levels(learner, columns) for learner in learners)
    for learner, levels in zip(learners[1:], others):
        for j in first:
            if levels[j].tolist() != first[j].tolist():
                raise learner.unsupported(f"saw other levels of categorical predictor {j + 1} than the first learner")
    return first


def _levels(learner: Value, columns: Columns) -> dict[int, Array]:
    own = Columns(learner)
    columns.check_same(own)
    own.check_for_learner()
    if not own.categorical:
        return {}
    if not learner.kind.endswith("SVM"):
        raise own.summary["CategoricalPredictors"].unsupported(f"is set in a {learner.kind}")
    coding = learner.get("CategoricalVariableCoding")
    if not coding.empty and coding.text() != "dummy":
        raise coding.unsupported("is not dummy")
    if own.summary.get("ReferenceLevels").any():
        raise own.summary["ReferenceLevels"].unsupported("leaves out the columns of some levels")
    levels = {}
    for j in own.categorical:
        values = own.range_of(j)
        if values.empty:
            raise values.error(f"has no levels for predictor {j + 1}, which is one of the CategoricalPredictors")
        levels[j] = values.labels() if own.from_table else columns.levels(j, values)
    return levels


def _check_layout(svm: Value, encoding: Encoding) -> None:
    """Refuse an SVM unless its own arrays show that each predictor's 0/1 columns stand where the predictor did."""
    impl = svm["Impl"]
    indicators = encoding.indicators
    standardised = not impl["Mu"].empty
    if standardised and (impl["Mu"].vector()[indicators].any() or (impl["Sigma"].vector()[indicators] != 1).any()):
        raise impl.unsupported("has a Mu other than 0 or a Sigma other than 1 where the levels' columns should be")

    vectors = impl.get("SupportVectors").numbers()
    if not vectors.size:
        come_first = indicators[: indicators.sum()].all()  # the one layout that is known from a real file
        if not (standardised or come_first):
            raise impl.unsupported("has no support vectors to show where the columns of CategoricalPredictors are")
        return
    vectors = impl["SupportVectors"].matrix(len(vectors), encoding.width)
    start = 0
    for j, levels in enumerate(encoding.levels):
        end = start + (1 if levels is None else len(levels))
        cells = vectors[:, start:end]
        if levels is not None and not (np.isin(cells, (0, 1)).all() and (cells.sum(axis=1) == 1).all()):
            raise impl["SupportVectors"].unsupported(
                f"has no 0/1 columns in the place of categorical predictor {j + 1}"
            )
        start = end


LEARNERS = {"ClassificationSVM": _svm, "ClassificationLinear": _linear, "ClassificationKernel": _random_features}
