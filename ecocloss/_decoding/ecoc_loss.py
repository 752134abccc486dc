"""The loss of binary scores."""

from __future__ import annotations

from typing import Any

from .._evaluation.inferring import classes_of_scores
from .._evaluation.losses import as_loss
from .._evaluation.measures import checked_measure
from .._evaluation.rows import measure_rows, read_rows
from .._inputs.labels import as_classes
from .._inputs.naming import axis_names
from .._running.blocks import Run
from ..typing import BinaryLoss, Decoding, ECOCLoss, Matrix, Mean, Prior, ScoreType
from .decoder import Decoder, check_classes, scores_of


def ecoc_loss(
    y_true: Any,
    scores: Any,
    coding: Matrix | Decoder,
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

    Parameters
    ----------
    y_true : (n,) labels
        Rows with a missing label are left out.
    scores : (n, B) or (L, n, B) array, or (n,) if B = 1
        The binary learners' scores; NaN abstains. Dask collections are taken too.
    coding : (K, B) array of -1, 0 and +1, or a Decoder
        A positive score favours a column's +1 classes, and 0 means that the learner never saw the class. A `Decoder`
        is not checked or compiled again, and brings its own `binary_loss`, `decoding` and `score_type`.
    binary_loss : str or callable, optional
        ``"hinge"``, ``"exponential"``, ``"binodeviance"``, ``"logit"``, ``"linear"``, ``"hamming"`` or ``"quadratic"``.
        By default hinge for decision scores, and quadratic for probabilities. A callable gets the coding matrix as
        floats and one row's (B,) scores, and returns K losses.
    decoding : {"lossweighted", "lossbased", "allwein"}
        Divide a class's summed loss by its number of learners; by B; or by B, charging 1/2 for each zero entry.
    score_type : {"decision", "probability"}, optional
        By default decision scores, unless the loss is quadratic. Under the default loss and Hamming's, it is needed if
        the scores look like probabilities or bits.
    loss_fun : {"classiferror", "classifcost"} or callable
        The share of wrong labels, or their mean cost. A callable ``f(C, S, W, cost)`` gets the rows that count, as (n,
        K) boolean truth, (n, K) negated losses and (n,) weights that sum to 1, and returns the whole loss.
    classes : (K,) labels, optional
        The classes in order. By default the names of the coding's rows, or else the sorted labels, of which there must
        then be K.
    sample_weight : (n,) array, optional
        Only the ratios matter.
    prior : (K,) array, mapping from label, "uniform" or "empirical", optional
        Each class's row weights are scaled to sum to its prior. By default they are left as they are.
    cost : (K, K) array, optional
        ``cost[i, j]`` is the cost of predicting j when the truth is i. By default 1 off the diagonal.
    top : int
        For ``"classiferror"``: a row is right if its true class is among this many of the best.
    workers : int
        Threads, or -1 for every core. The result does not depend on it.

    Returns
    -------
    float, or (L,) array for a path

    Examples
    --------
    >>> ecoc_loss(["no", "yes", "yes", "yes"], [-2.0, 0.5, 1.5, -0.1], [[-1], [1]])
    0.25
    """
    loss = as_loss(loss_fun, cost, top, offered=["labels"])
    listed = None if classes is None else as_classes(classes)
    if not isinstance(coding, Decoder):
        labels: Any = None if listed is None else listed.labels
        decoder = Decoder(coding, binary_loss=binary_loss, decoding=decoding, score_type=score_type, names=labels)
    elif binary_loss is not None or decoding != "lossweighted" or score_type is not None:
        raise TypeError("a Decoder has its own binary_loss, decoding and score_type; give them to Decoder()")
    else:
        decoder = coding
        if listed is not None:
            check_classes(decoder, listed)

    neg_losses = scores_of(decoder)
    rows = read_rows(neg_losses, scores, y_true, sample_weight)
    if listed is None:
        names = None if decoder.names is None else list(decoder.names)
        if coding is not decoder:  # whose default index may be the classes in another order
            names = axis_names(coding, 0)
        listed = classes_of_scores(rows, neg_losses.width, names, "coding")
    return measure_rows(checked_measure(loss, listed, prior, cost), neg_losses, rows, Run(workers))
