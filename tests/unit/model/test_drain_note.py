import pytest

from scheduler_core.model import Drain, Machine
from scheduler_core.model.drain_note import DrainNote
from tests.support.ads import slot


@pytest.mark.parametrize(
    ("reason", "shown"),
    [
        ("keep: new kernel (by alice)", "new kernel (by alice, 1 min ago)"),
        ("by bob", "asked by bob, 1 min ago"),
        ("keep: by bob", "asked by bob, 1 min ago"),
        ("Defrag", "Defrag (1 min ago)"),
        ("disk replaced by vendor", "disk replaced by vendor (1 min ago)"),
        ("", "asked 1 min ago"),
    ],
)
def test_anybodys_drain_is_described(reason, shown):
    more = f'Draining = true; DrainReason = "{reason}"; LastDrainStartTime = 940'
    assert Machine("a", (slot("a", more),)).why_draining(1000) == shown


def test_a_note_outside_a_drain_is_not_shown():
    more = 'PeacefulDrainReason = "old"; LastDrainStartTime = 940'
    assert Machine("a", (slot("a", more),)).why_draining(1000) == ""


@pytest.mark.parametrize("reason", ["", "by bob", "x (by bob)", "a\n\x1b[2Jb"])
def test_a_reason_cannot_change_who_asked(reason):
    note = Drain(reason=reason).note_by("alice", 5)
    assert (DrainNote.parse(note.text, 5), note.text.isprintable()) == (note, True)
