"""Fitted linear learners: one, and all of a model's, which one matrix product scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import _kernels
from ...._inputs.arrays import is_sparse
from ...._inputs.parameters import divisors, parameter, shaped
from ...._inputs.tables import Table
from ...._running.blocks import block_rows
from ...._stored import Stored, replaced
from ....typing import Floats
from ..bank import Bank, EncodedBank
from ..encoding import Encoding


class LinearLearner(Stored):
    """A fitted binary learner, whose score is ``((x - mean) / scale) @ coef + intercept``.

    Attributes
    ----------
    coef : (p,) array, or (L, p) for a path
        p counts a categorical predictor once for each of its levels. The model's `coded_predictors` names them.
    intercept : float, or (L,) array
    mean, scale : (p,) arrays
        0 and 1 without standardisation.
    """

    coef: Floats
    intercept: Any
    mean: Floats
    scale: Floats

    def __init__(self, coef: Any, intercept: Any, mean: Any = 0.0, scale: Any = 1.0) -> None:
        coef = parameter(coef, "coef")
        if coef.ndim not in (1, 2):
            raise ValueError(f"coef must have shape (p,) or (L, p), got {coef.shape}")
        p = coef.shape[-1]
        self._set(
            coef=coef,
            intercept=shaped(intercept, "intercept", coef.shape[:-1])[()],
            mean=np.broadcast_to(shaped(mean, "mean", (p,), ()), p),
            scale=np.broadcast_to(divisors(scale, "scale", (p,), ()), p),
        )


class LinearBank(EncodedBank):
    """B linear learners.

    Attributes
    ----------
    coef : (B, p) or (L, B, p) array
    intercept : (B,) or (L, B) array
    mean, scale : arrays of shape (), (p,) or (B, p)
    """

    kind = "linear"
    coef: Floats
    intercept: Floats
    mean: Floats
    scale: Floats
    _centre: Floats
    _weights: Floats  # (L, p + 1, B): the last row is the intercept

    @np.errstate(all="ignore")
    def __init__(self, coef: Any, intercept: Any, mean: Any, scale: Any, encoding: Encoding) -> None:
        coef = parameter(coef, "coef")
        p = self._set_encoding(encoding)
        if coef.ndim not in (2, 3) or coef.shape[-1] != p or not coef.size:
            raise ValueError(f"coef must have shape (B, {p}) or (L, B, {p}), got {coef.shape}")
        B = coef.shape[-2]
        intercept = np.broadcast_to(shaped(intercept, "intercept", coef.shape[:-1], (B,), ()), coef.shape[:-1])
        mean = shaped(mean, "mean", (B, p), (p,), ())
        scale = divisors(scale, "scale", (B, p), (p,), ())

        # Data with a large offset keeps its digits only if it is centred before the product. With the
        # mean nearest to 0, |centre - mean| <= 2 |mean|, so no learner loses more than its own rounding.
        centre = mean[np.abs(mean).argmin(axis=0), np.arange(p)] if mean.ndim == 2 else np.full(p, mean)
        weights = np.empty((coef.size // (B * p), p + 1, B))
        slopes = weights[:, :p].transpose(0, 2, 1)
        slopes[:] = coef
        if (scale != 1).any():
            slopes /= scale
        weights[:, p] = intercept
        if mean.ndim == 2:
            weights[:, p] += np.multiply(centre - mean, slopes, order="C").sum(axis=-1)
        self._set(
            coef=coef,
            intercept=intercept,
            mean=mean,
            scale=scale,
            path=coef.shape[:-2],
            n_learners=B,
            _centre=centre,
            _weights=weights,
        )

    @classmethod
    def of(cls, learners: Sequence[LinearLearner], encoding: Encoding) -> "LinearBank":
        return cls(
            np.stack([learner.coef for learner in learners], axis=-2),
            np.stack([learner.intercept for learner in learners], axis=-1),
            [learner.mean for learner in learners],
            [learner.scale for learner in learners],
            encoding,
        )

    def learners(self) -> tuple[LinearLearner, ...]:
        means = np.broadcast_to(self.mean, self.coef.shape[-2:])
        scales = np.broadcast_to(self.scale, self.coef.shape[-2:])
        return tuple(map(LinearLearner, np.moveaxis(self.coef, -2, 0), self.intercept.T, means, scales))

    def select(self, point: int) -> Bank:
        return replaced(self, coef=self.coef[point], intercept=self.intercept[point])

    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        return block_rows(width if table.sparse else max(width, self.encoding.width))

    def scores(self, table: Table, point: int, score_type: str | None) -> Floats:
        if self.encoding.is_plain:  # a missing or infinite cell would show in the scores, so there is no need to look
            scores, finite = self._product(table.numbers(), point)
            if finite:
                return scores
        return super().scores(table, point, score_type)

    def _coded_scores(self, coded: Any, point: int) -> Floats:
        return self._product(coded, point)[0]

    def _product(self, X: Any, point: int) -> tuple[Floats, bool]:
        """The scores, and whether they are all finite."""
        weights = self._weights[point]
        if isinstance(X, np.ndarray) and X.size and weights.size <= _kernels.vector.MAX_LINEAR_WEIGHTS:
            scores = np.empty((len(X), self.n_learners))
            return scores, _kernels.vector.linear_scores(X, self._centre, weights, scores)
        with np.errstate(all="ignore"):
            if is_sparse(X):
                scores = X @ weights[:-1] + (weights[-1] - self._centre @ weights[:-1])
            else:
                scores = (X - self._centre if self._centre.any() else X) @ weights[:-1]
                scores += weights[-1]
        return scores, bool(np.isfinite(scores).all())
