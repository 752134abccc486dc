"""What is imported, and by whom."""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import ecocloss as ec
from ecocloss import _kernels

ARCHITECTURE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
TABLE = ARCHITECTURE.partition("## Layers")[2].partition("\n## ")[0]
# From the lowest, the folders and files of each row, as the names of modules.
LAYERS = [
    [name.removesuffix(".py").strip("/").replace("/", ".") for name in re.findall("`(.+?)`", cell)]
    for cell in reversed(re.findall(r"(?m)^\| (`.*?) \|", TABLE))
]


def imports():
    """Each module of the package, with those that it imports anywhere: also in a function, or only for types."""
    package = Path(ec.__file__).parent
    files = {".".join(path.relative_to(package.parent).with_suffix("").parts): path for path in package.rglob("*.py")}
    graph = {}
    for module, path in files.items():
        targets = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
                for alias in node.names:
                    candidates = (f"{base}.{alias.name}", f"{base}.{alias.name}.__init__", base, f"{base}.__init__")
                    targets.add(next(name for name in candidates if name in files or name == candidates[-1]))
        graph[module] = targets - {module}
    return graph


def layer_of(module):
    """Its height and its folder or file, by the longest name that fits."""
    fitting = [
        (h, name) for h, names in enumerate(LAYERS) for name in names if f"{module}.".startswith(f"ecocloss.{name}.")
    ]
    assert fitting, f"the table of layers has no place for {module}"
    return max(fitting, key=lambda each: len(each[1]))


def python(source, folder, **environment):
    done = subprocess.run(
        [sys.executable, "-c", source], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    return done.stdout + done.stderr


def test_imports_run_downwards():
    for module, targets in imports().items():
        for target in targets:
            assert layer_of(target) == layer_of(module) or layer_of(target)[0] < layer_of(module)[0], (module, target)


def test_the_table_of_layers_names_only_what_exists():
    assert {name for names in LAYERS for name in names} == {layer_of(module)[1] for module in imports()}


def test_only_one_folder_names_scikit_learns_modules():
    package = Path(ec.__file__).parent
    naming = re.compile(r"""(?m)^\s*(from|import) sklearn|["']sklearn(\.\w|["']\]|["']\))""")
    for path in package.rglob("*.py"):
        assert path.parent.name == "_sklearn" or not naming.search(path.read_text(encoding="utf-8")), path


def test_no_import_is_part_of_a_cycle():
    graph = imports()
    assert set(TopologicalSorter(graph).static_order()) >= graph.keys()


def test_a_star_import_brings_no_name_of_the_standard_library():
    assert not set(ec.__all__) & sys.stdlib_module_names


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


def test_a_cpu_without_ssse3_is_told_so_before_any_vector_loop_is_loaded(tmp_path):
    source = f"""
import sys
from importlib.util import module_from_spec, spec_from_file_location
real = module_from_spec(spec_from_file_location("scalar", {_kernels.scalar.__file__!r}))
real.__spec__.loader.exec_module(real)
real.supported_builds = list
sys.modules["ecocloss._kernels.scalar"] = real
try:
    import ecocloss
except ImportError as error:
    print("SSSE3" in str(error), "ecocloss._kernels.baseline" in sys.modules)
"""
    assert python(source, tmp_path) == "True False\n"


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free-threaded Python")
def test_the_gil_stays_off(tmp_path):
    assert python("import sys, ecocloss; print(sys._is_gil_enabled())", tmp_path) == "False\n"
