"""A saved file with any part changed gives a clear error, or an object that works without a crash."""

import contextlib
import faulthandler
import io
import json
import os
import pickle
import random
import tracemalloc
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

from ecocloss import load

import stored

FOLDER = Path(__file__).with_name("stored")
FIXTURES = {version: pickle.loads((FOLDER / f"format{version}_saved.pickle").read_bytes()) for version in (3, 4)}
TABLE, FIXTURE = FIXTURES[4]
ROUNDS = int(os.environ.get("ECOCLOSS_FUZZ_ROUNDS", 12))
ODD = [
    None,
    True,
    0,
    -1,
    1,
    2,
    7,
    2**31,
    10**12,
    2**70,
    0.5,
    1e308,
    {"float": "nan"},
    "",
    "hinge",
    [],
    [0],
    [[]],
    [-1, 99],
]
ODD += [{"tuple": []}, {"tuple": [10**9]}, {"dict": {"keys": [0], "values": [1]}}]


def places(node):
    """Each container in a description, with each of its keys."""
    keys = list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def change_description(description, rng):
    every = list(places(description["root"]))
    (node, key), (other, other_key) = rng.choice(every), rng.choice(every)
    match rng.choice(["replace", "replace", "drop", "swap"]):
        case "replace":
            node[key] = json.loads(json.dumps(rng.choice(ODD)))
        case "drop":
            del node[key]
        case "swap":
            node[key], other[other_key] = json.loads(json.dumps([other[other_key], node[key]]))


def changed_array(array, rng):
    def with_a_cell(value):
        cells = array.astype(np.result_type(array, np.asarray(value)))
        cells.flat[rng.randrange(cells.size)] = value
        return cells

    changes = [lambda: array.T, lambda: array.ravel(), lambda: array[None], lambda: array.astype(str)]
    if array.ndim:
        changes += [lambda: array[1:], lambda: array[..., 1:], lambda: array[:0], lambda: array[::-1]]
        changes += [lambda: np.concatenate([array, array], axis=rng.choice([0, -1]))]
    if array.dtype.kind in "iuf" and array.size:
        changes += [lambda: array * 0, lambda: -array, lambda: array.astype(rng.choice(["?", "i1", "f2", ">f8"]))]
        changes += [lambda: with_a_cell(rng.choice([-1, 0, 255, 10**9, 2**62, np.nan, np.inf, 1e308, 5e-324]))] * 6
    return rng.choice(changes)()


def damaged(content, rng):
    with zipfile.ZipFile(io.BytesIO(content)) as file:
        entries = {name: file.read(name) for name in file.namelist()}
    description = json.loads(entries.pop("description.json"))
    what = rng.choice(["description"] * 4 + ["array"] * 5 + ["entries"]) if entries else "description"
    if what == "description":
        change_description(description, rng)
    elif what == "array":
        name, array = rng.choice(list(entries)), io.BytesIO()
        np.save(array, changed_array(np.load(io.BytesIO(entries[name])), rng))
        entries[name] = array.getvalue()
    else:
        first, second = rng.choices(list(entries), k=2)
        entries[first], entries[second] = entries[second], entries[first]
        if first == second:
            del entries[first]
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as file:
        for name, data in (entries | {"description.json": json.dumps(description)}).items():
            file.writestr(name, data)
    return result.getvalue()


@contextlib.contextmanager
def within_caps():
    """Each file is a few kilobytes. The deadline is only there to turn a hang into a traceback."""
    faulthandler.dump_traceback_later(300, exit=True, file=2)
    tracemalloc.start()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
        faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize(
    ("version", "name"), [(version, name) for version in FIXTURES for name in FIXTURES[version][1]]
)
def test_changed_entries_fields_and_shapes(version, name):
    table, fixture = FIXTURES[version]
    rng, refused = random.Random(name), 0
    with within_caps():
        for _ in range(ROUNDS):
            try:
                thing = load(io.BytesIO(damaged(fixture[name][0], rng)))
            except ValueError:
                refused += 1
                continue
            with contextlib.suppress(ValueError, TypeError):
                stored.all_results(thing, table)
    assert refused


def test_changed_and_missing_bytes():
    rng, content = random.Random(0), FIXTURE["ecoc"][0]
    expected = stored.all_results(load(io.BytesIO(content)), TABLE)
    with within_caps():
        for _ in range(10 * ROUNDS):
            place = rng.randrange(len(content))
            flipped = content[:place] + bytes([content[place] ^ rng.randrange(1, 256)]) + content[place + 1 :]
            with pytest.raises(ValueError, match="cannot load"):
                load(io.BytesIO(content[:place]))
            try:
                thing = load(io.BytesIO(flipped))
            except ValueError:
                continue
            np.testing.assert_equal(stored.all_results(thing, TABLE), expected)  # it was a date, or the like
