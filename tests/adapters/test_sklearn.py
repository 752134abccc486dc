import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeClassifierCV
from sklearn.metrics import accuracy_score, hinge_loss, log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV, cross_val_score, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import ecocloss as ec
from ecocloss.sklearn import ECOCClassifier, LossScorer, NaiveBayesClassifier, loss_scorer

from awkward import mixed_frame

ESTIMATORS = [
    ECOCClassifier(weighting="counts"),
    ECOCClassifier(ec.LinearLogistic()),
    NaiveBayesClassifier(weighting="counts"),
    NaiveBayesClassifier("kernel"),
]


def expected_failures(estimator):
    if estimator.weighting == "counts":
        return {}
    reason = "weights are relative, as MATLAB's are, so a weight does not equal repeating a row"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("learner", [None, ec.LinearSVM(standardize=True), ec.KernelSVM(), LinearSVC()])
def test_nested_parameters_in_a_grid_search(learner, iris):
    grid = {"learner__C": [1e-5, 1], "coding": ["onevsall"]}
    search = GridSearchCV(ECOCClassifier(learner), grid, scoring=loss_scorer(), cv=3)
    best = search.fit(*iris).best_estimator_
    assert best.get_params()["learner__C"] == clone(best).learner.C == 1
    assert search.best_score_ > -0.15
    assert search.estimator.learner is learner
    with pytest.raises(ValueError, match="gamma"):
        best.set_params(learner__gamma=1)


@pytest.mark.parametrize(
    ("estimator", "fit"), [(ECOCClassifier(), ec.fit_ecoc), (NaiveBayesClassifier(), ec.fit_naive_bayes)]
)
def test_a_mixed_frame_reaches_the_model_as_it_is(estimator, fit):
    frame = mixed_frame()
    as_read = frame.astype({"ripe": float}) if fit is ec.fit_ecoc else frame
    X, y = frame.iloc[:, :4], pd.Categorical(frame["fruit"], ["plum", "fig", "lime"])
    fitted = pickle.loads(pickle.dumps(clone(estimator).fit(X, y, sample_weight=frame["weight"])))
    assert fitted.classes_.tolist() == ["fig", "lime", "plum"]
    assert_allclose(fitted.model_.margin(X, y), fit(as_read, "fruit", sample_weight="weight").margin(as_read))
    assert_array_equal(fitted.predict(X), fitted.model_.predict(X))


def test_the_scorer_on_two_classes(iris):
    X, y, w = iris[0][50:], iris[1][50:], np.arange(100)
    svm, logistic = SVC().fit(X, y), LogisticRegression().fit(X, y)
    assert loss_scorer("hinge")(svm, X, y) == pytest.approx(-hinge_loss(y, svm.decision_function(X)))
    scorer = pickle.loads(pickle.dumps(loss_scorer("crossentropy")))
    assert scorer(logistic, X, y, sample_weight=w) == pytest.approx(
        -log_loss(y, logistic.predict_proba(X), sample_weight=w) / 2
    )
    missed = (svm.predict(X) != y)[50:].mean()
    assert loss_scorer("classifcost", prior=[1, 3], cost=[[0, 0], [2, 0]])(svm, X, y) == pytest.approx(-1.5 * missed)


@pytest.mark.parametrize("estimator", [GaussianNB(), SVC(decision_function_shape="ovo"), ECOCClassifier()])
@pytest.mark.parametrize("folds", [3, 5])
def test_the_scorer_on_folds_that_lack_a_class(estimator, folds, iris):
    ours, accuracy = (
        cross_val_score(estimator, *iris, cv=KFold(folds), scoring=s) for s in (loss_scorer(), "accuracy")
    )
    assert_allclose(ours, accuracy - 1, atol=1e-15)


def test_refusals(iris):
    with pytest.raises(ValueError, match="classifcost"):
        loss_scorer(cost=np.ones((3, 3)))
    with pytest.raises(TypeError, match="predict_proba"):
        loss_scorer("crossentropy")(SVC().fit(*iris), *iris)
    with pytest.raises(ValueError, match="scores pairs"):
        loss_scorer("hinge")(SVC(decision_function_shape="ovo").fit(*iris), *iris)
    for learner in (ec.LinearSVM(lambdas=[1, 2]), ec.LinearSVM(C=[1, 2]), ec.KernelSVM(C=[1, 2])):
        with pytest.raises(ValueError, match="cannot take a path"):
            ECOCClassifier(learner).fit(*iris)
    with pytest.raises(ValueError, match="needs probability scores"):
        ECOCClassifier(binary_loss="quadratic").fit(*iris)
    with pytest.raises(ValueError, match="decoding must be"):
        ECOCClassifier(decoding="nearest").fit(*iris)


def test_a_weighted_search_with_several_scorers(iris):
    search = GridSearchCV(GaussianNB(), {}, scoring={"loss": loss_scorer(), "accuracy": "accuracy"}, refit="loss")
    results = search.fit(*iris, sample_weight=np.linspace(1, 2, 150)).cv_results_
    assert_allclose(results["mean_test_loss"], results["mean_test_accuracy"] - 1)


@pytest.mark.parametrize("estimator", [ECOCClassifier(), NaiveBayesClassifier()])
def test_a_dict_of_columns(estimator, iris):
    table = dict(zip("abcd", iris[0].T))
    assert_array_equal(
        clone(estimator).fit(table, iris[1]).predict(table), clone(estimator).fit(*iris).predict(iris[0])
    )


def test_the_scorer_in_other_processes(iris):
    search = GridSearchCV(GaussianNB(), {}, scoring=loss_scorer(), n_jobs=2, error_score="raise")
    assert search.fit(*iris).best_score_ == pytest.approx(cross_val_score(GaussianNB(), *iris).mean() - 1)


def test_the_scorer_under_metadata_routing(iris):
    w = np.random.default_rng(0).random(150)
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        loss_scorer().set_score_request(sample_weight=True)
    with config_context(enable_metadata_routing=True):
        estimator = GaussianNB().set_fit_request(sample_weight=False)
        ours = pickle.loads(pickle.dumps(loss_scorer().set_score_request(sample_weight=True)))
        theirs = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        results = cross_validate(estimator, *iris, scoring={"a": ours, "b": theirs}, params={"sample_weight": w})
        assert_allclose(results["test_a"], results["test_b"] - 1, atol=1e-15)
        tuned = [
            TunedThresholdClassifierCV(estimator, scoring=each).fit(
                iris[0][50:, :2], iris[1][50:], sample_weight=w[50:]
            )
            for each in (ours, theirs)
        ]
    assert tuned[0].best_score_ == pytest.approx(tuned[1].best_score_ - 1)


def test_the_scorer_tunes_a_threshold_to_a_cost(iris):
    X, y = iris[0][50:, :2], iris[1][50:]
    cheap, dear = (
        TunedThresholdClassifierCV(GaussianNB(), scoring=loss_scorer("classifcost", cost=[[0, 1], [miss, 0]])).fit(X, y)
        for miss in (0.1, 10)
    )
    assert dear.best_threshold_ < 0.3 < 0.7 < cheap.best_threshold_
    with pytest.raises(ValueError, match="does not judge labels"):
        TunedThresholdClassifierCV(GaussianNB(), scoring=loss_scorer("logit")).fit(X, y)


def test_an_ordinal_code_keeps_the_stated_order():
    order = ["low", "medium", "high"]
    X, y = np.arange(30.0)[:, None], np.repeat(order, 10)
    ranked = pd.Series(pd.Categorical(y, order, ordered=True))
    for labels, classes in [(ranked, None), (y, order)]:
        fitted = ECOCClassifier(ec.LinearLogistic(), coding="ordinal", classes=classes).fit(X, labels)
        assert (fitted.model_.classes.tolist(), fitted.classes_.tolist()) == (order, sorted(order))
        assert_array_equal(fitted.predict(X), y)
        for scores in (fitted.predict_proba(X), fitted.decision_function(X)):
            assert_array_equal(fitted.classes_[scores.argmax(axis=1)], y)
    for labels in (y, pd.Series(y).astype("category")):
        with pytest.raises(ValueError, match="only alphabetical"):
            ECOCClassifier(coding="ordinal").fit(X, labels)
    with pytest.raises(ValueError, match="pass classes= to say which"):
        ECOCClassifier(coding="ordinal", prior=[1, 2, 3]).fit(X, ranked)
    with pytest.raises(ValueError, match="only alphabetical"):
        ECOCClassifier(coding="ordinal", prior=dict.fromkeys(order, 1)).fit(X[:20], y[:20])
    fold = ECOCClassifier(coding="ordinal", prior=dict.fromkeys(order, 1)).fit(X[10:], ranked[10:])
    assert fold.model_.classes.tolist() == order


def test_the_scorers_prior_may_name_a_class_that_neither_fold_has(iris):
    X, y = (each[50:] for each in iris)
    fitted, prior = GaussianNB().fit(X, y), {"virginica": 1, "setosa": 5, "versicolor": 3}
    wrong = fitted.predict(X) != y
    assert loss_scorer(prior=prior)(fitted, X[10:], y[10:]) == pytest.approx(
        -(3 * wrong[10:50].mean() + wrong[50:].mean()) / 4
    )


@pytest.mark.parametrize("request_", [None, False, "other_weight"])
def test_the_scorer_is_routed_weights_as_scikit_learns_own_are(request_, iris):
    """With no request, some versions pass the weights and others raise."""
    w = np.random.default_rng(0).random((2, 150))
    params = {"sample_weight": w[0]} | ({"other_weight": w[1]} if request_ else {})

    def outcome(scorer, shift):
        if request_ is not None:
            scorer.set_score_request(sample_weight=request_)
        estimator = GaussianNB().set_fit_request(sample_weight=True)
        try:
            return (cross_val_score(estimator, *iris, scoring=scorer, params=params) + shift).round(12).tolist()
        except ValueError as error:
            return type(error)

    with config_context(enable_metadata_routing=True):
        assert outcome(loss_scorer(), 1) == outcome(make_scorer(accuracy_score), 0)


@pytest.mark.parametrize(("first", "cv"), [(0, None), (0, 2), (50, 2)])
def test_the_scorer_in_a_ridge_search(first, cv, iris):
    X, y = (each[first:] for each in iris)
    theirs = RidgeClassifierCV(scoring="accuracy", cv=cv).fit(X, y)
    for prior in (None, dict.fromkeys(y, 1)):  # the folds have equal classes
        ours = RidgeClassifierCV(scoring=loss_scorer(prior=prior), cv=cv).fit(X, y)
        assert ours.alpha_ == theirs.alpha_
        assert ours.best_score_ == pytest.approx(theirs.best_score_ - 1)


@pytest.mark.parametrize("loss_fun", ["classiferror", "classifcost", "hinge"])
def test_a_search_that_shows_one_class_is_refused_with_a_way_out(loss_fun, iris):
    X, y = (each[50:] for each in iris)
    with pytest.raises(ValueError, match="one class only.*cv=5"):
        RidgeClassifierCV(scoring=loss_scorer(loss_fun)).fit(X, y)
    assert -1 < RidgeClassifierCV(scoring=loss_scorer(loss_fun), cv=5).fit(X, y).best_score_ < 0


def test_the_scorer_on_a_training_fold_of_one_class(iris):
    tree = DecisionTreeClassifier().fit(iris[0][50:100], iris[1][50:100])
    assert loss_scorer()(tree, *iris) == pytest.approx(-2 / 3)
    assert loss_scorer("quadratic")(tree, *iris) == pytest.approx(-2 / 3)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # the defaults of LogisticRegressionCV are changing
@pytest.mark.parametrize("labels", [["b", "c", "a"], [1, 2, 3], [2, 0, 1]], ids=str)
@pytest.mark.parametrize("loss_fun", ["classiferror", "logit"])
def test_a_prior_by_label_in_a_search_that_numbers_the_classes(labels, loss_fun, iris):
    X, y = iris[0][:, :2] - iris[0][:, :2].mean(axis=0), np.repeat(labels, 50)
    prior = dict(zip(labels, [1, 2, 7]))

    def scores(prior):
        scoring = loss_scorer(loss_fun, prior=prior)
        logistic = LogisticRegressionCV(Cs=[0.01, 1], cv=2, scoring=scoring, use_legacy_attributes=False).fit(X, y)
        return [*logistic.scores_.ravel(), RidgeClassifierCV(scoring=scoring).fit(X, y).best_score_]

    by_position = scores([prior[label] for label in sorted(labels)])
    assert scores(prior) == by_position
    assert scores(pd.Series(prior)) == by_position
    with pytest.raises(ValueError, match="must name exactly those classes"):
        RidgeClassifierCV(scoring=loss_scorer(prior=prior | {9: 1})).fit(X, y)


@pytest.mark.parametrize(
    ("name", "value"),
    [("prior", "flat"), ("prior", [[1, 2]]), ("prior", {"a": -1}), ("cost", [1, 2]), ("request", 3), ("top", 0)],
)
def test_the_scorer_checks_its_arguments(name, value):
    loss_fun = "classifcost" if name == "cost" else "classiferror"
    with pytest.raises(ValueError, match=name):
        LossScorer(**{"loss_fun": loss_fun, "prior": None, "cost": None, name: value})


@pytest.mark.parametrize(
    "estimator",
    [
        ECOCClassifier(ec.LinearLogistic()),
        ECOCClassifier(GaussianNB(var_smoothing=0)),
        ECOCClassifier(LogisticRegression(solver="newton-cholesky", tol=1e-12), coding="onevsall", fit_posterior=True),
        NaiveBayesClassifier(),
    ],
    ids=str,
)
def test_counts_give_the_fit_of_the_repeated_rows(estimator, iris):
    X, y = iris
    counts = np.arange(150) % 4
    repeated = clone(estimator).fit(X.repeat(counts, axis=0), y.repeat(counts))
    counted = clone(estimator).set_params(weighting="counts").fit(X, y, sample_weight=counts)
    assert_allclose(counted.predict_proba(X), repeated.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("estimator", [ECOCClassifier(), NaiveBayesClassifier()])
def test_a_table_of_counts(estimator):
    X, y, counts = pd.DataFrame({"test": ["pos", "neg"] * 2}), ["ill", "ill", "well", "well"], [99, 1, 20, 880]
    fitted = clone(estimator).set_params(weighting="counts").fit(X, y, sample_weight=counts)
    assert fitted.score(X, y, sample_weight=counts) == pytest.approx(1 - 0.021)


@pytest.mark.parametrize("method", ["coupling", "softmax"])
def test_the_way_to_the_posteriors_can_be_named(method, iris):
    estimator = ECOCClassifier(fit_posterior=method)
    assert hasattr(estimator, "predict_proba")
    assert not hasattr(ECOCClassifier(), "predict_proba")
    model = estimator.fit(*iris).model_
    assert (model.temperature is None) == (method == "coupling")
    assert_array_equal(model.coding, ec.coding_matrix(3, "onevsone"))
    assert_array_equal(
        estimator.predict_proba(iris[0]), ec.fit_ecoc(*iris, fit_posterior=method).predict_proba(iris[0])
    )


def test_the_default_code_is_refused_for_many_classes():
    y = np.arange(1200) % 600
    with pytest.raises(ValueError, match="Pass a shorter code"):
        ECOCClassifier().fit(y[:, None], y)


@pytest.mark.parametrize("blank", ["", b"", None, np.nan])
@pytest.mark.parametrize("estimator", [ECOCClassifier(), NaiveBayesClassifier()], ids=str)
def test_no_row_is_dropped_for_its_label(estimator, blank, iris):
    X, y = iris
    labels = y.astype(object)
    labels[100:] = blank
    with pytest.raises(ValueError, match="give that class a name"):
        clone(estimator).fit(X, labels)
    fitted = clone(estimator).fit(X[:100], y[:100])
    for loss_fun in ("classiferror", "hinge"):
        with pytest.raises(ValueError, match="give that class a name"):
            loss_scorer(loss_fun)(fitted, X, labels)


def test_another_estimators_class_of_empty_text_is_refused(iris):
    X, y = iris
    fitted = GaussianNB().fit(X, np.where(y == "virginica", "", y))
    with pytest.raises(ValueError, match="give that class a name"):
        loss_scorer()(fitted, X[:100], y[:100])
    with pytest.raises(ValueError, match="give that class a name"):
        ec.from_sklearn(fitted)


def test_no_random_state_means_numpys_global_generator():
    y = np.arange(40) % 8

    def coding(seed):
        np.random.seed(seed)  # noqa: NPY002
        return ECOCClassifier(coding="denserandom", n_learners=6).fit(y[:, None], y).model_.coding

    assert_array_equal(coding(0), coding(0))
    assert not np.array_equal(coding(0), coding(1))


def test_a_search_may_pair_n_learners_with_any_coding():
    y = np.arange(24) % 4
    codings = [None, "onevsall", ec.coding_matrix(4, "ordinal"), "denserandom", "Hadamard"]
    widths = [ECOCClassifier(coding=each, n_learners=2).fit(np.eye(4)[y], y).model_.coding.shape[1] for each in codings]
    assert widths == [6, 4, 3, 2, 2]


def with_a_size(frame):
    return frame.assign(size=np.where(frame["c"] > 4.5, "large", "small"))


@pytest.mark.parametrize(
    "estimator",
    [
        ECOCClassifier(),
        ECOCClassifier(ec.LinearSVM(C=0.01), coding="onevsall", binary_loss="hamming", decoding="lossbased"),
        ECOCClassifier(ec.LinearLogistic(), cost=[[0, 1, 1], [1, 0, 9], [1, 1, 0]]),
        NaiveBayesClassifier(prior=[1, 1, 20]),
    ],
    ids=range(4),
)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda estimator: estimator,
        lambda estimator: make_pipeline(StandardScaler(), estimator),
        lambda estimator: GridSearchCV(make_pipeline(FunctionTransformer(with_a_size), estimator), {}, cv=2),
    ],
    ids=["alone", "pipeline", "search"],
)
def test_our_own_estimators_are_adopted(estimator, wrap, iris):
    X = pd.DataFrame(iris[0], columns=list("abcd"))
    y = iris[1]
    fitted = wrap(clone(estimator)).fit(X, y)
    model = pickle.loads(pickle.dumps(ec.from_sklearn(fitted)))
    assert_array_equal(model.predict(X[list("dcba")]), fitted.predict(X))
    if hasattr(fitted, "predict_proba"):
        assert_allclose(model.predict_proba(X), fitted.predict_proba(X))
    changed = ec.from_sklearn(fitted, prior=[2, 1, 1], cost=2 - 2 * np.eye(3))
    assert changed.prior.tolist() == [0.5, 0.25, 0.25]
    assert changed.cost.max() == 2


def test_our_own_estimator_is_not_adopted_if_the_model_would_differ(iris):
    class Contrary(NaiveBayesClassifier):
        def predict(self, X):
            return super().predict(X)[::-1]

    uneven = ECOCClassifier(coding=[[1, 1], [-1, 0], [0, -1]], decoding="lossbased")
    by_callable = ECOCClassifier(binary_loss=lambda coding, scores: -coding @ scores)
    for estimator in (Contrary(), uneven, by_callable):
        with pytest.raises((TypeError, ValueError), match="loss_scorer"):
            ec.from_sklearn(estimator.fit(*iris))
    with pytest.raises(ValueError, match="unfitted ECOCClassifier"):
        ec.from_sklearn(ECOCClassifier())
