import pytest

from tests.support.simulated_pool import SimulatedPool


@pytest.fixture
def pool():
    """Makes simulated pools, and checks their invariants as the test ends."""
    sims = []

    def make(*args, **options):
        sims.append(SimulatedPool(*args, **options))
        return sims[-1]

    yield make
    for sim in sims:
        sim.check()
