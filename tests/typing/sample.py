"""Calling code for ``mypy --strict``. A line with an ignore must fail, since strict mode reports unused ignores."""

from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import ecocloss as ec
from ecocloss.sklearn import ECOCClassifier, loss_scorer
from ecocloss.typing import BinaryLoss, Floats, Integers

X, y = ec.datasets.load_iris()
train, test = ec.holdout(y, 0.3, rng=np.random.RandomState(1))
coding = ec.coding_matrix(3, "denserandom", n_learners=3, rng=0)
rule: BinaryLoss = "logit"

model = ec.fit_ecoc(X[train], y[train], learner=ec.LinearSVM(standardize=True), coding=coding, prior="uniform")
scores = assert_type(model.binary_scores(X), Floats)
error: float = round(model.loss(X[test], y[test], binary_loss=rule, prior=[1, 2, 3], top=2), 4)
path = ec.fit_ecoc(X, y, learner=ec.LinearLogistic(lambdas=[1, 0.1]))
path.select(path.loss(X, y, loss_fun="logloss").argmin())
assert_type(model.top_k(X, 2), tuple[NDArray[Any], Floats])
learner = model.learners[0]
assert isinstance(learner, ec.LinearLearner)
assert_type(learner.coef, Floats)

bayes = ec.fit_naive_bayes(X, y, distribution={3: "kernel"}, bandwidth="matlab", support=(0, 9), cost=1 - np.eye(3))
assert_type(bayes.loss(X, y, loss_fun=lambda C, S, W, cost: float(W @ S[C])), float)
density = bayes.densities[0]
assert isinstance(density, ec.NormalDensity)
assert_type(density.mean, Floats)

cv = ec.cross_validate(ec.fit_ecoc, X, y, folds=3, learner=ec.KernelSVM(kernel="polynomial"))
assert_type(cv.models[0], ec.ECOCModel)
assert_type(cv.fold_losses(), Floats)

rows = assert_type(cv.row_losses(), ec.RowLosses)
low, high = rows.interval(0.9)
comparison = assert_type(
    ec.compare(rows, ec.row_losses(y, ec.classify(cv.scores(), classes=cv.classes))), ec.Comparison
)
error = round(comparison.p_value, 3)
assert_type(ec.class_metrics(cv.confusion_matrix())["recall"], NDArray[Any])

decoder = ec.Decoder([[1, 1, 0], [-1, 0, 1], [0, -1, -1]], decoding="allwein")
assert_type(decoder.decode(scores), Integers)
assert_type(decoder.compiled.address, int)
error = round(ec.ecoc_loss(y, scores, decoder, loss_fun="classifcost"), 4)
assert_type(ec.LossAccumulator([0, 1]).update([0], [[1, 0]]).result(), float)
assert_type(ECOCClassifier().fit(X, y).model_, ec.ECOCModel)


def misspelt() -> None:
    ec.coding_matrix(3, "onevone")  # type: ignore[arg-type]
    ec.decode(scores, coding, binary_loss="hindge")  # type: ignore[arg-type]
    ec.neg_loss(scores, coding, decoding="weighted")  # type: ignore[arg-type]
    ec.top_k(scores, coding, 2, score_type="proba")  # type: ignore[arg-type]
    ec.classification_loss(y, scores, loss_fun="error")  # type: ignore[arg-type]
    ec.classification_loss(y, scores, prior="uniforn")  # type: ignore[arg-type]
    ec.fit_ecoc(X, y, coding="ovo")  # type: ignore[arg-type]
    ec.fit_ecoc(X, y, missing="drop")  # type: ignore[arg-type]
    ec.fit_ecoc(X, y, learner="svm")  # type: ignore[arg-type]
    ec.fit_naive_bayes(X, y, distribution="gaussian")  # type: ignore[arg-type]
    ec.fit_naive_bayes(X, y, bandwidth="scott")  # type: ignore[arg-type]
    ec.KernelSVM(kernel="radial")  # type: ignore[arg-type]
    ec.cross_validate(ec.fit_ecoc, X, y, coding="ovo")  # type: ignore[arg-type]
    ec.cross_validate(ec.fit_ecoc, X, y, lerner=None)  # type: ignore[call-arg]
    ec.ecoc_loss(y, scores, coding, loss_fun="logloss")  # type: ignore[arg-type]
    model.loss(X, y, loss_fun="hinge")  # type: ignore[arg-type]
    model.predict(X, observations_in="cols")  # type: ignore[arg-type]
    loss_scorer("accuracy")  # type: ignore[arg-type]
    ECOCClassifier(missing="drop")  # type: ignore[arg-type]
