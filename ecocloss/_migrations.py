"""Opening what earlier releases stored, where a class has since changed its name or its parameters.

A class that only gained parameters needs nothing here, as long as their defaults give the earlier behaviour.
"""

from collections.abc import Sequence
from typing import Any

from ._models.learners.external.adopted import LabelRule
from ._models.learners.external.bank import ExternalBank
from ._models.learners.external.conventions import natural_factor
from ._models.learners.external.fast_scores import is_libsvm
from ._stored import MIGRATIONS


def _outside_bank_1(*, estimators: Sequence[Any], one_vs_rest: bool, **same: Any) -> ExternalBank:
    """Format 1 kept only the learners of a one-vs-rest estimator, and left an SVM's scores to libsvm."""
    return ExternalBank(
        estimators,
        factors=[natural_factor(each, additive=False) for each in estimators],
        label_rule=LabelRule(None, "nearest") if one_vs_rest else None,
        verbatim=is_libsvm(estimators[0]),
        **same,
    )


def _outside_bank_2(*, referee: LabelRule | None, **same: Any) -> ExternalBank:
    return ExternalBank(label_rule=referee, **same)


MIGRATIONS["OutsideBank", 1] = _outside_bank_1
MIGRATIONS["OutsideBank", 2] = _outside_bank_2
MIGRATIONS["Referee", 2] = LabelRule
