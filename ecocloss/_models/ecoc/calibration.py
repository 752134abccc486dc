"""Platt's sigmoid, fitted to scores of rows that the learner did not see."""

from typing import Any

import numpy as np

from ..._inputs.arrays import Floats
from ..._inputs.weights import shares
from .problems import Problem, Trainer
from .solvers import fit_sigmoid

_FOLDS = 5


def held_out_scores(trainer: Trainer, problem: Problem, fitted: Any) -> Floats:
    """Each row's score, (n,) or (L, n), from a learner like `fitted` that was trained on the other folds.

    The folds are dealt out side by side, from a fixed seed. A side of one or two rows has none to spare,
    so its rows stay in every fold's training set and keep their training scores.
    """
    rows, signs, v = problem
    scores = np.array(trainer.scores(fitted, rows), np.float64)
    folds = np.full(len(rows), -1)
    for side in (signs > 0, signs < 0):
        if side.sum() > 2:
            folds[side] = np.random.RandomState(0).permutation(side.sum()) % _FOLDS
    for fold in range(folds.max() + 1):
        seen = folds != fold
        learner = trainer.fit(Problem(rows[seen], signs[seen], shares(v[seen])), like=fitted)
        scores[..., ~seen] = trainer.scores(learner, rows[~seen])
    return scores


def calibrate(problem: Problem, scores: Floats) -> Floats:
    """Slope and offset, (2,) or (2, L). A learner no better than chance gets a flat sigmoid, never a reversed one."""

    def fit(f: Floats) -> tuple[float, float]:
        slope, offset = fit_sigmoid(f, problem.signs, problem.v)
        return (slope, offset) if slope >= 0 else fit_sigmoid(np.zeros_like(f), problem.signs, problem.v)

    return np.apply_along_axis(fit, -1, scores).T
