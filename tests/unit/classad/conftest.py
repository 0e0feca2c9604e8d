import importlib.util
import time

import pytest

from tests.support.classad_oracle import Oracle


@pytest.fixture(autouse=True)
def zone(request):
    """UTC, or the zone that a test is parametrized with."""
    name = getattr(request, "param", "UTC")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", name)
        time.tzset()
        yield name
    time.tzset()


@pytest.fixture
def oracle(zone):
    if importlib.util.find_spec("htcondor2") is None:
        pytest.skip("needs the htcondor wheel, which exists for Linux only")
    library = Oracle(zone)
    yield library
    library.close()
