"""Columns that would give the answer away: a saved index, the label under other names, and the folds' groups."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.svm import SVC

import ecocloss as ec

import shared
from awkward import TABLES

both = pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])
X, Y = ec.datasets.load_iris()
IRIS = pd.DataFrame(X, columns=list("abcd")).assign(label=Y)
K = np.arange(150) // 50


@both
@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_saved_index(fit, read):
    train, test = (part.reset_index(drop=True).to_csv() for part in (IRIS[IRIS.index % 5 > 0], IRIS[::5]))
    with pytest.raises(ValueError, match="looks like a row number or an id.*index_col="):
        fit(read(io.StringIO(train)), "label")
    model = fit(pd.read_csv(io.StringIO(train), index_col=0), "label")
    assert model.loss(read(io.StringIO(test))) < 0.04


SAVED_INDEXES = ["Unnamed: 0.1", "index", "level_0", "__index_level_0__", "row_number", "rownames", "Serial No."]
IDS = ["Id", "ID", "patient_id", "PassengerId", "userID", "id_client", "Patient ID", "userid"]


@pytest.mark.parametrize("name", SAVED_INDEXES + IDS)
def test_a_column_named_as_an_id(name):
    table = IRIS.assign(**{name: 7.0 * np.arange(150)})
    for options in ({}, {"learner": SVC()}):
        with pytest.raises(ValueError, match=f"column '{name}' looks like a row number"):
            ec.fit_ecoc(table, "label", **options)


@pytest.mark.parametrize("name", ["grid", "year", "lipid", "ACID", "width", "idle", "price_index", "rows"])
def test_other_names_are_no_ids(name):
    assert name in ec.fit_naive_bayes(IRIS.assign(**{name: np.arange(150)}), "label").predictors


@both
def test_what_an_id_column_must_hold_to_be_refused(fit):
    for cells in (np.arange(150) % 149, np.arange(150) + 0.5):
        assert "id" in fit(IRIS.assign(id=cells), "label").predictors
    table = IRIS.assign(id=np.arange(150))
    assert "id" in fit(table[40:60], "label").predictors
    assert "id" in fit(table, "label", categorical="id").predictors
    for refused in (table[40:61], table.assign(id=2**60 + table["id"]), table.assign(id=table["id"].mask(K == 1))):
        with pytest.raises(ValueError, match="looks like a row number"):
            fit(refused, "label")


@both
@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("cells", [Y, 7.5 - K], ids=["text", "numbers"])
def test_the_label_under_other_names(fit, kind, cells):
    with pytest.raises(ValueError, match="column 'label' has one value for each class"):
        fit(TABLES[kind](IRIS.assign(label=cells)), K)


def test_the_factorized_label_of_vowel():
    table = shared.table("vowel")
    with pytest.raises(ValueError, match="column 'label' has one value for each class"):
        ec.fit_ecoc(table, pd.factorize(table["label"])[0])


def test_only_the_rows_that_count_show_a_leak():
    tall = pd.DataFrame({"x": np.arange(3000) % 7, "code": 5 + np.arange(3000) // 1000})
    y = np.arange(3000) // 1000
    y[2500] = 0
    assert ec.fit_naive_bayes(tall, y).predictors == ("x", "code")
    with pytest.raises(ValueError, match="column 'code' has one value"):
        ec.fit_naive_bayes(tall, y, sample_weight=np.arange(3000) != 2500)


@pytest.mark.parametrize("cells", [K, 10 + K], ids=["equal", "one-to-one"])
def test_a_true_predictor_that_follows_the_label_can_be_kept(cells):
    table = IRIS.drop(columns="label").assign(ward=cells)
    for fit in (ec.fit_ecoc, ec.fit_naive_bayes):
        assert "ward" in fit(table, K, categorical=["ward"]).predictors
    with pytest.raises(ec.SuspectDataError, match="column 'ward'"):
        ec.fit_ecoc(table, K, learner=SVC())
    assert "ward" in ec.fit_ecoc(table, K, learner=SVC(), check_data=False).predictors
    assert ec.fit_ecoc(table.assign(ward=10 + K, y=K), "y", learner=SVC()).predictors == (*"abcd", "ward")


@both
def test_a_column_may_follow_the_label_by_chance(fit):
    assert fit({"x": list("ab") * 10}, [0, 1] * 10).predictors == ("x",)
    assert fit({"x": np.arange(25) / 7}, np.arange(25)).predictors == ("x",)
    assert fit({"finer": np.arange(150) // 25, "coarser": K > 0}, K).predictors == ("finer", "coarser")


SUBJECT = np.arange(120) // 10
STUDY = pd.DataFrame(
    {
        "subject": 107 - 3 * SUBJECT,
        "height": 1.5 + SUBJECT * 5 % 12 / 37,  # one value for each subject, and a true predictor
        "x": np.random.default_rng(0).normal(size=120),
        "y": SUBJECT // 6,
    }
)
NAMED = STUDY.assign(subject=[f"s{i:02}" for i in SUBJECT])


@both
@pytest.mark.parametrize("table", [STUDY, NAMED], ids=["numbers", "text"])
def test_the_groups_are_no_predictor(fit, table):
    groups = table["subject"]
    expected = ec.cross_validate(fit, table.drop(columns="subject"), "y", folds=groups)
    for folds in ("subject", groups, groups.to_numpy(), groups.tolist(), groups.rename("g"), groups.astype(str)):
        cv = ec.cross_validate(fit, table, "y", folds=folds)
        assert cv.models[0].predictors == ("height", "x")
        assert_array_equal(cv.predict(), expected.predict())
    cv = ec.cross_validate(fit, table, "y", folds=groups, categorical=["subject"])
    assert cv.models[0].predictors == ("height", "x")


@pytest.mark.parametrize("kind", TABLES)
def test_factorized_names_of_groups_are_found(kind):
    cv = ec.cross_validate(ec.fit_naive_bayes, TABLES[kind](NAMED), "y", folds=pd.factorize(NAMED["subject"])[0])
    assert cv.models[0].predictors == ("height", "x")


@both
def test_whole_numbers_that_follow_the_groups_must_be_settled_by_name(fit):
    with pytest.raises(ValueError, match="column 'subject' has one value for each group.*folds='subject'"):
        ec.cross_validate(fit, STUDY, "y", folds=SUBJECT)
    cv = ec.cross_validate(fit, STUDY.assign(group=SUBJECT), "y", folds="group")
    assert cv.models[0].predictors == ("subject", "height", "x")


def test_folds_that_are_no_column_leave_every_predictor_in():
    splits = [(np.delete(np.arange(120), i), np.array([i])) for i in range(120)]
    for folds in (5, np.arange(120), np.arange(120) % 4, splits, iter(splits)):
        cv = ec.cross_validate(ec.fit_naive_bayes, STUDY, "y", folds=folds)
        assert cv.models[0].predictors == ("subject", "height", "x")


@both
@pytest.mark.parametrize("kind", TABLES)
def test_a_column_that_equals_the_weights_may_be_meant_either_way(fit, kind):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"amount": rng.uniform(1, 80, 300), "hour": rng.integers(24, size=300)})
    y = frame["amount"] + rng.normal(0, 3, 300) > 40
    table = TABLES[kind](frame)
    for weights in (table["amount"], frame["amount"].to_numpy(), frame["amount"].tolist()):
        with pytest.raises(ec.SuspectDataError, match="column 'amount' equals sample_weight.*sample_weight='amount'"):
            fit(table, y, sample_weight=weights)
    assert fit(table, y, sample_weight="amount").predictors == ("hour",)
    model = fit(table, y, sample_weight=table["amount"], check_data=False)
    assert model.predictors == ("amount", "hour")
    assert model.loss(table, y, prior="empirical") < 0.1
