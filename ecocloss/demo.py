"""``python -m ecocloss.demo``: the examples of MATLAB's manual for ``loss``, on Fisher's iris data."""

from typing import Any

import numpy as np

import ecocloss as ec
from ecocloss.typing import Decoding, Mean


def least_class_loss(C: Any, S: Any, W: Any, cost: Any) -> Any:
    return (-S).min(axis=1).mean()


def show(what: str, value: Mean, note: str = "") -> None:
    print(f"  {what:<44}{value:.4f}  {note}".rstrip())


def main() -> None:
    X, y = ec.datasets.load_iris()
    print(f"ecocloss {ec.__version__}, {ec.kernel_build()} kernel")

    train, test = ec.holdout(y, 0.15, rng=np.random.RandomState(1))
    ecoc = ec.fit_ecoc(X[train], y[train], learner=ec.LinearSVM(standardize=True), prior="uniform")
    print(f"\n{ecoc}, on {len(test)} held-out rows")
    show("classification error", ecoc.loss(X[test], y[test]), "(manual: 0)")
    notes: dict[Decoding, str] = {"lossbased": "(manual: 0.0033)", "lossweighted": ""}
    for decoding, note in notes.items():
        value = ecoc.loss(X[test], y[test], loss_fun=least_class_loss, decoding=decoding)
        show(f"mean least class loss, {decoding}", value, note)

    print("\nIts binary scores for all 150 rows, through the pure functions")
    scores = ecoc.binary_scores(X)
    for binary_loss in ("hinge", "exponential", "hamming"):
        show(f"error with {binary_loss} decoding", ec.ecoc_loss(y, scores, ecoc.coding, binary_loss=binary_loss))

    train, test = ec.holdout(y, 0.30, rng=np.random.RandomState(5489))
    bayes = ec.fit_naive_bayes(X[train], y[train])
    print(f"\n{bayes}, on {len(test)} held-out rows")
    show("least expected cost", bayes.loss(X[test], y[test]), "(manual: 0.0444)")
    show("logit loss", bayes.loss(X[test], y[test], loss_fun="logit"), "(manual: 0.3359)")


if __name__ == "__main__":
    main()
