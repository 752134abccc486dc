import os
import time
from pathlib import Path

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import ecocloss as ec

from awkward import mixed_frame

RNG = np.random.default_rng(0)
CODING = ec.coding_matrix(4)
Y = np.repeat(list("abcd"), [100, 30, 50, 20])  # sorted, so that most chunks lack most classes
SCORES, S, W = RNG.normal(size=(200, 6)), RNG.dirichlet(np.ones(4), 200), RNG.random(200)
FRAME = mixed_frame().sort_values("fruit", ignore_index=True)
both = pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])


def unknown(a, chunks):
    return da.from_array(a, chunks)[da.ones(len(a), dtype=bool, chunks=chunks)]


ARRANGEMENTS = {
    "alike": lambda *arrays: [da.from_array(a, 7) for a in arrays],
    "different": lambda *arrays: [da.from_array(a, size) for a, size in zip(arrays, (64, 3, 200))],
    "empty chunks": lambda *arrays: [da.from_array(a, ((0, 90, 0, 0, 110, 0), *a.shape[1:])) for a in arrays],
    "unknown sizes": lambda *arrays: [unknown(a, size) for a, size in zip(arrays, (64, 30, 11))],
    "frames": lambda *arrays: [dd.from_array(a, size) for a, size in zip(arrays, (64, 30, 64))],
    "scores only": lambda scores, y, w: [da.from_array(scores, 64), y.tolist(), w],
    "labels only": lambda scores, y, w: [scores, da.from_array(y, 64), w],
}


class NothingComputed(Callback):
    def _start(self, graph):
        raise AssertionError("a lazy result was computed")


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_the_functions_give_the_in_memory_result(arrangement):
    scores, y, w = ARRANGEMENTS[arrangement](SCORES, Y, W)
    prior = [4, 1, 2, 3]
    got = ec.ecoc_loss(y, scores, CODING, sample_weight=w, prior=prior)
    assert type(got) is float
    assert got == pytest.approx(ec.ecoc_loss(Y, SCORES, CODING, sample_weight=W, prior=prior), rel=1e-13)
    posteriors, y, w = ARRANGEMENTS[arrangement](S, Y, W)
    options = {"loss_fun": "crossentropy", "prior": "uniform", "classes": list("dcba")}
    assert ec.classification_loss(y, posteriors, **options) == pytest.approx(
        ec.classification_loss(Y, S, **options), rel=1e-13
    )
    assert ec.edge(y, posteriors, sample_weight=w) == pytest.approx(ec.edge(Y, S, sample_weight=W), rel=1e-13)
    assert_array_equal(ec.margin(y, posteriors).compute(), ec.margin(Y, S))


@pytest.mark.parametrize("arrangement", list(ARRANGEMENTS)[:5])
def test_per_row_results_are_lazy(arrangement):
    (scores,) = ARRANGEMENTS[arrangement](SCORES)
    with NothingComputed():
        values, chosen = ec.neg_loss(scores, CODING), ec.decode(scores, CODING)
    assert_array_equal(values.compute(), ec.neg_loss(SCORES, CODING), strict=True)
    assert_array_equal(chosen.compute(), ec.decode(SCORES, CODING), strict=True)


def test_a_path():
    path = np.stack([SCORES, -SCORES])
    lazy = da.from_array(path, (1, 64, 4))
    assert_array_equal(ec.neg_loss(lazy, CODING).compute(), ec.neg_loss(path, CODING))
    assert_allclose(ec.ecoc_loss(Y, lazy, CODING), ec.ecoc_loss(Y, path, CODING))


@both
def test_models_on_frames(fit, tmp_path):
    model = fit(FRAME, "fruit", sample_weight="weight", prior="uniform")
    dd.from_pandas(FRAME, npartitions=5).to_parquet(tmp_path)
    stored = dd.read_parquet(tmp_path)
    lazy, frame = stored[stored["fruit"] != "lime"], FRAME[FRAME["fruit"] != "lime"]  # empties a partition
    expected = model.loss(frame, sample_weight="weight")
    assert model.loss(lazy, sample_weight="weight") == pytest.approx(expected)
    assert model.loss(lazy, lazy["fruit"].repartition(npartitions=2), sample_weight=frame["weight"]) == pytest.approx(
        expected
    )
    assert model.edge(lazy) == pytest.approx(model.edge(frame))
    with NothingComputed():
        labels, margins = model.predict(lazy), model.margin(lazy)
    assert_array_equal(labels.compute(), model.predict(frame))
    assert_allclose(margins.compute(), model.margin(frame))


def test_every_per_row_method_on_arrays(iris):
    X, y = iris
    methods = {
        ec.fit_ecoc(X, y, learner=ec.LinearLogistic(lambdas=[1, 0.1])): ["neg_loss", "binary_scores", "predict_proba"],
        ec.fit_naive_bayes(X, y): ["predict_proba", "expected_cost", "log_density"],
    }
    for model, names in methods.items():
        for name in names:
            got = getattr(model, name)(da.from_array(X.T, (3, 40)), observations_in="columns")
            assert_allclose(got.compute(), getattr(model, name)(X), atol=1e-9, strict=True)


def test_the_model_is_in_the_graph_once(iris):
    X, y = np.tile(iris[0], (1, 500)), iris[1]
    model = ec.fit_naive_bayes(X, y, distribution="mn")
    graph = dict(model.predict(da.ones(X.shape, chunks=(5, -1))).dask)
    assert sum(b"BayesPosteriors" in cloudpickle.dumps(task) for task in graph.values()) == 1


def test_refusals_and_row_numbers(iris):
    scores, broken = da.from_array(SCORES, 64), np.where(np.arange(200)[:, None] == 150, np.nan, SCORES)
    for call, message in [
        (lambda: ec.ecoc_loss(Y, scores, CODING, loss_fun=max), "callable loss_fun"),
        (lambda: ec.fit_ecoc(scores, Y), "in memory"),
        (lambda: ec.fit_naive_bayes(SCORES, da.from_array(Y)), "in memory"),
        (lambda: ec.LossAccumulator(list("abcd")).update(Y, da.from_array(S)), "in memory"),
        (lambda: ec.ecoc_loss(Y[:-1], scores, CODING), "y_true has 199 rows but scores has 200"),
        (lambda: ec.neg_loss(scores, CODING, out=np.zeros((200, 4))), "lazy result"),
        (lambda: ec.Decoder(CODING).gradient(scores, S), "in memory"),
        (lambda: ec.decode(scores[:, :5], CODING), "shape"),
        (lambda: ec.fit_ecoc(*iris).predict(scores[:, :4], progress=True), "progress"),
        (lambda: ec.ecoc_loss(Y, da.from_array(broken, 64), CODING), "row 150"),
        (lambda: ec.decode(unknown(broken, 64), CODING).compute(), "chunk 2, row 22"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


@pytest.mark.parametrize("lose_a_worker", [False, True])
def test_on_a_cluster_of_two_processes(lose_a_worker, tmp_path):
    model = ec.fit_naive_bayes(FRAME, "fruit", prior=[1, 2, 3])
    marker, rows = str(tmp_path / "ended"), FRAME

    def part(i):
        time.sleep(0.02)
        if lose_a_worker and i == 10 and not os.path.exists(marker):
            Path(marker).touch()
            os._exit(1)
        return rows[6 * i : 6 * i + 6]

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster, Client(cluster):
        lazy = dd.from_map(part, range(20), meta=FRAME[:0])
        assert model.loss(lazy, sample_weight="weight") == pytest.approx(
            model.loss(FRAME, sample_weight="weight"), rel=1e-13
        )
        assert_array_equal(model.predict(lazy).compute(), model.predict(FRAME))
        if not lose_a_worker:
            shuffled = REORDERINGS["merge"](dd.from_pandas(FRAME.assign(key=np.arange(120) % 5), 3))
            with pytest.raises(ValueError, match="persist"):
                model.predict(shuffled)
            kept = shuffled.persist()
            assert_array_equal(model.predict(kept).compute(), model.predict(kept.compute()))
    assert os.path.exists(marker) == lose_a_worker


def test_columns_of_a_shuffled_frame_stay_matched():
    model = ec.fit_naive_bayes(FRAME, "fruit")
    shuffled = dd.from_pandas(FRAME.assign(key=np.arange(120) % 5), npartitions=6).set_index("key")
    for _ in range(5):  # separate shuffles agree now and then
        got = model.loss(shuffled[list(model.predictors)], shuffled["fruit"], sample_weight=shuffled["weight"])
        assert got == pytest.approx(model.loss(FRAME, sample_weight="weight"))


def test_other_arguments_beside_a_collection():
    model = ec.fit_naive_bayes(FRAME, "fruit")
    lazy_weights = da.ones(120, chunks=50)
    assert model.loss(FRAME.to_dict("records"), sample_weight=lazy_weights) == pytest.approx(model.loss(FRAME))
    assert ec.classification_loss(da.from_array(Y, 64), S.tolist()) == ec.classification_loss(Y, S)
    with pytest.raises(ValueError, match=r"got \(6, 200\); the transpose"):
        ec.decode(da.from_array(SCORES.T), CODING)
    with pytest.raises(TypeError, match="dict of Dask columns"):
        ec.fit_naive_bayes({"x": da.from_array(W)}, Y)
    with pytest.raises(ValueError, match="sample_weight must have one value a row"):
        ec.classification_loss(Y, da.from_array(S), sample_weight=np.array(2.0))


def test_unknown_sizes_do_not_hide_the_real_complaint():
    with pytest.raises(ValueError, match=r"lacks the columns \['mass'\]"):
        ec.fit_naive_bayes(FRAME, "fruit").loss(dd.from_pandas(FRAME, 2), FRAME["fruit"], sample_weight="mass")


REORDERINGS = {
    "shuffle": lambda frame: frame.shuffle("key"),
    "merge": lambda frame: frame.merge(dd.from_pandas(pd.DataFrame({"key": range(5)}), 5), on="key", broadcast=False),
    "sort_values": lambda frame: frame.sort_values("key"),
    "set_index": lambda frame: frame.set_index("key"),
}


@pytest.mark.parametrize("reorder", REORDERINGS)
@pytest.mark.parametrize("method", ["disk", "tasks"])
def test_rows_from_separate_shuffles_are_never_matched(reorder, method):
    frame = FRAME.assign(key=np.arange(120) % 5, fruit=FRAME["fruit"].factorize()[0])
    model = ec.fit_naive_bayes(frame.drop(columns="key"), "fruit")
    with dask.config.set({"dataframe.shuffle.method": method}):
        lazy = REORDERINGS[reorder](dd.from_pandas(frame, npartitions=6))
        for call in (
            lambda: model.loss(lazy, lazy["fruit"].values),
            lambda: model.loss(lazy, lazy["fruit"].compute()),
            lambda: model.margin(lazy, lazy["fruit"].to_dask_array(lengths=True)),
            lambda: ec.classification_loss(lazy["fruit"], model.predict_proba(lazy[list(model.predictors)])),
        ):
            with pytest.raises(ValueError, match="cannot be matched.*persist"):
                call()
        kept = lazy.persist()
        for got in (model.loss(lazy), model.loss(lazy, lazy["fruit"]), model.loss(kept, kept["fruit"].values)):
            assert got == pytest.approx(model.loss(frame))


@pytest.mark.parametrize("reorder", REORDERINGS)
@pytest.mark.parametrize("method", ["disk", "tasks"])
def test_a_lazy_result_needs_its_shuffle_persisted(reorder, method):
    frame = FRAME[["count", "weight", "fruit"]].assign(key=np.arange(120) % 5)
    model = ec.fit_naive_bayes(frame.drop(columns="key"), "fruit")
    with dask.config.set({"dataframe.shuffle.method": method}):
        lazy = REORDERINGS[reorder](dd.from_pandas(frame, npartitions=3))
        for call in (
            lambda: model.predict(lazy),
            lambda: model.margin(lazy, lazy["fruit"]),
            lambda: model.predict_proba(lazy[["count", "weight"]].values),
        ):
            with pytest.raises(ValueError, match="result cannot be matched.*persist"):
                call()
        kept = lazy.persist()
        predicted, truth = model.predict(kept).compute(), kept["fruit"].compute()
        assert np.mean(predicted != truth) == pytest.approx(model.loss(frame))


def test_an_arrays_own_reordering_is_no_shuffle():
    order = RNG.permutation(200)
    assert ec.classification_loss(Y[order], da.from_array(S, 64)[order]) == ec.classification_loss(Y, S)


@both
def test_a_slice_by_index(fit):
    model, lazy = fit(FRAME, "fruit"), dd.from_pandas(FRAME, 6).loc[20:110]
    assert_array_equal(model.predict(lazy).compute(), model.predict(FRAME.loc[20:110]))
    assert_allclose(model.margin(lazy, lazy["fruit"]).compute(), model.margin(FRAME.loc[20:110]))


def test_probabilities_are_noticed_over_all_the_chunks():
    unit, one_outside = RNG.random((200, 6)), np.where(np.arange(200)[:, None] == 199, -1, RNG.random((200, 6)))
    for size in (2, 64):  # chunks of fewer than 16 scores, and of more
        with pytest.raises(ValueError, match="score_type="):
            ec.ecoc_loss(Y, da.from_array(unit, (size, 6)), CODING)
        with pytest.raises(ValueError, match="score_type="):
            ec.decode(da.from_array(unit, (size, 6)), CODING).compute()
        lazy = da.from_array(one_outside, (size, 6))
        assert ec.ecoc_loss(Y, lazy, CODING) == ec.ecoc_loss(Y, one_outside, CODING)
        assert_array_equal(ec.decode(lazy, CODING).compute(), ec.decode(one_outside, CODING))
