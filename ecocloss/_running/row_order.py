"""Which steps of a Dask graph may give their rows in another order the next time.

A shuffle takes rows as they arrive. A merge, a sort or a grouping orders them partition by partition, and Dask chooses
the partitions anew for each selection of columns. So ``s`` and ``s.y`` need not have their rows in the same order.

An array that was made from a frame has only its tasks to show for it, so steps are judged by the code that they run.
What is listed is the code that keeps the order: a step that Dask adds, moves or renames is then taken for a shuffle.
"""

from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import Any

_DASKS_PACKAGES = ("dask", "distributed", "partd")  # any other code is the caller's, or works within one partition
_KEEPS_ORDER = (
    # Parts of tasks
    "dask._task_spec.Alias",
    "dask._task_spec.DataNode",
    "dask._task_spec.Dict.",
    "dask._task_spec.TaskRef",
    "dask._task_spec.NestedContainer.",
    "dask._task_spec._execute_subgraph",
    "dask._task_spec._identity",
    "dask.core.",
    "dask.delayed.",
    "dask.utils.",
    "distributed.client.Future",
    # Arrays and bags, whose chunks are fixed
    "dask.array.",
    "dask.bag.",
    "dask.blockwise.",
    "dask.layers.",
    "distributed.shuffle._core.",
    "distributed.shuffle._rechunk.",
    # Frames
    "dask.bytes.",
    "dask.dataframe.io.",
    "dask.dataframe.categorical.",
    "dask.dataframe.core.",
    "dask.dataframe.dispatch.",
    "dask.dataframe.indexing.",
    "dask.dataframe.methods.",
    "dask.dataframe.rolling.",
    "dask.dataframe.utils.",
    "dask.dataframe._pyarrow.",
    "dask.dataframe.dask_expr.io.",
    "dask.dataframe.dask_expr.datasets.",
    "dask.dataframe.dask_expr._accessor.",
    "dask.dataframe.dask_expr._categorical.",
    "dask.dataframe.dask_expr._concat.",
    "dask.dataframe.dask_expr._cumulative.",
    "dask.dataframe.dask_expr._dummies.",
    "dask.dataframe.dask_expr._expr.",
    "dask.dataframe.dask_expr._indexing.",
    "dask.dataframe.dask_expr._quantile.",
    "dask.dataframe.dask_expr._reductions.",
    "dask.dataframe.dask_expr._repartition.",
    "dask.dataframe.dask_expr._rolling.",
    "dask.dataframe.dask_expr._str_accessor.",
    # set_index(sorted=True)
    "dask.dataframe.dask_expr._shuffle.SetIndexBlockwise.",
    "dask.dataframe.shuffle.drop_overlap",
    "dask.dataframe.shuffle.get_overlap",
)


def last_shuffles(graph: Mapping[Hashable, Any], outputs: Iterable[Hashable]) -> set[Hashable]:
    """The keys of the last tasks to reorder the `outputs`' rows. Collections that share them share an order."""
    from dask.core import get_dependencies

    graph = dict(graph)
    verdicts: dict[int, bool] = {}
    shuffles = set()
    waiting = set(outputs)
    reached = set(waiting)
    while waiting:
        key = waiting.pop()
        if _interleaves_rows(key, graph[key]) or _may_reorder(graph[key], verdicts):
            shuffles.add(key)
        else:
            inputs = (get_dependencies(graph, key) & graph.keys()) - reached
            reached |= inputs
            waiting |= inputs
    return shuffles


def _interleaves_rows(key: Hashable, task: Any) -> bool:
    """``concat(interleave_partitions=True)`` runs the code of any other concat, so only its key tells."""
    match task:
        case (_, _, [_, int(axis), *_], _) if axis == 1:  # columns side by side
            return False
    return "stackpartitioninterleaved" in str(key)


def _may_reorder(part: Any, verdicts: dict[int, bool]) -> bool:
    """Whether a task, or a part of one, holds code of Dask's that is not listed. Shared parts are judged once."""
    if id(part) not in verdicts:
        verdicts[id(part)] = False  # a part may hold itself
        inner = _parts_of(part)
        verdicts[id(part)] = _is_unlisted(part) if inner is None else any(_may_reorder(p, verdicts) for p in inner)
    return verdicts[id(part)]


def _parts_of(part: Any) -> Iterable[Any] | None:
    if isinstance(part, list | tuple):
        return part
    if isinstance(part, dict):
        return part.values()
    if isinstance(part, partial):
        return [part.func, *part.args, *part.keywords.values()]
    if any(kind.__name__ == "Task" for kind in type(part).__mro__) and hasattr(part, "func"):
        return [part.func, *part.args, *part.kwargs.values()]
    return None


def _is_unlisted(part: Any) -> bool:
    code = part if hasattr(part, "__qualname__") else type(part)
    name = f"{getattr(code, '__module__', '')}.{code.__qualname__}"
    return name.partition(".")[0] in _DASKS_PACKAGES and not name.startswith(_KEEPS_ORDER)
