"""Test error of each design, decoding and binary loss: ``python -m benchmarks.study [table.csv [label]]``.

The file has one header row. The label is its last column unless named. Without a file, the data is digits.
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
    errors = {}
    for design in DESIGNS:
        model = ec.fit_ecoc(train, label, learner=ec.LinearSVM(standardize=True), coding=design, rng=0)
        scored = test[label], model.binary_scores(test), model.coding
        for decoding in DECODINGS:
            errors[design, decoding] = {
                loss: ec.ecoc_loss(*scored, binary_loss=loss, decoding=decoding, classes=model.classes)
                for loss in BINARY_LOSSES
            }
    return pd.DataFrame(errors).T


def read(path: str) -> pd.DataFrame:
    table = pd.read_csv(path, sep=None, engine="python").dropna(axis=1, how="all")
    for name, column in table.items():  # one stray word would make a numeric column categorical
        words = column[pd.to_numeric(column, errors="coerce").isna()].dropna()
        if 0 < len(words) < column.count() / 10:
            sys.exit(f"column {name!r} holds numbers, but row {words.index[0]} has {words.iloc[0]!r}; mend or blank it")
    return table


if __name__ == "__main__":
    data = read(sys.argv[1]) if len(sys.argv) > 1 else load_digits(as_frame=True).frame
    label = sys.argv[2] if len(sys.argv) > 2 else data.columns[-1]
    print(f"{len(data)} rows; {data[label].nunique()} classes in column {label!r}")
    print(study(data, label).to_string(float_format="%.4f"))
