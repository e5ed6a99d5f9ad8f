"""Stories told to the simulator, which checks every promise as they unfold."""

import contextlib

import pytest

from tests.sim.cluster import Sim
from tests.sim.replay import decide_again


@pytest.fixture
def sim():
    with contextlib.closing(Sim()) as sim:
        yield sim
    decide_again(sim.first_snapshot, sim.storage.frames)
