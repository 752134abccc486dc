"""Rows in blocks, on threads that last for one call, so that nothing is left to hang after a fork."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar, copy_context
from itertools import islice
from threading import Event
from typing import Any, TypeVar

from .. import _bridge
from .._inputs.checks import counting_from, integer, needing
from ..typing import Progress

T = TypeVar("T")

READ_IN_PLACE = 1 << 20  # cells a block where the kernel reads the caller's array, beside which Python's part is small
COPIED = 1 << 18  # cells a block where they pass through temporary arrays, which then stay in the cache
LEAST_ROWS = 32  # the widest tile of any kernel
_MAX_ROWS = 1 << 15  # whose labels, weights and chosen classes stay in the L2 cache
_IN_FLIGHT = 4  # blocks for each worker, so that a slow one does not leave the others idle
_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


def check_interrupt() -> None:
    """For long work. Ctrl-C reaches only the main thread, so a worker asks whether its call has been abandoned."""
    event = _abandoned.get()
    if event is not None and event.is_set():
        raise KeyboardInterrupt


def block_rows(width: float, cells: int = COPIED) -> int:
    """Rows a block: a multiple of LEAST_ROWS, and never dependent on the number of workers."""
    rows = int(cells / width) if width > 1 else cells
    return _MAX_ROWS if rows >= _MAX_ROWS else rows - rows % LEAST_ROWS or LEAST_ROWS


class Run:
    """The `workers` and `progress` of one call."""

    def __init__(self, workers: int = 1, progress: Progress | None = None) -> None:
        self.workers = workers if type(workers) is int and workers >= 1 else _count_of_threads(workers)
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise TypeError(f"progress must be None, True or a function of (done, total); got {progress!r}")
        self.progress = None if progress is False else progress

    def blocks(self, work: Callable[[slice], T], n_rows: int, size: int, unit: str = "row") -> Iterator[T]:
        """The results of `work` on each block of rows (or other units), in order. A `RowError` counts from row 0."""

        def work_on(start: int) -> T:
            rows = slice(start, min(start + size, n_rows))
            return counting_from(start if unit == "row" else 0, work, rows)

        starts = range(0, n_rows, size)
        threaded = self.workers > 1 and len(starts) > 1
        if threaded or self.progress is not None:
            return self._managed(work_on, starts, unit, threaded=threaded)
        return (work_on(start) for start in starts)

    def _managed(self, work: Callable[[int], T], starts: range, unit: str, *, threaded: bool) -> Iterator[T]:
        """The same results, with a pool of threads or a progress bar that must be closed."""
        with ExitStack() as stack:
            report = _progress_bar(stack, starts.stop, unit) if self.progress is True else self.progress
            results = _threaded(stack, work, iter(starts), self.workers) if threaded else map(work, starts)
            for start in starts:
                yield next(results)
                if callable(report):
                    report(min(start + starts.step, starts.stop), starts.stop)


ALONE = Run()  # one thread, and no progress


def _count_of_threads(workers: Any) -> int:
    count = integer(workers, "workers")
    if count == -1:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if count < 1:
        raise ValueError(f"workers must be at least 1, or -1 for every core; got {workers}")
    return count


def _threaded(stack: ExitStack, work: Callable[[int], T], items: Iterator[int], workers: int) -> Iterator[T]:
    """Like `Executor.map`, but with few results in flight, so that memory does not grow with the items."""
    pool = ThreadPoolExecutor(workers, "ecocloss")
    abandoned = Event()

    def stop(kind: type[BaseException] | None, *_: Any) -> None:
        abandoned.set()
        pool.shutdown(wait=kind is not KeyboardInterrupt, cancel_futures=True)

    stack.push(stop)
    work = _bridge.with_callers_settings(work)
    context = copy_context()
    context.run(_abandoned.set, abandoned)
    running = deque(pool.submit(context.copy().run, work, item) for item in islice(items, _IN_FLIGHT * workers))
    while running:
        result = running.popleft().result()
        running.extend(pool.submit(context.copy().run, work, item) for item in islice(items, 1))
        yield result


def _progress_bar(stack: ExitStack, total: int, unit: str) -> Callable[[int, int], object]:
    with needing("tqdm", "progress", "progress=True"):
        from tqdm import tqdm
    bar = stack.enter_context(tqdm(total=total, unit=unit))
    return lambda done, _: bar.update(done - bar.n)
