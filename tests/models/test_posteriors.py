"""An ECOC model's probabilities: against data whose true posterior is known, and in the cases that once broke them."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import ecocloss as ec
from ecocloss._models.ecoc import calibration
from ecocloss._models.learners.kernel.kernel_fits import KernelTrainer
from ecocloss._models.learners.problems import Batch
from ecocloss._models.row_sets import RowSets

import shared

LEARNERS = {
    "linear": ec.LinearSVM(),
    "standardised": ec.LinearSVM(standardize=True),
    "logistic": ec.LinearLogistic(standardize=True),
    "gaussian": ec.KernelSVM(),
    "polynomial": ec.KernelSVM(kernel="polynomial", order=2),
    "bayes": GaussianNB(),
}


def log_loss(probabilities, y):
    return -np.log(probabilities[np.arange(len(y)), y]).mean()


class World:
    """Normal classes in three columns, in order along the first if they are to be `ordinal`."""

    def __init__(self, seed, K, separation, imbalance, ordinal=False):
        self.rng = np.random.default_rng(seed)
        self.means = separation * (np.outer(np.arange(K), [1, 0, 0]) if ordinal else self.rng.normal(size=(K, 3)))
        self.shares = softmax(-np.log(imbalance) * np.linspace(0, 1, K))

    def draw(self, n, shares):
        y = np.repeat(np.arange(len(shares)), np.rint(n * shares).astype(int))
        return self.means[y] + self.rng.normal(size=(len(y), 3)), y

    def posterior(self, X, prior):
        return softmax(np.log(prior) - ((X[:, None] - self.means) ** 2).sum(axis=-1) / 2, axis=1)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    learner=st.sampled_from(list(LEARNERS)),
    design=st.sampled_from(["onevsone", "onevsall", "ordinal", "hadamard", "binarycomplete"]),
    K=st.sampled_from([2, 3, 4]),
    separation=st.sampled_from([0, 0.7, 2]),
    imbalance=st.sampled_from([1, 8]),
    unit=st.sampled_from([0.01, 1, 100]),
    twist=st.sampled_from(["none", "prior", "cost", "weights"]),
)
def test_probabilities_are_near_the_truth(seed, learner, design, K, separation, imbalance, unit, twist):
    world = World(seed, K, separation, imbalance, design == "ordinal")
    (X, y), prior = world.draw(500, world.shares), world.shares
    options = {"learner": LEARNERS[learner], "coding": design}
    if twist == "prior":
        options["prior"], prior = "uniform", np.full(K, 1 / K)
    if twist == "weights":
        options["sample_weight"] = world.rng.uniform(0.5, 1.5, len(y)) * np.where(y == K - 1, 3, 1)
        prior = np.bincount(y, options["sample_weight"]) / options["sample_weight"].sum()
    if twist == "cost":
        options["cost"] = (1 - np.eye(K)) * np.where(np.arange(K) == K - 1, 10, 1)[:, None]
    model = ec.fit_ecoc(X * unit, y, fit_posterior=True, **options)

    test, truth = world.draw(3000, prior)
    probabilities = model.predict_proba(test * unit)
    base_rate, best = -prior @ np.log(prior), log_loss(world.posterior(test, prior), truth)
    assert log_loss(probabilities, truth) < base_rate + 0.06
    assert log_loss(probabilities, truth) < best + 0.6 * (base_rate - best) + 0.1
    assert_allclose(probabilities.mean(axis=0), prior, atol=0.07)
    plain = ec.fit_ecoc(X * unit, y, **options)
    scale = model.cost.max()
    losses = [each.loss(test * unit, truth, loss_fun="classifcost") / scale for each in (model, plain)]
    assert losses[0] < losses[1] + 0.06


def sigmoid_of(scores):
    """The first half of the rows are on the -1 side."""
    n = len(scores)
    signs = np.repeat([-1.0, 1], n // 2)
    batch = Batch(RowSets.repeated(np.arange(n)), signs, np.full(n, 1 / n), np.ones(n), np.array([n]))
    return calibration.fit_sigmoids(batch, scores, keep_boundary=np.array([False]))[:, 0]


def test_the_sigmoid_is_matlabs(iris):
    """MATLAB's figures, as GNU Octave's tests record them, for the training scores."""
    X, y = iris[0][50:, 2:], iris[1][50:]
    scores = ec.fit_ecoc(X, y, coding=[[-1], [1]]).binary_scores(X)[:, 0]
    assert_allclose(sigmoid_of(scores), [3.35916426, 0.15118731], atol=1e-8)
    assert ec.fit_ecoc(X, y, fit_posterior=True).sigmoid[0, 0] > 2.8  # smoothed targets give under 2


def test_scores_that_separate_the_sides_get_smoothed_targets():
    assert_allclose(sigmoid_of(np.array([-1.0, -1, 1, 1])), [np.log(3), 0], atol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_sigmoid_is_fitted_to_out_of_fold_scores_under_the_row_weights(weighted):
    X, y = World(0, 2, 0.6, 1).draw(100, np.array([0.5, 0.5]))
    w = np.exp(1.5 * np.random.default_rng(0).normal(size=100)) if weighted else np.ones(100)
    w /= w.mean()
    whole, scores = SVC(kernel="linear", tol=1e-9).fit(X, y, sample_weight=w), np.empty(100)
    for held in (np.arange(100) % 5 == fold for fold in range(5)):
        kept = w * ~held * (np.bincount(y, w) / np.bincount(y, w * ~held))[y]
        part = SVC(kernel="linear", tol=1e-9).fit(X[~held], y[~held], sample_weight=kept[~held])
        shift = np.average(whole.decision_function(X) - part.decision_function(X), weights=kept)
        scores[held] = part.decision_function(X[held]) + shift
    curve = LogisticRegression(tol=1e-12).fit(scores[:, None], y, sample_weight=1e12 * w)  # so as good as unpenalised
    model = ec.fit_ecoc(X, y, coding=[[-1], [1]], sample_weight=w, fit_posterior=True)
    assert_allclose(model.sigmoid[:, 0], [curve.coef_.item(), curve.intercept_.item()], atol=0.02)


def test_the_inner_folds_keep_the_learners_kernel_scale(iris, monkeypatch):
    scales, fit = [], KernelTrainer.fit

    def noting_the_scale(*arguments, **keywords):
        learner = fit(*arguments, **keywords)
        scales.extend(learner.kernel_scale)
        return learner

    monkeypatch.setattr(KernelTrainer, "fit", noting_the_scale)
    model = ec.fit_ecoc(iris[0][50:], iris[1][50:], learner=ec.KernelSVM(scale="auto"), fit_posterior=True)
    assert scales == [model.learners[0].kernel_scale] * 6


@pytest.mark.parametrize("learner", [ec.LinearSVM(), ec.KernelSVM(kernel="linear"), SVC(kernel="linear")])
def test_an_svm_whose_optimum_is_constant_still_gives_sound_probabilities(learner):
    world = World(1, 2, 0.25, 5)
    X, y = world.draw(600, world.shares)
    assert np.ptp(ec.fit_ecoc(X, y, learner=learner).binary_scores(X)) < 1e-2
    model = ec.fit_ecoc(X, y, learner=learner, fit_posterior=True)
    assert 0 < model.sigmoid[0, 0] < 10
    assert log_loss(model.predict_proba(X), y) < -world.shares @ np.log(world.shares)


def test_a_constant_svm_on_real_data():
    frame = shared.table("adult_train")[:5000]
    X, y = frame[["age", "hours_per_week"]], frame.iloc[:, -1]
    probabilities = ec.fit_ecoc(X, y, fit_posterior=True).predict_proba(X)
    assert 2 * ec.classification_loss(y, probabilities, loss_fun="crossentropy") < 0.547


@pytest.mark.parametrize("X", [np.ones((40, 2)), np.c_[np.arange(40) // 4]])
def test_a_learner_that_knows_nothing_gives_the_base_rate(X):
    model = ec.fit_ecoc(X, np.arange(40) % 4 == 0, fit_posterior=True)
    assert_allclose(model.predict_proba(X), np.tile([0.75, 0.25], (40, 1)))


@pytest.mark.parametrize(
    "learner", [ec.LinearSVM(), ec.LinearLogistic(), ec.KernelSVM(scale=1), ec.KernelSVM(kernel="linear", scale=1)]
)
@pytest.mark.parametrize("rows", [np.r_[0:50, 50:98, 100:147], np.r_[50:98, 100:148]])
def test_a_strongly_regularised_learner_keeps_its_labels(learner, rows, iris):
    X, y = iris[0][rows] * 0.01, iris[1][rows]
    assert ec.fit_ecoc(X, y, learner=learner, prior="uniform", fit_posterior=True).loss(X, y) < 0.15


def test_a_sigmoid_never_runs_the_wrong_way():
    """These scores fall as the +1 side grows likelier, and a falling curve would fit them well."""

    class Contrary(LogisticRegression):
        def decision_function(self, X):
            return -super().decision_function(X)

    world = World(0, 2, 2, 3)
    X, y = world.draw(200, world.shares)
    model = ec.fit_ecoc(X, y, learner=Contrary(), coding=[[-1], [1]], fit_posterior=True)
    assert_allclose(model.sigmoid[:, 0], [0, np.log(50 / 150)])


def recalls(sizes, separation):
    """Each class's recall in 128 columns, without and with sigmoids, over a few draws."""
    found = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        means = separation * rng.normal(size=(len(sizes), 128))
        y = np.repeat(range(len(sizes)), sizes)
        truth = np.tile(range(len(sizes)), (100, 1))
        X = rng.normal(means[y])
        test = rng.normal(means[truth.ravel()])
        models = [ec.fit_ecoc(X, y, fit_posterior=each) for each in (False, True)]
        found.append([(model.predict(test).reshape(truth.shape) == truth).mean(axis=0) for model in models])
    return np.mean(found, axis=0)


@pytest.mark.parametrize(
    ("sizes", "separation"), [([2, 3, 20, 20], 0.7), ([1, 20, 20], 0.9), ([2, 5, 8], 0.6), ([2, 2, 2, 2], 0.4)]
)
def test_a_tiny_class_keeps_its_recall(sizes, separation):
    plain, calibrated = recalls(sizes, separation)
    assert plain[0] > 0.6
    assert (calibrated > plain - 0.05).all()


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kind", ["dense", "sparse", "kernel"])
@pytest.mark.parametrize("method", ["coupling", "softmax"])
def test_each_point_of_a_path_is_the_separate_fit(kind, standardize, method):
    """At the smallest C the scores are all but constant, and the sides are weighted alike."""
    world = World(2, 2, 0.4, 6)
    X, y = world.draw(300, world.shares)
    X = sparse.csr_array(X) if kind == "sparse" else X
    template = ec.KernelSVM if kind == "kernel" else ec.LinearSVM

    def probabilities(C):
        learner = template(C=C, standardize=standardize)
        return ec.fit_ecoc(X, y, learner=learner, fit_posterior=method).predict_proba(X)

    path = [1e-6, 1, 1e-4]
    assert_allclose(probabilities(path), [probabilities(C) for C in path], atol=2e-3)


def test_close_scores_that_say_more_are_kept():
    frame = shared.table("hypothyroid")
    y = frame.pop("label") == "negative"

    def probabilities(C):
        model = ec.fit_ecoc(frame[::2], y[::2], learner=ec.KernelSVM(C=C), fit_posterior=True)
        return model.predict_proba(frame[1::2])

    alone = probabilities(0.001)
    assert_allclose(probabilities([0.001, 1])[0], alone, atol=1e-6)
    assert 2 * ec.classification_loss(y[1::2], alone, loss_fun="crossentropy") == pytest.approx(0.097, abs=0.001)


def test_learners_are_weighted_by_their_share_of_the_prior(iris):
    model = ec.fit_ecoc(*iris, learner=ec.LinearLogistic(), prior=[1, 2, 7])
    assert_allclose(model.learner_weight, [0.3, 0.8, 0.9])
    coupled = ec.ecoc_posterior(model.binary_scores(iris[0]), model.coding, learner_weight=[0.3, 0.8, 0.9])
    assert_allclose(model.predict_proba(iris[0]), coupled, atol=1e-9)


def test_which_codes_are_coupled():
    X, y = World(0, 5, 1, 1, ordinal=True).draw(100, np.full(5, 0.2))

    def coupled(coding, method=True):
        return ec.fit_ecoc(X, y, coding=coding, fit_posterior=method, rng=0).temperature is None

    assert all(map(coupled, ["onevsone", "onevsall", "ordinal", -ec.coding_matrix(5, "ordinal")[:, ::-1]]))
    assert not any(map(coupled, ["hadamard", "binarycomplete"]))
    assert coupled("hadamard", "coupling")
    assert not coupled("onevsone", "softmax")
    with pytest.raises(ValueError, match="fit_posterior='softmax', or a longer code"):
        ec.fit_ecoc(X, y, coding="hadamard", n_learners=3, fit_posterior="coupling")
    with pytest.raises(ValueError, match="'coupling', 'softmax', True or False"):
        ec.fit_ecoc(X, y, fit_posterior="platt")


def test_an_ordinal_code_rules_out_no_class_where_its_learners_cross(iris):
    world = World(216, 3, 0.7, 1, ordinal=True)
    (X, y), (test, truth) = (world.draw(n, world.shares) for n in (500, 3000))
    model = ec.fit_ecoc(X, y, coding="ordinal", learner=ec.KernelSVM(C=[1, 10]), fit_posterior=True)
    assert ec.ecoc_posterior(model.binary_scores(test), model.coding).min() < 1e-20
    for point in range(2):
        assert log_loss(model.select(point).predict_proba(test), truth) < np.log(3)
    assert_allclose(model.predict_proba(test).sum(axis=-1), 1)
    assert ec.fit_ecoc(*iris, coding="ordinal", classes=np.unique(iris[1]), fit_posterior=True).prior_share == 0


def test_a_hadamard_code_on_letters():
    train, test = shared.split("letter")
    learner = ec.LinearSVM(standardize=True)
    model = ec.fit_ecoc(train[:1500], "label", coding="hadamard", learner=learner, fit_posterior=True, rng=0)
    assert 26 * ec.classification_loss(test["label"], model.predict_proba(test), loss_fun="crossentropy") < 1.7


@pytest.mark.parametrize("by", ["prior", "sample_weight"])
def test_the_temperature_follows_the_weights_and_the_prior(by):
    """Two classes overlap and two stand apart, so that how sure to be depends on which of them count."""
    world, weights = World(0, 4, 1, 1), np.array([20, 20, 1, 1])
    world.means = np.array([[0, 0, 0], [0.7, 0, 0], [0, 8, 0], [0, 0, 8]])
    X, y = world.draw(2000, world.shares)
    model = ec.fit_ecoc(X, y, fit_posterior="softmax", **{by: weights if by == "prior" else weights[y]})
    values = model.neg_loss(X)
    losses = [
        ec.classification_loss(
            y, softmax(values / model.temperature * each, axis=1), loss_fun="crossentropy", prior=weights
        )
        for each in (0.85, 1, 1.15)
    ]
    assert np.argmin(losses) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"fit_posterior": True},
        {"fit_posterior": "softmax", "coding": "onevsall"},
        {"learner": ec.LinearLogistic(lambdas=[0.1, 0.01])},
        {"learner": LogisticRegression()},
    ],
)
def test_the_labels_follow_the_cost_and_the_probabilities_do_not(options):
    world = World(0, 3, 0.6, 5)
    X, y = world.draw(300, world.shares)
    free = ec.fit_ecoc(X, y, **options)
    dear = pickle.loads(pickle.dumps(ec.fit_ecoc(X, y, cost=[[0, 1, 1], [1, 0, 1], [10, 10, 0]], **options)))
    assert_array_equal(dear.predict_proba(X), free.predict_proba(X))
    assert (dear.predict(X) == 2).mean() > (free.predict(X) == 2).mean() + 0.1
    if dear.bank.path:
        assert_array_equal(dear.select(1).predict_proba(X), free.select(1).predict_proba(X))
    assert ec.fit_ecoc(X, y, cost=3 - 3 * np.eye(3), **options).cost_free is None


@pytest.mark.parametrize(
    "learner",
    [
        ec.LinearSVM(standardize=True),
        ec.LinearLogistic(),
        ec.KernelSVM(),
        ec.KernelSVM(scale="auto", standardize=True),
        ec.KernelSVM(kernel="polynomial", order=2),
    ],
)
@pytest.mark.parametrize("fit_posterior", [False, True, "softmax"])
def test_counts_give_the_fit_of_the_repeated_rows(learner, fit_posterior):
    X, y = World(0, 3, 0.7, 1).draw(90, np.full(3, 1 / 3))
    counts, X[::9, 1] = np.random.default_rng(0).integers(0, 10, 90), np.nan
    options = {"learner": learner, "fit_posterior": fit_posterior}
    counted = ec.fit_ecoc(X, y, sample_weight=counts, weighting="counts", **options)
    repeated = ec.fit_ecoc(X.repeat(counts, axis=0), y.repeat(counts), **options)
    assert_allclose(counted.neg_loss(X), repeated.neg_loss(X), atol=1e-3)
    if fit_posterior:
        assert_allclose(counted.predict_proba(X), repeated.predict_proba(X), atol=1e-3)


def test_huge_counts_cost_nothing_and_odd_ones_are_refused():
    table = {"test": ["pos", "neg", "pos", "neg"], "ill": [True, True, False, False]}
    counts = np.array([99, 1, 20, 880]) * 10**6
    model = ec.fit_ecoc(
        table, "ill", learner=ec.LinearLogistic(), fit_posterior=True, sample_weight=counts, weighting="counts"
    )
    assert_allclose(model.predict_proba({"test": ["pos", "neg"]})[:, 1], [99 / 119, 1 / 881], rtol=1e-4)
    with pytest.raises(ValueError, match="row 1: .*whole numbers"):
        ec.fit_ecoc(table, "ill", sample_weight=[1, 2.5, 1, 1], weighting="counts")
