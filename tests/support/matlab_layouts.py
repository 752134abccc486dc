"""Small models in the layouts that MATLAB saves, as the dicts and arrays that SciPy and mat-io can write."""

import numpy as np
from matio.utils.matclass import MatlabOpaque
from matio.utils.matutils import to_writeable
from scipy.linalg import hadamard

RNG = np.random.default_rng(0)
X, VECTORS, BETA = RNG.normal(size=(20, 2)), RNG.normal(size=(4, 2)), np.array([0.7, -1.3])
ALPHA, SIGNS = np.array([1, 2, 0.5, 2.5]), np.array([1.0, 1, -1, -1])
Z = (X - [0.5, -1]) / [2, 1] / 1.5
CODING = np.array([[1.0, 1, 0], [-1, 0, 1], [0, -1, -1]])
SAMPLES = [np.array([1.0, 0.2, 1.0, 2.5]), np.array([3.0, 0.7])]


def cell(*items, shape=None):
    return np.fromiter(items, object).reshape(shape or (-1, 1))


def base(kind, classes, **fields):
    return {
        "FromStructFcn": f"classreg.learning.classif.{kind}.fromStruct",
        "DataSummary": {"PredictorNames": 2.0, "CategoricalPredictors": [], "ResponseName": "Y"},
        "ClassSummary": {"ClassNames": classes, "NonzeroProbClasses": classes, "Prior": np.arange(len(classes)) + 1.0},
        "ScoreTransform": "identity",
    } | fields


def svm(kernel="linear"):
    impl = {
        "KernelParameters": {"Function": kernel, "PolyOrder": 2.0, "Scale": 1.5, "Offset": 0.0},
        "Beta": BETA if kernel == "linear" else [],
        "Bias": 0.25,
        "Mu": [0.5, -1],
        "Sigma": [2.0, 0],
        "Alpha": ALPHA,
        "SupportVectorLabels": SIGNS,
        "SupportVectors": VECTORS,
    }
    return base("CompactClassificationSVM", [-1.0, 1], Impl=impl)


def logistic(beta=BETA, bias=0.25, lambdas=0.1):
    impl = {"Beta": beta, "Bias": bias, "Lambda": lambdas}
    return base("ClassificationLinear", [-1.0, 1], Impl=impl, ScoreTransform="logit")


def ecoc(*learners, loss="hinge"):
    learners = cell(*learners or (svm(), svm("gaussian"), svm("polynomial")))
    fields = {"BinaryLearners": learners, "CodingMatrix": CODING, "BinaryLoss": loss}
    return base("CompactClassificationECOC", ["b ", "aa", "c "], **fields)


def bayes(kinds=("normal", "mvmn"), parameters=([0.0, 1], [0.2, 0.8], [1.0, 2], [0.6, 0.4])):
    return base(
        "CompactClassificationNaiveBayes",
        [7.0, 3],
        DistributionNames=cell(*kinds),
        DistributionParameters=cell(*parameters, shape=(2, 2)),
        CategoricalLevels=cell([], [10.0, 20]),
    )


def kernel_bayes(samples=SAMPLES, width=0.5, support="unbounded"):
    a, b = (
        {"Kernel": "normal", "BandWidth": width, "Support": {"range": support}, "InputData": {"data": x}}
        for x in samples
    )
    return bayes(["kernel", "normal"], [a, [0.0, 1], b, [0.0, 1]])


def changed(model, changes):
    for path, value in changes.items():
        holder, (*keys, last) = model, (int(key) if key.isdigit() else key for key in path.split("."))
        for key in keys:
            holder = holder.flat[key] if isinstance(key, int) else holder[key]
        (holder.flat if isinstance(last, int) else holder)[last] = value
    return model


def categorical_svm():
    """Of a number and then a colour."""
    summary = {
        "PredictorNames": cell("x", "colour"),
        "CategoricalPredictors": 2.0,
        "TableInput": True,
        "VariableRange": cell([], cell("red", "green", "blue")),
    }
    vectors = np.c_[VECTORS[:, 0], np.eye(3)[[0, 1, 2, 0]]]
    arrays = {"Impl.SupportVectors": vectors, "Impl.Mu": [0.5, 0, 0, 0], "Impl.Sigma": [2.0, 1, 1, 1]}
    return changed(svm("gaussian") | {"DataSummary": summary}, arrays)


def random_features(p=2, length=2, n_blocks=3, seed=0):
    rng = np.random.default_rng(seed)
    n = 2 * length * n_blocks
    mapper = {"t": "FastFood", "d": float(p), "o": float(length), "b": float(n_blocks), "n": float(n)}
    mapper |= {field: rng.normal(size=(length, n_blocks)) for field in "SGB"}
    mapper["P"] = np.transpose([rng.permutation(length) + 1 for _ in range(n_blocks)]).astype(np.uint64)
    model = base(
        "ClassificationKernel",
        [-1.0, 1],
        FeatureMapper=mapper,
        KernelScale=1.7,
        Mu=rng.normal(size=p),
        Sigma=rng.uniform(0.5, 1, p),
        Impl={"Beta": rng.normal(size=n), "Bias": 0.25},
    )
    return changed(model, {"DataSummary.PredictorNames": float(p)})


def feature_scores(model, X):
    """Those of `random_features`, with every feature written out."""
    mapper = model["FeatureMapper"]
    length = int(mapper["o"])
    H = hadamard(length, float)
    if len(model["Mu"]):
        X = (X - model["Mu"]) / model["Sigma"]
    X = np.pad(X, [(0, 0), (0, length - X.shape[1])])
    features = []
    for S, G, B, P in zip(*(mapper[field].T for field in "SGBP")):
        shuffled = np.empty_like(X)
        shuffled[:, P - 1] = (X * S) @ H * G
        angles = shuffled @ H * B * np.sqrt(2 / length) / model["KernelScale"]
        features += [np.cos(angles), np.sin(angles)]
    return np.hstack(features) / np.sqrt(mapper["n"] / 2) @ model["Impl"]["Beta"] + model["Impl"]["Bias"]


def named(model, *names):
    return changed(model, {"DataSummary.PredictorNames": cell(*names)})


def instance(classname, **properties):
    return MatlabOpaque({name: to_writeable(value) for name, value in properties.items()}, classname)


def as_object(model):
    """What ``save`` writes, from what ``saveLearnerForCoder`` does."""
    properties = {field: value for field, value in model.items() if field != "FromStructFcn"}
    return instance(model["FromStructFcn"].removesuffix(".fromStruct"), **properties)


def enumeration():
    """A member without values, as in every session. It is named by the first name and class in the file."""
    numbers = {"ClassName": 1, "ValueNames": 1, "ValueIndices": 0, "BuiltinClassName": 0}
    fields = {"EnumerationInstanceTag": 0xDD000000} | numbers
    return {field: np.array([[value]], np.uint32) for field, value in fields.items()} | {"Values": np.empty((0, 0))}


def entry(number, model, *wrappers, leaf="TrainedClassificationSVM", field="SVM", **extra):
    """One of a session's models. Each wrapper is a class and its properties, from the outside in."""
    layer = instance(f"mlearnapp.{leaf}", TrainingStatus=enumeration(), **{field: as_object(model)}, **extra)
    for classname, properties in reversed([("TrainedValidator", {}), *wrappers]):
        layer = instance(f"mlearnapp.{classname}", DecoratedTrainedModel=layer, **properties)
    specification = instance("mlearnapp.ClassificationSVMSpecification", BoxConstraint=1.0)
    return {"ModelNumber": number, "Status": enumeration(), "ModelSpecification": specification, "TrainedModel": layer}


def session(*entries, predictors=("a", "b"), app="Classification Learner"):
    dataset = instance("DatasetSpecification", PredictorNames=cell(*predictors), ResponseNames=cell("truth"))
    problem = instance("SupervisedProblem", DatasetSpecification=dataset)
    return instance("mlearnapp.SessionData", AppName=app, SupervisedProblem=problem, ModelList=cell(*entries))


def handle(source, **captured):
    return {"function_handle": {"function": source, "workspace": {"any": cell([], captured or [])}}}
