"""From a file's bytes to its variables.

mat-io decodes the arrays, one at a time. Its own ``load_from_mat`` is of no use here: it converts every object, and
warns of those that it cannot, while a filter on warnings would act on all threads. Nothing of mat-io's is changed.
"""

import io
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from ..._inputs.checks import needing
from .elements import Elements
from .objects import DamagedFile, Objects, decoding

_HEADER = 128  # bytes
_ORDERS = {b"IM": "<", b"MI": ">"}  # by the header's last two bytes
_IMPORTING = threading.Lock()


@contextmanager
def variables_in(path: str) -> Iterator[dict[str, Any]]:
    """The variables by name. Their objects can be read until the block ends."""
    _import_matio()
    with open(path, "rb") as file:  # so that a missing or forbidden file is an OSError, and a damaged one never is
        header = file.read(_HEADER)
        if not header:
            raise ValueError("the file is empty")
        order = _ORDERS.get(header[126:])
        if order is None:
            raise ValueError("it is not a MAT-file of version 5 or later, or is truncated within its header")
        try:
            if _integer(header[124:126], order) < 0x200:
                with decoding():
                    variables = _from_elements(header, file.read(), order)
                yield variables
            else:
                with _from_hdf5(file, order) as variables:
                    yield variables
        except DamagedFile as error:
            raise ValueError(f"the file is truncated or damaged ({error})") from error


def _import_matio() -> None:
    """Importing mat-io turns on a pandas option for the whole process, which pandas 3 also warns of. Undo both."""
    with _IMPORTING, needing("mat-io", "matlab", "from_matlab"):
        if "matio" not in sys.modules:
            import pandas

            option = "future.infer_string"
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", f".*{option}")
                with pandas.option_context(option, pandas.get_option(option)):
                    import matio
        import matio  # noqa: F401


def _integer(data: bytes, order: str) -> int:
    return int.from_bytes(data, "little" if order == "<" else "big")


def _from_elements(header: bytes, body: bytes, order: str) -> dict[str, Any]:
    """Versions 5 to 7: a run of arrays, of which one without a name holds the objects."""
    variables = dict(_decoded(array, order) for array in Elements(body, order).arrays())
    holder = variables.pop("", None)
    if holder is None:
        if header[116:124].strip(b"\0 "):  # where that array should start
            raise ValueError("it ends before its objects")
        return variables
    systems = Elements(holder.tobytes()[8:], order).fields()  # after a short header of its own
    if "MCOS" not in systems:  # the others are Java's and COM's
        return variables
    cells = Elements(systems["MCOS"], order).wrapped_cells()
    objects = Objects(lambda i: _decoded(cells[i], order)[1], len(cells), order)
    return {name: objects.linked(raw) for name, raw in variables.items()}


def _decoded(array: memoryview, order: str) -> tuple[str, Any]:
    """An array's name and value. An object comes as its reference."""
    from matio.v5.matreader5 import MatFile5Reader

    from .text import ArrayReader

    outline = Elements(array, order)
    outline.check_array()
    if outline.position == 8:  # only a tag, as for a cell that was never set
        return "", None
    reader = MatFile5Reader(io.BytesIO(array), order)
    reader.initialize_read()
    header, _ = reader.read_var_header()
    return header.name.decode(), ArrayReader(reader).array_from_header(header)


@contextmanager
def _from_hdf5(file: BinaryIO, order: str) -> Iterator[dict[str, Any]]:
    """Version 7.3."""
    from .hdf5 import Reader

    with decoding():
        reader = Reader(file)
    with reader.root as root:
        with decoding():
            variables = {name: reader.read_h5_data(root[name]) for name in root if not name.startswith("#")}
            if "#subsystem#/MCOS" in root:
                cells = root["#subsystem#/MCOS"][()].ravel()
                objects = Objects(lambda i: reader.read_h5_data(root[cells[i]]), len(cells), order)
                variables = {name: objects.linked(raw) for name, raw in variables.items()}
        yield variables
