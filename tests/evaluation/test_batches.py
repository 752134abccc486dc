"""A Decoder in place of a coding matrix, for batch after batch."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import ecocloss as ec
from ecocloss._decoding.plan import Plan

RNG = np.random.default_rng(0)
CODING = ec.coding_matrix(4)
Y, SCORES, W = RNG.integers(4, size=60), RNG.normal(size=(60, 6)), RNG.random(60)


@pytest.mark.parametrize("options", [{}, {"top": 2}, {"loss_fun": "classifcost", "cost": RNG.random((4, 4))}])
def test_it_gives_the_loss_of_its_code_and_plans_nothing(options, monkeypatch):
    rule, options = {"binary_loss": "logit", "decoding": "lossbased"}, options | {"prior": "uniform"}
    expected = ec.ecoc_loss(Y, SCORES, CODING, sample_weight=W, **rule, **options)
    decoder = ec.Decoder(CODING, **rule)
    first = ec.LossAccumulator(range(4), decoder=decoder, **options).update(Y[:20], SCORES[:20], W[:20])
    stored = pickle.loads(pickle.dumps(first))
    monkeypatch.delattr(Plan, "__init__")
    assert ec.ecoc_loss(Y, SCORES, decoder, sample_weight=W, **options) == expected
    second = ec.LossAccumulator(range(4), decoder=decoder, **options).update(Y[20:], SCORES[20:], W[20:])
    assert stored.merge(second.update([], [])).result() == pytest.approx(expected)


def test_it_keeps_the_names_of_the_rows():
    frame, y = pd.DataFrame(CODING, index=list("dbca")), np.array(list("dbca"))[Y]
    decoder = pickle.loads(pickle.dumps(ec.Decoder(frame)))
    assert ec.ecoc_loss(y, SCORES, decoder) == ec.ecoc_loss(y, SCORES, frame) == ec.ecoc_loss(Y, SCORES, CODING)
    with pytest.raises(ValueError, match="order of the decoder's rows"):
        ec.ecoc_loss(y, SCORES, decoder, classes=list("abcd"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda decoder: ec.ecoc_loss(Y, SCORES, decoder, binary_loss="logit"), "has its own"),
        (lambda decoder: ec.LossAccumulator(range(3), decoder=decoder), "must list 4 labels"),
        (lambda decoder: ec.LossAccumulator(range(4), decoder=CODING), "must be a Decoder"),
        (lambda decoder: ec.LossAccumulator(range(4), decoder=decoder, loss_fun="hinge"), "binary_loss="),
        (
            lambda decoder: ec.LossAccumulator(range(4), decoder=decoder).update(Y, W[:, None] + 0 * SCORES),
            "score_type",
        ),
        (lambda decoder: ec.LossAccumulator(range(4), decoder=decoder).merge(ec.LossAccumulator(range(4))), "decoder"),
        (lambda decoder: ec.LossAccumulator(range(4)).__setstate__(np.ones(4)), "sums must have shape"),
        (lambda decoder: ec.LossAccumulator(range(4)).__setstate__(-np.ones((4, 4))), "positive scale"),
    ],
)
def test_what_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(ec.Decoder(CODING))


@pytest.mark.parametrize(
    "classes", [range(5000, 0, -2), RNG.permutation(2500).tolist(), RNG.permutation(2500).astype("U4")]
)
def test_many_classes_are_found_in_a_batch_and_in_many_rows(classes):
    listed = np.array(classes).tolist()
    numbers = RNG.integers(2500, size=20)
    y, scores = [listed[k] for k in numbers], np.eye(2500, dtype=np.float32)[np.r_[numbers[:15], 0, 0, 0, 0, 0]]
    assert ec.classification_loss(y, scores, classes=classes) == 0.25
    assert ec.classification_loss(listed, listed[::-1], classes=classes) == 1
    assert ec.classification_loss([*y[:15], None, *y[16:]], scores, classes=classes) == pytest.approx(4 / 19)
    for stranger in (7777, "12345", 2**63 + 2, 2.5):
        with pytest.raises(ValueError, match=r"row 19: .* not in classes"):
            ec.classification_loss([*y[:19], stranger], scores, classes=classes)
    with pytest.raises(ValueError, match="distinct"):
        ec.classification_loss(y, scores, classes=np.r_[listed[:-1], listed[:1]])


def test_a_batch_among_100000_classes_takes_under_10_megabytes():
    K = 100_000
    decoder = ec.Decoder(RNG.choice(np.int8([-1, 1]), (K, 64)))
    y = RNG.integers(K, size=256)
    scores = 1.0 * decoder.coding[y]
    total = ec.LossAccumulator(range(K), decoder=decoder)
    tracemalloc.start()
    losses = [ec.ecoc_loss(y, scores, decoder, classes=range(K)), total.update(y, scores).result()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert losses == [0, 0]
    assert peak < 10e6
