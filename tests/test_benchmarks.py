"""The benchmark names every public call. Nothing here is timed."""

import importlib.util
import inspect
import sys
from pathlib import Path

import pytest

import ecocloss as ec
import ecocloss.sklearn

FOLDER = Path(__file__).parents[1] / "benchmarks"
EXEMPT = {
    "constants": ["get_include", "kernel_build"],
    "it has no peer: nothing else in Python builds a model from these files": ["from_matlab"],
    "they only wrap arrays that they are given": ["ECOCModel.from_linear", "ECOCModel.select"],
    "scikit-learn's protocol": [
        "ECOCClassifier.get_params",
        "ECOCClassifier.set_params",
        "LossScorer.get_metadata_routing",
        "LossScorer.set_score_request",
    ],
}
CALLED_BY_MODELS = {"Bank", "KernelSVM", "LinearLogistic", "LinearSVM"}  # their methods are timed within a model's


@pytest.fixture(scope="module")
def cases():
    """Imported by its location, since the checkout on the path would hide an installed ecocloss."""
    for name in ("numba", "pandas", "polars", "sklearn"):
        pytest.importorskip(name)
    spec = importlib.util.spec_from_file_location("benchmarks", FOLDER / "__init__.py")
    sys.modules.setdefault("benchmarks", importlib.util.module_from_spec(spec))
    return [case for cases in importlib.import_module("benchmarks.subjects").SUBJECTS.values() for case in cases]


def public_calls():
    for module in (ec, ecocloss.sklearn):
        for name in set(module.__all__) - CALLED_BY_MODELS:
            value = getattr(module, name)
            if inspect.isroutine(value):
                yield name
            elif inspect.isclass(value):
                for method, function in inspect.getmembers(value, callable):
                    is_ours = inspect.isroutine(function) and "ecocloss" in str(getattr(function, "__module__", ""))
                    if is_ours and not method.startswith("_"):
                        yield f"{name}.{method}"


def test_the_quick_form_times_every_public_call_that_is_not_exempt(cases):
    untimed = set(public_calls()) - {case.call for case in cases if case.quick}
    assert untimed == {name for names in EXEMPT.values() for name in names}


def test_no_two_cases_have_one_name(cases):
    assert len({(case.call, case.input) for case in cases}) == len(cases)
