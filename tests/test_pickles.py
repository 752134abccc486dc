"""Stored objects open later, from public parameters alone."""

import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

import ecocloss as ec
from ecocloss import _stored

from awkward import mixed_frame

TABLE = mixed_frame(30).to_dict("list")


def one_of_each():
    """What a file in stored/ holds, beside `results` of it and its table."""
    counts = {name: TABLE[name] for name in ("count", "weight", "fruit")}
    path = ec.LinearSVM(lambdas=[1, 0.1], standardize=True)
    return {
        "decoder": ec.Decoder(ec.coding_matrix(3), binary_loss="logit", decoding="allwein"),
        "accumulator": ec.LossAccumulator([0, 1], prior=[1, 3]).update([0, 1, 1], np.eye(2)[[0, 1, 0]]),
        "learner": path,
        "ecoc": ec.fit_ecoc(TABLE, "fruit", learner=path, fit_posterior=True, cost=2 - 2 * np.eye(3)),
        "bayes": ec.fit_naive_bayes(TABLE, "fruit", distribution={"weight": "kernel"}, support={"weight": (0, 2)}),
        "tokens": ec.fit_naive_bayes(counts, "fruit", distribution="mn", prior=[1, 2, 4]),
    }


def results(objects, table):
    models = [objects[name] for name in ("ecoc", "bayes", "tokens")]
    return [
        objects["decoder"].neg_loss([[1, -2, 3]]),
        objects["accumulator"].result(),
        objects["learner"].lambdas,
        *(model.margin(table) for model in models),
        *(model.loss(table, loss_fun="classifcost") for model in models),
    ]


def test_a_round_trip_keeps_every_bit(iris):
    objects = one_of_each()
    for before, after in zip(results(objects, TABLE), results(pickle.loads(pickle.dumps(objects)), TABLE)):
        assert_array_equal(after, before)
    adopted = ec.from_sklearn(SVC().fit(*iris))
    assert_array_equal(pickle.loads(pickle.dumps(adopted)).neg_loss(iris[0]), adopted.neg_loss(iris[0]))


def test_a_pickle_names_nothing_private_but_restore():
    words = {word for _, word, _ in pickletools.genops(pickle.dumps(one_of_each())) if isinstance(word, str)}
    assert {word for word in words if "ecocloss" in word} == {"ecocloss._stored"}
    assert {word for word in words if word.startswith("_")} <= {"_reconstruct", "_frombuffer"}  # NumPy's


@pytest.mark.parametrize("version", range(1, _stored.FORMAT + 1))
def test_every_format_still_opens(version):
    objects, table, expected = pickle.loads(
        Path(__file__).with_name("stored").joinpath(f"format{version}.pickle").read_bytes()
    )
    for got, stored in zip(results(objects, table), expected, strict=True):
        assert_allclose(got, stored, atol=1e-12)


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(ValueError, match="upgrade"):
        _stored.restore("Decoder", _stored.FORMAT + 1, {})
