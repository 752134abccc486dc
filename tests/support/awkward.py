"""The same numbers, held in the ways that people hold them."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from layouts import LAYOUTS


def matrix(a):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PendingDeprecationWarning)
        return np.matrix(a)


class Tensor:
    """Offers NumPy's array protocol and nothing else, as a CPU tensor does."""

    def __init__(self, a):
        self.a = a

    def __array__(self, dtype=None, copy=None):
        return self.a


CONTAINERS = LAYOUTS | {
    "list": lambda a: a.tolist(),
    "objects": lambda a: np.where(np.isnan(a), None, a),
    "long double": lambda a: a.astype(np.longdouble),
    "masked": lambda a: np.ma.array(np.nan_to_num(a, nan=99), mask=np.isnan(a)),
    "masked rows": lambda a: list(np.ma.array(np.nan_to_num(a, nan=99), mask=np.isnan(a))),
    "matrix": matrix,
    "tensor": Tensor,
    "pandas": lambda a: pd.DataFrame(a, index=range(len(a), 0, -1)),
    "nullable": lambda a: pd.DataFrame(a).astype("Float64"),
    "polars": lambda a: pl.DataFrame(a, orient="row", nan_to_null=True),
}

# From a list of strings, in which None is missing.
LABELS = {
    "list": list,
    "tuple with NaN": lambda y: tuple(np.nan if v is None else v for v in y),
    "text": lambda y: np.array([v or "" for v in y]),
    "column": lambda y: np.array([v or "" for v in y])[:, None],
    "big-endian": lambda y: np.array([v or "" for v in y], ">U12"),
    "StringDType": lambda y: np.array(y, np.dtypes.StringDType(na_object=None)),
    "masked": lambda y: np.ma.array([v or "?" for v in y], mask=[v is None for v in y]),
    "objects with NA": lambda y: np.array([pd.NA if v is None else v for v in y], object),
    "pandas": lambda y: pd.Series(y, index=range(len(y), 0, -1)),
    "pandas string": lambda y: pd.Series(y, dtype="string"),
    "pandas frame": lambda y: pd.DataFrame({"y": y}),
    "categorical": pd.Categorical,
    "polars": pl.Series,
    "polars objects": lambda y: pl.Series(y, dtype=pl.Object),
    "polars categorical": lambda y: pl.Series(y, dtype=pl.Categorical),
    "arrow": lambda y: pa.chunked_array([y[:1], y[1:]], pa.string()),
    "arrow dictionary": lambda y: pa.array(y).dictionary_encode(),
}


def structured(frame):
    columns = [c.to_numpy() if c.dtype.kind in "ifb" else np.array(c.fillna("").tolist()) for _, c in frame.items()]
    return np.rec.fromarrays(columns, names=list(frame)).view(np.ndarray)


# From a pandas frame.
TABLES = {
    "pandas": lambda frame: frame.set_axis(range(len(frame), 0, -1)),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "categoricals": lambda frame: frame.astype({n: "category" for n, c in frame.items() if c.dtype.kind not in "ifb"}),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "arrow views": lambda frame: pl.from_pandas(frame).to_arrow(compat_level=pl.CompatLevel.newest()),
    "arrow batch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
    "dict of lists": lambda frame: frame.to_dict("list"),
    "structured": structured,
}


def mixed_frame(n=120, seed=0):
    """Numbers, text, booleans and gaps, with three overlapping classes."""
    rng = np.random.default_rng(seed)
    k = np.arange(n) % 3
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.1, np.nan, k + rng.normal(size=n)),
            "count": rng.poisson(2 + k),
            "colour": np.array(["red", "green", "blue", None])[(k + (rng.random(n) < 0.3)) % 4],
            "ripe": rng.random(n) < 0.2 + 0.3 * k,
        }
    )
    return frame.assign(weight=0.5 + rng.random(n), fruit=np.array(["fig", "lime", "plum"])[k])
