"""Fitted linear learners: one, and all of a model's, which one matrix product scores."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .... import _kernels
from ...._inputs.parameters import divisors, parameter, shaped
from ...._inputs.tables import Table
from ...._running.blocks import READ_IN_PLACE, block_rows
from ...._stored import Stored, replaced
from ....typing import Floats
from ...products import LevelWeights, sparse_product
from ..bank import Bank, EncodedBank, refuse_overflow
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

    def __init__(self, coef: Any, intercept: Any, mean: Any, scale: Any, encoding: Encoding) -> None:
        coef = parameter(coef, "coef")
        p = self._set_encoding(encoding)
        if coef.ndim not in (2, 3) or coef.shape[-1] != p or not coef.size:
            raise ValueError(f"coef must have shape (B, {p}) or (L, B, {p}), got {coef.shape}")
        B = coef.shape[-2]
        intercept = np.broadcast_to(shaped(intercept, "intercept", coef.shape[:-1], (B,), ()), coef.shape[:-1])
        mean = shaped(mean, "mean", (B, p), (p,), ())
        scale = divisors(scale, "scale", (B, p), (p,), ())
        self._set(coef=coef, intercept=intercept, mean=mean, scale=scale, path=coef.shape[:-2], n_learners=B)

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
        if self.encoding.is_plain:
            return block_rows(width)
        return min(block_rows(self.n_learners), block_rows(width, READ_IN_PLACE))  # a block has a cost for each column

    def scores(self, table: Table, point: int, score_type: str | None) -> Floats:
        if self.encoding.is_plain:  # a missing or infinite cell would show in the scores, so there is no need to look
            scores, finite = self._planes[point].product(table.numbers())
            if finite:
                return scores
        numbers, filled = self.encoding.filled_numbers(table)
        scores = self._coded_scores(numbers, point)
        levels = self._planes[point].levels
        incomplete = self.encoding.omitted(filled, levels.add(table, scores) if levels else None)
        refuse_overflow(scores, self.kind)
        if incomplete is not None:
            scores[incomplete] = np.nan
        return scores

    def _coded_scores(self, coded: Any, point: int) -> Floats:
        """Of the numeric predictors alone. The levels' weights are looked up, so their 0/1 columns are never made."""
        return self._planes[point].product(coded)[0]

    @cached_property
    @np.errstate(all="ignore")
    def _planes(self) -> list["_Planes"]:
        """For each point of the path. Made at the first prediction, so that a fit does not pay for them."""
        B, p = self.coef.shape[-2:]
        mean = self.mean
        # Data with a large offset keeps its digits only if it is centred before the product. With the
        # mean nearest to 0, |centre - mean| <= 2 |mean|, so no learner loses more than its own rounding.
        centre = mean[np.abs(mean).argmin(axis=0), np.arange(p)] if mean.ndim == 2 else np.full(p, mean)
        numeric = self.encoding.number_columns
        codes = self.encoding.level_codes
        planes = []
        for coef, intercept in zip(self.coef.reshape(-1, B, p), self.intercept.reshape(-1, B)):
            slopes = coef / self.scale if (self.scale != 1).any() else coef
            if mean.ndim == 2:
                intercept = intercept + ((centre - mean) * slopes).sum(axis=1)
            levels = LevelWeights(codes, slopes.T[self.encoding.indicators]) if codes else None
            if not self.encoding.is_plain:  # the other columns are not centred, as they hold only 0 and 1
                intercept = intercept - np.delete(slopes, numeric, axis=1) @ np.delete(centre, numeric)
                slopes = slopes[:, numeric]
            planes.append(_Planes(centre[numeric], slopes, intercept, levels))
        return planes


class _Planes:
    """B learners, laid out for scoring: their (B, q) slopes on the numeric predictors, and on any levels."""

    def __init__(self, centre: Floats, slopes: Floats, intercept: Floats, levels: LevelWeights | None) -> None:
        self.centre = centre
        self.weights = np.empty((len(centre) + 1, len(intercept)))
        self.weights[:-1] = slopes.T
        self.weights[-1] = intercept
        self.levels = levels

    @cached_property
    @np.errstate(all="ignore")
    def at_zero(self) -> Floats:
        return self.weights[-1] - self.centre @ self.weights[:-1]

    def product(self, X: Any) -> tuple[Floats, bool]:
        """The scores of the numeric predictors, and whether they are all finite."""
        weights = self.weights
        if not isinstance(X, np.ndarray):
            if X.shape[1] != len(self.centre):  # as a model's transformers may make it
                raise ValueError(f"the learners read {len(self.centre)} columns, got {X.shape[1]}")
            return sparse_product(X, weights, self.at_zero)
        if X.size and weights.size <= _kernels.vector.MAX_LINEAR_WEIGHTS:
            scores = np.empty((len(X), weights.shape[1]))
            return scores, _kernels.vector.linear_scores(X, self.centre, weights, scores)
        with np.errstate(all="ignore"):
            scores = (X - self.centre if self.centre.any() else X) @ weights[:-1]
            scores += weights[-1]
        return scores, bool(np.isfinite(scores).all())
