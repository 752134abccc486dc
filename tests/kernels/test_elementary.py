import math
from itertools import pairwise

import numpy as np
import pytest
from mpmath import mp, mpf

from ecocloss import _kernels

pytestmark = pytest.mark.usefixtures("build")
BOUND = 6e-16  # the bounds are those stated in elementary.pxi
intervals = pytest.mark.parametrize(
    "interval", list(pairwise([0, 1e-300, 1e-8, 0.34, 0.3466, 0.35, 1.04, 10, 700, 709, 710, 746, 900]))
)


def assert_within_bound(got, exact):
    if exact > np.finfo(float).max:
        assert got == math.inf
    else:
        assert abs(mpf(got) - exact) <= max(BOUND * exact, mpf(5e-324))


@intervals
def test_exp_of_both_signs(interval):
    with mp.workprec(120):
        for x in np.linspace(*interval, 400):
            for signed in (x, -x):
                rising, falling, _ = _kernels.vector.elementary(signed)
                assert_within_bound(rising, mp.exp(signed))
                assert_within_bound(falling, mp.exp(-signed))


@intervals
def test_log_of_one_plus_exp(interval):
    with mp.workprec(120):
        for x in np.linspace(*interval, 400):
            exact = mp.log1p(mp.exp(-x))
            assert abs(_kernels.vector.elementary(x)[2] - exact) <= max(2e-15 * exact, mpf(1e-323))


@pytest.mark.parametrize("interval", list(pairwise([5e-324, 1e-308, 1e-300, 1e-9, 0.49, 0.71, 1 - 1e-9, 1])))
def test_log(interval):
    p = np.geomspace(*interval, 401)
    got = np.empty(len(p))
    _kernels.vector.proper_scores(p[:, None], np.zeros(len(p), np.intp), got, 1, False)
    with mp.workprec(120):
        for each, value in zip(p, got):
            assert_within_bound(value, -mp.log(each))


def test_exact_values():
    assert _kernels.vector.elementary(0)[:2] == (1, 1)
    assert _kernels.vector.elementary(math.inf) == (math.inf, 0, 0)
    assert _kernels.vector.elementary(-1e308) == (0, math.inf, 0)
