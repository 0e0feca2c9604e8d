import pytest

from tests.support.moto_ec2 import cloud, moto_parts
from tests.support.moto_pool import EC2Pool

__all__ = ["cloud", "moto_parts"]


@pytest.fixture
def pool(tmp_path, cloud):
    return EC2Pool(tmp_path, cloud)
