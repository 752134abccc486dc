"""MATLAB's ECOC models, and its two-class models as a code of one learner."""

import numpy as np

from ..._decoding.rule import BINARY_LOSSES
from ..._inputs.checks import listing
from ..._models.ecoc.model import ECOCModel
from ...typing import Matrix, Vector
from .columns import Columns
from .learners import LEARNERS, bank_of, check_unstandardised
from .summary import ClassSummary, Link, check_both_trained, check_rule, classes_of, link_of, summary_of
from .values import Value, function_name


def two_class_model(model: Value, columns: Columns) -> ECOCModel:
    """The score is for the second class. With a sigmoid, the label is the one of larger posterior."""
    summary = summary_of(model)
    if len(summary.classes) != 2:
        raise model.error(f"must have two classes, got {listing(summary.classes.tolist())}")
    binary_loss = "quadratic" if link_of(model) else "hinge"
    return _assembled(model, summary, columns, [model], coding=[[-1], [1]], binary_loss=binary_loss)


def ecoc_model(model: Value, columns: Columns) -> ECOCModel:
    summary = summary_of(model, any_order=True)  # the coding follows ClassNames
    link_of(model, allowed=False)
    check_unstandardised(model)
    learners = _learners(model)
    for learner in learners:
        _check_learner(learner)
    weights = model.get("LearnerWeights")
    return _assembled(
        model,
        summary,
        columns,
        learners,
        coding=model["CodingMatrix"].matrix(len(summary.classes), len(learners)),
        binary_loss=_binary_loss(model["BinaryLoss"], list(map(link_of, learners))),
        learner_weight=None if weights.empty else weights.vector(len(learners)),
    )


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
    if learner.kind.removeprefix("Compact") not in LEARNERS:
        raise learner.unsupported(f"is a {learner.kind or 'value of no known class'}")
    sides = classes_of(learner).tolist()
    if sides != [-1, 1]:
        raise learner.unsupported(f"has the classes {listing(sides)} in place of [-1, 1]")
    check_both_trained(learner)


def _binary_loss(stored: Value, links: list[Link | None]) -> str:
    """MATLAB gives any loss the transformed scores, and we give probabilities to the quadratic loss alone."""
    if stored.empty:
        raise stored.unsupported("is empty: a model without a default binary loss")
    name = stored.function().lower()
    if stored.handle() or name not in BINARY_LOSSES:
        raise stored.unsupported(f"is a custom loss ({function_name(stored.function())})")
    if any((link is not None) != (name == "quadratic") for link in links):
        gives = "decision values" if name == "quadratic" else "probabilities, by their ScoreTransform"
        raise stored.unsupported(f"is {name!r} over learners that give {gives}")
    return name


def _assembled(
    model: Value,
    summary: ClassSummary,
    columns: Columns,
    learners: list[Value],
    *,
    coding: Matrix,
    binary_loss: str,
    learner_weight: Vector | None = None,
) -> ECOCModel:
    check_rule(model, "LabelPredictor", "maxScore")
    check_rule(model, "DefaultLoss", "classiferror")
    bank = bank_of(learners, columns, model)
    sigmoid = None
    if binary_loss == "quadratic":
        slopes_and_offsets = np.transpose(list(filter(None, map(link_of, learners))))
        sigmoid = [np.broadcast_to(each, (*bank.path, len(learners))) for each in slopes_and_offsets]
    with model.blamed():
        return ECOCModel(
            coding,
            bank,
            binary_loss=binary_loss,
            sigmoid=sigmoid,
            learner_weight=learner_weight,
            classes=summary.classes,
            prior=summary.prior,
            cost=summary.cost,
            predictors=columns.names,
            response=columns.response,
        )
