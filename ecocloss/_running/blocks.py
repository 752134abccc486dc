"""Rows in blocks, on threads that last for one call, so that nothing is left to hang after a fork."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from itertools import islice
from typing import Any, TypeVar

from .._inputs.checks import counting_from, integer, needing
from .context import with_callers_settings

T = TypeVar("T")
Item = TypeVar("Item")
Progress = bool | Callable[[int, int], object] | None

READ_IN_PLACE = 1 << 20  # cells a block, where the kernel reads the caller's array
COPIED = 1 << 18  # cells a block, where they pass through temporary arrays
_MAX_ROWS = 1 << 15


def block_rows(width: float, cells: int = COPIED) -> int:
    """Rows a block: whole tiles of 16, and never dependent on the number of workers."""
    return min(max(16, int(cells / max(width, 1)) // 16 * 16), _MAX_ROWS)


class Run:
    """The `workers` and `progress` of one call."""

    def __init__(self, workers: int = 1, progress: Progress = None) -> None:
        self.workers = integer(workers, "workers")
        if self.workers == -1:
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
            self.workers = cores or 1
        if self.workers < 1:
            raise ValueError(f"workers must be at least 1, or -1 for every core; got {workers}")
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise TypeError(f"progress must be None, True or a function of (done, total); got {progress!r}")
        self.progress = progress

    def blocks(
        self, work: Callable[[slice], T], n_rows: int, size: int, take: Callable[[T], object] | None = None
    ) -> None:
        """Call `work` on each block of rows, and hand the results to `take` in order."""

        def block(start: int) -> T:
            with counting_from(start):
                return work(slice(start, min(start + size, n_rows)))

        self.each(block, range(0, n_rows, size), take, total=n_rows, step=size, unit="row")

    def each(
        self,
        work: Callable[[Item], T],
        items: Sequence[Item],
        take: Callable[[T], object] | None,
        *,
        total: int,
        step: int,
        unit: str,
    ) -> None:
        """Call `work` on each item, worth `step` of the `total`, and hand the results to `take` in order."""
        with ExitStack() as stack:
            report = _progress_bar(stack, total, unit) if self.progress is True else self.progress
            if self.workers > 1 and len(items) > 1:
                results = _threaded(stack, with_callers_settings(work), items, self.workers)
            else:
                results = (work(item) for item in items)  # map would take a StopIteration from work for the end
            for done, result in enumerate(results, 1):
                if take:
                    take(result)
                if callable(report):
                    report(min(done * step, total), total)


def _threaded(stack: ExitStack, work: Callable[[Item], T], items: Sequence[Item], workers: int) -> Iterator[T]:
    """Like `Executor.map`, but with few results in flight, so that memory does not grow with the items."""
    pool = ThreadPoolExecutor(workers, "ecocloss")

    def stop(kind: type[BaseException] | None, *_: Any) -> None:
        pool.shutdown(wait=kind is not KeyboardInterrupt, cancel_futures=True)

    stack.push(stop)
    waiting = iter(items)
    running = deque(pool.submit(copy_context().run, work, item) for item in islice(waiting, 4 * workers))
    while running:
        result = running.popleft().result()
        running.extend(pool.submit(copy_context().run, work, item) for item in islice(waiting, 1))
        yield result


def _progress_bar(stack: ExitStack, total: int, unit: str) -> Callable[[int, int], object]:
    with needing("tqdm", "progress", "progress=True"):
        from tqdm import tqdm
    bar = stack.enter_context(tqdm(total=total, unit=unit))
    return lambda done, _: bar.update(done - bar.n)
