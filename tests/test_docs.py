"""Every example that a reader might copy."""

import doctest
import pkgutil
import re
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot

import ecocloss

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [m.name for m in pkgutil.walk_packages(ecocloss.__path__, "ecocloss.") if "._kernels." not in m.name]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # some examples write files
    text = page.read_text(encoding="utf-8")
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", text, re.DOTALL))
    assert not doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(examples, {}, page.name, None, 0)).failed
    pyplot.close("all")
    for target in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    assert not doctest.testmod(import_module(name)).failed


def test_the_demo(tmp_path):
    out = subprocess.run([sys.executable, "-m", "ecocloss.demo"], cwd=tmp_path, capture_output=True, text=True).stdout
    figures = re.findall(r"(\S+)  \(manual: (\S+)\)", out)
    assert len(figures) == 4
    assert all(float(ours) == float(theirs) for ours, theirs in figures)


def test_the_pictures(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path)])
    runpy.run_path(str(ROOT / "docs" / "draw_plots.py"))
    assert len(list(tmp_path.glob("*.png"))) == 7
    pyplot.close("all")


def test_the_study(iris):
    errors = runpy.run_path(str(ROOT / "benchmarks" / "study.py"))["study"](
        pd.DataFrame(iris[0]).assign(species=iris[1]), "species"
    )
    assert errors.shape == (15, 6)
    assert errors.loc["onevsone"].to_numpy().max() < 0.4
