"""Submit files as they are written for HTCondor-C."""

import pytest

from scheduler_core.files.macros.lines import FileError
from scheduler_core.files.submit.make_jobs import expand_submit

GRID = "universe = grid\ngrid_resource = condor ap.test cm.test\nexecutable = /bin/true\n"


def test_remote_attributes_are_those_of_the_job_that_runs():
    result = expand_submit(f"""{GRID}
        remote_universe = Vanilla
        +remote_JobUniverse = 5
        +remote_Requirements = TARGET.HasData
        requirements = TARGET.Memory > $(Process)
        +Remote_ShouldTransferFiles = "YES"
        MY.remote_Project = "there$(Process)"
        +Project = "here"
        queue 2
    """)
    ad = result.ads[1]
    assert ad["Requirements"].text == "TARGET.HasData"
    names = ("JobUniverse", "ShouldTransferFiles", "Project")
    assert [ad.value(name) for name in names] == [9, "YES", "there1"]
    assert not [name for name in ad if name.lower().startswith("remote_")]
    assert result.warnings == []


def test_for_any_other_job_they_are_ordinary_attributes():
    (ad,) = expand_submit('executable = /bin/true\n+remote_Site = "x"\nqueue').ads
    assert (ad.value("remote_Site"), "Site" in ad) == ("x", False)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("remote_universe = local", ":4: remote_universe: .* as vanilla"),
        ("+remote_jobuniverse = 7", ":4: .*remote_jobuniverse: .* as vanilla"),
        ('+remote_GridResource = "batch slurm"', ":4: .* this kind of grid job"),
        ("+remote_ = 1", ":4: .* not a name"),
    ],
)
def test_what_cannot_be_honoured_is_refused(line, said):
    with pytest.raises(FileError, match=said):
        expand_submit(f"{GRID}{line}\nqueue")
