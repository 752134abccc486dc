"""The loss of binary scores."""

from functools import partial
from typing import Any

from .._evaluation.evaluate import average
from .._evaluation.measures import LossFunction, loss_function
from .._evaluation.scores import Batch
from .._running.blocks import Run
from .decoder import BinaryLoss, Decoder, GivenBinaryScores


def _bind_binary_scores(decoder: Decoder, scores: Any, y_true: Any, sample_weight: Any) -> Batch:
    return Batch.of(GivenBinaryScores(decoder, scores), y_true, sample_weight)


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
    workers: int = 1,
) -> Any:
    """Decode binary scores and take their classification loss, in one pass and without an (n, K) matrix.

    Parameters
    ----------
    scores, coding, binary_loss, decoding, score_type
        As for `neg_loss`.
    loss_fun : "classiferror", "classifcost" or callable
        A callable gets the negated losses as S.
    y_true, classes, sample_weight, prior, cost, workers
        As for `classification_loss`; `classes` labels the rows of `coding`.

    Returns
    -------
    float, or (L,) array for a path

    Examples
    --------
    >>> ecoc_loss(["no", "yes", "yes", "yes"], [-2.0, 0.5, 1.5, -0.1], [[-1], [1]])
    0.25
    """
    decoder = Decoder(coding, binary_loss=binary_loss, decoding=decoding, score_type=score_type)
    return average(
        partial(_bind_binary_scores, decoder),
        Run(workers),
        loss_function(loss_fun, cost, ecoc=True),
        classes,
        prior,
        cost,
        scores=scores,
        y_true=y_true,
        sample_weight=sample_weight,
    )
