"""Blocks, threads, progress, logging, interrupts and forks."""

import logging
import os
import queue
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ecocloss as ec
from ecocloss._models.learners.kernel.kernel_fits import KernelTrainer

both = pytest.mark.parametrize("fit", [ec.fit_ecoc, ec.fit_naive_bayes])


@both
def test_blocks_and_workers(fit, iris):
    model = fit(*iris)
    X, y = np.tile(iris[0], (700, 1)), np.tile(iris[1], 700)
    calls = []
    assert_allclose(
        model.margin(X, y, workers=2, progress=lambda *call: calls.append(call)),
        np.tile(model.margin(*iris), 700),
        atol=1e-13,
    )
    assert len(calls) > 1
    assert calls == sorted(set(calls))
    assert calls[-1] == (105_000, 105_000)
    assert len({model.edge(X, y, workers=workers) for workers in (1, 2, 5, -1)}) == 1
    X[99_999, 2] = np.inf
    with pytest.raises(ValueError, match="row 99999: column 2"):
        model.loss(X, y, workers=2)


@both
def test_one_model_serves_many_threads(fit, iris):
    model = fit(*iris)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: model.edge(*iris), range(50))) == {model.edge(*iris)}


@both
def test_models_are_immutable_and_leave_their_arguments_alone(fit, iris):
    X, y = iris
    prior = np.array([1.0, 2, 1])
    X.flags.writeable = False
    model = fit(X, y, prior=prior)
    assert (prior.tolist(), prior.flags.writeable) == ([1, 2, 1], True)
    with pytest.raises(AttributeError, match="immutable"):
        model.prior = prior
    fitted = model.learners[0].coef if fit is ec.fit_ecoc else model.densities[0].mean
    assert not any(array.flags.writeable for array in (model.classes, model.prior, model.cost, fitted))


@both
def test_strict_floating_point_settings_change_nothing(fit, iris):
    X, y = iris
    with np.errstate(all="raise"):
        strict = fit(X, y, cost=2 - 2 * np.eye(3)).edge(X * 30, y)
    assert strict == fit(X, y, cost=2 - 2 * np.eye(3)).edge(X * 30, y)


def test_fitting_on_threads_with_a_bar_and_a_log(iris, capsys, caplog):
    with caplog.at_level(logging.DEBUG, "ecocloss"):
        model = ec.fit_ecoc(*iris, workers=2, progress=True)
    assert "3/3" in capsys.readouterr().err
    assert "binary_loss='hinge'" in caplog.text
    assert_array_equal(model.neg_loss(iris[0]), ec.fit_ecoc(*iris).neg_loss(iris[0]))
    with pytest.raises(TypeError, match="progress must be"):
        model.predict(iris[0], progress="yes")


def run_script(source, folder):
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)], cwd=folder, capture_output=True, text=True, timeout=120
    ).stdout


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_work_that_would_take_days(workers, tmp_path):
    assert "stopped" in run_script(
        f"""
        import signal, threading, numpy as np, ecocloss as ec
        scores = np.broadcast_to(-1.0, (10**13, 45))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        try:
            ec.ecoc_loss(np.broadcast_to(0, 10**13), scores, ec.coding_matrix(10), classes=range(10), workers={workers})
        except KeyboardInterrupt:
            print("stopped")
    """,
        tmp_path,
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_work_after_a_fork(tmp_path):
    assert (
        run_script(
            """
        import os, numpy as np, ecocloss as ec
        X, y = ec.datasets.load_iris()
        model, X, y = ec.fit_ecoc(X, y), np.tile(X, (700, 1)), np.tile(y, 700)
        before = model.loss(X, y, workers=2)
        if os.fork() == 0:
            print(model.loss(X, y, workers=2) == before)
        else:
            os.wait()
    """,
            tmp_path,
        )
        == "True\n"
    )


def test_workers_stop_solving_once_their_call_is_abandoned(iris, monkeypatch):
    """The first learner's fit is interrupted while the second one's has yet to start solving."""
    started, outcomes, fit = threading.Event(), queue.Queue(), KernelTrainer.fit
    abandoned = threading.Event()

    def interrupted(trainer, batch):
        if batch.rows[-1] < 100:
            started.wait(30)
            raise KeyboardInterrupt
        started.set()
        abandoned.wait(30)
        try:
            outcomes.put(fit(trainer, batch))
        except KeyboardInterrupt:
            outcomes.put("stopped")

    monkeypatch.setattr(KernelTrainer, "fit", interrupted)
    monkeypatch.setattr(KernelTrainer, "batch_size", lambda *_: 1)
    with pytest.raises(KeyboardInterrupt):
        ec.fit_ecoc(*iris, learner=ec.KernelSVM(), workers=2)
    abandoned.set()
    assert outcomes.get(timeout=30) == "stopped"


@pytest.mark.parametrize("learner", ["LinearSVM", "LinearLogistic", "KernelSVM"])
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_a_compiled_solver(learner, workers, tmp_path):
    """The signal is sent from within the solver's first pause, which would be followed by many more."""
    source = f"""
        import signal, threading, numpy as np, ecocloss as ec
        from ecocloss import _kernels
        signal.signal(signal.SIGINT, signal.default_int_handler)
        first = threading.Lock()
        Workspace = _kernels.solvers.Workspace
        def interrupting(listen):
            def at_a_pause():
                if first.acquire(blocking=False):
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                listen()
            return Workspace(at_a_pause)
        _kernels.solvers.Workspace = interrupting
        X = np.random.default_rng(0).normal(size=(3000, 40))
        try:
            ec.fit_ecoc(X, np.arange(3000) % 3, learner=ec.{learner}(C=np.geomspace(1e-3, 1e3, 500)), workers={workers})
        except KeyboardInterrupt:
            print("stopped")
    """
    assert "stopped" in run_script(source, tmp_path)
