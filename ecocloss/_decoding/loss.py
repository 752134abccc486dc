"""The loss of binary scores."""

from typing import Any

from .._evaluation.losses import LossFunction, as_loss
from .._evaluation.measure import Measure
from .._evaluation.rows import rows_of
from .._inputs.labels import Classes
from .._inputs.naming import axis_names
from .._running.blocks import Run
from .coding import as_coding
from .plan import Plan
from .rule import BinaryLoss, Rule
from .scorer import GivenBinaryScores


def ecoc_loss(
    y_true: Any,
    scores: Any,
    coding: Any,
    *,
    binary_loss: BinaryLoss = None,
    decoding: str = "lossweighted",
    score_type: str | None = None,
    loss_fun: str | LossFunction = "classiferror",
    classes: Any = None,
    sample_weight: Any = None,
    prior: Any = None,
    cost: Any = None,
    top: int = 1,
    workers: int = 1,
) -> Any:
    """Decode binary scores and take their classification loss, in one pass and without an (n, K) matrix.

    Parameters
    ----------
    scores, coding, binary_loss, decoding, score_type
        As for `neg_loss`.
    loss_fun : "classiferror", "classifcost" or callable
        A callable gets the negated losses as S.
    y_true, classes, sample_weight, prior, cost, top, workers
        As for `classification_loss`; `classes` labels the rows of `coding`.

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
