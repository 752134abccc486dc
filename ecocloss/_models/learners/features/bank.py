"""Fitted learners on random features, as MATLAB's ``ClassificationKernel``: one, and all of a model's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._inputs.arrays import is_sparse
from ...._inputs.parameters import divisors, parameter, shaped
from ...._inputs.tables import Table
from ...._running.blocks import block_rows
from ...._stored import Stored
from ....typing import Floats
from ..bank import Bank, refuse_overflow
from ..encoding import Encoding, checked_encoding
from .fastfood import Fastfood

_LEARNERS_A_BLOCK = 16  # with more than these, a block has fewer rows, so that an interrupt stays prompt


class FeatureLearner(Stored):
    """A fitted binary learner, whose score is ``cos(v) @ coef[0] + sin(v) @ coef[1] + intercept``.

    Here ``v = directions.project((x - mean) / scale)``. Each parameter is also an attribute.

    Parameters
    ----------
    directions : Fastfood
        m directions, which include the kernel's scale.
    coef : (2, m) array
    intercept : float
    mean, scale : (p,) arrays
        MATLAB's ``Mu`` and ``Sigma``. A column whose scale is given as 0 is only centred.
    """

    directions: Fastfood
    coef: Floats
    intercept: float
    mean: Floats
    scale: Floats
    _amplitude: Floats
    _phase: Floats

    @np.errstate(all="ignore")
    def __init__(self, directions: Fastfood, coef: Any, intercept: Any, mean: Any, scale: Any) -> None:
        if not isinstance(directions, Fastfood):
            raise TypeError(f"directions must be a Fastfood, got {type(directions).__name__}")
        mean = parameter(mean, "mean")
        most = directions.first.shape[1]
        if mean.ndim != 1 or not 0 < len(mean) <= most:
            raise ValueError(f"mean must have an entry for each of 1 to {most} columns, got shape {mean.shape}")
        coef = shaped(coef, "coef", (2, directions.first.size))
        self._set(
            directions=directions,
            coef=coef,
            intercept=float(shaped(intercept, "intercept", ())),
            mean=mean,
            scale=divisors(scale, "scale", mean.shape),
            # A cosine and a sine of one angle add up to a single wave, which halves the dearest step.
            _amplitude=np.hypot(coef[0], coef[1]),
            _phase=np.arctan2(coef[1], coef[0]),
        )

    @np.errstate(all="ignore")
    def scores(self, X: Floats) -> Floats:
        """The (n,) scores of complete rows of numbers."""
        angles = self.directions.project((X - self.mean) / self.scale)
        angles -= self._phase
        waves = np.cos(angles, out=angles)
        scores: Floats = waves @ self._amplitude + self.intercept
        return scores


class FeatureBank(Bank):
    """B learners on random features. Each has directions of its own, so they share no work.

    Parameters
    ----------
    members : list of FeatureLearner
    encoding : Encoding
    """

    kind = "random-feature"
    members: tuple[FeatureLearner, ...]
    encoding: Encoding

    def __init__(self, members: Sequence[FeatureLearner], encoding: Encoding) -> None:
        members = tuple(members)
        width = checked_encoding(encoding).width
        if not members:
            raise ValueError("a bank needs at least one learner")
        for j, learner in enumerate(members):
            if not isinstance(learner, FeatureLearner):
                raise TypeError(f"members must each be a FeatureLearner, got {type(learner).__name__}")
            if len(learner.mean) != width:
                raise ValueError(f"learner {j} has {len(learner.mean)} columns, and the predictors make {width}")
        self._set(
            members=members,
            encoding=encoding,
            n_learners=len(members),
            n_predictors=len(encoding.levels),
            needs_table=encoding.needs_table,
        )

    def learners(self) -> tuple[FeatureLearner, ...]:
        return self.members

    def coded_predictors(self, names: Sequence[Any]) -> tuple[str, ...]:
        return self.encoding.names(names)

    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        n_directions = [learner.coef.shape[1] for learner in self.members]
        return block_rows(max(width, *n_directions, sum(n_directions) / _LEARNERS_A_BLOCK))

    def scores(self, table: Table, point: int, score_type: str | None) -> Floats:
        coded, incomplete = self.encoding.encode(table)
        dense = coded.toarray() if is_sparse(coded) else coded
        scores = np.column_stack([learner.scores(dense) for learner in self.members])
        refuse_overflow(scores, self.kind)
        if incomplete is not None:
            scores[incomplete] = np.nan
        return scores
