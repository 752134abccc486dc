"""The loss of binary scores."""

from __future__ import annotations

from typing import Any

from .._evaluation.losses import as_loss
from .._evaluation.measure import Measure
from .._evaluation.rows import rows_of
from .._inputs.labels import Classes
from .._inputs.naming import axis_names
from .._running.blocks import Run
from ..typing import BinaryLoss, Decoding, ECOCLoss, Matrix, Mean, Prior, ScoreType
from .coding import as_coding
from .neg_losses import GivenBinaryScores
from .plan import Plan
from .rule import Rule


def ecoc_loss(
    y_true: Any,
    scores: Any,
    coding: Matrix,
    *,
    binary_loss: BinaryLoss | None = None,
    decoding: Decoding = "lossweighted",
    score_type: ScoreType | None = None,
    loss_fun: ECOCLoss = "classiferror",
    classes: Any = None,
    sample_weight: Any = None,
    prior: Prior | None = None,
    cost: Matrix | None = None,
    top: int = 1,
    workers: int = 1,
) -> Mean:
    """Decode binary scores and take their classification loss, in one pass and without an (n, K) matrix.

    Returns
    -------
    float, or (L,) array for a path

    Examples
    --------
    >>> ecoc_loss(["no", "yes", "yes", "yes"], [-2.0, 0.5, 1.5, -0.1], [[-1], [1]])
    0.25
    """
    rule, loss = Rule(binary_loss, decoding, score_type), as_loss(loss_fun, cost, top, ecoc=True)
    given = None if classes is None else Classes(classes)
    plan = Plan(as_coding(coding, None if given is None else list(given.index)))
    rows = rows_of(GivenBinaryScores(plan, rule), Run(workers), scores, y_true, sample_weight)
    return rows.mean(Measure(loss, rows.classes(given, axis_names(coding, 0), "coding"), prior, cost))
