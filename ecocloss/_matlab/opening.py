"""From a MAT-file to one of our models: reading its variables, choosing a classifier among them, and converting it.

mat-io decodes the arrays, one at a time. Its own ``load_from_mat`` is of no use here: it converts every object, and
warns of those that it cannot, while a filter on warnings would act on all threads. Nothing of mat-io's is changed.
"""

import os
import re
import struct
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._inputs.checks import listing, logger, needing
from .._models.bayes.model import NaiveBayesModel
from .._models.ecoc.model import ECOCModel
from .._stored import replaced
from .app import AppSettings, is_session, models_in_session, read_export
from .bayes import bayes_model
from .ecoc import LEARNERS, ecoc_model, two_class_model
from .fields import Columns
from .objects import DamagedFile, Object, decoding
from .values import Value

_BUILDERS: dict[str, Callable[[Value, Columns], ECOCModel | NaiveBayesModel]] = {
    "ClassificationECOC": ecoc_model,
    "ClassificationNaiveBayes": bayes_model,
    **dict.fromkeys(LEARNERS, two_class_model),
}
_SUPPORTED = "only ECOC, SVM, linear, kernel and naive Bayes classifiers are supported"
_SHOWN = 20  # variables in a message: enough to recognise a saved workspace

# Those known by name. Any other object with a ClassSummary is a classifier too.
_CLASSIFIER = re.compile(
    r"(Compact)?(TreeBagger|Classification(ECOC|SVM|Linear|Kernel|NaiveBayes|Tree|KNN|Discriminant|Partitioned\w+))"
)
_REGRESSION = re.compile(r"(Compact)?Regression[A-Z]\w*")

_HEADER = 128  # bytes
_ORDERS = {b"IM": "<", b"MI": ">"}  # by the header's last two bytes
_HDF5_VERSION = 0x200  # how the header numbers version 7.3
_IMPORTING = threading.Lock()


class StoredModel(NamedTuple):
    """A classifier, of which nothing has yet been converted."""

    name: str  # for `variable`: its number in the app, or else its place
    place: str  # in the file
    model: Value
    outer: Value  # the model that was given the user's data: itself, unless it is a fold
    settings: Callable[[], AppSettings] = AppSettings  # read only if the model is opened
    class_names: Value | None = None  # an image classifier's, whose model has positions among them as its classes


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

    Notes
    -----
    Classifiers are found inside structs, cells and objects too. Regression models do not count, and nor do a session's
    drafts or the models that it failed to train. An ``imageCategoryClassifier`` gets its ``Labels`` as its classes; for
    the model inside it, whose classes are 1 to K, pass ``"name.Classifier"`` as `variable`.

    If the app left columns out, a plain array may hold either the kept columns or all of the app's, so ``n_predictors``
    is None. With categorical predictors it must hold only the kept ones, and all the levels must be numbers. A missing
    cell before PCA makes every component missing.

    Single-precision parameters are scored in double precision. Posteriors are coupled with MATLAB's ``LearnerWeights``.
    A naive Bayes model gets ``unseen="prior"``, and ``underflow="prior"`` if it has kernel densities. If it was
    standardised, it is converted to the units of X.

    These are refused:

    - A one-class SVM, and a model or learner of any other class, such as a tree.
    - A class that is listed twice or has zero probability. ``NonzeroProbClasses`` in another order than ``ClassNames``,
      except in an ECOC model whose cost is the same in both orders.
    - Any score transform on an ECOC or naive Bayes model. On a learner or a two-class model, any but ``logit``,
      ``doublelogit`` and a fitted sigmoid, so also the step function of separable classes.
    - An unusual ``LabelPredictor`` or ``DefaultLoss``, a custom ``BinaryLoss``, ``quadratic`` over decision values, and
      any other loss over probabilities.
    - An empty learner, and an SVM with a custom kernel function.
    - A ``ClassificationKernel`` that is mixed with other learners, has features other than Fastfood's, keeps only their
      seed, or has a number of them that does not fill whole blocks.
    - Categorical predictors that are ordinal, in a linear or kernel classifier, or beside PCA. So are ECOC learners
      that saw different levels, and an SVM whose support vectors, or ``Mu`` and ``Sigma``, do not show where its 0/1
      columns are.
    - Naive Bayes with a custom kernel, truncation, censoring, a kernel or support that differs between classes, or
      ``Mu`` and ``Sigma`` beside samples that are not standardised. So is a table's numeric column that is ``mvmn``
      without being in ``CategoricalPredictors``.
    - An unknown wrapper around a session's model, and an export whose ``predictFcn`` does more than name, split and
      choose columns and spell out a PCA.

    Damage shows in the checksums of a compressed file, which is MATLAB's default. In a part without a checksum, a
    changed number cannot be told from a true one.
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


def _chosen(variables: list[Value], variable: str | None) -> StoredModel:
    """The one classifier in the file, or the one that is, or is within, `variable`."""
    found = list(_classifiers_in(variables))
    if not found:
        names = [f"{value.name} ({value.kind})" if value.kind else value.name for value in variables]
        raise ValueError(
            f"it holds no classification model that is trained; its variables are {listing(names, _SHOWN)}"
        )
    chosen = found if variable is None else _named(found, variable)
    if len(chosen) == 1:
        return chosen[0]
    if not any(each.model.full_kind in _BUILDERS for each in found):
        counts = Counter(each.model.kind for each in found)
        kinds = ", ".join(f"{count} {kind}" for kind, count in counts.items())
        raise ValueError(f"its classifiers are all of other kinds ({kinds}); {_SUPPORTED}")
    if not chosen:
        raise ValueError(f"variable={variable!r} names no model that is trained; it holds{_choices(found)}")
    raise ValueError(f"it holds {len(chosen)} models; pick one with variable={_choices(chosen)}")


def _named(found: list[StoredModel], variable: str) -> list[StoredModel]:
    within = re.compile(rf"{re.escape(variable)}($|[.({{])")
    exact = [each for each in found if each.name == variable]
    inner = [each._replace(class_names=None) for each in found if each.class_names and each.model.name == variable]
    return exact or inner or [each for each in found if within.match(each.name) or within.match(each.place)]


def _choices(found: list[StoredModel]) -> str:
    """A line for each. Only trying a model can tell whether it opens."""
    uses = Counter(each.name for each in found)  # two sessions have the same numbers
    lines = []
    for each in found:
        line = f"\n  {each.name if uses[each.name] == 1 else each.place!r} ({each.model.kind})"
        try:
            _opened(each)
        except ValueError as error:
            is_supported = each.model.full_kind in _BUILDERS
            line += f", which cannot be opened: {error}" if is_supported else ", which cannot be opened"
        lines.append(line)
    return "".join(lines)


def _opened(found: StoredModel) -> ECOCModel | NaiveBayesModel:
    source = found.model
    logger.debug("opening %s, a %s", source.name, source.kind)
    if "Partitioned" in source.kind:
        raise source.error(f"is a cross-validated model ({source.kind}) that does not hold its folds' models")
    if source.full_kind not in _BUILDERS:
        raise source.error(f"is a {source.kind or 'value of no known class'}; {_SUPPORTED}")
    settings = found.settings()
    columns = Columns(found.outer)
    columns.check_same(Columns(source))
    model = _BUILDERS[source.full_kind](source, columns)
    changes = settings.predictor_arguments(columns, source)
    if settings.response is not None:
        changes["response"] = settings.response
    if found.class_names is not None:
        positions = Value(np.atleast_2d(model.classes), f"{source.name}.ClassNames")
        changes["classes"] = positions.pick(found.class_names.labels())
    with source.named_in_errors():
        return replaced(model, **changes) if changes else model


def _classifiers_in(variables: list[Value]) -> Iterator[StoredModel]:
    """Depth first, through structs, cells and objects, but not into models or function handles."""
    pending: list[tuple[Value, Callable[[], AppSettings]]] = [(value, AppSettings) for value in reversed(variables)]
    entered = set()  # handle objects, such as a figure's, refer to each other
    while pending:
        value, settings = pending.pop()
        if is_session(value):
            for entry in models_in_session(value):
                yield StoredModel(entry.number, entry.place, entry.model, entry.model, entry.settings)
        elif value.kind == "imageCategoryClassifier" and {"Classifier", "Labels"} <= value.fields.keys():
            model = value["Classifier"]
            yield StoredModel(value.name, value.name, model, model, class_names=value["Labels"])
        elif _is_classifier(value):
            yield from _folds(value, settings) or [StoredModel(value.name, value.name, value, value, settings)]
        elif not (_REGRESSION.fullmatch(value.kind) or value.handle() or id(value.raw) in entered):
            if isinstance(value.raw, Object):
                entered.add(id(value.raw))
            if "predictFcn" in value.fields:
                settings = partial(read_export, value)
            pending.extend((each, settings) for each in reversed(_inside(value)))


def _is_classifier(value: Value) -> bool:
    if not value.kind or _REGRESSION.fullmatch(value.kind):
        return False
    return bool(_CLASSIFIER.fullmatch(value.kind)) or "ClassSummary" in value.fields


def _folds(model: Value, settings: Callable[[], AppSettings]) -> list[StoredModel]:
    """Those of a cross-validated model, by the names that they have in MATLAB."""
    if "Partitioned" not in model.kind:
        return []
    ensemble = model.get("Ensemble")
    trained = ensemble.get("Impl").get("Trained")
    if not trained.is_cell:
        return []
    folds = Value(trained.raw, f"{model.name}.Trained").cells()
    return [StoredModel(fold.name, fold.name, fold, ensemble, settings) for fold in folds if fold.kind]


def _inside(value: Value) -> list[Value]:
    if value.is_cell:
        return value.cells()
    if value.is_struct and value.raw.size > 1:
        flat = value.raw.ravel("F")
        return [Value(flat[i : i + 1], f"{value.name}({i + 1})") for i in range(len(flat))]
    return [value[field] for field in value.fields]
