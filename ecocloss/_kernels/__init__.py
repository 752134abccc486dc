"""Compiled loops: numbers and class codes in, caller-owned buffers out. This file picks the build."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

try:
    from . import scalar
except ImportError as error:
    raise ImportError(
        f"the kernels in {os.path.dirname(__file__)} are not compiled. In a checkout, install with "
        "`pip install -e .`, or work from another folder so that Python finds the installed copy"
    ) from error

NO_CLASS, UNDECIDED, RETRY, PANEL = (scalar.CODES[name] for name in ("NO_CLASS", "UNDECIDED", "RETRY", "PANEL"))
MET_NAN, MET_INFINITY, MET_OUTSIDE_UNIT, MET_NO_ANSWER = (
    scalar.CODES[f"MET_{name}"] for name in ("NAN", "INFINITY", "OUTSIDE_UNIT", "NO_ANSWER")
)

if not scalar.supported_builds():
    raise ImportError(
        "ecocloss needs a CPU with SSSE3, and this one reports none. In a virtual machine, pass the host's CPU "
        "through, as with QEMU's -cpu host"
    )
# A universal2 build, for one, has only the baseline, whatever an Intel CPU could run.
BUILDS = [name for name in scalar.supported_builds() if find_spec(f"{__name__}.{name}")]
_build = os.environ.get("ECOCLOSS_KERNEL", "").lower() or BUILDS[-1]
if _build not in BUILDS:
    raise ImportError(f"ECOCLOSS_KERNEL must be one of {BUILDS} in this install and on this CPU, got {_build!r}")

if TYPE_CHECKING:
    from . import baseline as vector
    from . import solvers_baseline as solvers
else:
    vector = import_module(f"{__name__}.{_build}")
    solvers = import_module(f"{__name__}.solvers_{_build}")


def kernel_build() -> str:
    """Name the compiled build in use: ``"baseline"``, ``"avx2"`` or ``"avx512"``.

    It is the fastest that was compiled and that the CPU can run, unless the environment variable
    ``ECOCLOSS_KERNEL`` named another when the package was imported.
    """
    return vector.__name__.rpartition(".")[2]


__all__ = ["BUILDS", "kernel_build", "scalar", "solvers", "vector"]
