"""No option is accepted and dropped: each keyword of each public call changes the result where it should."""

import inspect
import threading
from functools import partial

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC

import ecocloss as ec
from ecocloss._models.learners import template
from ecocloss._running import blocks
from ecocloss.sklearn import ECOCClassifier, NaiveBayesClassifier, loss_scorer

RNG = np.random.default_rng(0)
Y = np.minimum(np.arange(100) % 5, 3)  # unequal classes
X = np.c_[np.exp(RNG.normal(size=(100, 2)) / 2 + Y[:, None] / 4), RNG.integers(1, 4, 100)]
GAPS = np.where(RNG.random(X.shape) < 0.05, np.nan, X)
CODING = np.array([[1, 1, 0, 1], [-1, 0, 0, 1], [0, -1, 1, -1], [0, 0, -1, 0]])  # rows of unequal length
SCORES, S = 2 * RNG.normal(size=(100, 4)), RNG.dirichlet(np.ones(4), 100)
ECOC = ec.fit_ecoc(X, Y, coding=CODING, learner=ec.LinearLogistic())
BAYES = ec.fit_naive_bayes(X, Y)
COEF = RNG.normal(size=(4, 3))
BY_COST = {"loss_fun": "classifcost"}

# For each keyword: a value, and the other keywords that it needs in order to matter.
CHANGES = {
    "bandwidth": (0.01, {"distribution": "kernel"}),
    "binary_loss": ("linear", {"binary_loss": "hamming"}),
    "C": (0.01, {}),
    "categorical": ([2], {}),
    "classes": ([1, 3, 0, 2], {}),
    "coding": ("onevsall", {}),
    "cost": (RNG.random((4, 4)) + 0.1, BY_COST),
    "decoding": ("lossbased", {}),
    "design": ("ordinal", {}),
    "distribution": ("kernel", {}),
    "fit_posterior": (True, {}),
    "groups": (np.arange(100) % 5, {}),
    "kernel": ("box", {"distribution": "kernel"}),
    "lambdas": (3, {}),
    "learner": (ec.LinearLogistic(), {}),
    "learner_weight": ([1, 5, 2, 9], {}),
    "loss_fun": (lambda C, S, W, cost: W @ S[C], {}),
    "level": (0.5, {}),
    "mean": ([1, 2, 3], {}),
    "folds": (4, {"rng": 0}),
    "k": (3, {"rng": 0}),
    "names": ([1, 3, 0, 2], {}),
    "n_learners": (5, {"coding": "denserandom", "design": "denserandom", "rng": 0, "random_state": 0}),
    "top": (2, {}),
    "missing": ("omit", {}),
    "prior": ([9, 1, 3, 2], {}),
    "random_state": (1, {"coding": "sparserandom", "random_state": 0}),
    "rng": (1, {"coding": "sparserandom", "design": "sparserandom", "rng": 0}),
    "sample_weight": (RNG.random(100), {}),
    "scale": ([1, 2, 3], {}),
    "score_type": ("probability", {"binary_loss": "hamming", "score_type": "decision"}),
    "smoothing": (9, {"distribution": "mn"}),
    "standardize": (True, {}),
    "support": ("positive", {"distribution": "kernel"}),
    "weighting": ("counts", {"sample_weight": np.arange(100) % 7}),
    "unseen": ("prior", {"categorical": [2]}),
}
# These must not change the result, and are tested below.
ELSEWHERE = {"workers", "progress", "observations_in", "out", "check_data"}


def traits(model):
    """Results that every setting of a model shows in."""
    rows = np.r_[X, [[1, 1, 7]]]
    scores = model.neg_loss(rows) if isinstance(model, ec.ECOCModel) else model.predict_proba(rows)
    return np.r_[scores.ravel(), model.loss(X, Y, **BY_COST), model.edge(X, Y), np.ravel(getattr(model, "coding", 0))]


def estimated(kind, **options):
    fitted = clone(kind(**options)).fit(GAPS, Y, sample_weight=np.arange(100) % 7)
    scores = fitted.decision_function(X) if kind is ECOCClassifier else fitted.predict_proba(X)
    assert (fitted.predict(X) == scores.argmax(axis=1)).all() or "cost" in options
    return np.r_[scores.ravel(), traits(fitted.model_)]


def decoder_call(function, *before, rows=SCORES):
    def call(**options):
        scores = 1 / (1 + np.exp(-rows)) if "score_type" in options else rows
        return function(*before, scores, CODING, **options)

    return function, call


def numbers(result):
    """Of the results that are not arrays."""
    if isinstance(result, ec.RowLosses):
        return np.r_[result.terms, result.weights, result.stderr]
    return list(result) if isinstance(result, ec.Comparison) else result


def plain(function, *arguments, then=numbers):
    return function, lambda **options: then(function(*arguments, **options))


def later(parameters):
    return [value for name, value in {"y": Y, "k": 2}.items() if name in parameters]


def methods(model):
    for name, method in inspect.getmembers(model, inspect.ismethod):
        parameters = inspect.signature(method).parameters
        if name[0] != "_" and "X" in parameters:
            yield f"{type(model).__name__}.{name}", plain(method, X, *later(parameters))
        elif name[0] != "_" and isinstance(model, ec.CrossValidated):
            yield f"CrossValidated.{name}", plain(method, *later(parameters))


CALLS = {
    "coding_matrix": plain(ec.coding_matrix, 6),
    "neg_loss": decoder_call(ec.neg_loss),
    "decode": decoder_call(ec.decode),
    "ecoc_loss": decoder_call(ec.ecoc_loss, Y),
    "Decoder": (ec.Decoder, decoder_call(lambda scores, coding, **o: ec.Decoder(coding, **o).neg_loss(scores))[1]),
    "top_k": (ec.top_k, decoder_call(lambda scores, coding, **o: ec.top_k(scores, coding, 2, **o))[1]),
    "Decoder.top_k": plain(ec.Decoder(CODING).top_k, SCORES, 2),
    "Decoder.neg_loss": plain(ec.Decoder(CODING).neg_loss, SCORES),
    "Decoder.decode": plain(ec.Decoder(CODING).decode, SCORES),
    "ecoc_posterior": plain(ec.ecoc_posterior, S, CODING),
    "classification_loss": plain(ec.classification_loss, Y, S),
    "row_losses": plain(ec.row_losses, Y, S),
    "RowLosses.interval": plain(ec.row_losses(Y, S).interval),
    "compare": plain(ec.compare, ec.row_losses(Y, S), ec.row_losses(Y, Y)),
    "classify": plain(ec.classify, S),
    "class_metrics": plain(ec.class_metrics, np.eye(4), then=lambda metrics: metrics["class"]),
    "fit_temperature": plain(ec.fit_temperature, Y, S + np.eye(4)[Y] / 4),
    "margin": plain(ec.margin, Y, S),
    "edge": plain(ec.edge, Y, S),
    "LossAccumulator": plain(ec.LossAccumulator, range(4), then=lambda total: total.update(Y, S).result()),
    "LossAccumulator.update": (
        ec.LossAccumulator.update,
        lambda **options: ec.LossAccumulator(range(4)).update(Y, S, **options).result(),
    ),
    "holdout": plain(ec.holdout, Y, 0.5),
    "fit_ecoc": plain(ec.fit_ecoc, GAPS, Y, then=traits),
    "fit_naive_bayes": plain(ec.fit_naive_bayes, GAPS, Y, then=traits),
    "from_linear": plain(ec.ECOCModel.from_linear, CODING, COEF, np.zeros(4), then=traits),
    "from_sklearn": plain(ec.from_sklearn, SVC().fit(X, Y), then=traits),
    "from_sklearn of naive Bayes": plain(ec.from_sklearn, GaussianNB().fit(X, Y), then=traits),
    **{
        kind.__name__: plain(kind, then=lambda learner: traits(ec.fit_ecoc(X, Y, learner=learner)))
        for kind in (ec.LinearSVM, ec.LinearLogistic, ec.KernelSVM)
    },
    **{kind.__name__: (kind, partial(estimated, kind)) for kind in (ECOCClassifier, NaiveBayesClassifier)},
    "loss_scorer": plain(loss_scorer, then=lambda scorer: scorer(GaussianNB().fit(X, Y), X, Y)),
    **dict(methods(ECOC)),
    **dict(methods(BAYES)),
    **dict(methods(ec.cross_validate(ec.fit_ecoc, X, Y, folds=3, rng=0, coding=CODING, learner=ec.LinearLogistic()))),
    "cross_validate": (
        ec.cross_validate,
        lambda **o: ec.cross_validate(ec.fit_naive_bayes, X, Y, **{"rng": 0} | o).scores(),
    ),
    "KernelDensity": (
        ec.KernelDensity,
        lambda **o: ec.NaiveBayesModel(
            [ec.KernelDensity([[1, 2], [2, 4]], **{"bandwidth": 1} | o)], classes=[0, 1], prior="uniform"
        ).predict_proba(X[:, :1]),
    ),
    "kfold": plain(ec.kfold, Y),
    "confusion_matrix": plain(ec.confusion_matrix, Y, S),
}
SPECIAL = {
    ("KernelDensity", "weights"): ([[1, 3], [1, 1]], {}),
    ("KernelDensity", "bandwidth"): (2, {}),
    ("KernelDensity", "kernel"): ("box", {}),
    ("KernelDensity", "support"): ("positive", {}),
    ("KernelSVM", "kernel"): ("linear", {}),
    ("KernelSVM", "scale"): (3.0, {}),
    ("KernelSVM", "order"): (2, {"kernel": "polynomial", "standardize": True, "scale": 3}),
    ("LinearLogistic", "penalty"): ("lasso", {}),
    ("LossAccumulator", "loss_fun"): ("hinge", {}),
    ("LossAccumulator", "decoder"): (ec.Decoder(CODING, score_type="decision"), {}),
    **{
        (f"{owner}row_losses", "loss_fun"): ("brier", {})
        for owner in ("", "ECOCModel.", "NaiveBayesModel.", "CrossValidated.")
    },
    ("cross_validate", "groups"): (np.arange(100) // 4, {}),
    ("ecoc_loss", "binary_loss"): ("hamming", {}),
    ("from_linear", "learner"): ("logistic", {}),
    ("ECOCClassifier", "decoding"): ("lossbased", {"coding": CODING}),
    ("ECOCClassifier", "classes"): ([3, 2, 1, 0], {"coding": CODING}),
}


def keywords(name):
    parameters = inspect.signature(CALLS[name][0]).parameters.values()
    return [each.name for each in parameters if each.default is not each.empty and each.name != "y"]


def having(keyword):
    return pytest.mark.parametrize("name", [name for name in CALLS if keyword in keywords(name)])


def test_every_public_call_is_listed():
    unlisted = set(ec.__all__) - {name.partition(".")[0] for name in CALLS}
    unlisted.remove("from_matlab")  # adapters/test_matlab.py tests its one option
    assert {name for name in unlisted if inspect.isfunction(getattr(ec, name))} == {
        "get_include",
        "kernel_build",
        "load",
        "save",
    }


@pytest.mark.parametrize(
    ("name", "keyword"), [(name, keyword) for name in CALLS for keyword in keywords(name) if keyword not in ELSEWHERE]
)
def test_a_keyword_changes_the_result(name, keyword):
    value, needs = SPECIAL.get((name, keyword)) or CHANGES[keyword]
    call, needs = CALLS[name][1], {key: each for key, each in needs.items() if key in keywords(name)}
    if keyword == "prior" and name.endswith("decode"):  # it is only for rows in which every learner abstains
        call = partial(CALLS[name][0], np.full((1, 4), np.nan), *([CODING] if name == "decode" else []))
        needs = {"prior": [1, 2, 3, 4]}
    if keyword == "names":  # they only match labels to rows
        call = lambda **options: ec.ecoc_loss(Y, SCORES, ec.Decoder(CODING, **options))  # noqa: E731
    before, after = call(**needs), call(**needs | {keyword: value})
    assert np.shape(before) != np.shape(after) or not np.allclose(before, after, equal_nan=True)


@having("observations_in")
def test_observations_in_columns(name):
    function, call = CALLS[name]
    result = function(
        (GAPS if "fit" in name else X).T, *later(inspect.signature(function).parameters), observations_in="columns"
    )
    np.testing.assert_allclose(traits(result) if "fit" in name else numbers(result), call(), atol=1e-9)


@having("check_data")
def test_check_data_only_decides_whether_a_table_is_refused(name):
    function, call = CALLS[name]
    np.testing.assert_array_equal(call(check_data=False), call())
    fit = (lambda X, y, **options: function(**options).fit(X, y)) if isinstance(function, type) else function
    texts = {"x": X[:, 0].round(1).astype(str)}
    with pytest.raises(ec.SuspectDataError, match="check_data=False"):
        fit(texts, Y)
    assert fit(texts, Y, check_data=False).predict(texts).shape == Y.shape


@having("workers")
def test_workers_start_threads_and_change_nothing(name, monkeypatch):
    started = []
    start = threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread.name), start(thread)))
    monkeypatch.setattr(blocks, "_MAX_ROWS", 32)
    monkeypatch.setattr(template, "_BATCH_CELLS", 1)
    alone = CALLS[name][1]()
    assert not started
    np.testing.assert_array_equal(CALLS[name][1](workers=2), alone)
    assert any(thread.startswith("ecocloss") for thread in started)


@having("out")
def test_out_is_filled_and_returned(name):
    expected = CALLS[name][1]()
    out = np.zeros_like(expected)
    assert CALLS[name][1](out=out) is out
    np.testing.assert_array_equal(out, expected)


@having("progress")
def test_progress_is_reported(name):
    calls = []
    CALLS[name][1](progress=lambda done, total: calls.append(done / total))
    assert calls[-1] == 1


def test_an_estimator_passes_on_its_weights_and_workers():
    for kind in (ECOCClassifier, NaiveBayesClassifier):
        assert kind().fit(X, Y, sample_weight=1 + Y).model_.prior == pytest.approx(np.array([1, 2, 3, 8]) / 14)
    for estimator in (ECOCClassifier(ec.LinearLogistic()), NaiveBayesClassifier()):
        estimator.fit(X, Y).set_params(workers=0)
        for method in ("predict", "predict_proba", "decision_function"):
            if hasattr(estimator, method):
                with pytest.raises(ValueError, match="workers"):
                    getattr(estimator, method)(X)


class TwoMinds:
    """Its probabilities contradict its decision scores."""

    def fit(self, X, y):
        self.inner = LogisticRegression().fit(X, y)
        return self

    def decision_function(self, X):
        return -self.inner.decision_function(X)

    def predict_proba(self, X):
        return self.inner.predict_proba(X)


def test_hamming_and_callables_read_the_scores_that_the_default_loss_reads():
    model = ec.fit_ecoc(X, Y, learner=TwoMinds())
    votes = ec.neg_loss(model.binary_scores(X), model.coding, binary_loss="hamming", score_type="probability")
    np.testing.assert_array_equal(model.neg_loss(X, binary_loss="hamming"), votes)
    np.testing.assert_array_equal(model.neg_loss(X, binary_loss=lambda M, s: -s[:4]), model.binary_scores(X)[:, :4])
    svm = ec.fit_ecoc(X, Y, learner=SVC())
    calibrated = ec.ECOCModel(svm.coding, svm.bank, binary_loss="hinge", classes=range(4), sigmoid=-np.ones((2, 6)))
    np.testing.assert_array_equal(calibrated.neg_loss(X, binary_loss="hamming"), svm.neg_loss(X, binary_loss="hamming"))


def test_hamming_does_not_rank_one_vs_rest_by_the_scores():
    model = ec.from_sklearn(OneVsRestClassifier(LogisticRegression()).fit(X, Y))
    by_votes = model.predict(X, binary_loss="hamming")
    np.testing.assert_array_equal(by_votes, model.neg_loss(X, binary_loss="hamming").argmax(axis=1))
    assert (by_votes != model.predict(X)).any()


def test_a_row_that_no_class_claims_goes_to_the_models_likeliest_whatever_the_loss_is_weighted_by():
    model = ec.fit_ecoc(X, Y, missing="omit", prior=[1, 9, 1, 1])
    for prior in (None, "empirical", [9, 1, 1, 1]):
        assert model.loss([[np.nan] * 3] * 3, [1, 0, 0], prior=prior, sample_weight=[1, 0, 0]) == 0
        assert model.loss([[np.nan] * 3], [0], prior=prior) == 1


def test_a_callable_binary_loss_gives_no_answer_for_a_row_of_nan():
    def careless(M, s):
        return np.abs(M - np.nan_to_num(s)).sum(axis=1)

    assert np.isnan(ec.neg_loss([[np.nan] * 4], CODING, binary_loss=careless)).all()
    with pytest.raises(ValueError, match="row 0: every class's score is NaN"):
        ec.decode([[np.nan] * 4], CODING, binary_loss=careless)


def test_an_outside_linear_estimator_still_refuses_nan():
    for model in (ec.fit_ecoc(X, Y, learner=LinearSVC()), ec.from_sklearn(LinearSVC().fit(X, Y), prior="uniform")):
        with pytest.raises(ValueError, match="Input X contains NaN"):
            model.predict(GAPS)
