"""Test error of each design, decoding and binary loss: ``python -m benchmarks.study [table.csv]``.

The file has a header row and the label last. Without one, the data is scikit-learn's digits.
"""

import sys

import pandas as pd
from sklearn.datasets import load_digits

import ecocloss as ec

DESIGNS = ("onevsone", "onevsall", "ordinal", "denserandom", "sparserandom")
DECODINGS = ("lossweighted", "lossbased", "allwein")
BINARY_LOSSES = ("hinge", "exponential", "binodeviance", "logit", "linear", "hamming")


def study(table: pd.DataFrame) -> pd.DataFrame:
    label = table.columns[-1]
    train, test = (table.iloc[rows] for rows in ec.holdout(table[label], 0.3, rng=0))
    errors = {}
    for design in DESIGNS:
        model = ec.fit_ecoc(train, label, learner=ec.LinearSVM(standardize=True), coding=design, rng=0)
        scores = model.binary_scores(test)
        for decoding in DECODINGS:
            errors[design, decoding] = {
                loss: ec.ecoc_loss(
                    test[label], scores, model.coding, binary_loss=loss, decoding=decoding, classes=model.classes
                )
                for loss in BINARY_LOSSES
            }
    return pd.DataFrame(errors).T


if __name__ == "__main__":
    data = pd.read_csv(sys.argv[1]) if len(sys.argv) > 1 else load_digits(as_frame=True).frame
    print(study(data).to_string(float_format="%.4f"))
