"""Opening what earlier releases stored, where a class has since changed its name or its parameters.

A class that only gained parameters needs nothing here, as long as their defaults give the earlier behaviour.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._decoding.coding import coding_matrix
from ._decoding.decoder import Decoder
from ._inputs.tables import Table
from ._inputs.weights import shares
from ._sklearn.adopted_ecoc import LabelRule
from ._sklearn.conventions import is_libsvm
from ._sklearn.external_bank import ExternalBank
from ._sklearn.learner_scores import natural_factor
from ._stored import MIGRATIONS, replaced, restore
from ._validation.cross_validated import CrossValidated
from .typing import Integers, ScoreType


class _OneVsRest1:
    """Stands in for a one-vs-rest estimator, of which format 1 kept only the learners."""

    def __init__(self, bank: ExternalBank) -> None:
        self.bank = bank
        self.classes_ = np.arange(max(bank.n_learners, 2))
        self.feature_names_in_ = bank.names
        self.score_type: ScoreType = "decision" if "decision" in bank.score_types else "probability"
        self.decoder = Decoder(
            coding_matrix(len(self.classes_), "onevsall"),
            binary_loss="linear" if self.score_type == "decision" else "quadratic",
            score_type=self.score_type,
        )

    def predict(self, X: Any) -> Integers:
        return self.decoder.decode(self.bank.scores(Table(X, documents=True), 0, self.score_type))

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, ("OneVsRest", 1, {"bank": self.bank})


def _as_one_vs_rest(bank: ExternalBank) -> ExternalBank:
    return replaced(bank, label_rule=LabelRule(_OneVsRest1(bank), rule=None))


def _outside_bank_1(*, estimators: Sequence[Any], one_vs_rest: bool, **same: Any) -> ExternalBank:
    """Format 1 left an SVM's scores to libsvm, and did not undo AdaBoost's scaling."""
    factors = [natural_factor(each, additive=False) for each in estimators]
    bank = ExternalBank(estimators, factors=factors, verbatim=is_libsvm(estimators[0]), **same)
    return _as_one_vs_rest(bank) if one_vs_rest else bank


def _outside_bank_2(*, referee: dict[str, Any] | None, **same: Any) -> ExternalBank:
    if referee is None:
        return ExternalBank(**same)
    if referee["estimator"] is None:  # it was opened from format 1, and stored again
        return _as_one_vs_rest(ExternalBank(**same))
    return ExternalBank(label_rule=LabelRule(**referee), **same)


def _cross_validated_3(**same: Any) -> CrossValidated[Any]:
    """Up to format 3 it was not kept where the prior and the folds came from, but their values mostly show it."""
    cv: CrossValidated[Any] = CrossValidated(**same)
    labelled = cv.truth >= 0
    truth = cv.truth[labelled]
    weights = None if cv.weights is None else shares(cv.weights[labelled])
    totals = np.bincount(truth, weights, len(cv.classes))
    is_empirical = np.allclose(totals / totals.sum(), cv.prior, rtol=1e-9, atol=0)

    # A number of folds deals each class out evenly.
    sizes = np.zeros((len(cv.classes), len(cv.models)), np.intp)
    np.add.at(sizes, (truth, cv.folds[labelled]), 1)
    were_dealt = np.ptp(sizes, axis=1).max() <= 1
    return replaced(cv, prior_is_stated=not is_empirical, folds_are_groups=not were_dealt)


MIGRATIONS.update({("CrossValidated", version): _cross_validated_3 for version in (1, 2, 3)})
MIGRATIONS["OneVsRest", 1] = _OneVsRest1
MIGRATIONS["OutsideBank", 1] = _outside_bank_1
MIGRATIONS["OutsideBank", 2] = _outside_bank_2
MIGRATIONS["Referee", 2] = dict  # its bank makes a LabelRule of it
