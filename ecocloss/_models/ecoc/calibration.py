"""Platt's sigmoids and a softmax's temperature, fitted to scores of rows that the learners did not see."""

from typing import Any

import numpy as np

from ..._decoding.plan import Plan
from ..._decoding.rule import Rule
from ..._inputs.weights import shares
from ..._running.blocks import block_rows
from ...typing import Floats, Integers
from ..learners.linear.solvers import fit_sigmoid
from ..learners.problems import Problem, Trainer
from .posterior import softmax

_FOLDS = 5
TEMPERATURE_ROWS = 5000  # enough for one number, to about 2%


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


@np.errstate(all="ignore")
def fit_temperature(plan: Plan, probabilities: Floats, truth: Integers, v: Floats, absent: tuple[int, ...]) -> float:
    """The temperature of least cross-entropy for the softmax of the quadratic negated losses, with row weights v.

    As in Platt's method the targets are smoothed, by one row's worth, which keeps it above 0 if no row is wrong.
    """
    K, smoothing = len(plan.coding), 1 / (len(truth) + 2)
    size = block_rows(K, 1 << 21)

    def derivatives(sharpness: float) -> Floats:
        """The first two, by 1 / temperature."""
        total = np.zeros(2)
        for rows in (slice(start, start + size) for start in range(0, len(truth), size)):
            values = np.empty((len(truth[rows]), K))
            plan.kernel.decode(Rule("quadratic").numbers, probabilities[rows], values, None)
            values[:, absent] = np.nan
            p, known = values.copy(), ~np.isnan(values)
            softmax(p, 1 / sharpness)
            values = np.where(known, values - values[np.arange(len(values)), truth[rows], None], 0)
            mean = np.einsum("ik,ik->i", p, values)
            target = smoothing * values.sum(axis=1) / known.sum(axis=1)
            total += np.nan_to_num([mean - target, np.einsum("ik,ik,ik->i", p, values, values) - mean**2]) @ v[rows]
        return total

    low, high, sharpness = 1e-3, 1e7, float(plan.coding.shape[1])
    for _ in range(60):  # Newton's method, kept inside a shrinking bracket
        slope, curvature = derivatives(sharpness)
        low, high = (low, sharpness) if slope > 0 else (sharpness, high)
        step = sharpness - slope / curvature
        sharpness, before = step if low <= step <= high else (low * high) ** 0.5, sharpness
        if abs(sharpness / before - 1) < 1e-6:
            break
    return 1 / sharpness
