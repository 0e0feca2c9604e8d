import pytest

from tests.support.scheduler_lab import Lab


@pytest.fixture
def pool():
    """Makes simulated pools, and checks their invariants as the test ends."""
    labs = []

    def make(*args, **options):
        labs.append(Lab(*args, **options))
        return labs[-1]

    yield make
    for lab in labs:
        lab.check()
