"""From class scores to one class a row."""

import numpy as np

from .._inputs.arrays import Array
from .._inputs.checks import RowError
from .._kernels import NO_CLASS, UNDECIDED
from ..typing import Floats, Integers
from .probabilities import likeliest
from .scores import ClassScores, best_class
from .source import Block


def predicted(scores: ClassScores, block: Block) -> Integers:
    """The classes that `predict` gives."""
    return scores.best(block) if scores.cost is None else least_cost(scores, block, scores.cost)


@np.errstate(all="ignore")
def least_cost(scores: ClassScores, block: Block, cost: Floats | None, truth: Integers | None = None) -> Integers:
    """Each row's class of least expected cost. A NaN probability counts as 0 and is never chosen.

    If `truth` is given, only the rows that have a true class need hold probabilities.
    """
    # Under the default cost that is the likeliest class, and comparing the scores loses no tie to rounding.
    if cost is None and scores.normalised:
        return scores.best(block)
    values = scores.values(block)
    best = likeliest(values, scores.name, truth)
    if cost is None:
        return best

    missing = np.isnan(values)
    expected = cost.T @ (np.where(missing, 0, values) if missing.any() else values).T
    expected[missing.T] = np.nan
    # BLAS rounds a row differently in different batches, so costs that agree to rounding are a tie.
    tie = np.fmin.reduce(expected) * (1 + len(cost) * 2.0**-51)
    return best_class(-np.maximum(expected, tie).T)


def answered(
    chosen: Integers, fallback: int | None, counted: Array | bool = True, *, has_prior: bool = False
) -> Integers:
    """Give the rows without a class to `fallback`, in place. Any other such row that counts is an error.

    If the caller `has_prior`, it will give them to that prior's likeliest class itself.
    """
    if chosen[chosen.argmin()] >= 0:  # min() would take several times as long on one row
        return chosen
    if fallback is not None:
        chosen[chosen == NO_CLASS] = fallback
    unanswered = counted & (chosen == UNDECIDED if has_prior else chosen < 0)
    if not unanswered.any():
        return chosen
    row = int(unanswered.argmax())
    if chosen[row] == NO_CLASS:
        raise RowError(
            row,
            "every class's score is NaN; give prior= (to the model, if any) to choose the likeliest class, "
            "or leave the row out",
        )
    raise RowError(row, "no class can be chosen: overflow left none above -inf, or inf - inf arose")
