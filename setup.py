"""Compile the kernels: the scalar loops once, the vector loops once for each instruction set."""

import os
import sysconfig
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("ECOCLOSS_CHECKED") == "1"

# Contraction is off so that a formula rounds alike wherever it is inlined; FMAs are written out.
FLAGS = ["-O3", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
FLAGS += ["-UNDEBUG"] if CHECKED else ["-DNDEBUG", "-g0"]

MODULES: dict[str, list[str]] = {"scalar": [], "baseline": []}
if sysconfig.get_platform().endswith(("x86_64", "amd64")):
    MODULES |= {"baseline": ["-mssse3"], "avx2": ["-mavx2", "-mfma"]}
    MODULES |= {"avx512": ["-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mfma"]}

extensions = [
    Extension(
        f"ecocloss._kernels.{name}",
        [f"ecocloss/_kernels/{name}.pyx"],
        include_dirs=["ecocloss/_kernels", "ecocloss/include"],
        depends=glob("ecocloss/_kernels/*.h"),
        extra_compile_args=FLAGS + instructions,
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
    )
    for name, instructions in MODULES.items()
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if CHECKED else "build/release",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
        },
    ),
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": True, "force": True}},
)
