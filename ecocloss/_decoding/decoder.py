"""Binary scores to negated losses and class numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._evaluation.evaluate import all_values, choices, per_row
from .._evaluation.scores import Batch, Block, Scores, best_class, not_probabilities, read_block
from .._inputs.arrays import Array, Codes, Floats, floats, is_kernel_ready, parameter, real_array
from .._inputs.checks import RowError, option, warn
from .._inputs.labels import Classes
from .._inputs.weights import as_prior
from .._kernels import MET_NO_ANSWER, MET_OUTSIDE_UNIT
from .._running.blocks import COPIED, READ_IN_PLACE, Run, block_rows
from .._stored import Stored
from .coding import Coding, as_coding
from .plan import Plan

BinaryLoss = str | Callable[[Floats, Floats], Any] | None

# The score types that each loss can read, the usual one first. The order is that of decode.pxi.
BINARY_LOSSES = {
    "hinge": ("decision",),
    "exponential": ("decision",),
    "binodeviance": ("decision",),
    "logit": ("decision",),
    "linear": ("decision",),
    "hamming": ("decision", "probability"),
    "quadratic": ("probability",),
}
DECODINGS = ("lossweighted", "lossbased", "allwein")
_SUSPICIOUS_COUNT = 100


class Decoder(Stored):
    """A coding matrix and a decoding rule, checked and compiled once for any number of calls.

    Class k's negated loss is ``-sum_j |m_kj| g(m_kj s_j) / sum_j |m_kj|`` by default. A decoder is
    immutable, safe to share between threads, and picklable.

    Parameters
    ----------
    coding : (K, B) array of -1, 0 and +1
        A positive score favours a column's +1 classes; 0 means the learner never saw the class.
    binary_loss : str or callable, optional
        g: ``"hinge"`` (the default for decision scores), ``"exponential"``, ``"binodeviance"``,
        ``"logit"``, ``"linear"``, ``"hamming"`` or ``"quadratic"`` (the default for probabilities).
        A callable gets the coding matrix as floats and one row's (B,) scores, and returns K losses.
    decoding : {"lossweighted", "lossbased", "allwein"}
        Divide by the class's number of learners; divide by B; or divide by B and charge 1/2 for
        each zero entry.
    score_type : {"decision", "probability"}, optional
        Decision scores unless the loss is quadratic.

    Examples
    --------
    >>> decoder = Decoder([[1, 1, 0], [-1, 0, 1], [0, -1, -1]])
    >>> decoder.neg_loss([[1, 1, 0.5]]).tolist()
    [[0.0, -0.625, -0.875]]
    >>> decoder.decode([[1, 1, 0.5], [0.1, -0.9, 0.2]]).tolist()
    [0, 2]
    """

    coding: Coding
    binary_loss: str | Callable[[Floats, Floats], Any]
    decoding: str
    score_type: str | None
    _plan: Plan
    _rule: tuple[int, int, bool] | None  # as the kernel takes it; None for a callable
    _probabilities: bool
    _wary: bool  # whether decision scores were merely assumed

    def __init__(
        self,
        coding: Any,
        *,
        binary_loss: BinaryLoss = None,
        decoding: str = "lossweighted",
        score_type: str | None = None,
    ) -> None:
        self._choose_rule(binary_loss, decoding, score_type)
        matrix = as_coding(coding)
        self._set(coding=matrix, _plan=Plan(matrix))

    def _choose_rule(self, binary_loss: BinaryLoss, decoding: str, score_type: str | None) -> None:
        decoding = option(decoding, "decoding", DECODINGS)
        if score_type is not None:
            score_type = option(score_type, "score_type", ("decision", "probability"))
        if binary_loss is None:
            binary_loss = "quadratic" if score_type == "probability" else "hinge"
        if callable(binary_loss):
            if decoding != DECODINGS[0]:
                raise ValueError(
                    f"a callable binary_loss does its own aggregating, so decoding={decoding!r} cannot apply"
                )
            probabilities, rule = score_type == "probability", None
        else:
            binary_loss = option(binary_loss, "binary_loss", BINARY_LOSSES, " or a callable")
            readable = BINARY_LOSSES[binary_loss]
            if score_type not in (None, *readable):
                raise ValueError(f"binary_loss={binary_loss!r} needs score_type={readable[0]!r}, got {score_type!r}")
            probabilities = (score_type or readable[0]) == "probability"
            rule = (list(BINARY_LOSSES).index(binary_loss), DECODINGS.index(decoding), probabilities)
        self._set(
            binary_loss=binary_loss,
            decoding=decoding,
            score_type=score_type,
            _rule=rule,
            _probabilities=probabilities,
            _wary=rule is not None and score_type is None and not probabilities,
        )

    def _with_rule(self, binary_loss: BinaryLoss, decoding: str, score_type: str) -> "Decoder":
        """Another decoder that shares this one's plan."""
        other = object.__new__(Decoder)
        other._set(coding=self.coding, _plan=self._plan)
        other._choose_rule(binary_loss, decoding, score_type)
        return other

    def __repr__(self) -> str:
        K, B = self.coding.shape
        return f"<Decoder: {K} classes, {B} learners, binary_loss={self.binary_loss!r}, decoding={self.decoding!r}>"

    def neg_loss(self, scores: Any, *, workers: int = 1) -> Floats:
        """The (n, K) negated losses of (n, B) scores; see `ecocloss.neg_loss`."""
        if self._is_small(scores, workers):
            values = np.empty((len(scores), len(self.coding)))
            if self._is_ordinary(scores, values, None):
                return values
        return per_row(all_values, self._bind, Run(workers), scores=scores)

    def decode(self, scores: Any, *, prior: Any = None, workers: int = 1) -> Codes:
        """The (n,) class numbers of (n, B) scores; see `ecocloss.decode`."""
        if prior is None and self._is_small(scores, workers):
            chosen = np.empty(len(scores), np.intp)
            if self._is_ordinary(scores, None, chosen):
                return chosen
        return per_row(partial(_all_classes, self._likeliest(prior)), self._bind, Run(workers), scores=scores)

    # A clean array of one block goes straight to the kernel, where the general path would cost more
    # than the work. Anything that calls for an error or a warning is left to the general path.

    def _is_small(self, scores: Any, workers: int) -> bool:
        K, B = self.coding.shape
        return (
            is_kernel_ready(scores)
            and scores.shape[1:] == (B,)
            and len(scores) * (K + B) <= COPIED
            and type(workers) is int
            and workers == 1
        )

    def _is_ordinary(self, scores: Array, values: Floats | None, chosen: Codes | None) -> bool:
        if self._rule is None:
            return False
        met = self._plan.decode(self._rule, scores, values, chosen)
        if met & MET_NO_ANSWER:
            return False
        if met & MET_OUTSIDE_UNIT:
            return not self._probabilities
        return not self._wary or scores.size < _SUSPICIOUS_COUNT

    def _likeliest(self, prior: Any) -> int | None:
        if prior is None:
            return None
        vector = as_prior(prior, Classes(range(len(self.coding))))
        if not isinstance(vector, np.ndarray):
            raise ValueError("prior='empirical' needs labels, and decode has none; pass the class shares")
        return int(vector.argmax())

    def _bind(self, scores: Any) -> Batch:
        return Batch(GivenBinaryScores(self, scores))


class DecodedScores(Scores):
    """Negated losses. Subclasses supply the `binary` scores."""

    def __init__(self, decoder: Decoder, n_rows: int, path: tuple[int, ...], block_size: int) -> None:
        self.decoder, self.n_rows, self.path = decoder, n_rows, path
        self.n_classes = len(decoder.coding)
        self.block_size = min(block_size, 256) if decoder._rule is None else block_size  # Python is slow
        self.met_outside_unit = False

    def binary(self, block: Block) -> Array:
        raise NotImplementedError

    def decode(self, block: Block, values: Floats | None, chosen: Codes | None = None) -> None:
        """Fill whichever of the two is given."""
        decoder, scores = self.decoder, self.binary(block)
        if decoder._rule is None:
            self._call_binary_loss(scores, values, chosen)
        elif decoder._plan.decode(decoder._rule, scores, values, chosen) & MET_OUTSIDE_UNIT:
            if decoder._probabilities:
                raise not_probabilities(scores, "scores", f"binary_loss={decoder.binary_loss!r}")
            self.met_outside_unit = True

    def _call_binary_loss(self, scores: Array, values: Floats | None, chosen: Codes | None) -> None:
        function = self.decoder.binary_loss
        assert callable(function)
        if self.decoder._probabilities and ((scores < 0) | (scores > 1)).any():
            raise not_probabilities(scores, "scores", "score_type='probability'")
        coding = parameter(self.decoder.coding, "coding", finite=False)
        values = np.empty((len(scores), self.n_classes)) if values is None else values
        name = "the result of binary_loss"
        for i, row in enumerate(scores):
            losses = floats(real_array(function(coding, row.astype(np.float64)), name), name)
            if losses.shape != (self.n_classes,):
                raise RowError(i, f"binary_loss must return shape ({self.n_classes},), got {losses.shape}")
            values[i] = 0 - losses
        if (broken := np.isnan(values).any(axis=1) & np.isfinite(scores).all(axis=1)).any():
            raise RowError(int(broken.argmax()), "binary_loss returned NaN for finite scores")
        values[np.isnan(scores).all(axis=1)] = np.nan
        if chosen is not None:
            chosen[:] = best_class(values)[0]

    def values(self, block: Block) -> Array:
        return self.values_and_best(block)[0]

    def write(self, block: Block, out: Floats) -> None:
        self.decode(block, out)

    def best(self, block: Block) -> Codes:
        chosen = np.empty(block.n_rows, np.intp)
        self.decode(block, None, chosen)
        return chosen

    def values_and_best(self, block: Block) -> tuple[Array, Codes]:
        values, chosen = np.empty((block.n_rows, self.n_classes)), np.empty(block.n_rows, np.intp)
        self.decode(block, values, chosen)
        return values, chosen


class GivenBinaryScores(DecodedScores):
    """Binary scores that the caller holds."""

    name = "scores"

    def __init__(self, decoder: Decoder, scores: Any) -> None:
        self.array = array = binary_array(scores, decoder.coding, self.name)
        size = block_rows(max(decoder.coding.shape), READ_IN_PLACE if is_kernel_ready(array) else COPIED)
        super().__init__(decoder, array.shape[-2], array.shape[:-2], size)

    def binary(self, block: Block) -> Array:
        return read_block(self.array, block, self.name)

    def finish(self) -> None:
        if not self.decoder._wary or self.met_outside_unit:
            return
        count = 0
        for layer in self.array if self.path else [self.array]:
            for start in range(0, self.n_rows, self.block_size):
                count += (~np.isnan(floats(layer[start : start + self.block_size], self.name))).sum()
                if count >= _SUSPICIOUS_COUNT:
                    return warn(
                        "all the scores lie in [0, 1] but are being read as decision values; pass "
                        "score_type='probability' if they are probabilities, or 'decision' if they are not"
                    )


def binary_array(scores: Any, coding: Coding, name: str) -> Array:
    """Check that there is a score for each learner: (n, B), (L, n, B), or (n,) if B = 1."""
    K, B = coding.shape
    array = real_array(scores, name)
    if array.ndim == 1 and (B == 1 or not array.size):
        return array.reshape(-1, B)
    if array.ndim in (2, 3) and array.shape[-1] == B:
        return array
    hint = ""
    if array.shape == (B,):
        hint = f"; for one row, pass {name}[None]"
    elif B == 1 and array.shape[1:] == (2,) and len(array) > 1:
        hint = f"; if these are a learner's scores for its two sides, pass {name}[:, 1]"
    elif array.ndim in (2, 3) and array.shape[-2] == B:
        hint = f"; the transpose of {name} would fit"
    elif array.ndim in (2, 3) and array.shape[-1] == K:
        hint = "; the transpose of coding would fit, unless these are class scores"
    raise ValueError(f"{name} must have shape (n, {B}) or (L, n, {B}) for a {K} x {B} coding, got {array.shape}{hint}")


def _all_classes(fallback: int | None, batch: Batch, run: Run) -> Array:
    return choices(batch.scores.best, batch.scores, run, fallback)


def neg_loss(
    scores: Any,
    coding: Any,
    *,
    binary_loss: BinaryLoss = None,
    decoding: str = "lossweighted",
    score_type: str | None = None,
    workers: int = 1,
) -> Floats:
    """Turn binary scores into each class's negated loss, MATLAB's ``NegLoss``.

    Parameters
    ----------
    scores : (n, B) or (L, n, B) array, or (n,) if B = 1
        NaN means that the learner abstains for that row. A Dask collection gives a lazy result.
    coding, binary_loss, decoding, score_type
        As for `Decoder`.
    workers : int
        Threads, or -1 for every core. The result does not depend on it.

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
    return decoder.neg_loss(scores, workers=workers)


def decode(
    scores: Any,
    coding: Any,
    *,
    binary_loss: BinaryLoss = None,
    decoding: str = "lossweighted",
    score_type: str | None = None,
    prior: Any = None,
    workers: int = 1,
) -> Codes:
    """Choose each row's class: the first argmax of `neg_loss`, without building that matrix.

    Parameters
    ----------
    scores, coding, binary_loss, decoding, score_type, workers
        As for `neg_loss`.
    prior : (K,) array, mapping from class number or "uniform", optional
        A row in which every learner abstains goes to the class of largest prior; without one it is an error.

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
    return decoder.decode(scores, prior=prior, workers=workers)
