"""Naive Bayes models built from parameters."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from ecocloss import CategoricalDensity, KernelDensity, NaiveBayesModel, NormalDensity, TokenDensity
from ecocloss._models.bayes.packed import MixedDensities, TokenDensities
from ecocloss._models.predictors import Step

NORMAL = NormalDensity([0, 1], [1, 2])
TOKEN = TokenDensity([0.5, 0.5])
LEVELS = CategoricalDensity([1, 2], [[0.1, 0.9], [0.6, 0.4]])
ONES = np.ones((2, 1))


def model(densities, **options):
    return NaiveBayesModel(densities, **{"classes": ["a", "b"], "prior": [1, 3]} | options)


def test_the_posterior_is_the_prior_times_the_densities():
    kernel = KernelDensity([[3, 1, 3, 9], [2]], [[1, 2, 3, 0], [5]], bandwidth=0.7)
    levels = CategoricalDensity(["u", "v"], [[0.1, 0.9], [0.6, 0.4]])
    built = model(iter([NormalDensity([0, 1], 2), kernel, levels]), predictors=["x", "k", "c"])
    smooth = [stats.norm.pdf(2.4, [1, 3], 0.7) @ [1 / 3, 2 / 3], stats.norm.pdf(2.4, 2, 0.7)]
    joint = stats.norm.pdf(0.3, [0, 1], 2) * smooth * [0.9, 0.4] * [0.25, 0.75]
    row = {"c": ["v"], "k": [2.4], "x": [0.3]}
    assert_allclose(built.predict_proba(row), [joint / joint.sum()])
    assert_allclose(built.log_density(row), np.log(joint.sum()))
    assert_array_equal(pickle.loads(pickle.dumps(built)).predict_proba(row), built.predict_proba(row))
    assert kernel.samples[0].tolist() == [1, 3]
    assert vars(levels).keys() == {"levels", "probability"}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: NormalDensity([0, 1], [1, -1]), r"positive.*std\[1\]"),
        (lambda: NormalDensity([0, 1], [0, 1]), "std must be positive"),
        (lambda: NormalDensity([0, 1], 0), "std must be positive"),
        (lambda: NormalDensity([0, 1], [np.nan, 1]), "std must be positive"),
        (lambda: NormalDensity([0, np.inf], 1), "mean must be finite"),
        (lambda: NormalDensity([0, 1], [1, 1, 1]), r"shape \(2,\)"),
        (lambda: NormalDensity(np.eye(2), 1), "mean must be a vector"),
        (lambda: CategoricalDensity([1, 1], np.eye(2)), "distinct"),
        (lambda: CategoricalDensity(["u", None], np.eye(2)), "missing"),
        (lambda: CategoricalDensity({1, 2}, np.eye(2)), "in order"),
        (lambda: CategoricalDensity([1, 2, 3], np.full((3, 2), 1 / 3)), "transpose"),
        (lambda: CategoricalDensity([1, 2], [[0.5, 0.5], [0.5, 0.4]]), "0.9 in class number 1"),
        (lambda: TokenDensity([-0.1, 1]), "from 0 to 1"),
        (lambda: KernelDensity([[1], [2]]), "needs bandwidth"),
        (lambda: KernelDensity([1, 2], bandwidth=1), r"samples\[0\] must be a vector"),
        (lambda: KernelDensity([[1], []], bandwidth=1), r"samples\[1\]"),
        (lambda: KernelDensity([[1], [2]], bandwidth=[1, 0]), "bandwidth must be positive"),
        (lambda: KernelDensity([[1], [2]], [[1]], 1), "each of the 2 samples"),
        (lambda: KernelDensity([[1], [2]], [[1], [1, 1]], 1), "shape of samples"),
        (lambda: KernelDensity([[1], [2]], [[1], [-1]], 1), "non-negative"),
        (lambda: KernelDensity([[1], [2]], [[1], [0]], 1), "all zeros"),
        (lambda: KernelDensity([[0], [2]], bandwidth=1, support="positive"), "inside the support"),
        (lambda: KernelDensity([[1], [2]], bandwidth=1, support=(3, 0)), "low < high"),
        (lambda: KernelDensity([[1], [2]], bandwidth=1, kernel="cosine"), "kernel"),
        (lambda: KernelDensity(range(10**15), bandwidth=1), r"samples\[0\]"),
        (lambda: KernelDensity([[1e308]], bandwidth=1, support=(-1e308, np.inf)), "finite distance"),
        (lambda: TokenDensities([0.5, 0.5]), "classes by columns"),
        (lambda: TokenDensities([[np.nan, 1]]), "from 0 to 1"),
        (lambda: TokenDensities([[0.5, 0.4]]), "sum to 1"),
        (lambda: MixedDensities(ONES, ONES.T), "one shape"),
        (lambda: MixedDensities(ONES, -ONES), "std must be positive"),
        (lambda: MixedDensities(ONES[:, :0], ONES[:, :0]), "got none"),
        (lambda: MixedDensities(ONES, ONES, [NORMAL], [0]), "others must be"),
        (lambda: MixedDensities(ONES, ONES, [LEVELS], []), "a number for each"),
        (lambda: MixedDensities(ONES, ONES, [LEVELS], [2]), "below 2"),
        (lambda: MixedDensities(ONES, ONES, [LEVELS] * 2, [1, 1]), "ascending"),
        (lambda: MixedDensities([[1]], [[1]], [LEVELS], [0]), "for 2 classes"),
        (lambda: model(range(10**15)), r"densities\[0\] must be"),
        (lambda: model([NORMAL, NormalDensity([0, 1, 2], 1)]), r"densities\[1\] is for 3 classes"),
        (lambda: model([NORMAL], underflow="zero"), "'exact', 'prior'"),
        (lambda: model([NORMAL], label_rule="largest"), "label_rule"),
        (lambda: model([]), "got none"),
        (lambda: model(NORMAL), "must be a list"),
        (lambda: model([NORMAL, (0, 1)]), r"densities\[1\] must be"),
        (lambda: model([NormalDensity([0, 1, 2], 1)]), "for 3 classes"),
        (lambda: model([NORMAL, TOKEN]), "all predictors or none"),
        (lambda: model([TOKEN] * 3), "sum to 1"),
        (lambda: model([NORMAL], prior=None), "prior"),
        (lambda: model([NORMAL], n_predictors=2), "n_predictors"),
        (lambda: model([NORMAL], predictors="x"), "list of column names"),
        (lambda: model([NORMAL] * 2, predictors=["x", "x"]), "2 distinct names"),
        (lambda: model([NORMAL], absent=[2]), "absent"),
        (lambda: model([NORMAL]).predict([[1, 2]]), "must have 1 predictors"),
    ],
)
def test_bad_parameters_are_refused(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_a_column_is_ignored_only_if_both_parameters_are_missing():
    for mean, std in [([0, 1], np.nan), ([np.nan] * 2, 1)]:
        with pytest.raises(ValueError, match="finite"):
            NormalDensity(mean, std)


def test_densities_come_back_in_their_order():
    built = pickle.loads(pickle.dumps(model([LEVELS, NORMAL, LEVELS, NormalDensity([5, 6], 3)])))
    assert [type(each) for each in built.densities] == [CategoricalDensity, NormalDensity] * 2
    assert built.densities[3].mean.tolist() == [5, 6]
    assert built.densities is built.densities


@pytest.mark.parametrize(
    "density", [NormalDensity([0, 1], 1), KernelDensity([[0], [1]], bandwidth=1)], ids=["normal", "kernel"]
)
def test_densities_that_underflow_as_plain_numbers(density):
    rows = np.array([[0.3, 1], [30, 30], [39, 0], [39, -38], [50, 0], [1e200, 0], [np.nan, 50], [np.nan, 2]])
    with np.errstate(all="ignore"):
        logs = np.nansum(np.log(stats.norm.pdf(rows[:, :, None], [0, 1])), axis=1)
    impossible = np.isneginf(logs).all(axis=1)
    assert impossible.tolist() == [False, False, False, True, True, True, True, False]
    logs[impossible] = 0
    joint = np.exp(logs - logs.max(axis=1, keepdims=True)) * [0.75, 0.25]
    expected = joint / joint.sum(axis=1, keepdims=True)

    plain = pickle.loads(pickle.dumps(model([density] * 2, prior=[3, 1], underflow="prior")))
    assert_allclose(plain.predict_proba(rows), expected, rtol=1e-10)
    assert_array_equal(plain.predict(rows), plain.classes[expected.argmax(axis=1)])
    assert plain.log_density(rows[4:6]).tolist() == [-np.inf] * 2
    assert model([density] * 2, prior=[3, 1]).predict(rows[4:7]).tolist() == ["b"] * 3


class FirstColumns(Step):
    def __init__(self, count):
        self._set(count=count)

    def apply(self, table):
        return 2 * table.numbers()[:, : self.count]


@pytest.mark.parametrize(
    "densities",
    [[NORMAL] * 2, [TOKEN] * 2, [KernelDensity([[0, 3], [1]], bandwidth=1), LEVELS]],
    ids=["normal", "mn", "mixed"],
)
def test_every_method_works_behind_steps(densities):
    X = np.random.default_rng(0).integers(3, size=(40, 4)) / 2
    X[:2, 0] = np.nan, 1e9
    y = ["a", "b"] * 20
    bare = model(densities)
    names = list("pqrs")
    stepped = model(densities, transformers=[FirstColumns(3), FirstColumns(2)], predictors=names, n_predictors=4)
    stepped = pickle.loads(pickle.dumps(stepped))
    for data in (X / 2, dict(zip(names, X.T / 2))):
        for method in ("predict", "predict_proba", "expected_cost", "log_density"):
            assert_array_equal(getattr(stepped, method)(data), getattr(bare, method)(2 * X[:, :2]))
        for method in ("loss", "margin", "edge", "confusion_matrix"):
            assert_array_equal(getattr(stepped, method)(data, y), getattr(bare, method)(2 * X[:, :2], y))
        assert_array_equal(stepped.top_k(data, 2)[1], bare.top_k(2 * X[:, :2], 2)[1])
    for count in (1, 3):
        with pytest.raises(ValueError, match=f"for 2 columns, and its transformers give {count}"):
            model(densities, transformers=[FirstColumns(count)]).predict(X)
