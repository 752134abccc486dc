"""Test error of each design, decoding and binary loss: ``python -m benchmarks.study [table.csv label]``.

The file is comma-separated, with one header row. Without a file, the data is digits.
"""

import sys

import pandas as pd
from sklearn.datasets import load_digits

import ecocloss as ec

DESIGNS = ("onevsone", "onevsall", "ordinal", "denserandom", "sparserandom")
DECODINGS = ("lossweighted", "lossbased", "allwein")
BINARY_LOSSES = ("hinge", "exponential", "binodeviance", "logit", "linear", "hamming")


def study(table: pd.DataFrame, label: str) -> pd.DataFrame:
    train, test = (table.iloc[rows] for rows in ec.holdout(table[label], 0.3, rng=0))
    errors, learner = {}, ec.LinearSVM(standardize=True)
    classes = None  # the first fit checks the labels, and its order is then stated, as the ordinal code needs
    for design in DESIGNS:
        model = ec.fit_ecoc(train, label, learner=learner, coding=design, classes=classes, rng=0)
        scored, classes = (test[label], model.binary_scores(test), model.coding), model.classes
        for decoding in DECODINGS:
            errors[design, decoding] = {
                loss: ec.ecoc_loss(*scored, binary_loss=loss, decoding=decoding, score_type="decision", classes=classes)
                for loss in BINARY_LOSSES
            }
    return pd.DataFrame(errors).T


if __name__ == "__main__":
    if len(sys.argv) not in (1, 3):
        sys.exit(__doc__)
    data, label = (
        (pd.read_csv(sys.argv[1]), sys.argv[2]) if sys.argv[1:] else (load_digits(as_frame=True).frame, "target")
    )
    if label not in data:
        sys.exit(f"the file has no column {label!r}; it has {list(data)}")
    print(f"{len(data)} rows; {data[label].nunique()} classes in column {label!r}")
    print(study(data, label).to_string(float_format="%.4f"))
