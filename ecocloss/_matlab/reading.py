"""From a file's bytes to its variables.

mat-io decodes the arrays, one at a time. Its own ``load_from_mat`` is of no use here: it converts every object, and
warns of those that it cannot, while a filter on warnings would act on all threads. Nothing of mat-io's is changed.
"""

import struct
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._inputs.checks import needing
from .objects import DamagedFile, decoding

_HEADER = 128  # bytes
_ORDERS = {b"IM": "<", b"MI": ">"}  # by the header's last two bytes
_HDF5_VERSION = 0x200  # how the header numbers version 7.3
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
        (version,) = struct.unpack(f"{order}H", header[124:126])
        try:
            if version < _HDF5_VERSION:
                from .version5 import read_variables

                with decoding():
                    variables = read_variables(header, file.read(), order)
                yield variables
            else:
                from .version73 import open_variables

                with open_variables(file, order) as variables:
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
