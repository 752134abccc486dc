"""One of everything that can be pickled, and what each gives.

``python tests/support/stored.py tests/stored`` writes the two fixtures of the installed format. Each holds a table, and
for each name the object's results beside its pickle (``formatN_each``) or its saved file (``formatN_saved``).
"""

import copy
import io
import pickle
import sys
from pathlib import Path

import numpy as np


def results(thing, table):
    """Arrays that depend on every parameter."""
    kind = type(thing).__name__
    X, y = np.c_[table["count"], table["weight"], table["ripe"]], table["fruit"]
    if kind == "Decoder":
        return [thing.neg_loss([[1, -2, 3]])]
    if kind == "RowLosses":
        return [thing.terms, thing.weights, thing.mean, thing.stderr, *thing.interval()]
    if kind == "LossAccumulator":
        return [thing.result()]
    if kind == "CrossValidated":
        return [thing.scores(), thing.predict_proba(), thing.loss(), thing.fold_losses()]
    if kind == "LossScorer":
        fixed = type("Fixed", (), {"classes_": np.unique(y), "predict": lambda _, X: np.roll(y, 1)})
        return [thing(fixed(), X, y)]
    if kind.endswith(("ECOCClassifier", "BayesClassifier")):
        if getattr(thing, "fit_posterior", False):  # a new fit may well be a better one
            return [thing.predict(X), thing.predict_proba(X)]
        return [thing.predict(X), thing.predict_proba(X), copy.deepcopy(thing).fit(X, y).predict(X)]
    if kind in ("LinearSVM", "LinearLogistic", "KernelSVM"):
        return [repr(thing)]
    if kind in ("KernelLearner", "NormalDensity", "TokenDensity", "Comparison"):
        return list(vars(thing).values())
    if kind.endswith("LinearLearner"):
        return [thing.coef, thing.intercept, thing.mean, thing.scale]
    if kind == "ECOCModel" and thing.predictors is None:
        X, y = np.r_[X, X[::-1] * [40, -70, 90], -X], y * 3  # far out, probabilities saturate and votes tie
    data = X if thing.predictors is None else table
    return [thing.predict(data), thing.margin(data, y), thing.loss(data, y, loss_fun="classifcost")]


def one_of_each(table):
    from sklearn.decomposition import PCA
    from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression, RidgeClassifier
    from sklearn.model_selection import GridSearchCV
    from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
    from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC, LinearSVC, NuSVC

    import ecocloss as ec
    from ecocloss.sklearn import ECOCClassifier, NaiveBayesClassifier, loss_scorer

    X, y = np.c_[table["count"], table["weight"], table["ripe"]], table["fruit"]
    counts = {name: table[name] for name in ("count", "weight", "fruit")}
    path = ec.LinearSVM(lambdas=[1, 0.1], standardize=True)
    adopted = {
        "SVC": SVC(C=10),
        "NuSVC": NuSVC(kernel="poly"),
        "LinearSVC": LinearSVC(),
        "one-vs-one": OneVsOneClassifier(LinearSVC()),
        "one-vs-rest": OneVsRestClassifier(LogisticRegression()),
        "one-vs-rest of probabilities": OneVsRestClassifier(GaussianNB()),
        "one-vs-rest of AdaBoost": OneVsRestClassifier(AdaBoostClassifier(n_estimators=2, random_state=0)),
        "output code": OutputCodeClassifier(RidgeClassifier(), code_size=3, random_state=0),
        "output code of probabilities": OutputCodeClassifier(GaussianNB(), code_size=3, random_state=0),
        "GaussianNB": GaussianNB(),
        "MultinomialNB": MultinomialNB(),
        "CategoricalNB": CategoricalNB(),
        "pipeline": GridSearchCV(make_pipeline(StandardScaler(), PCA(2), SVC()), {"svc__C": [1, 2]}, cv=2),
    }
    outside = {
        "SVC": SVC(),
        "AdaBoost": AdaBoostClassifier(n_estimators=3, random_state=0),
        "gradient boosting": GradientBoostingClassifier(n_estimators=2, random_state=0),
        "logistic regression": LogisticRegression(),
    }
    return {
        "decoder": ec.Decoder(ec.coding_matrix(3), binary_loss="logit", decoding="allwein"),
        "accumulator": ec.LossAccumulator([0, 1], prior=[1, 3]).update([0, 1, 1], np.eye(2)[[0, 1, 0]]),
        "top accumulator": ec.LossAccumulator(range(3), top=2).update([0, 2, 2], np.eye(3)[[1, 1, 2]]),
        "cross-validation": ec.cross_validate(
            ec.fit_ecoc,
            table,
            [*y[1:], "kiwi"],
            folds=2,
            rng=0,
            coding="hadamard",
            n_learners=2,
            fit_posterior=True,
            sample_weight="weight",
        ),
        "fold without a class": ec.cross_validate(
            ec.fit_ecoc, X, y, folds=np.equal(y, "fig") | (np.arange(len(y)) < 9)
        ).models[1],
        "scorer": loss_scorer("classifcost", prior=[1, 2, 4], cost=[[0, 1, 2], [3, 0, 4], [5, 6, 0]]),
        "LinearSVM": path,
        "LinearLogistic": ec.LinearLogistic(lambdas=0.1, standardize=True),
        "fitted learner": ec.fit_ecoc(X, y, learner=path).learners[1],
        "KernelSVM": (kernel := ec.KernelSVM(kernel="polynomial", scale=2, C=3, order=2, standardize=True)),
        "kernel learner": ec.fit_ecoc(X, y, learner=kernel).learners[1],
        "polynomial": ec.fit_ecoc(table, "fruit", learner=kernel),
        "gaussian": ec.fit_ecoc(table, "fruit", learner=ec.KernelSVM(), fit_posterior=True),
        "ECOCClassifier": ECOCClassifier(ec.LinearLogistic(), coding="onevsall").fit(X, y),
        "NaiveBayesClassifier": NaiveBayesClassifier(prior="uniform").fit(X, y),
        "ecoc": ec.fit_ecoc(table, "fruit", learner=path, fit_posterior=True, cost=2 - 2 * np.eye(3)),
        "logistic": ec.fit_ecoc(table, "fruit", learner=ec.LinearLogistic(), missing="omit"),
        "from_linear": ec.ECOCModel.from_linear(ec.coding_matrix(3), X[:3], [1, -2, 0], classes=np.unique(y)),
        "bayes": ec.fit_naive_bayes(table, "fruit", distribution={"weight": "kernel"}, support={"weight": (0, 2)}),
        "tokens": ec.fit_naive_bayes(counts, "fruit", distribution="mn", prior=[1, 2, 4]),
        "outside posteriors": ec.fit_ecoc(X, y, learner=SVC(), fit_posterior=True),
        **{f"outside {name}": ec.fit_ecoc(X, y, learner=learner) for name, learner in outside.items()},
        **{f"adopted {name}": ec.from_sklearn(estimator.fit(X, y)) for name, estimator in adopted.items()},
    }


def more_of_each(table):
    """The settings whose meaning a later release could change without noticing."""
    from scipy.sparse import csr_array
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.svm import SVC

    import ecocloss as ec
    from ecocloss.sklearn import ECOCClassifier

    X, y = np.c_[table["count"], table["weight"], table["ripe"]], table["fruit"]
    cost, prior = [[0, 1, 1], [9, 0, 9], [1, 2, 0]], [1, 2, 6]
    unripe = {name: np.array(cells)[np.not_equal(table["colour"], "red")].tolist() for name, cells in table.items()}
    path = ec.LinearLogistic(lambdas=[0.1, 0.01], standardize=True)
    return {
        "default KernelSVM": ec.KernelSVM(),
        "default gaussian": ec.fit_ecoc(X, y, learner=ec.KernelSVM()),
        "linear kernel": ec.fit_ecoc(X + 1e5, y, learner=ec.KernelSVM(kernel="linear", scale=2)),
        "standardised levels": ec.fit_ecoc(table, "fruit", learner=ec.KernelSVM(standardize=True)),
        "omitted, with an unseen level": ec.fit_ecoc(unripe, "fruit", missing="omit"),
        "sparse": ec.fit_ecoc(csr_array(X), y, learner=ec.LinearSVM(standardize=True)),
        "coupled, unequal prior": ec.fit_ecoc(X, y, fit_posterior=True, prior=prior),
        "coupled, one-vs-all": ec.fit_ecoc(X, y, coding="onevsall", fit_posterior=True, prior=prior),
        "coupled, with a cost": ec.fit_ecoc(X, y, fit_posterior=True, cost=cost),
        "logistic, with a cost": ec.fit_ecoc(X, y, learner=path, cost=cost, prior=prior),
        "softmax": ec.fit_ecoc(
            X, np.where(np.arange(len(y)) % 7, y, "kiwi"), coding="hadamard", n_learners=2, fit_posterior=True
        ),
        "sigmoid of probabilities": ec.fit_ecoc(X, y, learner=GaussianNB(), fit_posterior=True),
        "outside probabilities": ec.fit_ecoc(X, y, learner=KNeighborsClassifier(3)),
        "precomputed": ec.fit_ecoc(X[[0, 1, 2]] @ X[[0, 1, 2]].T, y[:3], learner=SVC(kernel="precomputed")),
        "bayes, with a cost": ec.fit_naive_bayes(unripe, "fruit", cost=cost, unseen="prior"),
        "bayes cross-validation": ec.cross_validate(ec.fit_naive_bayes, table, "fruit", folds=3, rng=0),
        "kernel ECOCClassifier": ECOCClassifier(ec.KernelSVM(), fit_posterior=True).fit(X, y),
    }


def probabilities(thing, table):
    """A model's posteriors and its learners' coefficients, where it has them."""
    if type(thing).__name__ not in ("ECOCModel", "NaiveBayesModel"):
        return []
    X = np.c_[table["count"], table["weight"], table["ripe"]] if thing.predictors is None else table
    coefs = [each.coef for each in getattr(thing, "learners", ()) if type(each).__name__.endswith("LinearLearner")]
    if getattr(thing, "sigmoid", 1) is None and "probability" not in thing.bank.score_types:
        return coefs
    return [thing.predict_proba(X), *coefs]


def all_results(thing, table):
    return results(thing, table) + probabilities(thing, table)


def from_matlabs_parts():
    """Random features behind a column selection and a PCA, as `from_matlab` makes them."""
    import ecocloss as ec
    from ecocloss._models.learners.encoding import Encoding
    from ecocloss._models.learners.kernel.fastfood import Fastfood, FeatureBank, FeatureLearner
    from ecocloss._models.steps import ColumnSelection, PrincipalComponents

    directions = Fastfood([[1, 0.5], [0.7, 1.2]], [[0.3, -1], [0.8, 0.2]], [[0.4, -0.4], [0.4, 0.4]], [[1, 0], [0, 1]])
    coef = np.arange(8).reshape(2, 4) / 4 - 1
    learners = [FeatureLearner(directions, np.roll(coef, j), 0.1 * j, [0.5, -1], [2, 3]) for j in range(3)]
    steps = [ColumnSelection([2, 0, 1], 4), PrincipalComponents([0.5, 2, 1], [[1, 0], [0.6, -0.8], [0.8, 0.6]])]
    return ec.ECOCModel(
        ec.coding_matrix(3),
        FeatureBank(learners, Encoding.plain(2)),
        binary_loss="hinge",
        classes=["fig", "lime", "plum"],
        predictors=["count", "weight", "ripe"],
        transformers=steps,
    )


def since_format_3(table):
    from scipy.sparse import csr_array

    import ecocloss as ec

    X, y = np.c_[table["count"], table["weight"], table["ripe"]], table["fruit"]
    path = ec.fit_ecoc(csr_array(X), y, learner=ec.LinearLogistic(lambdas=[0.1, 0.01]), missing="omit")
    return {
        "normal density": ec.NormalDensity([0, 1], [1, 2]),
        "token density": ec.TokenDensity([0.2, 0.7]),
        "hedged": ec.fit_ecoc(X, y, coding="ordinal", classes=np.unique(y), learner=ec.KernelSVM(), fit_posterior=True),
        "row losses": (rows := ec.fit_naive_bayes(X, y).row_losses(X, y, loss_fun="logloss")),
        "comparison": ec.compare(rows, ec.fit_naive_bayes(X[::2], y[::2]).row_losses(X, y, loss_fun="logloss")),
        "decoding accumulator": ec.LossAccumulator(
            [2, 0, 1], decoder=ec.Decoder(ec.coding_matrix(3), names=[2, 0, 1])
        ).update([0, 2, 2], [[1, -2, 3]] * 3),
        "random features": from_matlabs_parts(),
        "kernel path": ec.fit_ecoc(X, y, learner=ec.KernelSVM(C=[1, 10]), fit_posterior="softmax"),
        "sparse path": path,
        "sparse learner": path.learners[1],
        "sparse cross-validation": ec.cross_validate(ec.fit_ecoc, csr_array(X), y, folds=2, rng=0, fit_posterior=True),
    }


def with_intervals(table):
    """Row losses, and what makes them, in the calls of release 0.3.0. It wrote the fixtures ``format3_intervals_*``."""
    import ecocloss as ec

    X = np.c_[table["count"], table["weight"], table["ripe"]]
    y = table["fruit"]
    cost = [[0, 1, 1], [9, 0, 9], [1, 2, 0]]
    counts = 1 + np.arange(len(y)) % 4
    sites = np.arange(len(y)) ** 2 // 250
    path = ec.LinearLogistic(lambdas=[1, 0.01])
    bayes = ec.fit_naive_bayes(X, y)
    P = bayes.predict_proba(X)
    dealt = ec.cross_validate(ec.fit_naive_bayes, X, y, folds=3, rng=0)
    return {
        "rows of a test set": ec.row_losses(y, P),
        "rows of a hinge loss": ec.row_losses(y, P, loss_fun="hinge"),
        "rows with a cost": ec.row_losses(y, P, loss_fun="mincost", cost=cost),
        "rows under a prior": ec.row_losses([None, *y[1:]], P, prior=[1, 2, 6], sample_weight=counts),
        "rows of a model": bayes.row_losses(X, y),
        "rows of a path": ec.fit_ecoc(X, y, learner=path).row_losses(X, y, loss_fun="logloss"),
        "rows of a cross-validation": dealt.row_losses(),
        "dealt folds": dealt,
        "dealt folds, stated prior": ec.cross_validate(ec.fit_naive_bayes, X, y, folds=3, rng=0, prior=[1, 2, 6]),
        "per-row folds": ec.cross_validate(ec.fit_ecoc, X, y, folds=sites, learner=path),
        "folds of counts": ec.cross_validate(
            ec.fit_naive_bayes, X, y, folds=sites, sample_weight=counts, weighting="counts"
        ),
        "bayes, estimated prior": bayes,
        "bayes, stated prior": ec.fit_naive_bayes(X, y, prior=[1, 2, 6]),
        "ecoc, estimated prior": ec.fit_ecoc(X, y),
        "ecoc, stated prior": ec.fit_ecoc(X, y, prior="uniform"),
    }


def intervals(thing, table):
    """The mean, the standard error and the interval of row losses, or of those that a thing makes."""
    if type(thing).__name__ == "CrossValidated":
        thing = thing.row_losses()
    elif type(thing).__name__ != "RowLosses":
        thing = thing.row_losses(np.c_[table["count"], table["weight"], table["ripe"]], table["fruit"])
    return [thing.mean, thing.stderr, *thing.interval()]


def since_format_4(table):
    import ecocloss as ec

    X = np.c_[table["count"], table["weight"], table["ripe"]]
    y = table["fruit"]
    row = np.arange(len(y))
    cost = [[0, 1, 1], [9, 0, 9], [1, 2, 0]]
    sampling = {"groups": row // 3, "sample_weight": 1 + row % 4, "weighting": "counts"}
    model = ec.fit_naive_bayes(X[::2], y[::2], cost=cost)
    cv = ec.cross_validate(ec.fit_naive_bayes, X, y, folds=row // 9, prior=[1, 2, 6], **sampling)
    return {
        "grouped rows": model.row_losses(X, y, **sampling),
        "cross-validated rows": cv.row_losses(top=2),
        "grouped cross-validation": cv,
        "bayes, with the rows of its prior": model,
        "ecoc, with the rows of its prior": ec.fit_ecoc(X[::2], y[::2]),
        "lasso template": (lasso := ec.LinearLogistic(C=[1, 10], penalty="lasso")),
        "lasso path": ec.fit_ecoc(X, y, learner=lasso),
        "template that standardises once": (once := ec.KernelSVM(scale=2, standardize="once")),
        "standardised once": ec.fit_ecoc(X, y, learner=once),
        "linear kernel on raw columns": ec.fit_ecoc(X * [1e6, 1, 1], y, learner=ec.KernelSVM(kernel="linear", scale=1)),
    }


def everything(table):
    return one_of_each(table) | more_of_each(table) | since_format_3(table) | since_format_4(table)


def newest_results(thing, table):
    """Since format 4, also the intervals of cross-validations, and what those of models rest on."""
    extra = intervals(thing, table) if type(thing).__name__ == "CrossValidated" else []
    return [*all_results(thing, table), *extra, getattr(thing, "prior_rows", None) or 0]


def holds_an_estimator(pickled):
    return b"_sklearn_version" in pickled or b".estimators" in pickled


def write_fixtures(table, folder):
    from ecocloss import save
    from ecocloss._stored import FORMAT

    fixtures = {"each": {}, "saved": {}}
    for name, thing in everything(table).items():
        data, file = pickle.dumps(thing, 4), io.BytesIO()
        fixtures["each"][name] = data, newest_results(pickle.loads(data), table)
        if not holds_an_estimator(data):
            save(thing, file)
            fixtures["saved"][name] = file.getvalue(), newest_results(thing, table)
    for kind, fixture in fixtures.items():
        Path(folder, f"format{FORMAT}_{kind}.pickle").write_bytes(pickle.dumps((table, fixture), 4))


if __name__ == "__main__":
    from awkward import mixed_frame

    write_fixtures(mixed_frame(30).to_dict("list"), sys.argv[1])
