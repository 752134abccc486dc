"""Rows in Dask chunks. Dask is imported only once one of its collections has arrived."""

from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from .. import _bridge
from .._inputs.arrays import as_array
from .._inputs.checks import RowError, counting_from, is_a
from .._inputs.frames import column_names, is_dict, is_records
from .._inputs.tables import Name, Table, take_rows
from .row_order import last_shuffles

T = TypeVar("T")
_FAN_IN = 16  # results that one task combines, as in Dask's own reductions
_SAMPLE = 8  # chunks: enough to span sorted data, and few enough to hold at once
_SHUFFLE = "a shuffle (also by merge, groupby, sort_values or set_index), or a step that is new to ecocloss,"


def is_lazy(value: Any) -> bool:
    """Whether this is a Dask array, frame or series. Other ways of holding Dask's data are refused."""
    if value is None or type(value) is np.ndarray:
        return False
    if isinstance(value, dict):
        may_be_lazy = any(hasattr(kind, "__dask_graph__") for kind in set(map(type, value.values())))
        if may_be_lazy and any(map(is_lazy, value.values())):
            raise TypeError("a dict of Dask columns would have to be gathered; pass a Dask data frame")
        return False
    if not hasattr(type(value), "__dask_graph__"):
        return False
    if is_a(value, "dask.array", "Array") or _is_frame(value):
        return True
    if value.__dask_graph__() is None:  # xarray's objects have the method even when they are in memory
        return False
    hint = "; pass its .data" if is_a(value, "xarray", "DataArray") else ""
    raise TypeError(f"a Dask argument must be an array, a data frame or a series; got {type(value).__name__}{hint}")


def rows_are_known(value: Any) -> bool:
    return _is_constant(value) or not is_lazy(value) or _known_sizes(value) is not None


def stand_in(value: Any, *, rows: bool) -> Any:
    """Something in memory of the value's shape, with its `rows`, which must then be known, or with none.

    It serves the checks and result shapes that need no data.
    """
    if not is_lazy(value):
        if _is_constant(value) or rows:
            return value
        if is_records(value):
            return {name: [] for name in column_names(value) or ()}
        return _take(as_array(value, "data") if isinstance(value, list | tuple) else value, slice(0))
    if not is_a(value, "dask.array", "Array"):
        return value._meta.take([])  # that of a frame made from a bag has a row
    shape = list(value.shape)
    if shape and not rows:
        shape[_row_axis(value)] = 0
    if np.isnan(shape).any():
        raise ValueError(f"only the number of rows may be unknown, got shape {value.shape}; call compute_chunk_sizes()")
    return np.broadcast_to(np.zeros((), value.dtype), shape)


class Chunks:
    """Several arguments, cut into segments of the same rows. The first need not be the lazy one.

    None and column names are passed to every segment as they are.
    """

    def __init__(self, **arguments: Any) -> None:
        import dask

        rowwise = {name: value for name, value in arguments.items() if not _is_constant(value)}
        parts = {name: _split(value) for name, value in rowwise.items()}
        self.shuffles = {name: _shuffles_behind(each) for name, each in parts.items()}
        # A frame's own compute() is optimised, which may change its partitions, and so what sample() draws from them.
        # But frames optimised apart each get a shuffle of their own, and the rows no longer match.
        if len(rowwise) == 1 or not any(self.shuffles.values()):
            parts |= {name: _split(value.optimize(fuse=False)) for name, value in rowwise.items() if _is_frame(value)}
        sizes = {name: _known_sizes(value) for name, value in rowwise.items()}
        if len(rowwise) > 1:  # only the sizes can show which rows belong together
            _refuse_separate_shuffles(self.shuffles)
            unknown = [name for name in rowwise if sizes[name] is None]
            sizes.update(dask.compute({name: list(map(dask.delayed(_n_rows), parts[name])) for name in unknown})[0])

        cuts: dict[str, list[tuple[Any, slice | None]]]
        self.starts: Sequence[int | None]
        self.sizes: Sequence[float]
        first = next(iter(rowwise))
        if sizes[first] is None:
            cuts = {first: [(part, None) for part in parts[first]]}
            self.starts = [None] * len(parts[first])
            self.sizes = [np.nan] * len(parts[first])
        else:
            edges = {name: np.cumsum([0, *size]) for name, size in sizes.items()}  # type: ignore[misc]
            for name, edge in edges.items():
                if edge[-1] != edges[first][-1]:
                    raise ValueError(f"{name} has {edge[-1]} rows but {first} has {edges[first][-1]}")
            spans = list(pairwise(np.unique(np.concatenate(list(edges.values()))).tolist())) or [(0, 0)]
            cuts = {name: [_cut(parts[name], edges[name], *span) for span in spans] for name in rowwise}
            self.starts = [start for start, _ in spans]
            self.sizes = [stop - start for start, stop in spans]
        self.segments = [
            [cuts[name][i] if name in cuts else (value, None) for name, value in arguments.items()]
            for i in range(len(self.starts))
        ]

    def _tasks(self, work: Callable[..., Any], *first: Any) -> list[Any]:
        """A delayed ``work(*first, *segment)`` for each segment."""
        import dask

        # One node of the graph, so that a model is sent once.
        shared = dask.delayed([_bridge.with_callers_settings(work)], traverse=False)
        run_segment = dask.delayed(_run_segment)
        tasks = []
        for number, (start, segment) in enumerate(zip(self.starts, self.segments)):
            parts, rows = zip(*[(value, None) for value in first], *segment)
            tasks.append(run_segment(shared, number, start, list(rows), *parts))
        return tasks

    def reduce(self, work: Callable[..., T], combine: Callable[[list[T]], T]) -> T:
        """Compute `work` on each segment, and combine the results in a tree."""
        import dask

        level = self._tasks(work)
        while len(level) > 1:
            level = [dask.delayed(combine)(level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        return level[0].compute()

    def require_fixed_order(self) -> None:
        """For a result with a value for each row."""
        if shuffled := [name for name, shuffles in self.shuffles.items() if shuffles]:
            raise ValueError(
                f"the rows of a result cannot be matched with those of {shuffled[0]}, which have no fixed order: "
                f"{_SHUFFLE} may order them differently each time it runs. Call persist() on the frame after that "
                "step, and use what it returns"
            )

    def sample(self, work: Callable[..., Any]) -> list[Any]:
        """The delayed results of `work` on a few segments, from the first to the last."""
        tasks = self._tasks(work)
        return [tasks[i] for i in np.unique(np.linspace(0, len(tasks) - 1, _SAMPLE).round().astype(int))]

    def map(self, work: Callable[..., Any], empty: Any, axis: int, first: Any) -> Any:
        """A lazy array of ``work(first, *segment)``. `empty` is a result with no rows along `axis`."""
        import dask
        import dask.array as da
        from dask.highlevelgraph import HighLevelGraph

        self.require_fixed_order()
        tasks = self._tasks(work, first)
        name = f"ecocloss-{dask.base.tokenize(tasks[0].key)}"
        before = (0,) * axis
        after = (0,) * (empty.ndim - axis - 1)
        layer = {(name, *before, i, *after): task.key for i, task in enumerate(tasks)}
        chunks = [tuple(self.sizes) if i == axis else (size,) for i, size in enumerate(empty.shape)]
        return da.Array(HighLevelGraph.from_collections(name, layer, tasks), name, chunks, meta=empty)


def _is_frame(value: object) -> bool:
    return is_a(value, "dask.dataframe", "DataFrame", "Series", "Index")


def _is_constant(value: object) -> bool:
    return value is None or isinstance(value, Name) or np.isscalar(value) or getattr(value, "ndim", 1) == 0


def _row_axis(value: Any) -> int:
    return 1 if getattr(value, "ndim", 0) == 3 else 0  # a path of scores is (L, n, B)


def _n_rows(value: Any) -> int:
    if is_dict(value):
        return Table(value, list(value)[:1]).n_rows
    return value.shape[_row_axis(value)] if hasattr(value, "shape") else len(value)


def _take(value: Any, rows: slice | None) -> Any:
    if rows is None:
        return value
    return value[:, rows] if _row_axis(value) else take_rows(value, rows)


def _split(value: Any) -> list[Any]:
    """One delayed part for each chunk of whole rows. Data in memory is one part."""
    if not is_lazy(value):
        return [value]
    if is_a(value, "dask.array", "Array"):
        whole = {axis: -1 for axis in range(value.ndim) if axis != _row_axis(value)}
        return list(value.rechunk(whole).to_delayed(optimize_graph=False).ravel())
    from dask.delayed import Delayed
    from dask.highlevelgraph import HighLevelGraph

    graph = {  # .loc leaves aliases that bear their target's key, which Dask's arrays then fail to fuse
        key: type(task)(key, task.target) if type(task).__name__ == "Alias" else task
        for key, task in value.__dask_graph__().items()
    }
    layer = f"delayed-{value._name}"
    shared = HighLevelGraph.from_collections(layer, graph)
    return [Delayed(key, shared, layer=layer) for key in value.__dask_keys__()]


def _shuffles_behind(parts: list[Any]) -> set[Hashable]:
    if not is_a(parts[0], "dask.delayed", "Delayed"):
        return set()
    return last_shuffles(parts[0].dask, [part.key for part in parts])


def _refuse_separate_shuffles(shuffles: dict[str, set[Hashable]]) -> None:
    """A shuffle orders the rows anew each time, so only arguments that come from the very same one match."""
    first, *others = shuffles
    if other := next((name for name in others if shuffles[name] != shuffles[first]), None):
        raise ValueError(
            f"the rows of {first} and {other} cannot be matched: {_SHUFFLE} may order them differently for each. "
            "Name the columns, pass series of one frame without .values or .compute(), or persist() the frame first"
        )


def _known_sizes(value: Any) -> Sequence[int] | None:
    if not is_lazy(value):
        return [_n_rows(value)]
    if is_a(value, "dask.array", "Array") and not np.isnan(value.shape[_row_axis(value)]):
        return value.chunks[_row_axis(value)]
    return None


def _cut(parts: list[Any], edges: Any, start: int, stop: int) -> tuple[Any, slice | None]:
    """The part that holds rows start to stop, and where they are in it."""
    import dask

    i = min(int(np.searchsorted(edges, start, side="right")), len(parts)) - 1
    rows = slice(start - int(edges[i]), stop - int(edges[i]))
    if is_a(parts[i], "dask.delayed", "Delayed"):
        return parts[i], rows
    return dask.delayed(_take(parts[i], rows), traverse=False), None


def _run_segment(
    work: list[Callable[..., T]], number: int, start: int | None, rows: list[slice | None], *parts: Any
) -> T:
    try:
        return counting_from(start or 0, work[0], *map(_take, parts, rows))
    except RowError as error:
        if start is None:
            raise ValueError(f"chunk {number}, {error}") from None
        raise
