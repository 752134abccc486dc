"""Axes that are labelled with the classes are matched by name."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import ecocloss as ec

FRAMES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "dask": lambda columns: dd.from_pandas(pd.DataFrame(columns), 2),
    "xarray": lambda columns: xr.DataArray(pd.DataFrame(columns)),
}
ORDER = ["virginica", "setosa", "versicolor"]


@pytest.mark.parametrize("kind", FRAMES)
@pytest.mark.parametrize(
    ("y", "names"),
    [
        (["spam", "ham"], None),
        ([10, 9], None),
        ([1, 0], None),
        ([1.0, 0.0], ["1", "0"]),
        ([True, False], None),
        ([b"y", b"x"], ["y", "x"]),
    ],
)
def test_score_columns(kind, y, names):
    first, second = names or map(str, y)
    scores = FRAMES[kind]({first: [0.9, 0.2], second: [0.1, 0.8]})
    for classes in (None, y, y[::-1]):
        assert ec.classification_loss(y, scores, classes=classes) == 0
        assert np.asarray(ec.margin(y, scores, classes=classes)) == pytest.approx([0.8, 0.6])
        assert ec.edge(y, scores, classes=classes, prior={y[1]: 0, y[0]: 1}) == pytest.approx(0.8)
    assert ec.classification_loss([y[0]] * 2, scores, prior=dict.fromkeys(y, 1)) == 0.5  # the names supply the other
    if kind != "dask":
        assert ec.LossAccumulator(y[::-1]).update(y, scores).result() == 0
        assert ec.classification_loss(y, scores, classes=y[::-1], loss_fun=lambda C, S, W, cost: S[0, 0]) == 0.1


def test_default_and_unrelated_names_go_by_position():
    S = np.array([[0.9, 0.1], [0.2, 0.8]])
    for scores in (
        pd.DataFrame(S),
        pl.DataFrame(S),
        *(pd.DataFrame(S, columns=c) for c in (["p1", "p2"], ["p_a", "p_b"])),
    ):
        for y in (["a", "b"], [1, 2]):
            assert ec.classification_loss(y, scores) == 0
        assert ec.classification_loss([2, 0], scores, classes=[2, 0]) == 0
    assert ec.classification_loss([1, 0], pl.DataFrame(S), classes=[1, 0]) == 0
    assert ec.classification_loss([1, 2], pd.DataFrame(S, columns=["0", "1"])) == 0


@pytest.mark.parametrize("names", [["Spam", "Ham"], ["spam", "eggs"], ["p(spam)", "p(ham)"], ["spam ", "ham "]])
@pytest.mark.parametrize("classes", [None, ["ham", "spam"]])
def test_names_that_are_nearly_the_classes_are_refused(names, classes):
    with pytest.raises(ValueError, match="y_score is labelled .*np.asarray"):
        ec.classification_loss(["spam", "ham"], pd.DataFrame(np.eye(2), columns=names), classes=classes)


@pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
def test_a_labelled_prior_and_cost(fit, iris):
    prior, cost = pd.Series([5, 1, 2], ORDER), pd.DataFrame([[1, 2, 0], [0, 3, 4], [5, 0, 6]], ORDER, sorted(ORDER))
    model = fit(*iris, prior=prior, cost=cost.iloc[:, ::-1])
    assert model.prior.tolist() == [1 / 8, 2 / 8, 5 / 8]
    assert model.cost.tolist() == [[0, 3, 4], [5, 0, 6], [1, 2, 0]]
    assert fit(iris[0], np.arange(150) // 50, prior={"2": 5, "0": 1, "1": 2}).prior.tolist() == model.prior.tolist()
    for options in (
        {"prior": prior.rename(str.capitalize)},
        {"prior": prior.rename(lambda name: name[:3])},
        {"cost": cost.rename(columns=str.upper)},
        {"cost": cost.reset_index(drop=True).iloc[:, ::-1]},
    ):
        with pytest.raises(ValueError, match="is labelled"):
            fit(*iris, **options)
    in_order = pl.DataFrame(model.cost.copy(), sorted(ORDER), orient="row")
    assert_array_equal(fit(*iris, cost=in_order).cost, model.cost)


def test_a_labelled_coding(iris):
    X, y = iris
    coding = pd.DataFrame(ec.coding_matrix(3, "ordinal"), ORDER)
    expected = ec.fit_ecoc(X, y, coding="ordinal", classes=ORDER)
    scores = expected.binary_scores(X)
    for classes in (None, ORDER, sorted(ORDER)):
        model = ec.fit_ecoc(X, y, coding=coding, classes=classes)
        assert model.classes.tolist() == (classes or ORDER)
        given = ec.ECOCModel.from_linear(coding, expected.bank.coef, expected.bank.intercept, classes=classes)
        for each in (model, given):
            assert_array_equal(each.predict(X), expected.predict(X))
        assert ec.ecoc_loss(y, scores, coding, classes=classes) == pytest.approx(expected.loss(X, y))
    assert ec.ecoc_loss(y[:50], scores[:50], coding) == expected.loss(X[:50], y[:50])
    assert ec.decode([[np.nan] * 2], coding, prior=pd.Series({"setosa": 3, "versicolor": 1, "virginica": 1})) == 1
    for call in (lambda c: ec.fit_ecoc(X, y, coding=c), lambda c: ec.ecoc_loss(y, scores, c)):
        with pytest.raises(ValueError, match="coding is labelled"):
            call(coding.rename(str.upper))


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([0, 1], ["prob_0", "prob_1"]),
        ([0.0, 1.0], ["P(y=0.0)", "P(y=1.0)"]),
        ([-1, 1], ["p_-1", "p_1"]),
        ([1, 2, 10], ["class_1", "class_2", "class_10"]),
        ([1, 2, 10], ["01", "02", "10"]),
        ([False, True], ["0", "1"]),
        ([False, True], ["p0", "p1"]),
        ([0, 1], ["prob_FALSE", "prob_TRUE"]),
        (["boston", "new york"], ["Boston", "new_york"]),
        (["Iris-setosa", "Iris-virginica"], ["Iris.setosa", "Iris.virginica"]),
        (["Iris-setosa", "Iris-virginica"], ["p_setosa", "p_virginica"]),
        (["spam", "sport"], ["pSpam", "pSport"]),
        (["hId", "hid"], ["p_hId", "p_hid"]),
        (["A+", "A-"], ["p_A+", "p_A-"]),
        (["no", "yes"], ["prob_0", "prob_1"]),
    ],
)
def test_names_that_stand_for_the_classes_pass_only_in_their_order(labels, names):
    scores = pd.DataFrame(np.eye(len(labels)), columns=names)
    turned = scores.iloc[:, np.roll(range(len(labels)), 1)]
    for classes in (None, labels):
        assert ec.classification_loss(labels, scores, classes=classes) == 0
        with pytest.raises(ValueError, match="y_score is labelled .*np.asarray"):
            ec.classification_loss(labels, turned, classes=classes)
    assert ec.classification_loss(labels, turned.set_axis(np.roll(labels, 1), axis=1)) == 0


def test_names_that_count_the_columns_are_not_digit_labels():
    scores = pd.DataFrame(np.eye(3), columns=["p1", "p2", "p3"])
    for labels in ([0, 1, 2], [2, 3, 4], [1, 2, 3], [3, 1, 7]):
        assert ec.classification_loss(labels, scores, classes=labels) == 0
    with pytest.raises(ValueError, match="is labelled"):  # now they may just as well be the labels
        ec.classification_loss([3, 1, 2], scores, classes=[3, 1, 2])


def test_one_name_that_stands_for_a_class_is_enough_to_refuse():
    with pytest.raises(ValueError, match="is labelled"):
        ec.classification_loss(["ham", "spam"], pd.DataFrame(np.eye(2), columns=["p_spam", "p_other"]))


@pytest.mark.parametrize("classes", [[1, 0], [1.0, 0.0], [True, False], ["1", "0"]])
def test_a_default_index_that_may_be_the_classes_in_another_order(classes):
    S = np.array([[0.9, 0.1], [0.8, 0.2]])
    for what, options in [
        ("prior", {"y_score": S, "prior": pd.Series([0.9, 0.1])}),
        ("y_score", {"y_score": pd.DataFrame(S)}),
        ("cost", {"y_score": S, "cost": pd.DataFrame([[0, 1], [5, 0]]), "loss_fun": "classifcost"}),
    ]:
        with pytest.raises(ValueError, match=f"{what} is labelled .*another order.*np.asarray"):
            ec.classification_loss(classes, classes=classes, **options)
    with pytest.raises(ValueError, match="coding is labelled"):
        ec.ecoc_loss(classes, [[2], [-2]], pd.DataFrame([[1], [-1]]), classes=classes)
    assert ec.classification_loss(classes, S, classes=classes, prior=np.asarray([0.9, 0.1])) == pytest.approx(0.1)


def test_a_prior_made_from_a_dict_is_never_read_by_position():
    options = {"y_true": [1, 0], "y_score": [[1, 0], [1, 0]], "classes": [1, 0]}
    assert ec.classification_loss(**options, prior={0: 0.9, 1: 0.1}) == pytest.approx(0.9)
    assert ec.classification_loss(**options, prior=pd.Series({1: 0.1, 0: 0.9})) == pytest.approx(0.9)
    with pytest.raises(ValueError, match="prior is labelled"):
        ec.classification_loss(**options, prior=pd.Series([0.9, 0.1], pd.RangeIndex(2)))


@pytest.mark.parametrize("mark", [-100, -1, 255, -100.0])
def test_a_mark_for_rows_to_ignore_is_no_class(mark):
    y = np.array([0, 2, mark, 2])
    S = np.eye(3)[[0, 2, 0, 2]]
    with pytest.raises(ValueError, match=rf"holds {mark} beside class numbers.*classes=range\(3\)"):
        ec.classification_loss(y, S)
    assert ec.classification_loss(y, S, classes=range(3), sample_weight=y != mark) == 0
    assert ec.classification_loss(y, S, classes=[0, mark, 2]) == 0.25


@pytest.mark.parametrize("labels", [[-1, 1], [-1, 0], [-1, 0, 1], [-100, 100], [-1, 5], [128, 255], list(range(256))])
def test_ordinary_labels_are_no_marks(labels):
    assert ec.classification_loss(labels, np.eye(len(labels))) == 0


@pytest.mark.parametrize("keyed", [dict, pd.Series])
@pytest.mark.parametrize(
    ("names", "prior"),
    [
        (["c", "a", "b"], {"a": 5, "b": 1, "c": 1}),
        (["c", "a", "b"], {2: 1, 1: 5, 0: 1}),
        ([2, 0, 1], {1: 1, 0: 5, 2: 1}),
    ],
)
def test_a_decoder_and_the_function_read_a_prior_alike(keyed, names, prior):
    coding = pd.DataFrame(ec.coding_matrix(3), index=names)
    abstaining = [[np.nan] * 3]
    assert ec.decode(abstaining, coding, prior=keyed(prior)) == 1
    assert ec.Decoder(coding).decode(abstaining, prior=keyed(prior)) == 1


def test_a_priors_default_index_may_be_positions_or_the_decoders_names():
    prior = pd.Series([1, 5, 1])
    assert ec.Decoder(ec.coding_matrix(3), names=["c", "a", "b"]).decode([[np.nan] * 3], prior=prior) == 1
    with pytest.raises(ValueError, match="may be positions"):
        ec.Decoder(ec.coding_matrix(3), names=[2, 0, 1]).decode([[np.nan] * 3], prior=prior)
