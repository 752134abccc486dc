import math
from itertools import pairwise

import numpy as np
import pytest
from mpmath import mp, mpf

from ecocloss import _kernels

pytestmark = pytest.mark.usefixtures("build")
BOUND = 6e-16  # as stated in elementary.pxi


def assert_within_bound(got, exact):
    if exact > np.finfo(float).max:
        assert got == math.inf
    else:
        assert abs(mpf(got) - exact) <= max(BOUND * exact, mpf(5e-324))


@pytest.mark.parametrize(
    "interval", list(pairwise([0, 1e-300, 1e-8, 0.34, 0.3466, 0.35, 1.04, 10, 700, 709, 710, 746, 900]))
)
def test_exp_of_both_signs(interval):
    with mp.workprec(120):
        for x in np.linspace(*interval, 400):
            for signed in (x, -x):
                rising, falling, _ = _kernels.vector.elementary(signed)
                assert_within_bound(rising, mp.exp(signed))
                assert_within_bound(falling, mp.exp(-signed))


@pytest.mark.parametrize(
    "interval", list(pairwise([0, 1e-300, 1e-16, 1e-8, 0.1, 0.41, math.sqrt(2) - 1, 0.42, 0.7, 1]))
)
def test_log1p(interval):
    with mp.workprec(120):
        for t in np.linspace(*interval, 400):
            assert_within_bound(_kernels.vector.elementary(t)[2], mp.log1p(t))


def test_exact_values():
    assert _kernels.vector.elementary(0) == (1, 1, 0)
    assert _kernels.vector.elementary(1)[2] == math.log(2)
    assert _kernels.vector.elementary(math.inf)[:2] == (math.inf, 0)
    assert _kernels.vector.elementary(-1e308)[:2] == (0, math.inf)
