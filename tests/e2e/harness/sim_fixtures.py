"""The simulated cloud as fixtures. They are kept out of the package, which must run without pytest."""

import pytest

from harness.sim import Sim


@pytest.fixture
def sim():
    with Sim() as sim:
        yield sim


@pytest.fixture(scope="module")
def module_sim():
    with Sim() as sim:
        yield sim
