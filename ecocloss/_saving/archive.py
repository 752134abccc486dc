"""The zip file: a JSON description, and a .npy entry for each array."""

import errno
import io
import json
import math
import os
import stat
import zipfile
from contextlib import suppress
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
_GROWTH = 100  # a tenth of what deflate reaches on a run of one byte
_ALLOWANCE = 1 << 20  # so that a small file is never refused for packing well
# What stops a draft or its renaming, though the file itself may be written: its folder, its owner, or a mount on it.
_NO_RENAMING = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY)


def save(obj: Any, file: str | os.PathLike[str] | BinaryIO) -> None:
    """Write an object to a file that holds only data, so that `load` can open it without running anything.

    Parameters
    ----------
    obj : a model, decoder, accumulator, template, cross-validation or other object of ecocloss
        One that holds another library's estimator, or a callable, is refused. Pickle those.
    file : path or binary file object
        A path is written as by ``open(path, "wb")``, but an ordinary file is replaced only once the new one is whole.
        A file holds one object, so a file object must be at its start.

    Notes
    -----
    Labels, column names and levels keep their types. They may be text, bytes, booleans, integers, floats, NumPy scalars
    of those kinds, or tuples of them. A column's name may also be None or ``np.nan``. A cross-validation's predictors
    come back as NumPy arrays, or as a SciPy matrix if they were sparse.

    A file with hard links, or in a read-only folder, is written in place, so a failure can leave it incomplete.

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
    content = _zipped(json.dumps({"format": FORMAT, "root": root}), describer.arrays)
    if not isinstance(file, str | os.PathLike):
        _write_to_stream(_binary(file, "write"), content)
    elif not _saved_by_renaming(os.fspath(file), content):
        with open(file, "wb") as opened:
            opened.write(content)


def _zipped(description: str, arrays: dict[str, Array]) -> bytes:
    """In memory, since zipfile seeks backwards, which a pipe, gzip and a file opened for appending cannot do.

    A bare ZipInfo has a fixed date, so the same object always gives the same bytes.
    """
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DESCRIPTION), description)
        for name, array in arrays.items():
            is_large = array.nbytes > 1 << 30  # well short of the 2 GiB that a plain entry can hold
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=is_large) as entry:
                npy.write_array(entry, array, allow_pickle=False)
    return content.getvalue()


def _write_to_stream(file: BinaryIO, content: bytes) -> None:
    with suppress(AttributeError, OSError):  # a pipe has no position
        if file.tell():
            raise ValueError(
                f"cannot save to {_name_of(file)}: it already holds {file.tell()} bytes, and load reads one object "
                'from a whole file. Give each object its own file, opened with "wb", or its own io.BytesIO'
            )
    written = file.write(content)
    while isinstance(file, io.RawIOBase) and written < len(content):  # an unbuffered file may take only a part
        written += file.write(memoryview(content)[written:])
    with suppress(AttributeError, OSError):
        file.truncate()  # the end of a longer file would be read in place of ours


def _saved_by_renaming(path: str, content: bytes) -> bool:
    """Write beside the path and rename, if that comes to the same as writing to it. Return whether it did."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{os.urandom(8).hex()}.tmp"
    try:
        earlier = os.stat(path) if os.path.exists(path) else None
        if not _may_replace(path, earlier):
            return False
        with draft.open("xb") as opened:
            if earlier is not None:
                _copy_access(earlier, draft)
            opened.write(content)
            opened.flush()
            os.fsync(opened.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno in _NO_RENAMING:
            return False
        raise OSError(error.errno, error.strerror, path) from None  # the caller knows nothing of the draft
    finally:
        with suppress(OSError):
            draft.unlink()
    return True


def _may_replace(path: str, earlier: os.stat_result | None) -> bool:
    """Not a pipe or a device, a read-only file, one with a second name, or a new folder's name such as ``out/``."""
    if earlier is None:
        return bool(os.path.basename(path))
    return stat.S_ISREG(earlier.st_mode) and earlier.st_nlink == 1 and os.access(path, os.W_OK)


def _copy_access(earlier: os.stat_result, draft: Path) -> None:
    new = draft.stat()
    if (new.st_uid, new.st_gid) != (earlier.st_uid, earlier.st_gid):
        os.chown(draft, earlier.st_uid, earlier.st_gid)
    draft.chmod(stat.S_IMODE(earlier.st_mode))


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

    Notes
    -----
    A file is also refused if it holds several objects, nests values more than 32 deep, holds an array that is larger
    than its entry, or would unpack to over 100 times its size.
    """
    content = Path(file).read_bytes() if isinstance(file, str | os.PathLike) else _binary(file, "read").read()
    try:
        return _read(content)
    except ImportError:
        raise
    except Exception as error:  # zipfile, json and NumPy each have several errors of their own for bad input
        raise ValueError(f"cannot load {_name_of(file)}: {_cause(error)}") from error


def _name_of(file: Any) -> str:
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return repr(name) if name and isinstance(name, str) else "this file"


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
    if start := min((entry.header_offset for entry in unread.values()), default=0):
        raise ValueError(f"it is damaged, or holds several objects; to load the last, first seek to byte {start}")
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
