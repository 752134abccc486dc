"""Classification Learner's sessions and exports, and what they do to the data before a model sees it.

A session is a list of numbered models, each inside the app's wrappers. An export's ``predictFcn`` is composed of small
anonymous functions. Their text is matched against the known ones, never run.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._inputs.checks import listing
from .._models.predictors import Step
from .._models.steps import ColumnSelection, PrincipalComponents
from .fields import Columns
from .values import Value, function_name

_INNER = "DecoratedTrainedModel"
_RESULT_WRAPPERS = ("TrainedHyperParameterModel", "TrainedValidator")  # they leave the data as it is
_UNTRAINED = ("Failed", "Empty")  # as in FailedTrainedFullStackModel and EmptyTrainedModel
_LEAVES = (
    "TrainedClassificationSVM",
    "TrainedClassificationLinear",
    "TrainedClassificationKernel",
    "TrainedNaiveBayes",
)
_MODEL_FIELDS = ("SVM", "NaiveBayes", "ClassificationLinear", "Model")

_MAX_FUNCTIONS = 100  # the app composes fewer than ten, and a damaged file may have a cycle

# The bodies of the known functions, without spaces, and with x for the argument.
_CAPTURED = r"[\w.]+"  # a variable, or a field of one
_NAMES = rf"(?:\{{'[^']+'(?:,'[^']+')*\}}|{_CAPTURED})"
_SPLITS_MATRICES = (
    rf"\[x\(:,setdiff\(x\.Properties\.VariableNames,{_NAMES}\)\)"
    rf"(?:,array2table\(table2array\(x\(:,{_NAMES}\)\),'VariableNames',{_NAMES}\))+\]"
)
_NO_EFFECT = re.compile(rf"x|predict\({_CAPTURED},x\)|{_SPLITS_MATRICES}")
_NAMES_COLUMNS = re.compile(rf"array2table\(x'?,'VariableNames',({_CAPTURED})\)")
_CHOOSES_COLUMNS = re.compile(rf"x\(:,({_CAPTURED})\)")
_PCA = re.compile(
    r"\[array2table\(\(table2array\(varfun\(@double,x\(:,~(?P<categorical>\w+)\)\)\)-(?P<centre>\w+)\)"
    r"\*(?P<coef>\w+)\),x\(:,(?P=categorical)\)\]"
)
_CHAIN = re.compile(r"((?:[\w.]+\()+)x\)+")  # f(g(x)), where each is a handle that the function has captured


@dataclass
class AppSettings:
    """What the app keeps beside a model. Each is None if the file has no such thing, or does not say."""

    offered: list[str] | None = None  # the predictors that the app was given
    included: list[str] | None = None  # those that it passed on, to the PCA or else to the model
    components: PrincipalComponents | None = None
    response: str | None = None

    def add_pca(self, centre: Value, coef: Value, was_categorical: Value) -> None:
        if was_categorical.any():
            raise was_categorical.unsupported("is set: PCA beside categorical predictors")
        if self.included is None or self.components is not None:
            raise coef.unsupported("is a PCA of columns that the file does not name")
        p = len(self.included)
        matrix = coef.matrix(p, coef.numbers().shape[-1])
        means = centre.vector(p)
        with coef.named_in_errors():
            self.components = PrincipalComponents(means, matrix)

    def predictor_arguments(self, columns: Columns, source: Value) -> dict[str, Any]:
        """The model's arguments that say how it reads X. It was made from `source`, and reads `columns`."""
        steps: list[Step] = []
        names = columns.names
        if self.components is not None:
            n_components = self.components.coef.shape[1]
            if columns.count != n_components or columns.categorical:
                raise source.error(f"has other predictors than the {n_components} components of its PCA")
            steps.append(self.components)
            names = self.included
        elif self.included is not None and not set(names or ()) <= set(self.included):
            raise source.error(f"has predictors that are not among the chosen ones, {listing(self.included)}")

        # A step passes on numbers only. Categories come in a table, which needs no step, since it is read by name.
        if names and self.offered and set(names) < set(self.offered) and not columns.categorical:
            place_of = {name: j for j, name in enumerate(self.offered)}
            selection = ColumnSelection([place_of[name] for name in names], len(self.offered))
            return {"predictors": names, "n_predictors": None, "transformers": [selection, *steps]}
        if names and steps:
            return {"predictors": names, "n_predictors": len(names), "transformers": steps}
        return {}


class SessionModel(NamedTuple):
    """One trained model of the session."""

    session: Value
    place: str  # in the file
    number: str
    layers: list[Value]  # the wrappers from the outside in, and last the leaf that holds the model

    @property
    def model(self) -> Value:
        """The leaf itself if no model is to be seen in it."""
        leaf = self.layers[-1]
        objects = [field for field in leaf.fields if leaf[field].kind and not field.endswith("Converter")]
        fields = [field for field in _MODEL_FIELDS if field in objects] or objects
        return Value(leaf.fields[fields[0]], f"model {self.number}: {fields[0]}") if fields else leaf

    def settings(self) -> AppSettings:
        settings = _dataset_names(self.session)
        *wrappers, leaf = self.layers
        for wrapper in wrappers:
            if wrapper.kind == "TrainedManualFeatureSelection" and settings.components is None:
                settings.included = wrapper["IncludedPredictorNames"].names()
            elif wrapper.kind == "TrainedPCA":
                settings.add_pca(
                    wrapper["PCACenters"], wrapper["PCACoefficients"], wrapper.get("WasCategoricalBeforePCA")
                )
            elif wrapper.kind not in _RESULT_WRAPPERS:
                raise wrapper.unsupported("is an unknown step in front of the model")
        holds_more = leaf.fields.keys() - {"TrainingStatus", *_MODEL_FIELDS}
        if leaf.kind not in _LEAVES and holds_more:
            raise leaf.unsupported("is an unknown wrapper around the model")
        return settings


def is_session(value: Value) -> bool:
    return value.kind == "SessionData" and "ModelList" in value.fields


def models_in_session(session: Value) -> list[SessionModel]:
    """In the order of their numbers. Drafts and failures are left out, and so are Regression Learner's models."""
    app = session.get("AppName")
    if session["ModelList"].empty or (app.is_chars and app.text().startswith("Regression")):
        return []
    entries = []
    for stored in session["ModelList"].cells():
        if stored.get("TrainedModel").empty:
            continue
        number = stored["ModelNumber"].text()
        layers = _unwrapped(stored["TrainedModel"], number)
        if not any(layer.kind.startswith(_UNTRAINED) for layer in layers):
            entries.append(SessionModel(session, stored.name, number, layers))
    # Nine digits at a time, since int refuses the very long numbers that a damaged file may hold.
    return sorted(entries, key=lambda entry: [int(part) for part in re.findall(r"\d{1,9}", entry.number)])


def _unwrapped(outermost: Value, number: str) -> list[Value]:
    layers: list[Value] = []
    layer = outermost
    while not layer.empty:
        if any(layer.raw is outer.raw for outer in layers):
            raise outermost.error("is wrapped in itself")
        layers.append(Value(layer.raw, f"model {number}: {layer.kind or 'a struct'}"))
        layer = layer.get(_INNER)
    return layers


def _dataset_names(session: Value) -> AppSettings:
    """The app trains every model with a response called Y, so only the session has the real name."""
    dataset = session.get("SupervisedProblem").get("DatasetSpecification")
    predictors = dataset.get("PredictorNames").names() or None
    responses = dataset.get("ResponseNames").names()
    return AppSettings(offered=predictors, included=predictors, response=responses[0] if len(responses) == 1 else None)


def read_export(export: Value) -> AppSettings:
    """Follow the data through ``predictFcn``, and refuse any step that is not known."""
    has_pca = any(field.upper().startswith("PCA") for field in export.fields)
    settings = AppSettings()
    for step in _steps(export):
        body = _body(step)
        naming = _NAMES_COLUMNS.fullmatch(body) or _CHOOSES_COLUMNS.fullmatch(body)
        pca = _PCA.fullmatch(body)
        if naming and settings.components is None:
            settings.included = _columns_left(_captured(step, naming[1]), settings.included)
            settings.offered = settings.offered or settings.included
        elif pca and not _captured(step, pca["categorical"]).empty:
            settings.add_pca(*(_captured(step, pca[part]) for part in ("centre", "coef", "categorical")))
        elif not _NO_EFFECT.fullmatch(body):
            mentions_pca = has_pca or "pca" in body.lower()
            raise _refusal(export, "PCA" if mentions_pca else function_name(step.function().replace(" ", "")))
    if has_pca and settings.components is None:
        raise _refusal(export, "PCA")
    return settings


def _steps(export: Value) -> Iterator[Value]:
    """The functions that are not just compositions of others, in the order in which they act."""
    pending = [export["predictFcn"]]
    for _ in range(_MAX_FUNCTIONS):
        if not pending:
            return
        step = pending.pop()
        chain = _CHAIN.fullmatch(_body(step))
        if chain is None:
            yield step
            continue
        for name in chain[1].split("(")[:-1]:  # the innermost is pushed last, and so acts first
            inner = _captured(step, name)
            if inner.handle() is None:
                raise _refusal(export, "PCA" if "pca" in name.lower() else function_name(name))
            pending.append(inner)
    raise export.error(f"has a predictFcn of over {_MAX_FUNCTIONS} functions")


def _body(step: Value) -> str:
    """That of an anonymous function of one argument; for any other function, nothing."""
    anonymous = re.fullmatch(r"@\((\w+)\)(.*)", step.function().replace(" ", ""))
    return re.sub(rf"\b{anonymous[1]}\b", "x", anonymous[2]) if anonymous else ""


def _captured(step: Value, name: str) -> Value:
    """A variable in an anonymous function's workspace, or a field of one. It is empty if it is not there."""
    workspace = (step.handle() or step).get("workspace").get("any")
    value = workspace.cells()[-1] if workspace.is_cell and not workspace.empty else workspace
    for field in name.split("."):
        value = value.get(field)
    return Value(value.raw, f"predictFcn's {name}")


def _columns_left(selector: Value, names: list[str] | None) -> list[str] | None:
    """The columns that are left, if that can be told. The selector holds names, a mask or positions."""
    if not selector.is_numeric:
        return selector.names() or None
    if names is None:
        return None
    if selector.raw.dtype == bool:
        return [name for name, kept in zip(names, selector.vector(len(names))) if kept]
    return list(selector.pick(np.array(names, object)))


def _refusal(export: Value, step: str) -> ValueError:
    how = " in an unknown way" if step == "PCA" else ""
    return export.unsupported(f"has a predictFcn that applies {step}{how}")
