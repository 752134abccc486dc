"""The learners' sigmoids."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from ecocloss import _kernels


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (7, 3), (9, 16)])
def test_each_cell_is_the_formulas_wherever_it_lies(build, shape):
    rng = np.random.default_rng(0)
    scores = rng.choice([0, 0.3, -2, 40, -700, 1e300, np.inf, -np.inf, np.nan], shape)
    sigmoids = np.array([rng.uniform(0.1, 1, shape[1]), rng.normal(size=shape[1])])
    together, alone = scores.copy(), scores.copy()
    _kernels.vector.apply_sigmoids(together, sigmoids)
    for row in alone:
        _kernels.vector.apply_sigmoids(row[None], sigmoids)
    assert_allclose(together, expit(scores * sigmoids[0] + sigmoids[1]), rtol=2e-15)
    assert_array_equal(alone, together)


def test_a_wrong_shape_is_refused(build):
    with pytest.raises(ValueError, match="for each learner"):
        _kernels.vector.apply_sigmoids(np.ones((2, 3)), np.ones((2, 2)))
