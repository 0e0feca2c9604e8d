import pytest

from condor_tui.columns.history import ResourceUse
from scheduler_core.classad import parse
from tests.support.memory_pool import job


def test_use_is_told_against_the_request():
    done = job(
        1, RemoteWallClockTime=900, LastRemoteWallClockTime=100, RemoteUserCpu=140.0,
        RemoteSysCpu=10.0, RequestCpus=2, MemoryUsage=1536, RequestMemory=2048, DiskUsage=15,
        RequestDisk=parse("DiskUsage"), DiskProvisioned=2048,
    )  # fmt: skip
    uses = [str(ResourceUse.of(done, each)) for each in ("Cpus", "Memory", "Disk")]
    assert uses == ["1.5/2", "1.5/2 GB", "15 KB/2 MB"]


@pytest.mark.parametrize(
    ("resource", "ad", "text"),
    [
        ("Disk", "DiskUsage = 15; RequestDisk = 99", "?/99 KB"),
        ("Memory", "NumJobStarts = 1; MemoryUsage = 0; RequestMemory = 64", "?/64 MB"),
        ("Memory", "NumJobStarts = 1; MemoryUsage = 5; RequestMemory = MemoryUsage", "5 MB/?"),
        ("Cpus", "NumJobStarts = 2; RemoteWallClockTime = 100; RemoteUserCpu = 10", "?/1"),
        ("Cpus", "RemoteWallClockTime = 100; RemoteUserCpu = 10", "0.1/1"),
        ("Cpus", "NumJobStarts = 2; RemoteWallClockTime = 9; CumulativeRemoteUserCpu = 9", "1/1"),
    ],
)
def test_what_is_not_known_is_not_guessed(resource, ad, text):
    pairs = (each.split(" = ") for each in f"RequestCpus = 1; {ad}".split("; "))
    assert (
        str(ResourceUse.of(job(1, **{name: parse(value) for name, value in pairs}), resource))
        == text
    )
