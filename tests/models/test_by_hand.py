"""Naive Bayes models built from parameters."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from ecocloss import CategoricalDensity, KernelDensity, NaiveBayesModel, NormalDensity, TokenDensity

NORMAL, TOKEN = NormalDensity([0, 1], [1, 2]), TokenDensity([0.5, 0.5])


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
