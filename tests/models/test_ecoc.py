import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import ecocloss as ec
from ecocloss._stored import parameters_of

import shared
from awkward import mixed_frame


class Recorder:
    """A learner that keeps what it was given."""

    def fit(self, X, y, **options):
        self.X, self.y, self.options = X, y, options
        return self

    def decision_function(self, X):
        return np.asarray(X)[:, 0]


@pytest.mark.parametrize("design", ["onevsone", "onevsall", "ordinal", "ternarycomplete", "sparserandom"])
def test_the_methods_are_the_pure_functions_of_the_binary_scores(design, iris):
    X, y = iris[0][20:], iris[1][20:]
    model = ec.fit_ecoc(
        X, y, coding=design, prior=[3, 2, 1], cost=[[0, 1, 2], [3, 0, 1], [1, 2, 0]], classes=np.unique(y), rng=0
    )
    scores = np.transpose([(X - each.mean) / each.scale @ each.coef + each.intercept for each in model.learners])
    assert_allclose(model.binary_scores(X), scores, atol=1e-12)
    rule, w = {"binary_loss": "logit", "decoding": "allwein"}, np.arange(130)
    S = ec.neg_loss(scores, model.coding, **rule)
    assert_allclose(model.neg_loss(X, **rule), S, atol=1e-12)
    assert_array_equal(model.predict(X, **rule), model.classes[S.argmax(axis=1)])
    assert_allclose(model.margin(X, y, **rule), ec.margin(y, S), atol=1e-12)
    assert model.edge(X, y, sample_weight=w, **rule) == pytest.approx(ec.edge(y, S, sample_weight=w, prior=[3, 2, 1]))
    assert model.loss(X, y, prior="empirical", **rule) == ec.classification_loss(y, S)
    costly = ec.classification_loss(y, S, loss_fun="classifcost", prior=model.prior, cost=model.cost)
    assert model.loss(X, y, loss_fun="classifcost", **rule) == costly


def test_each_learner_gets_its_rows_weighted_by_prior_and_cost():
    X, y, w = np.arange(5.0)[:, None], list("aabcc"), [1, 3, 5, 2, 2]
    cost = [[0, 1, 4], [2, 0, 1], [6, 1, 0]]
    model = ec.fit_ecoc(
        X,
        y,
        learner=Recorder(),
        coding=[[1, 0], [-1, 1], [-1, -1]],
        sample_weight=w,
        prior=[0.5, 0.25, 0.25],
        cost=cost,
    )
    first, second = model.learners
    expected = np.array([0.125 * 2.5, 0.375 * 2.5, 0.25 * 2, 0.125 * 6, 0.125 * 6])
    assert_allclose(first.options["sample_weight"], expected / expected.mean())
    assert (second.X.ravel().tolist(), second.y.tolist()) == ([2, 3, 4], [1, 0, 0])
    assert_allclose(second.options["sample_weight"], [1.5, 0.75, 0.75])
    assert all(each.options == {} for each in ec.fit_ecoc(X, y, learner=Recorder(), sample_weight=[0.1] * 5).learners)


def test_categories_are_dummy_coded_gaps_filled_and_empty_columns_ignored():
    frame = mixed_frame().drop(columns="weight").assign(empty=np.nan, blank="")
    dummies = [frame["colour"] == level for level in ("blue", "green", "red")] + [~frame["ripe"], frame["ripe"]]
    coded = np.column_stack([frame["size"].fillna(frame["size"].mean()), frame["count"], *dummies])
    model, by_hand = ec.fit_ecoc(frame, "fruit"), ec.fit_ecoc(coded, frame["fruit"])
    assert_allclose(model.binary_scores(frame.assign(empty=5, blank="x")), by_hand.binary_scores(coded), atol=1e-6)
    assert_array_equal(
        model.binary_scores(frame.assign(colour="mauve")), model.binary_scores(frame.assign(colour=None))
    )


def test_omit_leaves_incomplete_rows_out_and_sends_them_to_the_prior():
    frame = mixed_frame().assign(empty=np.nan)
    complete = frame[["size", "colour"]].notna().all(axis=1).to_numpy()
    model = ec.fit_ecoc(frame, "fruit", missing="omit", learner=ec.LinearLogistic())
    assert_allclose(
        model.neg_loss(frame)[complete],
        ec.fit_ecoc(frame[complete], "fruit", learner=ec.LinearLogistic()).neg_loss(frame[complete]),
    )
    assert np.isnan(model.binary_scores(frame)[~complete]).all()
    assert (model.predict(frame)[~complete] == model.classes[model.prior.argmax()]).all()
    assert (model.predict_proba(frame)[~complete] == model.prior).all()


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("missing", ["mean", "omit"])
def test_sparse_predictors(kind, missing, iris):
    X, y = np.where(iris[0] < 2, 0, iris[0]), iris[1]
    X[3, 1] = np.nan
    options = {"learner": ec.LinearSVM(standardize=True), "missing": missing}
    held, expected = kind(X), ec.fit_ecoc(X, y, **options).neg_loss(X)
    assert_allclose(ec.fit_ecoc(held, y, **options).neg_loss(held.T, observations_in="columns"), expected, atol=1e-9)
    assert_array_equal(held.toarray(), X)
    outside = ec.fit_ecoc(kind(X[4:]), y[4:], learner=SVC())
    assert_allclose(outside.neg_loss(kind(X[4:])), ec.fit_ecoc(X[4:], y[4:], learner=SVC()).neg_loss(X[4:]), atol=1e-6)


@pytest.mark.parametrize(
    ("learner", "loss", "method", "factor"),
    [
        (SVC(), "hinge", "decision_function", 1),
        (LinearSVC(), "hinge", "decision_function", 1),
        (RidgeClassifier(), "hinge", "decision_function", 1),
        (make_pipeline(StandardScaler(), SVC()), "hinge", "decision_function", 1),
        (GridSearchCV(SVC(), {"C": [1, 2]}, cv=2), "hinge", "decision_function", 1),
        (AdaBoostClassifier(n_estimators=3), "exponential", "decision_function", None),
        (GradientBoostingClassifier(n_estimators=3), "binodeviance", "decision_function", 0.5),
        (
            make_pipeline(StandardScaler(), HistGradientBoostingClassifier(max_iter=3)),
            "binodeviance",
            "decision_function",
            0.5,
        ),
        (LogisticRegression(), "quadratic", "predict_proba", 1),
        (DecisionTreeClassifier(), "quadratic", "predict_proba", 1),
    ],
)
def test_outside_learners_give_the_score_that_their_loss_needs(learner, loss, method, factor, iris):
    X, y = iris
    model = ec.fit_ecoc(X, y, learner=learner, sample_weight=1 + np.arange(150) % 2)
    assert model.binary_loss == loss
    assert not hasattr(learner, "classes_")
    raw = np.transpose([getattr(each, method)(X).reshape(150, -1)[:, -1] for each in model.learners])
    factor = factor or np.array([each.estimator_weights_.sum() / 4 for each in model.learners])
    assert_allclose(model.binary_scores(X), factor * raw, atol=1e-12)
    assert model.loss(X, y) < 0.1


def test_a_learner_with_both_scores_gives_either(iris):
    for learner in (LogisticRegression(), ec.LinearLogistic()):
        model = ec.fit_ecoc(*iris, learner=learner)
        r, f = model.binary_scores(iris[0]), model.binary_scores(iris[0], binary_loss="logit")
        assert_allclose(r, 1 / (1 + np.exp(-f)))
        assert_allclose(model.predict_proba(iris[0]), ec.ecoc_posterior(r, model.coding))


def test_a_frame_stays_a_frame():
    frame = mixed_frame().dropna()
    learner = make_pipeline(
        make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"]), remainder="passthrough"), SVC()
    )
    model = ec.fit_ecoc(frame, "fruit", learner=learner, sample_weight="weight")
    assert model.learners[0].feature_names_in_.tolist() == ["size", "count", "colour", "ripe"]
    for same in (frame.iloc[:, ::-1], frame.to_dict("list")):
        assert_array_equal(model.neg_loss(same), model.neg_loss(frame))
    numeric = ec.fit_ecoc(frame[["size", "count"]], frame["fruit"], learner=SVC())
    assert_array_equal(numeric.neg_loss(frame[["size", "count"]].to_numpy()), numeric.neg_loss(frame))


def test_logistic_weights_from_elsewhere_give_the_fitted_models_results(iris):
    X, y = iris
    fitted = ec.fit_ecoc(X, y, learner=ec.LinearLogistic(lambdas=[1, 0.01]))
    weights = fitted.coding, fitted.bank.coef, fitted.bank.intercept
    given = ec.ECOCModel.from_linear(*weights, classes=fitted.classes, learner="Logistic")
    assert_allclose(given.edge(X, y), fitted.edge(X, y))
    assert_array_equal(given.predict_proba(X), fitted.predict_proba(X))
    assert ec.ECOCModel.from_linear(*weights).binary_loss == "hinge"
    with pytest.raises(ValueError, match="'svm', 'logistic'"):
        ec.ECOCModel.from_linear(*weights, learner="ridge")


def test_an_ordinal_code_needs_a_stated_order():
    order = ["low", "medium", "high"]
    X, y = np.arange(30.0)[:, None], np.repeat(order, 10)
    for unordered in (y, y.astype("S"), pd.Series(y).astype("category")):
        with pytest.raises(ValueError, match="only alphabetical; pass classes="):
            ec.fit_ecoc(X, unordered, coding="Ordinal")
    for labels, options in [(y, {"classes": order}), (pd.Categorical(y, order), {}), (np.arange(30) // 10, {})]:
        assert ec.fit_ecoc(X, labels, coding="ordinal", **options).loss(X, labels) == 0
    ranked = pd.Categorical(np.repeat(list("abc"), 10), ordered=True)
    assert ec.fit_ecoc(X, ranked, coding="ordinal").loss(X, ranked) == 0
    assert ec.fit_ecoc(X[:20], y[:20], coding="ordinal").loss(X[:20], y[:20]) == 0  # two classes have no order


def test_from_linear(iris):
    X, y = iris
    rng, coding = np.random.default_rng(0), ec.coding_matrix(3)
    coef, intercept, mean, scale = rng.normal(size=(2, 3, 4)), rng.normal(size=(2, 3)), X[:3], rng.random((3, 4))
    expected = np.einsum("nbp,lbp->lnb", (X[:, None] - mean) / scale, coef) + intercept[:, None]
    assert_allclose(
        ec.ECOCModel.from_linear(coding, coef, intercept, mean=mean, scale=scale).binary_scores(X), expected
    )
    model = ec.ECOCModel.from_linear(coding, coef[0], intercept[0], mean=X[0], scale=[1, 1, 0, 1], classes=np.unique(y))
    assert_allclose(model.binary_scores(X), (X - X[0]) @ coef[0].T + intercept[0])
    assert model.loss(X[:120], y[:120]) == (model.predict(X[:120]) != y[:120]).mean()
    with pytest.raises(ValueError, match="row 0: .*NaN"):
        model.predict([[np.nan, 1, 1, 1]])
    for arguments, message in [
        ((coef[0].T, intercept[0]), "transpose"),
        ((coef, intercept.T), "transpose"),
        ((coef * np.nan, intercept), "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            ec.ECOCModel.from_linear(coding, *arguments)


def test_a_large_offset_costs_no_digits():
    model = ec.ECOCModel.from_linear([[-1], [1]], [[0.1, -0.3]], [0.25], mean=[1e15, 1e15])
    assert_allclose(model.binary_scores([[1e15 + 3, 1e15 + 1]]), 0.25, rtol=1e-14)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "svm"}, "learner must be"),
        ({"learner": SVC}, "learner must be"),
        ({"learner": KNeighborsClassifier(), "prior": [1, 2, 3]}, "takes no sample_weight"),
        ({"coding": "ovo"}, "coding must be one of"),
        ({"coding": ec.coding_matrix(4)}, "a row for each of 3 classes"),
        ({"coding": [[1, 1], [-1, 1], [-1, 0]]}, r"columns \[1\] lack one"),
        ({"coding": [[1], [-1], [-1]]}, "'versicolor' and class 'virginica'"),
        ({"missing": "drop"}, "'mean', 'omit'"),
        ({"prior": [0, 1, 1]}, r"no weight on the side of \['setosa'\]"),
    ],
)
def test_bad_fit(options, message, iris):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.fit_ecoc(*iris, **options)


def test_bad_use(iris):
    X, y = iris
    svm, trees = ec.fit_ecoc(X, y), ec.fit_ecoc(X, y, learner=DecisionTreeClassifier())
    for call, message in [
        (lambda: svm.predict_proba(X), "fit_posterior=True"),
        (lambda: trees.predict(X, binary_loss="hinge"), "only probability scores"),
        (lambda: svm.loss(X, y, loss_fun="hinge"), "binary_loss="),
        (lambda: svm.loss(X, y, cost=np.ones((3, 3))), "classifcost"),
        (lambda: svm.predict([[1, 1, 1.7e308, 1.7e308]]), "row 0: .*overflows"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("name", "classes", "least", "most"),
    [
        ("iris", 3, 0, 0.01),
        ("letter", 26, 0.14, 0.17),
        ("pendigits", 10, 0.03, 0.06),
        ("vowel", 11, 0.4, 0.6),
        ("soybean", 19, 0, 0.04),
        ("hypothyroid", 4, 0, 0.04),
        ("adult", 2, 0.14, 0.155),
    ],
)
def test_real_data_with_default_settings(name, classes, least, most):
    train, test = shared.split(name)
    model = ec.fit_ecoc(train, "label")
    assert len(model.classes) == classes
    assert_allclose(model.prior, pd.Series(train["label"]).value_counts(normalize=True).sort_index())
    assert np.isfinite(model.neg_loss(test)).all()
    assert least <= model.loss(test) <= most


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_omit_does_not_take_infinity_for_a_gap(kind, iris):
    iris[0][3, 1] = np.inf
    with pytest.raises(ValueError, match="row 3: column 1"):
        ec.fit_ecoc(kind(iris[0]), iris[1], missing="omit")


def test_weights_reach_a_pipeline_under_metadata_routing(iris):
    w = 1 + np.arange(150) % 3
    expected = ec.fit_ecoc(*iris, learner=make_pipeline(SVC()), sample_weight=w).neg_loss(iris[0])
    with config_context(enable_metadata_routing=True):
        model = ec.fit_ecoc(*iris, learner=make_pipeline(SVC().set_fit_request(sample_weight=True)), sample_weight=w)
    assert_array_equal(model.neg_loss(iris[0]), expected)
    assert not np.allclose(ec.fit_ecoc(*iris, learner=SVC()).neg_loss(iris[0]), expected)


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_documents_pass_through_to_a_text_pipeline(kind):
    texts, y = kind(["red wine", "red port", "green tea", "green mate", "black coffee", "black mocha"]), list("aabbcc")
    pipeline = make_pipeline(CountVectorizer(), LinearSVC())
    for model in (ec.fit_ecoc(texts, [*y[:-1], None], learner=pipeline), ec.from_sklearn(pipeline.fit(texts, y))):
        assert model.predict(texts).tolist() == y


@pytest.mark.parametrize("lambdas", [0.1, [1, 0.01]])
def test_sparse_data_is_calibrated_as_dense_data_is(iris, lambdas):
    options = {"learner": ec.LinearSVM(lambdas=lambdas, standardize=True), "fit_posterior": True}
    dense = ec.fit_ecoc(*iris, **options)
    assert_allclose(ec.fit_ecoc(sparse.csr_array(iris[0]), iris[1], **options).sigmoid, dense.sigmoid, atol=1e-4)


def test_a_model_too_large_for_the_compiled_loop_scores_alike():
    rng = np.random.default_rng(0)
    coef, mean = rng.normal(size=(3, 50_000)), 1e6 + rng.normal(size=50_000)
    X = mean + rng.normal(size=(4, 50_000))
    X[2, 7] = np.nan
    model = ec.ECOCModel.from_linear(ec.coding_matrix(3), coef, [1, 2, 3], mean=mean)
    assert_allclose(model.binary_scores(X), (X - mean) @ coef.T + [1, 2, 3], atol=1e-10)


def test_options_that_do_not_fit_the_data_or_the_code(iris):
    with pytest.raises(TypeError, match="categorical= needs dense X"):
        ec.fit_ecoc(sparse.csr_array(iris[0]), iris[1], categorical=[0])
    with pytest.raises(ValueError, match="n_learners is for"):
        ec.fit_ecoc(*iris, coding=ec.coding_matrix(3), n_learners=2)
    with pytest.raises(TypeError, match="must be dense"):
        ec.fit_ecoc(np.round(iris[0]), iris[1], categorical=[0]).predict(sparse.csr_array(iris[0]))


def test_the_default_code_is_refused_for_very_many_classes():
    X, y = np.arange(2000.0)[:, None], np.arange(2000) % 1000
    for call in (ec.fit_ecoc, lambda *data: ec.cross_validate(ec.fit_ecoc, *data)):
        with pytest.raises(ValueError, match="499,500 learners.*coding='denserandom'.*coding='onevsone'"):
            call(X, y)


def test_a_code_that_is_named_is_fitted_whatever_its_length(iris, monkeypatch):
    monkeypatch.setattr("ecocloss._models.ecoc.ecoc_fit.MAX_DEFAULT_LEARNERS", 2)
    with pytest.raises(ValueError, match="3 learners"):
        ec.fit_ecoc(*iris)
    assert ec.fit_ecoc(*iris, coding="onevsone").coding.shape == (3, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"coding": ec.coding_matrix(3, "ordinal")}, "2 columns, and the bank has 3"),
        ({"coding": ec.coding_matrix(3, "ternarycomplete")}, "6 columns, and the bank has 3"),
        ({"bank": None}, "must be the Bank"),
        ({"temperature": -1}, "temperature must be positive"),
        ({"temperature": [1, 2]}, "one number"),
        ({"sigmoid": np.ones((2, 4))}, r"shape \(2, 3\)"),
        ({"learner_weight": [1, -1, 1]}, "non-negative"),
        ({"n_predictors": 5}, "the model reads 4"),
        ({"predictors": ["a", "a", "b", "c"]}, "4 distinct names"),
        ({"absent": [3]}, "class numbers below 3"),
        ({"transformers": [3]}, "method transform"),
        ({"cost_free": 3}, "cost_free must be"),
    ],
)
def test_the_constructor_checks_that_its_arguments_agree(change, message, iris):
    with pytest.raises((TypeError, ValueError), match=message):
        ec.ECOCModel(**parameters_of(ec.fit_ecoc(*iris)) | change)
