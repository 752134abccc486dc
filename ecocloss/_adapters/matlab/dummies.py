"""The 0/1 columns that an SVM makes of its categorical predictors."""

import numpy as np

from ..._inputs.arrays import Array
from ..._models.learners.encoding import Encoding
from .columns import Columns
from .values import Value


def shared_levels(learners: list[Value], columns: Columns) -> dict[int, Array]:
    """The levels of each categorical predictor, in the order of their columns."""
    columns.check_others_numeric()
    _check_not_ordinal(columns)
    first, *others = (_levels(learner, columns) for learner in learners)
    for learner, levels in zip(learners[1:], others):
        for j in first:
            if levels[j].tolist() != first[j].tolist():
                raise learner.unsupported(f"saw other levels of categorical predictor {j + 1} than the first learner")
    return first


def _levels(learner: Value, columns: Columns) -> dict[int, Array]:
    own = Columns(learner)
    columns.check_same(own)
    own.check_others_numeric()
    _check_not_ordinal(own)
    if not own.categorical:
        return {}
    if not learner.kind.endswith("SVM"):
        raise own.summary["CategoricalPredictors"].unsupported(f"is set in a {learner.kind}")
    coding = learner.get("CategoricalVariableCoding")
    if not coding.empty and coding.text() != "dummy":
        raise coding.unsupported("is not dummy")
    if own.summary.get("ReferenceLevels").any():
        raise own.summary["ReferenceLevels"].unsupported("leaves out the columns of some levels")
    levels = {}
    for j in own.categorical:
        values = own.range_of(j)
        if values.empty:
            raise values.error(f"has no levels for predictor {j + 1}, which is one of the CategoricalPredictors")
        levels[j] = values.labels() if own.from_table else columns.levels(j, values)
    return levels


def _check_not_ordinal(columns: Columns) -> None:
    marked = columns.summary.get("OrdinalPredictors")
    if marked.any():
        raise marked.unsupported("is set: MATLAB codes ordered categories in another way")


def encoding_of(levels: dict[int, Array], n_predictors: int) -> Encoding:
    """As in MATLAB, a row with a missing cell or an unseen level scores NaN."""
    by_predictor = [levels.get(j) for j in range(n_predictors)]
    return Encoding(by_predictor, np.zeros(n_predictors), omit=True, omit_unseen=bool(levels))


def check_layout(svm: Value, encoding: Encoding) -> None:
    """Refuse an SVM unless its own arrays show that each predictor's 0/1 columns stand where the predictor did."""
    impl = svm["Impl"]
    indicators = encoding.indicators
    standardised = not impl["Mu"].empty
    if standardised and (impl["Mu"].vector()[indicators].any() or (impl["Sigma"].vector()[indicators] != 1).any()):
        raise impl.unsupported("has a Mu other than 0 or a Sigma other than 1 where the levels' columns should be")

    vectors = impl.get("SupportVectors").numbers()
    if not vectors.size:
        come_first = indicators[: indicators.sum()].all()  # the one layout that is known from a real file
        if not (standardised or come_first):
            raise impl.unsupported("has no support vectors to show where the columns of CategoricalPredictors are")
        return
    vectors = impl["SupportVectors"].matrix(len(vectors), encoding.width)
    start = 0
    for j, levels in enumerate(encoding.levels):
        end = start + (1 if levels is None else len(levels))
        cells = vectors[:, start:end]
        if levels is not None and not (np.isin(cells, (0, 1)).all() and (cells.sum(axis=1) == 1).all()):
            raise impl["SupportVectors"].unsupported(
                f"has no 0/1 columns in the place of categorical predictor {j + 1}"
            )
        start = end
