"""Kernel SVMs by hand, and their scores by the formula."""

import numpy as np

import ecocloss as ec
from ecocloss._models.learners.encoding import Encoding
from ecocloss._models.learners.kernel.kernel_bank import KernelBank


def terms(learner, X):
    """(n, m + 1), straight from the formula."""
    u = (np.asarray(X, np.longdouble) - learner.mean) / learner.scale / learner.kernel_scale
    v = learner.support_vectors.astype(np.longdouble) / learner.kernel_scale
    values = u @ v.T if learner.kernel == "linear" else (1 + u @ v.T) ** learner.order
    values = np.exp(-((u[:, None] - v) ** 2).sum(axis=2)) if learner.kernel == "gaussian" else values
    return np.c_[values * learner.dual_coef, np.full(len(u), learner.intercept)]


def assert_follows_formula(scores, learners, X):
    for column, learner in zip(scores.T, learners, strict=True):
        each = terms(learner, X)
        assert (np.abs(column - each.sum(axis=1)) <= 1e-13 * np.abs(each).sum(axis=1)).all()


def model_of(learners):
    p, B = learners[0].support_vectors.shape[1], len(learners)
    bank = KernelBank.of(learners, Encoding.plain(p))
    return ec.ECOCModel([[1] * B, [-1] * B], bank, binary_loss="hinge", classes=[0, 1], n_predictors=p)
