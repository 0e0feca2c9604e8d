import importlib.util

import pytest

from tests.support.classad_oracle import Oracle
from tests.unit.classad.conftest import zone

__all__ = ["zone"]


@pytest.fixture
def oracle(zone):
    if importlib.util.find_spec("htcondor2") is None:
        pytest.skip("needs the htcondor wheel, which exists for Linux only")
    library = Oracle(zone)
    yield library
    library.close()
