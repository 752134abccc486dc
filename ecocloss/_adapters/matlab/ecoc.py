"""MATLAB's ECOC models, and its two-class models as a code of one learner."""

from typing import Any

import numpy as np

from ..._decoding.rule import BINARY_LOSSES
from ..._inputs.checks import listing
from ..._models.ecoc.model import ECOCModel
from .learners import LEARNERS, bank_of, check_predictors
from .summary import Link, check_rule, classes_of, description, link_of, predictors_of
from .values import Value, function_name


def two_class_model(model: Value) -> ECOCModel:
    """The score is for the second class. With a sigmoid, the label is the one of larger posterior."""
    described, link = description(model), link_of(model)
    if len(described["classes"]) != 2:
        raise model.error(f"must have two classes, got {listing(described['classes'].tolist())}")
    check_rule(model, "LabelPredictor", "maxScore")
    check_rule(model, "DefaultLoss", "classiferror")
    return _assemble(
        model, [model], [link], coding=[[-1], [1]], binary_loss="quadratic" if link else "hinge", **described
    )


def ecoc_model(model: Value) -> ECOCModel:
    described, learners = description(model), _learners(model)
    link_of(model, allowed=False)
    check_rule(model, "LabelPredictor", "maxScore")
    check_rule(model, "DefaultLoss", "classiferror")
    check_predictors(model, described["n_predictors"])
    for learner in learners:
        if learner.empty:
            raise learner.unsupported("is empty: a learner that MATLAB could not train")
        if learner.kind.removeprefix("Compact") not in LEARNERS:
            raise learner.unsupported(f"is a {learner.kind or 'value of no known class'}")
        if (sides := classes_of(learner).tolist()) != [-1, 1]:
            raise learner.unsupported(f"has the classes {listing(sides)} in place of [-1, 1]")
    links, weights = list(map(link_of, learners)), model.get("LearnerWeights")
    return _assemble(
        model,
        learners,
        links,
        coding=model["CodingMatrix"].matrix(len(described["classes"]), len(learners)),
        binary_loss=_binary_loss(model["BinaryLoss"], links),
        learner_weight=None if weights.empty else weights.vector(len(learners)),
        **described,
    )


def _learners(model: Value) -> list[Value]:
    stored = model["BinaryLearners"]
    learners = stored.cells() if stored.is_cell else [stored[f"Learner_{j + 1}"] for j in range(len(stored.fields))]
    if not learners:
        raise stored.error("holds no learners")
    if not (count := model.get("NumBinaryLearners")).empty and count.count() != len(learners):
        raise count.error(f"is {count.count()}, but BinaryLearners holds {len(learners)}")
    return learners


def _binary_loss(stored: Value, links: list[Link | None]) -> str:
    """MATLAB gives any loss the transformed scores, and we give probabilities to the quadratic loss alone."""
    if stored.empty:
        raise stored.unsupported("is empty: a model without a default binary loss")
    if stored.handle() or (name := stored.text().lower()) not in BINARY_LOSSES:
        raise stored.unsupported(f"is a custom loss ({function_name(stored.function())})")
    if any((link is not None) != (name == "quadratic") for link in links):
        gives = "decision values" if name == "quadratic" else "probabilities, by their ScoreTransform"
        raise stored.unsupported(f"is {name!r} over learners that give {gives}")
    return name


def _assemble(model: Value, learners: list[Value], links: list[Any], **parameters: Any) -> ECOCModel:
    p = predictors_of(model)[1]
    for learner in learners:
        check_predictors(learner, p)
    bank = bank_of(learners, p, model)
    sigmoid = [np.broadcast_to(each, (*bank.path, len(links))) for each in zip(*links)] if links[0] else None
    with model.blamed():
        return ECOCModel(bank=bank, sigmoid=sigmoid, **parameters)
