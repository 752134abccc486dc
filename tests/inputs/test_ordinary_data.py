"""No refusal catches a well-known data set."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import ecocloss as ec
from ecocloss._models.training import TrainingSet

import shared

both = pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
MOST_ROWS = 300


def check(fit, X, y, truth):
    """It fits, scores and cross-validates, and beats a constant guess where one class does not swamp the rest."""
    limit = max(1 - truth.value_counts(normalize=True).max(), 0.15)
    assert fit(X, y).loss(X, y) < limit
    assert ec.cross_validate(fit, X, y, folds=2, rng=0).loss() < limit


def check_as_frame_and_array(fit, frame, label):
    frame = frame.sample(min(len(frame), MOST_ROWS), random_state=0)
    predictors = frame.drop(columns=label)
    check(fit, frame, label, frame[label])
    check(fit, predictors.to_numpy(), frame[label].to_numpy(), frame[label])
    assert TrainingSet(predictors, frame[label].to_numpy()).table.names == list(predictors)


@both
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_scikit_learns_sets(fit, name):
    check_as_frame_and_array(fit, getattr(datasets, f"load_{name}")(as_frame=True).frame, "target")


SHARED = ["iris", "letter", "pendigits", "vowel", "soybean", "hypothyroid", "adult_train", "adult_test"]


@both
@pytest.mark.parametrize("name", SHARED)
def test_the_shared_sets(fit, name):
    check_as_frame_and_array(fit, shared.table(name), "label")


@pytest.mark.parametrize("name", [name for name in SHARED if name != "adult_test"])
def test_the_whole_of_each_shared_set_is_accepted(name):
    train, test = shared.split(name.removesuffix("_train"))
    assert ec.fit_naive_bayes(train, "label").loss(test) < 0.6


@pytest.mark.skipif(not shared.FOLDER, reason=shared.REASON)
def test_vowel_with_its_speakers():
    table = pd.read_csv(Path(shared.FOLDER, "data", "vowel.csv"))
    cv = ec.cross_validate(ec.fit_naive_bayes, table, "label", folds="Speaker_Number")
    assert cv.loss() < 0.6
    assert np.isin(["hid", "hId"], cv.models[0].classes).all()
    assert cv.models[0].predictors[:2] == ("Train_or_Test", "Sex")
