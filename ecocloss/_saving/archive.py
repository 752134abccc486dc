"""The zip file: a JSON description, and a .npy entry for each array."""

import io
import json
import math
import os
import shutil
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from .._inputs.arrays import Array
from .._stored import FORMAT
from .description import PLAIN_KINDS, Builder, Describer, check_shape, is_saveable

DESCRIPTION = "description.json"
_FIRST_FORMAT = 3  # the earlier ones were pickles only
# `save` does not compress. A file that was packed again may unpack to this many times its size, and this much more.
_GROWTH = 100
_ALLOWANCE = 1 << 20


def save(obj: Any, file: str | os.PathLike[str] | BinaryIO) -> None:
    """Write an object to a file that holds only data, so that `load` can open it without running anything.

    Parameters
    ----------
    obj : a model, decoder, accumulator, template, cross-validation or other object of ecocloss
        One that holds another library's estimator, or a callable, is refused. Pickle those.
    file : path or binary file object
        A path is written beside its place and then renamed, so a failure leaves an earlier file whole.

    Examples
    --------
    >>> import io
    >>> from ecocloss import LinearSVM
    >>> file = io.BytesIO()
    >>> save(LinearSVM(C=10), file)
    >>> load(io.BytesIO(file.getvalue()))
    LinearSVM(C=10.0, lambdas=None, standardize=False)
    """
    describer = Describer()
    root = describer.describe(obj)
    if not is_saveable(type(obj)):
        raise TypeError(f"obj must be a model or another object of ecocloss, got {type(obj).__name__}")
    description = json.dumps({"format": FORMAT, "root": root})
    if not isinstance(file, str | os.PathLike):
        _write(_binary(file, "write"), description, describer.arrays)
        return

    path = Path(file).resolve()
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as opened:
            if path.exists():
                shutil.copymode(path, draft)
            _write(opened, description, describer.arrays)
            opened.flush()
            os.fsync(opened.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _write(file: BinaryIO, description: str, arrays: dict[str, Array]) -> None:
    """A bare ZipInfo has a fixed date, so the same object always gives the same bytes."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DESCRIPTION), description)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 1 << 30) as entry:
                npy.write_array(entry, array, allow_pickle=False)


def load(file: str | os.PathLike[str] | BinaryIO) -> Any:
    """Open a file that `save` wrote. Nothing in it is run, and only ecocloss's own classes are built.

    Parameters
    ----------
    file : path or binary file object

    Returns
    -------
    object
        It gives the same results, bit for bit, as the one that was saved.

    Raises
    ------
    ValueError
        If the file is damaged, is a pickle, or comes from a later release. The message names the cause.
    """
    is_path = isinstance(file, str | os.PathLike)
    content = Path(file).read_bytes() if isinstance(file, str | os.PathLike) else _binary(file, "read").read()
    try:
        return _read(content)
    except ImportError:
        raise
    except Exception as error:  # zipfile, json and NumPy each have several errors of their own for bad input
        name = repr(str(file)) if is_path else "this file"
        raise ValueError(f"cannot load {name}: {_cause(error)}") from error


def _binary(file: Any, method: str) -> BinaryIO:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(f"file must be a path or a binary file object, got {type(file).__name__}")
    return file


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "its values are nested too deep"
    if type(error) is ValueError:
        return str(error)
    return f"it is damaged or truncated ({error})"


def _read(content: bytes) -> Any:
    if content.startswith(b"\x80"):
        raise ValueError("it is a pickle, which could run anything; if you trust it, open it with pickle.load")
    if not content.startswith(b"PK"):
        raise ValueError("it is not a zip file, so it is damaged, or save did not write it")
    archive = zipfile.ZipFile(io.BytesIO(content))
    unread = {entry.filename: entry for entry in archive.infolist()}
    if sum(entry.file_size for entry in unread.values()) > _GROWTH * len(content) + _ALLOWANCE:
        raise ValueError(f"its entries would unpack to over {_GROWTH} times its size")

    def entry_of(name: str) -> bytes:
        """Each entry serves once, so that a small file cannot stand for a huge object."""
        if name not in unread:
            raise ValueError(f"it is damaged: its entry {name!r:.80} is missing, or is used twice")
        info = unread.pop(name)
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack without a limit
            raise ValueError(f"its entry {name!r:.80} is compressed by a method other than deflate")
        with archive.open(info) as entry:
            return entry.read(info.file_size)

    match json.loads(entry_of(DESCRIPTION)):
        case {"format": int(version)} if version > FORMAT:
            raise ValueError(f"it has format {version}, and this ecocloss reads up to {FORMAT}; upgrade it")
        case {"format": int(version), "root": {"object": _} as root} if version >= _FIRST_FORMAT and len(root) == 1:
            return Builder(lambda name: _array_of(entry_of(name), name), version).build(root)
    raise ValueError("it is damaged: its description lacks a known format or an object")


def _array_of(entry: bytes, name: str) -> Array:
    """NumPy's own reader would allocate whatever the header asks for, before finding that the data is not there."""
    stream = io.BytesIO(entry)
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read_header(stream)
    if dtype.kind not in PLAIN_KINDS or not dtype.itemsize:
        raise ValueError(f"its array {name!r} has the dtype {dtype}; only numbers and text are read, never a pickle")
    check_shape(shape)
    needed = math.prod(shape) * dtype.itemsize
    present = len(entry) - stream.tell()
    if needed != present:
        size = "larger" if needed > present else "smaller"
        raise ValueError(f"its array {name!r} is {size} than its entry: it needs {needed} bytes of {present}")
    cells = np.frombuffer(entry, dtype, offset=stream.tell()).astype(dtype.newbyteorder("="))
    if dtype.kind == "U" and (cells.view(np.uint32) > 0x10FFFF).any():
        raise ValueError(f"its array {name!r} holds characters that are not Unicode")
    return cells.reshape(shape, order="F" if fortran_order else "C")
