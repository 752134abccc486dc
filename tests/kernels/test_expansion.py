"""Every build's kernel SVM scores against the formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ecocloss._models.learners.kernel.kernel_bank import KERNELS, KernelLearner

from expansions import assert_follows_formula, model_of

pytestmark = pytest.mark.usefixtures("build")


@pytest.mark.parametrize(("m", "p"), [(1, 1), (3, 2), (96, 5), (97, 17), (250, 3)])
def test_learners_that_differ_in_everything_follow_the_formula(m, p):
    rng = np.random.default_rng(m)
    pool, X = rng.normal(size=(m, p)), rng.normal(size=(75, p))
    frames = [(0, 1), (rng.normal(size=p), rng.random(p) + 0.5)]
    learners = [
        KernelLearner(pool[rows], rng.normal(size=m), rng.normal(), *frames[j % 2], 1 + j // 12, KERNELS[j % 3], order)
        for j, (rows, order) in enumerate(zip(rng.integers(m, size=(30, m)), rng.integers(1, 8, 30)))
    ]
    for some in (learners, learners[:12], learners[:1]):
        model = model_of(some)
        scores = model.binary_scores(X)
        assert_follows_formula(scores, some, X)
        assert_follows_formula(scores, model.learners, X)
        for n in (1, 2, 9, 17, 33):
            assert_array_equal(model.binary_scores(np.asfortranarray(X[-n:])), scores[-n:])
    assert len(model_of(learners).bank.vectors) <= m


def test_the_exponential_keeps_its_bound():
    x = np.r_[0, np.linspace(0.001, 3, 5000)][:, None]
    model = model_of([KernelLearner([[0]], [1], 0)])
    assert_allclose(model.binary_scores(x), np.exp(-(x**2)), rtol=5e-14)
    assert_array_equal(model.binary_scores([[0], [28], [1e200]]), [[1], [0], [0]])
