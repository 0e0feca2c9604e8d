import pytest

from tests.support.embedded import start_daemon
from tests.support.moto_ec2 import cloud, moto_parts
from tests.support.moto_pool import EC2Pool

__all__ = ["cloud", "moto_parts", "start_daemon"]


@pytest.fixture
def pool(tmp_path, cloud):
    return EC2Pool(tmp_path, cloud)
