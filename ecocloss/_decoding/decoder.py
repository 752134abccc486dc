"""Binary scores to negated losses and class numbers."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._evaluation.outputs import PREDICTED_NUMBERS, Output, all_scores, apart, best_few
from .._evaluation.rows import map_rows, read_rows
from .._evaluation.scores import Scores
from .._inputs.arrays import Array, real_array
from .._inputs.checks import listing
from .._inputs.labels import Classes, as_classes, classes_in
from .._inputs.naming import axis_names, class_order, places_of
from .._inputs.weights import relative_prior
from .._running.blocks import Run
from .._running.chunks import is_lazy
from .._stored import Stored
from ..typing import BinaryLoss, Decoding, Floats, Integers, Matrix, Prior, ScoreType
from .c_function import Compiled
from .coding import Coding, as_coding
from .neg_losses import GivenBinaryScores, NegLosses, decoded
from .plan import Plan
from .rule import Rule


class Decoder(Stored):
    """A coding matrix and a decoding rule, checked and compiled once for any number of calls.

    Class k's negated loss is ``-sum_j |m_kj| g(m_kj s_j) / sum_j |m_kj|`` by default. A decoder is
    immutable, safe to share between threads, and picklable.

    Parameters
    ----------
    coding, binary_loss, decoding, score_type
        As for `ecocloss.neg_loss`.
    names : (K,) labels, optional
        The names of the rows of `coding`, by default its own if it is a frame. `ecoc_loss` matches labels to them.

    Attributes
    ----------
    coding : (K, B) int8 array
    binary_loss, decoding, score_type, names

    Examples
    --------
    >>> decoder = Decoder([[1, 1, 0], [-1, 0, 1], [0, -1, -1]])
    >>> decoder.neg_loss([[1, 1, 0.5]]).tolist()
    [[0.0, -0.625, -0.875]]
    >>> decoder.decode([[1, 1, 0.5], [0.1, -0.9, 0.2]]).tolist()
    [0, 2]
    """

    coding: Coding
    binary_loss: BinaryLoss
    decoding: Decoding
    score_type: ScoreType | None
    names: tuple[Hashable, ...] | None
    _plan: Plan
    _rule: Rule
    _binary: Scores
    _scores: Scores

    def __init__(
        self,
        coding: Matrix,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        score_type: ScoreType | None = None,
        names: Sequence[Hashable] | None = None,
    ) -> None:
        rule = Rule(binary_loss, decoding, score_type)
        labels = None if names is None else list(as_classes(names))
        plan = Plan(as_coding(coding, labels))
        binary = GivenBinaryScores(plan.coding, suspect=rule.assumes_decisions)
        row_names = labels or axis_names(coding, 0)
        self._set(
            coding=plan.coding,
            binary_loss=rule.binary_loss,
            decoding=rule.decoding,
            score_type=rule.score_type,
            names=tuple(row_names) if row_names else None,
            _plan=plan,
            _rule=rule,
            _binary=binary,
            _scores=decoded(binary, plan, rule),
        )

    def _parameters(self, **known: Any) -> dict[str, Any]:
        """A loss that was left to the default stays so, since naming it would say what the scores are."""
        is_default = self._rule.assumes_decisions and self.binary_loss == "hinge"
        return super()._parameters(binary_loss=None if is_default else self.binary_loss, **known)

    def __repr__(self) -> str:
        K, B = self.coding.shape
        return f"<Decoder: {K} classes, {B} learners, binary_loss={self.binary_loss!r}, decoding={self.decoding!r}>"

    def neg_loss(self, scores: Any, *, workers: int = 1, out: Array | None = None) -> Floats:
        """The (n, K) negated losses of (n, B) scores; see `ecocloss.neg_loss`.

        Parameters
        ----------
        scores, workers, out
            As for `ecocloss.neg_loss`.
        """
        return map_rows(self._all_scores, self._scores, read_rows(self._scores, scores), Run(workers), out)

    def decode(
        self, scores: Any, *, prior: Prior | None = None, workers: int = 1, out: Array | None = None
    ) -> Integers:
        """The (n,) class numbers of (n, B) scores; see `ecocloss.decode`.

        Parameters
        ----------
        scores, workers, out
            As for `ecocloss.decode`.
        prior : (K,) array, mapping from class number (or from one of the `names`) or "uniform", optional
            A row in which every learner abstains goes to the class of largest prior; without one it is an error.
        """
        own = self._scores
        if prior is not None:
            likeliest = _fixed_prior(prior, self._keys_of(prior)).argmax()
            own = decoded(self._binary, self._plan, self._rule, int(likeliest))
        return map_rows(PREDICTED_NUMBERS, own, read_rows(own, scores), Run(workers), out)

    def _keys_of(self, prior: Any) -> Classes:
        """The classes as a prior calls them: by their names, if they have some, unless it has just their numbers."""
        numbers = classes_in(range(len(self.coding)))
        if self.names is None:
            return numbers
        keys = list(prior) if isinstance(prior, Mapping) else axis_names(prior, 0)
        is_numbered = keys is None or (places_of(self.names, keys) is None and set(keys) == set(numbers))
        return numbers if is_numbered else as_classes(list(self.names))

    def top_k(self, scores: Any, k: int, *, workers: int = 1) -> tuple[Integers, Floats]:
        """The (n, k) best class numbers and their negated losses; see `ecocloss.top_k`.

        Parameters
        ----------
        scores, workers
            As for `ecocloss.neg_loss`.
        k : int
            How many classes to give, from 1 to K.
        """
        rows = read_rows(self._scores, scores)
        return apart(map_rows(best_few(k, len(self.coding)), self._scores, rows, Run(workers)))

    def gradient(self, scores: Any, upstream: Any) -> Floats:
        """The gradient of ``sum(upstream * neg_loss(scores))``, of shape (n, B) or (L, n, B).

        It is 0 for a learner that abstains, and takes 0 at the hinge's corner. Hamming and callables are refused.

        Parameters
        ----------
        scores : (n, B) or (L, n, B) array, or (n,) if B = 1
        upstream : (n, K) or (L, n, K) array
            The derivative of an objective by the negated losses.

        Examples
        --------
        >>> Decoder([[-1], [1]]).gradient([[0.5], [2.0]], [[0, 1], [0, 1]]).tolist()
        [[0.5], [0.0]]
        """
        losses = self._scores
        if not isinstance(losses, NegLosses) or self.binary_loss == "hamming":
            raise ValueError(f"binary_loss={self.binary_loss!r} has no gradient; use a smooth one, such as 'logit'")
        if is_lazy(scores) or is_lazy(upstream):
            raise TypeError("gradient takes arrays in memory; with Dask, call it through map_blocks")
        rows = read_rows(self._binary, scores)
        weights = real_array(upstream, "upstream")
        shape = (*rows.path, len(rows.data), len(self.coding))
        if weights.shape != shape:
            raise ValueError(f"upstream must have the shape of the negated losses, {shape}; got {weights.shape}")
        gradient = np.empty((*shape[:-1], self.coding.shape[1]))
        if rows.path:
            for point, own in enumerate(weights):
                losses.fill_gradient(rows.data[:, point], own, gradient[point])
        else:
            losses.fill_gradient(rows.data, weights, gradient)
        return gradient

    @cached_property
    def compiled(self) -> Compiled:
        """This decoder as a C function, to call from C, Cython or Numba."""
        if callable(self.binary_loss):
            raise TypeError("a callable binary_loss runs in Python, so this decoder has no C function")
        return Compiled(self._plan, self._rule)

    @cached_property
    def _all_scores(self) -> Output:
        return all_scores(len(self.coding))


def scores_of(decoder: Decoder) -> Scores:
    """The class scores that the decoder makes of the caller's binary scores."""
    return decoder._scores


def check_classes(decoder: Decoder, classes: Classes) -> None:
    """There must be a class for each row of the decoder's code. Its rows are compiled, so they cannot be reordered."""
    classes.of_length(len(decoder.coding))
    if decoder.names is None:
        return
    order = class_order(list(decoder.names), classes, "the decoder's coding")
    if order is not None and (np.diff(order) < 0).any():
        raise ValueError(
            f"classes must be in the order of the decoder's rows, {listing(decoder.names)}; got {listing(classes)}"
        )


def _fixed_prior(prior: Any, classes: Classes) -> Floats:
    vector = relative_prior(prior, classes)
    if not isinstance(vector, np.ndarray):
        raise ValueError("prior='empirical' needs labels, and decode has none; pass the class shares")
    return vector


def neg_loss(
    scores: Any,
    coding: Matrix,
    *,
    binary_loss: BinaryLoss | None = None,
    decoding: Decoding = "lossweighted",
    score_type: ScoreType | None = None,
    workers: int = 1,
    out: Array | None = None,
) -> Floats:
    """Turn binary scores into each class's negated loss, MATLAB's ``NegLoss``.

    Parameters
    ----------
    scores : (n, B) or (L, n, B) array, or (n,) if B = 1
        The binary learners' scores; NaN abstains. Dask collections are taken too.
    coding : (K, B) array of -1, 0 and +1
        A positive score favours a column's +1 classes, and 0 means that the learner never saw the class.
    binary_loss : str or callable, optional
        ``"hinge"``, ``"exponential"``, ``"binodeviance"``, ``"logit"``, ``"linear"``, ``"hamming"`` or ``"quadratic"``.
        By default hinge for decision scores, and quadratic for probabilities. A callable gets the coding matrix as
        floats and one row's (B,) scores, and returns K losses.
    decoding : {"lossweighted", "lossbased", "allwein"}
        Divide a class's summed loss by its number of learners; by B; or by B, charging 1/2 for each zero entry.
    score_type : {"decision", "probability"}, optional
        By default decision scores, unless the loss is quadratic. Under the default loss and Hamming's, it is needed if
        the scores look like probabilities or bits.
    workers : int
        Threads, or -1 for every core. The result does not depend on it.
    out : array, optional
        Is filled and returned. It has the result's shape, may be strided or memory-mapped, and must not overlap
        `scores`.

    Returns
    -------
    (n, K) or (L, n, K) float64 array
        Larger is likelier. NaN for a class all of whose learners abstain.

    Examples
    --------
    >>> neg_loss([0.2], [[1], [-1]], binary_loss="quadratic").round(2).tolist()
    [[-1.28, -0.08]]
    """
    decoder = Decoder(coding, binary_loss=binary_loss, decoding=decoding, score_type=score_type)
    return decoder.neg_loss(scores, workers=workers, out=out)


def decode(
    scores: Any,
    coding: Matrix,
    *,
    binary_loss: BinaryLoss | None = None,
    decoding: Decoding = "lossweighted",
    score_type: ScoreType | None = None,
    prior: Prior | None = None,
    workers: int = 1,
    out: Array | None = None,
) -> Integers:
    """Choose each row's class: the first argmax of `neg_loss`, without building that matrix.

    Parameters
    ----------
    scores : (n, B) or (L, n, B) array, or (n,) if B = 1
        The binary learners' scores; NaN abstains. Dask collections are taken too.
    coding : (K, B) array of -1, 0 and +1
        A positive score favours a column's +1 classes, and 0 means that the learner never saw the class.
    binary_loss : str or callable, optional
        ``"hinge"``, ``"exponential"``, ``"binodeviance"``, ``"logit"``, ``"linear"``, ``"hamming"`` or ``"quadratic"``.
        By default hinge for decision scores, and quadratic for probabilities. A callable gets the coding matrix as
        floats and one row's (B,) scores, and returns K losses.
    decoding : {"lossweighted", "lossbased", "allwein"}
        Divide a class's summed loss by its number of learners; by B; or by B, charging 1/2 for each zero entry.
    score_type : {"decision", "probability"}, optional
        By default decision scores, unless the loss is quadratic. Under the default loss and Hamming's, it is needed if
        the scores look like probabilities or bits.
    prior : (K,) array, mapping from class number (or the name of a row of `coding`) or "uniform", optional
        A row in which every learner abstains goes to the class of largest prior; without one it is an error.
    workers : int
        Threads, or -1 for every core. The result does not depend on it.
    out : array, optional
        Is filled and returned. It has the result's shape, may be strided or memory-mapped, and must not overlap
        `scores`.

    Returns
    -------
    (n,) or (L, n) integer array
        Row numbers of `coding`.

    Examples
    --------
    >>> decode([[0.1, -0.9, 0.2]], [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]).tolist()
    [2]
    """
    decoder = Decoder(coding, binary_loss=binary_loss, decoding=decoding, score_type=score_type)
    return decoder.decode(scores, prior=prior, workers=workers, out=out)


def top_k(
    scores: Any,
    coding: Matrix,
    k: int,
    *,
    binary_loss: BinaryLoss | None = None,
    decoding: Decoding = "lossweighted",
    score_type: ScoreType | None = None,
    workers: int = 1,
) -> tuple[Integers, Floats]:
    """Each row's k best classes: the head of a stable descending sort of `neg_loss`, without building that matrix.

    NaN comes last. For one-vs-all the order is that of the scores, as in `decode`.

    Parameters
    ----------
    scores, coding, binary_loss, decoding, score_type, workers
        As for `ecocloss.neg_loss`.
    k : int
        How many classes to give, from 1 to K.

    Returns
    -------
    classes : (n, k) or (L, n, k) integer array
        Row numbers of `coding`, best first.
    neg_losses : array of the same shape

    Examples
    --------
    >>> classes, neg_losses = top_k([[1, 1, -0.5]], [[1, 1, 0], [-1, 0, 1], [0, -1, -1]], 2)
    >>> classes.tolist(), neg_losses.tolist()
    ([[0, 2]], [[0.0, -0.625]])
    """
    decoder = Decoder(coding, binary_loss=binary_loss, decoding=decoding, score_type=score_type)
    return decoder.top_k(scores, k, workers=workers)
