"""What is imported, and by whom."""

import ast
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import resolve_name
from pathlib import Path

import pytest

import ecocloss as ec
from ecocloss import _kernels

LAYERS = [
    "typing",
    "_glossary",
    "_kernels",
    "_stored",
    "_inputs",
    "_running",
    "_evaluation",
    "_decoding",
    "_models",
    "_adapters",
]


def python(source, folder, **environment):
    done = subprocess.run(
        [sys.executable, "-c", source], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    return done.stdout + done.stderr


def test_imports_run_downwards():
    package = Path(ec.__file__).parent
    for path in package.rglob("*.py"):
        own = path.relative_to(package).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if own[0] in LAYERS and isinstance(node, ast.ImportFrom) and node.level:
                name = resolve_name(
                    "." * node.level + (node.module or node.names[0].name), ".".join(["ecocloss", *own[:-1]])
                )
                assert name.split(".")[1] in LAYERS[: LAYERS.index(own[0]) + 1], f"{path} imports {name}"


def test_importing_and_using_it_loads_only_numpy(tmp_path):
    source = """
import sys
before = set(sys.modules)
import ecocloss as ec
X, y = ec.datasets.load_iris()
ec.fit_ecoc(X, y).loss(X, y), ec.fit_naive_bayes({"x": X[:, 0], "y": y}, "y").predict({"x": [1]})
new = {name.partition(".")[0] for name in set(sys.modules) - before if hasattr(sys.modules[name], "__file__")}
print(sorted(new - sys.stdlib_module_names))
"""
    assert python(source, tmp_path) == "['ecocloss', 'numpy']\n"


def test_importing_it_does_not_load_numpys_generators(tmp_path):
    assert python("import sys, ecocloss; print('numpy.random' in sys.modules)", tmp_path) == "False\n"


@pytest.mark.parametrize(
    ("module", "use", "advice"),
    [
        ("sklearn", "import ecocloss.sklearn", "pip install scikit-learn"),
        ("matplotlib", "import ecocloss.plot", "pip install matplotlib"),
        ("tqdm", "import ecocloss as ec; ec.fit_ecoc([[0], [1]], [0, 1], progress=True)", "pip install tqdm"),
    ],
)
def test_a_missing_extra_says_what_to_install(module, use, advice, tmp_path):
    assert advice in python(f"import sys; sys.modules[{module!r}] = None; {use}", tmp_path)


def test_each_build_can_be_forced(tmp_path):
    source = "import ecocloss; print(ecocloss.kernel_build())"
    for build in _kernels.BUILDS:
        assert python(source, tmp_path, ECOCLOSS_KERNEL=build) == f"{build}\n"
    assert "must be one of ['baseline'" in python(source, tmp_path, ECOCLOSS_KERNEL="python")


def test_import_chooses_among_the_builds_that_were_compiled(tmp_path):
    shutil.copytree(Path(ec.__file__).parent, tmp_path / "ecocloss", ignore=shutil.ignore_patterns("avx*"))
    source = "import sys; sys.meta_path[:] = [f for f in sys.meta_path if 'ditable' not in repr(f)]; import ecocloss"
    assert python(f"{source}; print(ecocloss.kernel_build())", tmp_path) == "baseline\n"


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free-threaded Python")
def test_the_gil_stays_off(tmp_path):
    assert python("import sys, ecocloss; print(sys._is_gil_enabled())", tmp_path) == "False\n"
