"""Published figures and real data, read in place from the folder that ECOCLOSS_TEST_DATA names."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

FOLDER = os.environ.get("ECOCLOSS_TEST_DATA")
REASON = "set ECOCLOSS_TEST_DATA to the folder that holds data/ and reference/"
TRAINING_ROWS = {"letter": 16_000, "pendigits": 7494, "vowel": 528}


def cases(name):
    if not FOLDER:
        return [pytest.param(None, marks=pytest.mark.skip(reason=REASON))]
    return [pytest.param(case, id=case["id"]) for case in json.loads(Path(FOLDER, "reference", name).read_text())]


def table(name):
    if not FOLDER:
        pytest.skip(REASON)
    frame = pd.read_csv(Path(FOLDER, "data", f"{name}.csv"), keep_default_na=False, na_values=[""])
    return frame.iloc[:, 3:] if name == "vowel" else frame.rename(columns={"species": "label"})


def split(name):
    """The usual training and test tables; the whole table twice where there is no usual split."""
    if name == "adult":
        return table("adult_train"), table("adult_test")
    frame, rows = table(name), TRAINING_ROWS.get(name)
    return (frame[:rows], frame[rows:]) if rows else (frame, frame)
