"""Compile the kernels: the scalar loops once, the vector loops once for each instruction set."""

import os
import sysconfig
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CHECKED = os.environ.get("ECOCLOSS_CHECKED") == "1"
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")  # free-threaded Python has none

# Contraction is off so that a formula rounds alike wherever it is inlined; FMAs are written out.
FLAGS = ["-O3", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
FLAGS += ["-UNDEBUG"] if CHECKED else ["-DNDEBUG", "-g0"]

PLATFORM = sysconfig.get_platform()
WINDOWS = PLATFORM == "win-amd64"
MODULES: dict[str, list[str]] = {"scalar": [], "baseline": []}
if PLATFORM.endswith(("x86_64", "amd64")) and "arm64" not in os.environ.get("ARCHFLAGS", ""):
    MODULES |= {"baseline": ["-mssse3"], "avx2": ["-mavx2", "-mfma"]}
    MODULES |= {"avx512": ["-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mfma"]}
MODULES |= {f"solvers_{name}": instructions for name, instructions in MODULES.items() if name != "scalar"}
if WINDOWS:  # GCC for Windows does not align its stack for the wide vectors (its bug 54412)
    FLAGS += ["-DMS_WIN64", "-Wa,-muse-unaligned-vector-move"]


class BuildKernels(build_ext):
    def build_extensions(self) -> None:
        if self.compiler.compiler_type == "msvc":
            raise SystemExit(
                "ecocloss uses GCC's vector extensions, which MSVC lacks. Install a wheel; or put mingw-w64's gcc on "
                "the PATH, and set DIST_EXTRA_CONFIG to a file of the two lines '[build]' and 'compiler = mingw32'."
            )
        super().build_extensions()

    # Said outright, so that a build for Windows can also be made elsewhere.

    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + ".pyd" if WINDOWS else super().get_ext_filename(fullname)

    def get_libraries(self, ext: Extension) -> list[str]:
        return ["python3"] if WINDOWS and STABLE_ABI else super().get_libraries(ext)


extensions = [
    Extension(
        f"ecocloss._kernels.{name}",
        [f"ecocloss/_kernels/{name}.pyx"],
        include_dirs=["ecocloss/_kernels", "ecocloss/include"],
        depends=glob("ecocloss/_kernels/*.h"),
        extra_compile_args=FLAGS + instructions,
        extra_link_args=["-static"] if WINDOWS else [],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )
    for name, instructions in MODULES.items()
]

setup(
    cmdclass={"build_ext": BuildKernels},
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if CHECKED else "build/release",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "freethreading_compatible": True,
        },
    ),
    options={
        "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
        "build_ext": {"parallel": True, "force": True},
    },
)
