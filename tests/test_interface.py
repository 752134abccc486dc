"""The types, the docstrings and the reference say what the code takes."""

import inspect
import re
import runpy
from pathlib import Path
from typing import get_args

import pytest

import ecocloss as ec
import ecocloss.plot
import ecocloss.sklearn
from ecocloss._decoding import coding, rule
from ecocloss._evaluation.losses import LOSSES
from ecocloss._models.bayes import densities, model
from ecocloss._models.bayes.bayes_fit import BayesRecipe
from ecocloss._models.ecoc.ecoc_fit import ECOCRecipe
from ecocloss._models.learners.template import Template
from ecocloss._models.training import TrainingSet
from ecocloss._validation.fit_folds import BayesOptions, ECOCOptions

ROOT = Path(__file__).parents[1]
PUBLIC = {
    f"{module.__name__}.{name}": thing
    for module in (ec, ec.datasets, ec.plot, ec.sklearn)
    for name in module.__all__
    if callable(thing := getattr(module, name))
}


def calls():
    for name, thing in PUBLIC.items():
        if not isinstance(thing, type) or "Parameters\n" in thing.__doc__:
            yield name, thing
        if isinstance(thing, type) and not issubclass(thing, ec.Bank | Template):  # whose methods are for the package
            for attribute, member in vars(thing).items():
                if attribute[0] != "_" and inspect.isfunction(getattr(member, "__func__", member)):
                    yield f"{name}.{attribute}", getattr(thing, attribute)


@pytest.mark.parametrize(("name", "thing"), list(calls()), ids=[name for name, _ in calls()])
def test_a_docstring_lists_the_parameters(name, thing):
    section = inspect.getdoc(thing).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    listed = {word for line in re.findall(r"(?m)^\S[^:\n]*", section) for word in re.findall(r"\w+", line)}
    assert listed == inspect.signature(thing).parameters.keys() - {"self"}


def test_the_reference_has_every_public_name():
    assert set(re.findall(r"(?m)^   (ecocloss\S+)$", (ROOT / "docs" / "reference.md").read_text())) == {
        *PUBLIC,
        "ecocloss.typing",
    }


def test_the_literals_are_the_options():
    for literal, options in [
        (ec.typing.Design, coding.DESIGNS),
        (ec.typing.BinaryLossName, rule.BINARY_LOSSES),
        (ec.typing.Decoding, rule.DECODINGS),
        (ec.typing.LossName, LOSSES),
        (ec.typing.Distribution, model.DISTRIBUTIONS),
        (ec.typing.Kernel, densities.KERNELS),
    ]:
        assert set(get_args(literal)) == set(options)


@pytest.mark.parametrize(
    ("fit", "options", "recipe"),
    [(ec.fit_ecoc, ECOCOptions, ECOCRecipe), (ec.fit_naive_bayes, BayesOptions, BayesRecipe)],
)
def test_cross_validation_has_the_options_and_the_defaults_of_the_fit(fit, options, recipe):
    own = inspect.signature(fit).parameters
    assert options.__annotations__.keys() == own.keys() - inspect.signature(ec.cross_validate).parameters.keys()
    checked = {**inspect.signature(TrainingSet).parameters, **inspect.signature(recipe).parameters}
    for name in options.__annotations__:
        assert checked[name].default == own[name].default


def test_the_typed_sample_runs():
    assert runpy.run_path(str(ROOT / "tests" / "typing" / "sample.py"))["cv"].loss() < 0.1
