"""From a MAT-file to one of our models."""

import os
import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from ..._inputs.checks import listing, logger
from ..._models.bayes.model import NaiveBayesModel
from ..._models.ecoc.model import ECOCModel
from .bayes import bayes_model
from .columns import Columns
from .ecoc import ecoc_model, two_class_model
from .learners import LEARNERS
from .reading import variables_in
from .search import Found, classifiers_in
from .surroundings import Surroundings
from .values import Value

_BUILDERS: dict[str, Callable[[Value, Columns], ECOCModel | NaiveBayesModel]] = {
    "ClassificationECOC": ecoc_model,
    "ClassificationNaiveBayes": bayes_model,
    **dict.fromkeys(LEARNERS, two_class_model),
}
_SUPPORTED = "only ECOC, SVM, linear, kernel and naive Bayes classifiers are supported"


def from_matlab(path: str | os.PathLike[str], variable: str | None = None) -> ECOCModel | NaiveBayesModel:
    """Open a classifier that MATLAB saved. It needs the extra ``matlab``; the model then needs NumPy alone.

    The file may come from ``save`` or ``saveLearnerForCoder``, or be a session or an export of Classification
    Learner. The model may be an SVM, a linear or kernel classifier, an ECOC model of those, or naive Bayes.
    The app's column selection and PCA come along. Nothing in the file is run.

    Parameters
    ----------
    path : str or path
    variable : str, optional
        Which model, if there are several; the error lists them. It is a variable, a place in one such as
        ``"results.models{2}"``, a fold such as ``"cv.Trained{1}"``, or a model's number in the app such as ``"2.10"``.

    Returns
    -------
    ECOCModel or NaiveBayesModel
        A two-class model is an `ECOCModel` of one learner.

    Raises
    ------
    ValueError
        If the file cannot be read, or holds anything that would change the scores and is not
        supported. The message names the file, the field and the cause.
    """
    path = os.fsdecode(path)
    if not isinstance(variable, str | None):
        raise TypeError(f'variable must be text, such as "model" or "2.10", or None; got {variable!r}')
    try:
        # Arithmetic on absurd parameters gives numbers that are not finite, which the constructors refuse.
        with variables_in(path) as variables, np.errstate(all="ignore"):
            return _opened(_chosen([Value(raw, name) for name, raw in variables.items()], variable))
    except ValueError as error:
        raise ValueError(f"cannot open {path}: {error}") from error.__cause__


def _chosen(variables: list[Value], variable: str | None) -> Found:
    """The one classifier in the file, or the one that is, or is within, `variable`."""
    found = list(classifiers_in(variables))
    if not found:
        names = [f"{value.name} ({value.kind})" if value.kind else value.name for value in variables]
        raise ValueError(f"it holds no classification model that is trained; its variables are {listing(names, 20)}")
    chosen = found if variable is None else _named(found, variable)
    if len(chosen) == 1:
        return chosen[0]
    if not any(map(_builder, found)):
        counts = Counter(each.model.kind for each in found)
        kinds = ", ".join(f"{count} {kind}" for kind, count in counts.items())
        raise ValueError(f"its classifiers are all of other kinds ({kinds}); {_SUPPORTED}")
    if not chosen:
        raise ValueError(f"variable={variable!r} names no model that is trained; it holds{_choices(found)}")
    raise ValueError(f"it holds {len(chosen)} models; pick one with variable={_choices(chosen)}")


def _named(found: list[Found], variable: str) -> list[Found]:
    within = re.compile(rf"{re.escape(variable)}($|[.({{])")
    exact = [each for each in found if each.name == variable]
    bare = [each._replace(surroundings=Surroundings) for each in found if each.bare_name == variable]
    return exact or bare or [each for each in found if within.match(each.name) or within.match(each.place)]


def _choices(found: list[Found]) -> str:
    """A line for each. Only trying a model can tell whether it opens."""
    uses = Counter(each.name for each in found)  # two sessions have the same numbers
    lines = []
    for each in found:
        line = f"\n  {each.name if uses[each.name] == 1 else each.place!r} ({each.model.kind})"
        try:
            _opened(each)
        except ValueError as error:
            line += f", which cannot be opened: {error}" if _builder(each) else ", which cannot be opened"
        lines.append(line)
    return "".join(lines)


def _builder(found: Found) -> Callable[[Value, Columns], ECOCModel | NaiveBayesModel] | None:
    return _BUILDERS.get(found.model.kind.removeprefix("Compact"))


def _opened(found: Found) -> ECOCModel | NaiveBayesModel:
    source = found.model
    logger.debug("opening %s, a %s", source.name, source.kind)
    if "Partitioned" in source.kind:
        raise source.error(f"is a cross-validated model ({source.kind}) that does not hold its folds' models")
    build = _builder(found)
    if build is None:
        raise source.error(f"is a {source.kind or 'value of no known class'}; {_SUPPORTED}")
    surroundings = found.surroundings()
    columns = Columns(found.outer)
    columns.check_same(Columns(source))
    return surroundings.applied_to(build(source, columns), columns, source)
