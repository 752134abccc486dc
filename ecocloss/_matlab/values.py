"""What a file holds, read as records, numbers, text and labels."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .._inputs.arrays import Array, is_sparse
from .._inputs.parameters import parameter
from ..typing import Floats
from .objects import MAX_AXES, EnumMember, Object

_MISSING_STRING = 2**64 - 1  # in place of its length
_MAX_FILLED = 1 << 28  # cells of a sparse matrix that is made dense; as doubles, 2 GB


class Value:
    """One MATLAB value. `name` is its place in the file, in MATLAB's notation, for messages."""

    def __init__(self, raw: Any, name: str) -> None:
        self.raw = raw
        self.name = name

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.name} {problem}")

    def unsupported(self, what: str) -> ValueError:
        return self.error(f"{what}, which is not supported")

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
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
    def is_chars(self) -> bool:
        return isinstance(self.raw, np.ndarray) and self.raw.dtype.kind == "U"

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Those of an object or of a single struct; none for anything else."""
        if self.is_struct and self.raw.size == 1:
            return {name: self.raw.flat[0][name] for name in self.raw.dtype.names}
        if not isinstance(self.raw, Object):
            return {}
        properties = self.raw.properties
        if properties.keys() == {"any"}:  # its class saves itself as one value
            inner = Value(properties["any"], self.name)
            return inner.fields if inner.is_struct else properties
        return properties

    @property
    def kind(self) -> str:
        """The class without its package, for an object or for what ``saveLearnerForCoder`` made of one."""
        if self.is_struct and self.get("FromStructFcn").is_chars:
            return identifier(self["FromStructFcn"].text().removesuffix(".fromStruct").rpartition(".")[2])
        return (getattr(self.raw, "classname", None) or "").rpartition(".")[2]

    @property
    def full_kind(self) -> str:
        """The `kind` that a compact model had while it held its training data."""
        return self.kind.removeprefix("Compact")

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
        if is_sparse(self.raw):
            return parameter(self._dense(), self.name, finite=finite)
        if not self.is_numeric:
            raise self.error("must hold real numbers")
        return parameter(self.raw, self.name, finite=finite)

    def _dense(self) -> Any:
        with self.named_in_errors():
            self.raw.check_format()  # SciPy writes wherever the indices point
        if math.prod(self.raw.shape) > _MAX_FILLED:
            raise self.unsupported(f"is a sparse matrix too large to fill, of shape {self.raw.shape}")
        return self.raw.toarray()

    def matrix(self, rows: int, columns: int) -> Floats:
        array = self.numbers()
        if array.shape != (rows, columns):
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
        number = self.number()
        if number < 1 or number % 1:
            raise self.error(f"must be a positive integer, got {number:g}")
        return int(number)

    def any(self) -> bool:
        """Whether some entry is not 0."""
        return bool(self.numbers(finite=False).any())

    def text(self) -> str:
        """A line of text, or the name of an enumeration's member."""
        if isinstance(self.raw, EnumMember):
            return self.raw.name
        if self.kind == "string" and len(self._strings()) == 1:
            return self._strings()[0]
        if not self.is_chars or self.raw.size > 1:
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
        if self.kind == "string":
            return np.array(self._strings(), object)
        if not self.is_chars:
            raise self.unsupported("holds neither numbers, text nor categories")
        return np.array(self._unpadded(lengths), object)

    def distinct_labels(self, lengths: "Value | None" = None) -> Array:
        labels = self.labels(lengths)
        for label, count in Counter(labels.tolist()).items():
            if count > 1:
                raise self.error(f"must be distinct, but lists {label!r} {count} times")
        return labels

    def _unpadded(self, lengths: "Value | None") -> list[str]:
        rows = self.raw.ravel().tolist()
        if lengths is None or lengths.empty:
            return [row.rstrip(" ") for row in rows]
        cut = [row[: int(length)] for row, length in zip(rows, lengths.vector(len(rows)))]
        if any(row[len(kept) :].strip(" ") for row, kept in zip(rows, cut)):
            raise lengths.error("is shorter than the names")
        return cut

    def _strings(self) -> list[str]:
        """A string array is 64-bit words: a version, the number of axes, the shape, the lengths, and UTF-16 text."""
        stored = self["any"]
        if not stored.is_numeric or stored.raw.dtype != np.uint64 or stored.raw.size < 2 or stored.raw.item(0) != 1:
            raise self.unsupported("holds strings in an unknown format")
        words = stored.raw.ravel().astype("<u8")
        shape_end = 2 + min(int(words[1]), MAX_AXES)
        lengths_end = shape_end + math.prod(words[2:shape_end].tolist())
        lengths = words[shape_end:lengths_end].tolist()
        text = words[lengths_end:].tobytes()
        if _MISSING_STRING in lengths:
            raise self.unsupported("holds a missing string")
        if lengths_end > len(words) or 2 * sum(lengths) > len(text):
            raise self.error("holds strings that are cut short")
        bounds = pairwise(accumulate(lengths, initial=0))
        return [text[2 * start : 2 * end].decode("utf-16-le", "replace") for start, end in bounds]

    def names(self) -> list[str]:
        """A list of texts."""
        if self.is_numeric and not self.empty:
            raise self.error("must hold names")
        return [] if self.empty else self.labels().tolist()

    def places(self, count: int) -> list[int]:
        """Among `count` things, and from 0. MATLAB's count from 1."""
        positions = self.vector().tolist()
        if not all(1 <= each <= count and each.is_integer() for each in positions):
            raise self.error(f"must hold positions from 1 to {count}")
        return [int(each) - 1 for each in positions]

    def pick(self, labels: Array) -> Array:
        """The labels at these `places`."""
        return labels[self.places(len(labels))]

    def handle(self) -> "Value | None":
        """The record of a function handle, if this is one. An object's property has it second in a cell of two."""
        holder = self.cells()[1] if self.is_cell and self.raw.size == 2 else self
        return Value(holder.fields["function_handle"], self.name) if "function_handle" in holder.fields else None

    def function(self) -> str:
        """A function's name or source. It is only ever matched against patterns; show it through `function_name`."""
        handle = self.handle()
        return re.sub(r"^sf%\d+", "", (self if handle is None else handle["function"]).text())


def identifier(text: str) -> str:
    """Text from the file, if it is a plain name short enough for a message. Anything else could hold a user's path."""
    return text if re.fullmatch(r"[A-Za-z][\w.]{0,99}", text) else "a custom function"


def function_name(source: str) -> str:
    """A function's name, or for an anonymous one that of the function that it calls."""
    call = re.match(r"@\(\w*\)([\w.]+)\(", source)
    return identifier(call[1] if call else source)
