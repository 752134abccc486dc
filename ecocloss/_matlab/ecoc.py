"""MATLAB's ECOC models and their binary learners. A two-class model is a code of one learner."""

import math
from typing import Any

import numpy as np

from .._decoding.rule import BINARY_LOSSES
from .._inputs.arrays import Array
from .._inputs.checks import listing
from .._inputs.parameters import require
from .._models.ecoc.model import ECOCModel
from .._models.learners.bank import Bank
from .._models.learners.encoding import Encoding
from .._models.learners.kernel.fastfood import Fastfood, FeatureBank, FeatureLearner
from .._models.learners.kernel.kernel_bank import KernelBank, KernelLearner
from .._models.learners.linear.linear_bank import LinearBank, LinearLearner
from ..typing import Floats, SVMKernel
from .fields import Columns, Sigmoid, check_function, classes_of, common_arguments, places_in_prior, sigmoid_of
from .values import Value, function_name, identifier

Learner = LinearLearner | KernelLearner | FeatureLearner

_KERNELS: dict[str, SVMKernel] = {
    "linear": "linear",
    "gaussian": "gaussian",
    "rbf": "gaussian",
    "polynomial": "polynomial",
}


def two_class_model(model: Value, columns: Columns) -> ECOCModel:
    """The score is for the second class. With a sigmoid, the label is the one of larger posterior."""
    common = common_arguments(model, columns)
    if len(common["classes"]) != 2:
        raise model.error(f"must have two classes, got {listing(common['classes'].tolist())}")
    binary_loss = "quadratic" if sigmoid_of(model) else "hinge"
    return _model_of(model, columns, [model], binary_loss, coding=[[-1], [1]], **common)


def ecoc_model(model: Value, columns: Columns) -> ECOCModel:
    common = common_arguments(model, columns, any_order=True)  # the coding follows ClassNames
    sigmoid_of(model, allowed=False)
    _check_unstandardised(model)
    learners = _learners(model)
    for learner in learners:
        _check_learner(learner)
    weights = model.get("LearnerWeights")
    coding = model["CodingMatrix"].matrix(len(common["classes"]), len(learners))
    binary_loss = _binary_loss(model["BinaryLoss"], list(map(sigmoid_of, learners)))
    learner_weight = None if weights.empty else weights.vector(len(learners))
    return _model_of(model, columns, learners, binary_loss, coding=coding, learner_weight=learner_weight, **common)


def _learners(model: Value) -> list[Value]:
    stored = model["BinaryLearners"]
    learners = stored.cells() if stored.is_cell else [stored[f"Learner_{j + 1}"] for j in range(len(stored.fields))]
    if not learners:
        raise stored.error("holds no learners")
    count = model.get("NumBinaryLearners")
    if not count.empty and count.count() != len(learners):
        raise count.error(f"is {count.count()}, but BinaryLearners holds {len(learners)}")
    return learners


def _check_learner(learner: Value) -> None:
    if learner.empty:
        raise learner.unsupported("is empty: a learner that MATLAB could not train")
    if learner.full_kind not in LEARNERS:
        raise learner.unsupported(f"is a {learner.kind or 'value of no known class'}")
    sides = classes_of(learner).tolist()
    if sides != [-1, 1]:
        raise learner.unsupported(f"has the classes {listing(sides)} in place of [-1, 1]")
    places_in_prior(learner["ClassSummary"], sides)  # only to check that both sides were trained, in this order


def _binary_loss(stored: Value, sigmoids: list[Sigmoid | None]) -> str:
    """MATLAB gives any loss the transformed scores, and we give probabilities to the quadratic loss alone."""
    if stored.empty:
        raise stored.unsupported("is empty: a model without a default binary loss")
    name = stored.function().lower()
    if stored.handle() or name not in BINARY_LOSSES:
        raise stored.unsupported(f"is a custom loss ({function_name(stored.function())})")
    if any((sigmoid is not None) != (name == "quadratic") for sigmoid in sigmoids):
        gives = "decision values" if name == "quadratic" else "probabilities, by their ScoreTransform"
        raise stored.unsupported(f"is {name!r} over learners that give {gives}")
    return name


def _model_of(model: Value, columns: Columns, learners: list[Value], binary_loss: str, **arguments: Any) -> ECOCModel:
    check_function(model, "LabelPredictor", "maxScore")
    check_function(model, "DefaultLoss", "classiferror")
    bank = _bank_of(learners, columns, model)
    sigmoid = None
    if binary_loss == "quadratic":
        slopes_and_offsets = np.transpose(list(filter(None, map(sigmoid_of, learners))))
        sigmoid = [np.broadcast_to(each, (*bank.path, len(learners))) for each in slopes_and_offsets]
    with model.named_in_errors():
        return ECOCModel(bank=bank, binary_loss=binary_loss, sigmoid=sigmoid, **arguments)


def _bank_of(stored: list[Value], columns: Columns, model: Value) -> Bank:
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


def _check_unstandardised(holder: Value) -> None:
    for moment in holder.get("Mu"), holder.get("Sigma"):
        if not moment.empty:
            raise moment.unsupported("is set in a model that is not known to standardise")


def _mean_and_scale(holder: Value, p: int) -> tuple[Floats, Floats]:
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
    _check_unstandardised(learner)
    _check_unstandardised(impl)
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
        mean, scale = _mean_and_scale(impl, p)
        with learner.named_in_errors():
            return LinearLearner(coef, bias, mean, scale)

    alpha = impl["Alpha"].vector()
    if not len(alpha):
        raise learner.unsupported("has no support vectors")
    signs = impl["SupportVectorLabels"].vector(len(alpha))
    require(np.abs(signs) == 1, signs, impl["SupportVectorLabels"].name, "-1 or 1")
    vectors = impl["SupportVectors"].matrix(len(alpha), p)
    mean, scale = _mean_and_scale(impl, p)
    order = settings["PolyOrder"].count() if kernel == "polynomial" else 1
    with learner.named_in_errors():
        return KernelLearner(vectors, alpha * signs, bias, mean, scale, kernel_scale, kernel, order)


def _random_features(learner: Value, p: int) -> FeatureLearner:
    impl = learner["Impl"]
    _check_unstandardised(impl)
    directions = _fastfood(learner["FeatureMapper"], p, _kernel_scale(learner["KernelScale"]))
    n_blocks, length = directions.first.shape
    n_directions = n_blocks * length
    # Beta has each block's cosines and then its sines, and MATLAB divides the features by the root of their number.
    by_block = impl["Beta"].vector(2 * n_directions).reshape(n_blocks, 2, length)
    coef = by_block.swapaxes(0, 1).reshape(2, n_directions) / math.sqrt(n_directions)
    return FeatureLearner(directions, coef, impl["Bias"].number(), *_mean_and_scale(learner, p))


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
