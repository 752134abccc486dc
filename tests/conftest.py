import os
from importlib import import_module

import pytest
from hypothesis import HealthCheck, settings

from ecocloss import _kernels
from ecocloss.datasets import load_iris

os.environ["MPLBACKEND"] = "Agg"
# For the processes that the tests run in or start, of which there is already one a core.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=_kernels.BUILDS)
def build(request, monkeypatch):
    """Runs a test once on each build that this CPU supports."""
    monkeypatch.setattr(_kernels, "vector", import_module(f"ecocloss._kernels.{request.param}"))
    monkeypatch.setattr(_kernels, "solvers", import_module(f"ecocloss._kernels.solvers_{request.param}"))
    return request.param


@pytest.fixture
def iris():
    return load_iris()
