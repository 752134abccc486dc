"""A fitted model gives each row the same result, or the same refusal, alone and in any batch."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ecocloss as ec

from awkward import TABLES

RNG = np.random.default_rng(0)
TRAINING = pd.DataFrame(
    {
        "size": RNG.normal(size=90),
        "colour": RNG.choice(["red", "green", "light blue"], 90),
        "children": RNG.choice(["0", "1", "3+"], 90),
        "vowel": RNG.choice(["hid", "hId", "had"], 90),
        "ripe": RNG.random(90) < 0.5,
    }
)
MODELS = {fit.__name__: fit(TRAINING, np.arange(90) % 3) for fit in (ec.fit_ecoc, ec.fit_naive_bayes)}
CONTAINERS = TABLES | {
    "records": lambda frame: frame.to_dict("records"),
    "named tuples": lambda frame: list(frame.itertuples(index=False)),
    "a file": lambda frame: pd.read_csv(io.StringIO(frame.to_csv(index=False))),  # its types depend on the batch
}
ROWS = st.fixed_dictionaries(
    {
        "size": st.sampled_from([-1.5, 0.0, 2.0, 1e3, np.nan] * 4 + [np.inf]),
        "colour": st.sampled_from(["red", "Red", "GREEN", "light_blue", "mauve", "Mauve", None]),
        "children": st.sampled_from(["0", "1", "01", "2", "3+", "many", None]),
        "vowel": st.sampled_from(["hid", "hId", "HID", "Had", "hod"]),
        "ripe": st.sampled_from([0, 1] * 8 + [2]),
    }
)


def result(model, X):
    """The margins of the first class, or the refusal without its row."""
    try:
        return model.margin(X, [0] * len(model.predict(X)))
    except ValueError as error:
        return str(error).partition(": ")[2]


@pytest.mark.parametrize("fit", MODELS)
@pytest.mark.parametrize("kind", CONTAINERS)
@settings(max_examples=12)
@given(rows=st.lists(ROWS, min_size=2, max_size=4))
def test_alone_and_in_a_batch(fit, kind, rows):
    model = MODELS[fit]
    frame = pd.DataFrame(rows).astype({"colour": "string", "children": "string"})
    alone = [result(model, row) for row in rows]
    for i, expected in enumerate(alone):
        got = result(model, CONTAINERS[kind](frame[i : i + 1]))
        assert got == expected if isinstance(expected, str) else np.allclose(got, expected, rtol=0, atol=1e-9)

    together = result(model, CONTAINERS[kind](frame))
    refusals = [each for each in alone if isinstance(each, str)]
    if refusals:
        assert together in refusals
    else:
        assert_allclose(together, np.concatenate(alone), atol=1e-9)
