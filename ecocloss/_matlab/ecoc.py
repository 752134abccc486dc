"""MATLAB's ECOC models, and its two-class models as a code of one learner."""

from typing import Any

import numpy as np

from .._decoding.rule import BINARY_LOSSES
from .._inputs.checks import listing
from .._models.ecoc.model import ECOCModel
from .fields import Columns, Sigmoid, check_function, classes_of, common_arguments, places_in_prior, sigmoid_of
from .learners import LEARNERS, bank_of, check_unstandardised
from .values import Value, function_name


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
    check_unstandardised(model)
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
    bank = bank_of(learners, columns, model)
    sigmoid = None
    if binary_loss == "quadratic":
        slopes_and_offsets = np.transpose(list(filter(None, map(sigmoid_of, learners))))
        sigmoid = [np.broadcast_to(each, (*bank.path, len(learners))) for each in slopes_and_offsets]
    with model.named_in_errors():
        return ECOCModel(bank=bank, binary_loss=binary_loss, sigmoid=sigmoid, **arguments)
