from dataclasses import replace

from condor_tui.columns.slots import slot_columns
from scheduler_core.model import Snapshot
from tests.support import ads


def test_a_slots_job_has_its_schedd_where_there_are_several():
    slots = [ads.slot(at, f'JobId = "1.0"; GlobalJobId = "{at}#1.0#5"') for at in ("a", "b")]

    def jobs(snapshot):
        [column] = [each for each in slot_columns(snapshot) if each.title == "JOB"]
        return [column.cli_cell(slot, 0) for slot in snapshot.slots]

    both = Snapshot(now=0, slots=tuple(slots))
    assert (jobs(both), jobs(replace(both, slots=both.slots[:1]))) == (["a#1.0", "b#1.0"], ["1.0"])
