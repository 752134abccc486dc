"""Figures printed in MathWorks' manual, or recorded from MATLAB in GNU Octave's tests."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeClassifier

import ecocloss as ec

import shared


def least_class_loss(C, S, W, cost):
    return (-S).min(axis=1).mean()


def test_the_manuals_ecoc_examples(iris):
    X, y = iris
    train, test = ec.holdout(y, 0.15, rng=np.random.RandomState(1))
    model = ec.fit_ecoc(X[train], y[train], learner=ec.LinearSVM(standardize=True), prior="uniform")
    assert model.loss(X[test], y[test]) == 0
    assert round(model.loss(X[test], y[test], loss_fun=least_class_loss, decoding="lossbased"), 4) == 0.0033
    assert round(model.loss(X[test], y[test], loss_fun=least_class_loss), 4) == 0.0049


def test_the_manuals_naive_bayes_examples(iris):
    X, y = iris
    train, test = ec.holdout(y, 0.30, rng=np.random.RandomState(5489))
    model = ec.fit_naive_bayes(X[train], y[train])
    assert round(model.loss(X[test], y[test]), 4) == 0.0444
    assert round(model.loss(X[test], y[test], loss_fun="logit"), 4) == 0.3359


def test_our_iris_is_matlabs(iris):
    frame = shared.table("iris")
    assert (frame.iloc[:, :4].to_numpy() == iris[0]).all()
    assert frame["label"].tolist() == iris[1].tolist()


class GentleBoost:
    """Five least-squares stumps, as in Friedman, Hastie and Tibshirani (2000)."""

    def fit(self, X, y):
        signs, w, self.stumps = 2.0 * y - 1, np.ones(len(y)), []
        cuts = [(j, cut) for j, x in enumerate(map(np.unique, X.T)) for cut in (x[1:] + x[:-1]) / 2]
        for _ in range(5):
            stumps = [
                (j, cut, *(np.average(signs[side], weights=w[side]) for side in (X[:, j] < cut, X[:, j] >= cut)))
                for j, cut in cuts
            ]
            self.stumps.append(stumps[np.argmin([w @ (signs - self.output(stump, X)) ** 2 for stump in stumps])])
            w = w * np.exp(-signs * self.output(self.stumps[-1], X))
        return self

    def output(self, stump, X):
        return np.where(X[:, stump[0]] < stump[1], *stump[2:])

    def decision_function(self, X):
        return sum(self.output(stump, X) for stump in self.stumps)


def rows_of(spec):
    if isinstance(spec, list):
        return spec
    first, last = (0, 149) if spec == "all" else map(int, spec.split(".."))
    return list(range(first, last + 1))


def ecoc_results(inputs, X, y):
    if "K" in inputs:
        coding = ec.coding_matrix(inputs["K"], inputs["name"])
        return {"matrix": coding[inputs.get("rows", slice(None))], "columns": coding.shape[1]}
    train = rows_of(inputs["train_rows"])
    if "coding" not in inputs:  # one binary learner
        for cell in inputs.get("set_nan", []):
            X[tuple(cell)] = np.nan
        learner = ec.LinearSVM(standardize="set_nan" in inputs)
        learner = ec.LinearLogistic(lambdas=inputs["Lambda"]) if "Lambda" in inputs else learner
        options = {"learner": learner, "prior": inputs.get("prior"), "missing": inputs.get("missing", "mean")}
        (fitted,) = ec.fit_ecoc(X[train][:, inputs.get("columns", slice(None))], y[train], **options).learners
        return {"mu": fitted.mean, "sigma": fitted.scale, "beta": fitted.coef, "bias": fitted.intercept}

    rule, test = {name: inputs[name] for name in ("binary_loss", "decoding")}, rows_of(inputs["test_rows"])
    if "binary_scores" in inputs:
        learner = (
            GentleBoost()
            if "boost" in inputs["learner"]
            else DecisionTreeClassifier(min_samples_split=10, random_state=0)
        )
        model = ec.fit_ecoc(X, y, learner=learner)
        return {
            "negloss": ec.neg_loss(inputs["binary_scores"], inputs["coding"], **rule),
            "loss": model.loss(X, y, **rule),
        }
    if "holdout" in inputs:
        drawn = ec.holdout(y, inputs["holdout"], rng=np.random.RandomState(inputs["rng"]))
        assert [rows.tolist() for rows in drawn] == [train, test]
    learner = ec.LinearSVM(C=inputs["learner"]["box_constraint"], standardize=inputs["learner"]["standardize"])
    model = ec.fit_ecoc(X[train], y[train], learner=learner, coding=inputs["coding"], prior=inputs["prior"])
    loss = model.loss(X[test], y[test], loss_fun=least_class_loss if "lossfun" in inputs else "classiferror", **rule)
    return {"loss": loss, "edge": model.edge(X[test], y[test], **rule)}


@pytest.mark.parametrize("case", shared.cases("ecoc.json"))
def test_ecoc(case, iris):
    results = ecoc_results(case["inputs"], *iris)
    for name, published in case["published"].items():
        assert_allclose(results[name], published, atol=case["tolerance"], rtol=0, err_msg=name)


def data_of(spec, iris):
    if "X" in spec:
        return np.array(spec["X"], float), spec.get("y")
    rows = rows_of(spec["iris_rows"])
    return iris[0][rows][:, spec.get("iris_cols", slice(None))], np.array(rows) // 50


def model_quantities(inputs, check, iris):
    rule = {"bandwidth": "matlab"} if "kernel" in str(inputs["options"].get("distribution")) else {}
    fit = partial(ec.fit_naive_bayes, **rule | inputs["options"])
    model = fit(*data_of(inputs["train"], iris))
    X, y = data_of(check.get("on", inputs["train"]), iris)
    loss_fun = {} if check.get("lossfun_was_default") else {"loss_fun": check.get("lossfun")}

    def parameters(each, k):
        if hasattr(each, "mean"):
            return [each.mean[k], each.std[k]]
        return each.probability[k] if hasattr(each, "probability") else None

    def leave_one_out():
        return np.mean([fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]]) != y[i] for i in range(len(y))])

    return {
        "loss": lambda: model.loss(X, y, sample_weight=check.get("weights"), **loss_fun),
        "edge": lambda: model.edge(X, y, sample_weight=check.get("weights")),
        "margin": lambda: model.margin(X, y),
        "score": lambda: model.predict_proba(X),
        "label": lambda: model.predict(X),
        "expected_cost": lambda: model.expected_cost(X),
        "logp": lambda: model.log_density(X),
        "prior": lambda: model.prior,
        "width": lambda: np.transpose([each.bandwidth for each in model.densities if hasattr(each, "bandwidth")]),
        "parameters": lambda: [[parameters(each, k) for each in model.densities] for k in range(len(model.classes))],
        "leave_one_out_error": leave_one_out,
    }


def score_quantities(inputs, check, iris):
    y, S, name = inputs["y"], inputs["scores"], check.get("lossfun", "")
    options = {"classes": range(len(S[0])), "prior": inputs["prior"], "sample_weight": check.get("weights")}
    loss_fun = (lambda C, S, W, cost: W @ np.abs(C - S).sum(axis=1)) if name.startswith("custom") else name
    cost = inputs["cost"] if name.endswith("cost") else None
    return {
        "loss": lambda: ec.classification_loss(y, S, loss_fun=loss_fun, cost=cost, **options),
        "edge": lambda: ec.edge(y, S, **options),
        "margin": lambda: ec.margin(y, S),
        "score": lambda: S,
    }


def density_quantities(inputs, check, iris):
    x = np.array(inputs["x"] * 2)[:, None]  # two classes alike, so that their mixture is the density
    y = np.repeat([0, 1], len(x) // 2)
    model = ec.fit_naive_bayes(x, y, distribution="kernel", kernel=inputs["kernel"], support=inputs["support"])
    return {
        "width": lambda: model.densities[0].bandwidth[0],
        "pdf": lambda: np.exp(model.log_density(np.c_[check["at"]])),
    }


def pick(value, index):
    if not index:
        return value
    first, *rest = index
    return [pick(value[i], rest) for i in first] if isinstance(first, list) else pick(value[first], rest)


@pytest.mark.parametrize("case", shared.cases("naive_bayes.json"))
def test_naive_bayes_and_class_scores(case, iris):
    quantities = {"nb": model_quantities, "scores": score_quantities, "kde": density_quantities}[case["kind"]]
    for check in case["checks"]:
        name = check["quantity"]
        result = quantities(case["inputs"], check, iris)[name.removesuffix("_sum")]()
        result = result.sum() if name.endswith("_sum") else pick(result, check.get("index"))
        assert_allclose(result, np.array(check["published"], float), atol=check["tolerance"], rtol=0, err_msg=name)
