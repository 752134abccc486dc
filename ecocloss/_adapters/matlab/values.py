"""What mat-io returns, read as records, numbers, text and labels."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any

import numpy as np

from ..._inputs.arrays import Array, is_sparse
from ..._inputs.checks import is_a
from ..._inputs.parameters import parameter
from ...typing import Floats


class Value:
    """One MATLAB value. `name` is its place in the file, in MATLAB's notation, for messages."""

    def __init__(self, raw: Any, name: str) -> None:
        self.raw, self.name = raw, name

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.name} {problem}")

    def unsupported(self, what: str) -> ValueError:
        return self.error(f"{what}, which is not supported")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Around one of our constructors, so that its complaint says where the parameters came from."""
        try:
            yield
        except (TypeError, ValueError) as error:
            raise self.error(f"is inconsistent: {error}") from None

    @property
    def empty(self) -> bool:
        if isinstance(self.raw, np.ndarray):
            return not self.raw.size
        return self.raw is None or type(self.raw).__name__ == "MatlabCanonicalEmpty"

    @property
    def is_cell(self) -> bool:
        return isinstance(self.raw, np.ndarray) and self.raw.dtype == object

    @property
    def is_struct(self) -> bool:
        return isinstance(self.raw, np.ndarray) and self.raw.dtype.names is not None

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.raw, np.ndarray) and self.raw.dtype.kind in "biuf"

    @property
    def fields(self) -> dict[str, Any]:
        """Those of an object or of a single struct; none for anything else."""
        if self.is_struct and self.raw.size == 1:
            return {name: self.raw.flat[0][name] for name in self.raw.dtype.names}
        properties = getattr(self.raw, "properties", None)
        if isinstance(properties, dict) and properties.keys() == {"any"}:  # its class saves itself as one value
            inner = Value(properties["any"], self.name)
            return inner.fields if inner.is_struct else properties
        return properties if isinstance(properties, dict) else {}

    @property
    def kind(self) -> str:
        """The class without its package, for an object or for what ``saveLearnerForCoder`` made of one."""
        if not (maker := self.get("FromStructFcn")).empty:
            return identifier(maker.text().removesuffix(".fromStruct").rpartition(".")[2])
        return (getattr(self.raw, "classname", None) or "").rpartition(".")[2]

    def get(self, field: str) -> "Value":
        """A field that not every release saves. It is empty if it is not there."""
        return Value(self.fields.get(field), f"{self.name}.{field}")

    def __getitem__(self, field: str) -> "Value":
        if field not in self.fields:
            raise self.error(f"has no field {field}")
        return self.get(field)

    def cells(self) -> list["Value"]:
        """In MATLAB's order, down the columns."""
        if not self.is_cell:
            raise self.error("must be a cell array")
        return [Value(raw, f"{self.name}{{{i}}}") for i, raw in enumerate(self.raw.ravel("F"), 1)]

    def numbers(self, *, finite: bool = True) -> Floats:
        if self.empty:
            return np.empty((0, 0))
        if not self.is_numeric and not is_sparse(self.raw):
            raise self.error("must hold real numbers")
        return parameter(self.raw.toarray() if is_sparse(self.raw) else self.raw, self.name, finite=finite)

    def matrix(self, rows: int, columns: int) -> Floats:
        if (array := self.numbers()).shape != (rows, columns):
            raise self.error(f"must have shape {(rows, columns)}, got {array.shape}")
        return array

    def vector(self, length: int | None = None, *, finite: bool = True) -> Floats:
        array = self.numbers(finite=finite)
        if array.size not in array.shape or length not in (None, array.size):
            wanted = "a vector" if length is None else "one number" if length == 1 else f"a vector of {length}"
            raise self.error(f"must be {wanted}, got shape {array.shape}")
        return array.ravel()

    def number(self) -> float:
        return float(self.vector(1)[0])

    def count(self) -> int:
        if (number := self.number()) < 1 or number % 1:
            raise self.error(f"must be a positive integer, got {number:g}")
        return int(number)

    def any(self) -> bool:
        """Whether some entry is not 0."""
        return bool(self.numbers(finite=False).any())

    def text(self) -> str:
        """A line of text, or the name of an enumeration's member."""
        if self.is_cell and self.raw.size == 1 and isinstance(self.raw.flat[0], Enum):
            return str(self.raw.flat[0].name)
        if not (isinstance(self.raw, np.ndarray) and self.raw.dtype.kind in "UT" and self.raw.size <= 1):
            raise self.error("must be a line of text")
        return str(self.raw.flat[0]) if self.raw.size else ""

    def labels(self, lengths: "Value | None" = None) -> Array:
        """A list of numbers, logicals or texts, however it is held. `lengths` are those of padded rows of text."""
        if self.is_numeric:
            self.vector()
            return np.asarray(self.raw).ravel()
        if self.kind == "ClassLabel":
            return self["L"].labels()
        if self.kind in ("nominal", "ordinal", "categorical"):
            return self["codes"].pick(self["categoryNames"].labels())
        if self.is_cell:
            return np.array([cell.text() for cell in self.cells()], object)
        if is_a(self.raw, "pandas", "Categorical") or getattr(self.raw, "dtype", np.dtype(float)).kind == "T":
            return np.asarray(self.raw, object).ravel()
        if not isinstance(self.raw, np.ndarray) or self.raw.dtype.kind != "U":
            raise self.unsupported("holds neither numbers, text nor categories")
        rows = self.raw.ravel().tolist()
        if lengths is None or lengths.empty:
            return np.array([row.rstrip(" ") for row in rows], object)
        cut = [row[: int(length)] for row, length in zip(rows, lengths.vector(len(rows)))]
        if any(row[len(kept) :].strip(" ") for row, kept in zip(rows, cut)):
            raise lengths.error("is shorter than the names")
        return np.array(cut, object)

    def pick(self, labels: Array) -> Array:
        """The labels at these positions, which count from 1."""
        positions = self.vector()
        if not np.isin(positions, np.arange(1, len(labels) + 1)).all():
            raise self.error(f"must hold positions from 1 to {len(labels)}")
        return labels[positions.astype(np.intp) - 1]

    def handle(self) -> "Value | None":
        """The record of a function handle, if this is one. An object's property has it second in a cell of two."""
        holder = self.cells()[1] if self.is_cell and self.raw.size == 2 else self
        return Value(holder.fields["function_handle"], self.name) if "function_handle" in holder.fields else None

    def function(self) -> str:
        """A function's name or source. It is only ever matched against patterns; show it through `function_name`."""
        handle = self.handle()
        return re.sub(r"^sf%\d+", "", (self if handle is None else handle["function"]).text())


def identifier(text: str) -> str:
    """Text from the file, if it is a plain name. Anything else could hold a path, and so a user's name."""
    return text if re.fullmatch(r"[A-Za-z][\w.]{0,99}", text) else "a custom function"


def function_name(source: str) -> str:
    """A function's name, or for an anonymous one that of the function that it calls."""
    call = re.match(r"@\(\w*\)([\w.]+)\(", source)
    return identifier(call[1] if call else source)
