"""The labels and the posteriors of an adopted estimator."""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from .. import _kernels
from .._decoding.plan import Plan
from .._decoding.rule import Rule
from .._evaluation.scores import Derived, Scores
from .._inputs.arrays import Array
from .._inputs.checks import flag, option
from .._inputs.columns import as_column
from .._inputs.frames import column_names
from .._inputs.labels import as_classes
from .._inputs.tables import Table, take_rows
from .._models.learners.bank import Adopted
from .._stored import HoldsEstimators, Stored
from ..typing import Floats, Integers
from .conventions import recorded_names
from .fast_scores import EPSILON, FastScores, clear_leaders
from .learner_scores import result_of
from .native_input import input_for, private_copy

_RULES = ("largest", "nearest", "votes", "confidence")


class LabelRule(Stored, HoldsEstimators):
    """An adopted estimator, and how its results follow from the binary scores.

    Attributes
    ----------
    estimator
        A fitted classifier. It decides the rows where rounding could change the outcome of the rule.
    rule : str or None
        The ``"largest"`` score, the ``"nearest"`` code word, the most ``"votes"``, or ``"confidence"``: the most
        votes, with a tie going to the largest sum of scores. With None, the estimator decides every row.
    own_posteriors : bool
        Whether the model's posteriors are those of the estimator's ``predict_proba``.
    """

    estimator: Any
    rule: str | None
    own_posteriors: bool

    def __init__(self, estimator: Any, rule: str | None, own_posteriors: bool = False) -> None:
        if not (hasattr(estimator, "predict") and hasattr(estimator, "classes_")):
            raise TypeError(f"estimator must be a fitted classifier, got {estimator!r}")
        if flag(own_posteriors, "own_posteriors") and not hasattr(estimator, "predict_proba"):
            raise TypeError(f"own_posteriors needs an estimator with predict_proba, got {estimator!r}")
        self._set(
            estimator=estimator,
            rule=None if rule is None else option(rule, "rule", _RULES, " or None"),
            own_posteriors=bool(own_posteriors),
        )


class AdoptedEstimator(Adopted):
    """An estimator's results. Its labels come from the `fast` scores of its learners, wherever those settle them."""

    def __init__(self, label_rule: LabelRule, n_learners: int, fast: FastScores | None) -> None:
        self.estimator = label_rule.estimator
        self.rule = label_rule.rule
        self.has_probabilities = label_rule.own_posteriors
        self.classes = as_classes(self.estimator.classes_)
        self.fast = None if self.rule is None else fast

        K = len(self.classes)
        n_pairs = K * (K - 1) // 2
        needed = {"largest": K, "votes": n_pairs, "confidence": n_pairs}.get(self.rule or "", n_learners)
        if n_learners != needed:
            raise ValueError(f"the rule {self.rule!r} needs {needed} learners for {K} classes, got {n_learners}")

    def with_its_labels(self, neg_losses: Scores, transformed: Callable[[Table], Table], plan: Plan) -> Scores:
        return _WithItsLabels(neg_losses, self, transformed, plan)

    def posteriors(self, like: Scores, transformed: Callable[[Table], Table]) -> Scores:
        return _ItsPosteriors(like, self, transformed)

    def names_in(self, X: Any, names: Sequence[Hashable]) -> list[Hashable]:
        """A booster may know the column "col a" only as "col_a"."""
        present = set(column_names(X) or ())
        others = {_as_a_word(name): name for name in present.difference(names)}
        return [name if name in present else others.get(_as_a_word(name), name) for name in names]

    @np.errstate(all="ignore")
    def predict(self, plan: Plan, table: Table) -> Integers:
        if len(plan.coding) != len(self.classes):
            raise ValueError(f"coding has {len(plan.coding)} rows, and the estimator has {len(self.classes)} classes")
        scores = self.fast.scores(table) if self.fast else None
        if self.fast is None or scores is None:
            return self._own_labels(self._input(table))
        chosen = self._by_rule(plan, scores, self.fast.error_bound(table))
        close = chosen < 0
        if close.any():
            chosen[close] = self._own_labels(take_rows(self._input(table), np.flatnonzero(close)))
        return chosen

    def predict_proba(self, table: Table) -> Floats:
        X = private_copy(self._input(table))
        return result_of(self.estimator, "predict_proba", X, (X.shape[0], len(self.classes))).astype(np.float64)

    def _input(self, table: Table) -> Any:
        return input_for(self.estimator, table, recorded_names(self.estimator))

    def _own_labels(self, X: Any) -> Integers:
        labels = as_column(self.estimator.predict(private_copy(X)), "the estimator's prediction")
        return self.classes.encode(labels)

    def _by_rule(self, plan: Plan, scores: Floats, error: Floats) -> Integers:
        """Each row's class; negative if an `error` of that size in its scores could change it."""
        if self.rule == "largest":
            return clear_leaders(scores.T, gap=2 * error[:, 0])
        if self.rule == "nearest":
            return _nearest(plan, scores, error)
        chosen = np.empty(len(scores), np.intp)
        _kernels.vector.most_votes(scores, plan.pairs, len(plan.coding), error, self.rule == "confidence", chosen)
        return chosen


class _OfEstimator(Derived):
    def __init__(self, inner: Scores, estimator: AdoptedEstimator, transformed: Callable[[Table], Table]) -> None:
        super().__init__(inner)
        self.estimator = estimator
        self.transformed = transformed


class _ItsPosteriors(_OfEstimator):
    def values(self, block: Table, out: Floats | None = None) -> Floats:
        return self.estimator.predict_proba(self.transformed(block))


class _WithItsLabels(_OfEstimator):
    need_an_answer = True

    def __init__(
        self, inner: Scores, estimator: AdoptedEstimator, transformed: Callable[[Table], Table], plan: Plan
    ) -> None:
        super().__init__(inner, estimator, transformed)
        self.plan = plan

    def best(self, block: Table) -> Integers:
        return self.estimator.predict(self.plan, self.transformed(block))

    def ranking(self, block: Table) -> Array:
        values = self.values(block)
        chosen = self.best(block)
        self.answer(block, chosen)
        values[np.arange(len(values)), chosen] = np.inf
        return values


def _as_a_word(name: Hashable) -> str:
    return re.sub(r"\W", "_", str(name))


def _nearest(plan: Plan, scores: Floats, error: Floats) -> Integers:
    """All the code words have one length, so the nearest is the one of least linear loss."""
    neg_losses = np.empty((len(scores), len(plan.coding)))
    plan.kernel.decode(Rule("linear").numbers, scores, neg_losses, None)
    # scikit-learn expands each squared distance, and so rounds terms as large as this size squared.
    size = 1 + np.einsum("ij->i", np.abs(scores))
    rounding = 8 * EPSILON * size**2
    return clear_leaders(neg_losses.T, gap=2 * error[:, 0] + scores.shape[1] * rounding)
