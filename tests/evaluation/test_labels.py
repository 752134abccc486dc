"""Predicted labels in place of class scores, and labels from scores."""

import enum
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import ecocloss as ec

RNG = np.random.default_rng(0)
TRUE = RNG.integers(3, size=200)
GUESS = np.where(RNG.random(200) < 0.7, TRUE, RNG.integers(4, size=200))  # one class is only ever predicted
W = RNG.random(200)
NAMES = np.array(["ant", "bee", "cat", "dog"])
Animal = enum.Enum("Animal", NAMES.tolist())
FORMS = {
    "integers": lambda k: k,
    "narrow integers": lambda k: (k - 2).astype(np.int8),
    "text": lambda k: NAMES[k],
    "bytes": lambda k: NAMES[k].astype("S"),
    "list": lambda k: NAMES[k].tolist(),
    "tuple": lambda k: tuple(k.tolist()),
    "column": lambda k: k[:, None],
    "nested list": lambda k: k[:, None].tolist(),
    "enum": lambda k: [list(Animal)[each] for each in k],
    "masked": np.ma.array,
    "series": lambda k: pd.Series(NAMES[k], index=RNG.permutation(len(k))),
    "nullable": lambda k: pd.array(k, dtype="Int64"),
    "categorical": lambda k: pd.Categorical(NAMES[k]),
    "frame": lambda k: pd.DataFrame({"label": NAMES[k]}),
    "polars": lambda k: pl.Series(NAMES[k]),
    "arrow": lambda k: pa.chunked_array([NAMES[k[:50]], NAMES[k[50:]]]).dictionary_encode(),
    "dask array": lambda k: da.from_array(k, chunks=70),
    "dask series": lambda k: dd.from_pandas(pd.Series(NAMES[k]), npartitions=3),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_container_agrees_with_scikit_learn(form):
    y, predicted = FORMS[form](TRUE), FORMS[form](GUESS)
    error = metrics.zero_one_loss(TRUE, GUESS, sample_weight=W)
    assert ec.classification_loss(y, predicted, sample_weight=W) == pytest.approx(error)
    assert_array_equal(ec.confusion_matrix(y, predicted), metrics.confusion_matrix(TRUE, GUESS))
    assert_array_equal(ec.row_losses(y, predicted).terms, TRUE != GUESS)


@pytest.mark.parametrize("prior", [None, "uniform", [1, 0, 2, 3]])
def test_labels_give_what_their_one_hot_scores_do(prior):
    options = {"classes": [3, 1, 0, 2], "prior": prior}
    scores = GUESS[:, None] == options["classes"]
    assert_allclose(ec.confusion_matrix(TRUE, GUESS, **options), ec.confusion_matrix(TRUE, scores, **options))
    options |= {"loss_fun": "classifcost", "cost": RNG.random((4, 4))}
    expected = ec.classification_loss(TRUE, scores, sample_weight=W, **options)
    assert ec.classification_loss(TRUE, GUESS, sample_weight=W, **options) == expected
    total = ec.LossAccumulator(**options).update(TRUE[:9], GUESS[:9], W[:9]).update([], [])
    assert total.update(TRUE[9:], scores[9:], W[9:]).result() == pytest.approx(expected)


def test_one_class_and_equal_numbers_of_other_types():
    assert ec.classification_loss(["a"], ["a"]) == 0
    assert ec.confusion_matrix(["a", "a"], ["a", "a"]).tolist() == [[2]]
    assert ec.classification_loss([0, 1, 1], [0.0, 1.0, 0.0]) == pytest.approx(1 / 3)
    assert ec.classification_loss([0, 1], [True, True]) == 0.5
    assert ec.classification_loss([0.0, 1.0], [0.0, 2.0], classes=range(3)) == 0.5


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, ""])
def test_a_missing_prediction_matters_only_in_a_row_that_counts(missing):
    predicted = ["a", "a", missing]
    with pytest.raises(ValueError, match="row 2: y_score has no prediction"):
        ec.classification_loss(["a", "b", "b"], predicted, prior="uniform")
    assert ec.classification_loss(["a", "b", "b"], predicted, sample_weight=[1, 1, 0]) == 0.5
    assert ec.classification_loss(["a", "b", "c"], predicted, prior=[1, 1, 0]) == 0.5
    assert ec.confusion_matrix(["a", "b", None], predicted).tolist() == [[1, 0], [1, 0]]


@pytest.mark.parametrize(
    ("y", "predicted", "options", "message"),
    [
        ([0, 1], [0.2, 0.9], {}, r"row 0: .*np.column_stack\(\[1 - p, p\]\)"),
        (["a", "b"], [[-1.0], [2.0]], {}, "column for each class"),
        ([0, 1], [0, 0.5], {"classes": [0, 1]}, "row 1: .*column for each class"),
        ([0, 1], [0, 2], {"classes": [0, 1]}, "row 1: y_score holds 2, which is not in classes"),
        ([0, 1], [0, 1], {"loss_fun": "hinge"}, "predicted labels give only"),
        ([0, 1], [0, 1], {"loss_fun": "mincost"}, "predicted labels give only"),
        ([0, 1], [0, 1], {"loss_fun": lambda *_: 0}, "predicted labels give only"),
        ([0, 1], [0, 1], {"top": 2}, "top=2"),
        ([0, 1], [0, 1, 1], {}, "y_true has 2 rows but y_score has 3"),
        ([0, 1], ["0", "1"], {}, "holds '0' where y_true has 0"),
        (["a", "b"], [0, 1], {}, "mixes kinds of label"),
        (["Cat", "dog"], ["cat", "dog"], {}, "holds 'cat' where y_true has 'Cat'"),
        ([0, 1, -100], [0, 1, 1], {}, "mark for rows to ignore"),
        (pd.Categorical(["lo", "hi"], ["lo", "hi"]), ["lo", "lo"], {"prior": [1, 2]}, "not the sorted one"),
        ([None], [1], {}, "no row has any weight"),
        ([1, 2, 3], [0, 1, 2], {}, "numbered in another way.*classes="),
        (["1", "2", "3"], ["0", "1", "2"], {}, "numbered in another way"),
        ([2, 3] * 4, [1, 2] * 4, {}, "numbered in another way"),
        ([1, 2] * 4, [2, 3] * 4, {}, "numbered in another way"),
        ([1, 2, 3], [0, 0, 2], {}, "numbered in another way"),
        ([-1, 1], [False, True], {}, "numbered in another way"),
        ([0, 1], [-1, 1], {}, "numbered in another way"),
        ([0, 1, 2], [1, 2, 3], {}, "numbered in another way"),
        (["yes", "no"], ["Y", "N"], {}, "shares no value.*classes="),
        ([10, 20], [0, 1], {}, "shares no value"),
        ([0, 7, 255], [0, 7, 7], {}, "mark for rows to ignore"),
        ([0, 7, -1], [0, 7, 7], {}, "mark for rows to ignore"),
    ],
)
def test_bad_input(y, predicted, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.classification_loss(y, predicted, **options)


def test_the_ways_out_of_those_errors():
    assert ec.classification_loss([1, 2, 3], [0, 1, 2], classes=range(4)) == 1
    assert ec.classification_loss([1, 2, 3], ec.classify(np.eye(3), classes=[1, 2, 3])) == 0
    assert ec.classification_loss([-1, 0, 1, 1], [0, 0, 1, 1]) == 0.25
    assert ec.classification_loss([0, 1, 2, 2], [-1, 1, 2, 2]) == 0.25
    assert ec.classification_loss(["Cat", "dog"], ["cat", "dog"], classes=["Cat", "cat", "dog"]) == 0.5
    assert ec.classification_loss([0, 1, -100], [0, 1, 1], sample_weight=[1, 1, 0]) == 0
    assert ec.classification_loss(pd.Categorical(["lo", "hi"], ["lo", "hi"]), ["lo", "lo"]) == 0.5


@pytest.mark.parametrize("labels", [np.arange(5) * 3 - 4, np.array(list("abcde"))])
@pytest.mark.parametrize("weight", [0, 1])
def test_a_rare_label_among_many_rows_is_found(labels, weight):
    y, predicted = RNG.integers(3, size=(2, 70_000))
    weights = np.ones(70_000)
    y[1000], predicted[40_000], weights[[1000, 40_000]] = 3, 4, weight
    got = ec.confusion_matrix(labels[y], labels[predicted], sample_weight=weights)
    assert_array_equal(got, metrics.confusion_matrix(y, predicted, sample_weight=weights))
    with pytest.raises(ValueError, match="row 40000: y_score holds"):
        ec.classification_loss(labels[y], labels[predicted], classes=labels[:4])


def test_memory_does_not_grow_with_the_rows():
    y = RNG.integers(5, size=2_000_000)
    tracemalloc.start()
    ec.classification_loss(y, y[::-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6


def test_classify_takes_the_best_score_or_the_least_expected_cost():
    S, cost = RNG.dirichlet(np.ones(4), (2, 50)), RNG.random((4, 4))
    assert_array_equal(ec.classify(S), S.argmax(axis=2))
    assert_array_equal(ec.classify(S, classes=NAMES, cost=cost), NAMES[(S @ cost).argmin(axis=2)])
    assert_array_equal(ec.classify(da.from_array(S[0], chunks=20), cost=cost).compute(), (S[0] @ cost).argmin(axis=1))
    frame = pd.DataFrame(S[0], columns=NAMES).iloc[:, ::-1]
    assert_array_equal(ec.classify(frame), NAMES[S[0].argmax(axis=1)])
    assert_array_equal(ec.classify(frame, classes=NAMES, cost=cost), NAMES[(S[0] @ cost).argmin(axis=1)])
    assert ec.classify([[np.nan, 1, 1]]).tolist() == [1]


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ([[0, 1], [np.nan, np.nan]], {}, "row 1: every class's score is NaN"),
        ([[-1, 2]], {"cost": [[0, 1], [2, 0]]}, "a cost needs y_score to be probabilities"),
        ([[0, 1]], {"classes": list("abc")}, "must list 2 labels"),
        ([0.2, 0.8], {}, "column for each class"),
    ],
)
def test_classify_refuses(scores, options, message):
    with pytest.raises(ValueError, match=message):
        ec.classify(scores, **options)


def test_class_metrics_agree_with_scikit_learn():
    matrix = ec.confusion_matrix(TRUE, GUESS, sample_weight=W)
    got = ec.class_metrics(matrix, NAMES)
    assert list(got) == ["class", "precision", "recall", "specificity", "f1", "support"]
    assert_array_equal(got["class"], NAMES)
    expected = metrics.precision_recall_fscore_support(TRUE, GUESS, average=None, sample_weight=W, zero_division=np.nan)
    assert_allclose([got[name] for name in ("precision", "recall", "f1", "support")], expected)
    specificity = [metrics.recall_score(k != TRUE, k != GUESS, sample_weight=W) for k in range(4)]
    assert_allclose(got["specificity"], specificity)
    assert_allclose(ec.class_metrics([matrix, matrix.T])["recall"], [got["recall"], got["precision"]])


def test_class_metrics_of_empty_classes_and_of_frames():
    got = ec.class_metrics([[2, 0], [0, 0]])
    assert_array_equal([got["f1"], got["specificity"]], [[1, np.nan], [np.nan, 1]])
    assert got["support"].dtype.kind == "i"
    frame = pd.DataFrame([[1, 3], [4, 0]], index=["a", "b"], columns=["b", "a"])
    assert ec.class_metrics(frame)["recall"].tolist() == [0.75, 1]
    assert ec.class_metrics(frame, ["b", "a"])["recall"].tolist() == [1, 0.75]
    for bad in (frame.rename(columns={"a": "c"}), [[1, 2]], [[1, -1], [0, 1]]):
        with pytest.raises(ValueError, match="matrix"):
            ec.class_metrics(bad)


@pytest.mark.parametrize("normalize", [False, "all"])
def test_class_metrics_refuses_a_matrix_with_its_totals(normalize):
    matrix = pd.crosstab(TRUE, TRUE, margins=True, normalize=normalize)
    for form in (matrix, matrix.to_numpy(), [matrix.to_numpy()] * 2):
        with pytest.raises(ValueError, match="totals of the others"):
            ec.class_metrics(form)
    assert ec.class_metrics(matrix.iloc[:-1, :-1])["precision"].tolist() == [1, 1, 1]
    assert_allclose(ec.class_metrics(matrix.to_numpy(), range(4))["precision"], 0.5)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_class_metrics_of_huge_counts(dtype):
    got = ec.class_metrics(np.array([[3, 1], [1, 3]], dtype) * dtype(np.iinfo(dtype).max // 3))
    assert_allclose([got[name] for name in ("precision", "recall", "specificity", "f1")], 0.75)
    assert_allclose(got["support"], np.iinfo(dtype).max / 3 * 4)
    with pytest.raises(ValueError, match="too large"):
        ec.class_metrics(np.eye(2) * 1e308)


@pytest.mark.parametrize("classes", [[-2, -1, 0], [0, -2, -1], [-100, 7, 100]])
@pytest.mark.parametrize("dtype", ["i1", ">i4", "i8"])
def test_a_long_run_of_integers_is_read_as_a_short_one_is(classes, dtype):
    y, predicted = RNG.integers(3, size=(2, 3000))
    labels = np.array(classes, dtype)
    got = ec.confusion_matrix(labels[y], labels[predicted], classes=classes)
    assert_array_equal(got, metrics.confusion_matrix(y, predicted))
    with pytest.raises(ValueError, match="row 3000: y_true holds 1,"):
        ec.classification_loss(np.append(labels[y], 1), labels[np.append(predicted, 0)], classes=classes)
