"""A saved session of Classification Learner: a list of numbered models, each inside the app's wrappers."""

import re
from typing import NamedTuple

from .surroundings import Surroundings
from .values import Value

_INNER = "DecoratedTrainedModel"
_IDLE_WRAPPERS = ("TrainedHyperParameterModel", "TrainedValidator")  # they only keep results
_UNTRAINED = ("Failed", "Empty")  # as in FailedTrainedFullStackModel and EmptyTrainedModel
_LEAVES = (
    "TrainedClassificationSVM",
    "TrainedClassificationLinear",
    "TrainedClassificationKernel",
    "TrainedNaiveBayes",
)
_MODEL_FIELDS = ("SVM", "NaiveBayes", "ClassificationLinear", "Model")


class Entry(NamedTuple):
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

    def surroundings(self) -> Surroundings:
        found = _dataset_names(self.session)
        *wrappers, leaf = self.layers
        for wrapper in wrappers:
            if wrapper.kind == "TrainedManualFeatureSelection" and found.components is None:
                found.included = wrapper["IncludedPredictorNames"].names()
            elif wrapper.kind == "TrainedPCA":
                found.add_pca(wrapper["PCACenters"], wrapper["PCACoefficients"], wrapper.get("WasCategoricalBeforePCA"))
            elif wrapper.kind not in _IDLE_WRAPPERS:
                raise wrapper.unsupported("is an unknown step in front of the model")
        holds_more = leaf.fields.keys() - {"TrainingStatus", *_MODEL_FIELDS}
        if leaf.kind not in _LEAVES and holds_more:
            raise leaf.unsupported("is an unknown wrapper around the model")
        return found


def is_session(value: Value) -> bool:
    return value.kind == "SessionData" and "ModelList" in value.fields


def entries_of(session: Value) -> list[Entry]:
    """In the order of their numbers. Drafts and failures are left out, and so are Regression Learner's models."""
    app = session.get("AppName")
    if session["ModelList"].empty or (app.is_chars and app.text().startswith("Regression")):
        return []
    entries = []
    for stored in session["ModelList"].cells():
        if stored.get("TrainedModel").empty:
            continue
        number = stored["ModelNumber"].text()
        layers = _layers(stored["TrainedModel"], number)
        if not any(layer.kind.startswith(_UNTRAINED) for layer in layers):
            entries.append(Entry(session, stored.name, number, layers))
    return sorted(entries, key=lambda entry: [int(part) for part in re.findall(r"\d{1,9}", entry.number)])


def _layers(outermost: Value, number: str) -> list[Value]:
    layers: list[Value] = []
    layer = outermost
    while not layer.empty:
        if any(layer.raw is outer.raw for outer in layers):
            raise outermost.error("is wrapped in itself")
        layers.append(Value(layer.raw, f"model {number}: {layer.kind or 'a struct'}"))
        layer = layer.get(_INNER)
    return layers


def _dataset_names(session: Value) -> Surroundings:
    """The app trains every model with a response called Y, so only the session has the real name."""
    dataset = session.get("SupervisedProblem").get("DatasetSpecification")
    predictors = dataset.get("PredictorNames").names() or None
    responses = dataset.get("ResponseNames").names()
    return Surroundings(offered=predictors, included=predictors, response=responses[0] if len(responses) == 1 else None)
