"""Scoring all the linear learners of a model with one matrix product."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import _kernels
from ...._inputs.arrays import is_sparse
from ...._inputs.checks import RowError
from ...._inputs.parameters import divisors, parameter, shaped
from ...._inputs.tables import Table
from ...._running.blocks import block_rows
from ...._stored import Stored
from ....typing import Floats
from ..bank import Bank
from ..encoding import Encoding


class LinearLearner(Stored):
    """A fitted binary learner, whose score is ``((x - mean) / scale) @ coef + intercept``.

    Attributes
    ----------
    coef : (p,) array, or (L, p) for a path
        p counts a categorical predictor once for each of its levels.
    intercept : float, or (L,) array
    mean, scale : (p,) arrays
        0 and 1 without standardisation.
    """

    coef: Floats
    intercept: Any
    mean: Floats
    scale: Floats

    def __init__(self, coef: Floats, intercept: Any, mean: Floats, scale: Floats) -> None:
        self._set(coef=coef, intercept=intercept, mean=mean, scale=scale)


class LinearBank(Bank):
    """B linear learners. `coef` is (B, p) or (L, B, p), and `mean` and `scale` are (B, p)."""

    kind = "linear"
    coef: Floats
    intercept: Floats
    mean: Floats
    scale: Floats
    encoding: Encoding
    _centre: Floats
    _weights: Floats  # (L, p + 1, B): the last row is the intercept

    def __init__(self, coef: Any, intercept: Any, mean: Any, scale: Any, encoding: Encoding) -> None:
        coef = parameter(coef, "coef")
        B, p = coef.shape[-2:]
        intercept = np.broadcast_to(shaped(intercept, "intercept", coef.shape[:-1], (B,), ()), coef.shape[:-1])
        mean = np.broadcast_to(shaped(mean, "mean", (B, p), (p,), ()), (B, p))
        scale = np.broadcast_to(divisors(scale, "scale", (B, p), (p,), ()), (B, p))
        with np.errstate(all="ignore"):
            # Data with a large offset keeps its digits only if it is centred before the product. With the
            # mean nearest to 0, |centre - mean| <= 2 |mean|, so no learner loses more than its own rounding.
            centre = mean[np.abs(mean).argmin(axis=0), np.arange(mean.shape[1])]
            slopes = (coef / scale).reshape(-1, *mean.shape)
            offsets = intercept + ((centre - mean) * slopes).sum(axis=-1)
            weights = np.concatenate([slopes, offsets[..., None]], axis=-1).transpose(0, 2, 1).copy()
        self._set(
            coef=coef,
            intercept=intercept,
            mean=mean,
            scale=scale,
            encoding=encoding,
            path=coef.shape[:-2],
            n_learners=B,
            n_predictors=len(encoding.levels),
            needs_table=encoding.needs_table,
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
        return tuple(map(LinearLearner, np.moveaxis(self.coef, -2, 0), self.intercept.T, self.mean, self.scale))

    def select(self, point: int) -> Bank:
        return LinearBank(self.coef[point], self.intercept[point], self.mean, self.scale, self.encoding)

    def coded_predictors(self, names: Sequence[Any]) -> tuple[str, ...]:
        return self.encoding.names(names)

    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        return block_rows(width if table.sparse else max(width, self.encoding.width))

    def scores(self, table: Table, rows: slice, point: int, score_type: str | None) -> Floats:
        if self.encoding.is_plain:  # a missing or infinite cell would show in the scores, so there is no need to look
            scores, finite = self._product(table.numbers(rows), point)
            if finite:
                return scores
        coded, incomplete = self.encoding.encode(table, rows)
        scores, finite = self._product(coded, point)
        if not finite:
            row = int(np.isfinite(scores).all(axis=1).argmin())
            raise RowError(row, "X is too large for this model: a linear score overflows")
        if incomplete is not None:
            scores[incomplete] = np.nan
        return scores

    @np.errstate(all="ignore")
    def _product(self, X: Any, point: int) -> tuple[Floats, bool]:
        """The scores, and whether they are all finite."""
        weights = self._weights[point]
        if is_sparse(X):
            scores = X @ weights[:-1] + (weights[-1] - self._centre @ weights[:-1])
        elif weights.size > _kernels.vector.MAX_LINEAR_WEIGHTS or not X.size:
            scores = (X - self._centre) @ weights[:-1]
            scores += weights[-1]
        else:
            scores = np.empty((len(X), weights.shape[1]))
            return scores, _kernels.vector.linear_scores(X, self._centre, weights, scores)
        return scores, bool(np.isfinite(scores).all())
