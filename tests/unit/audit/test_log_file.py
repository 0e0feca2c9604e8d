import json
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from scheduler_core.audit.log_file import AuditTrail
from scheduler_core.audit.record import AuditItem, AuditRecord

FORMAT_1 = (
    '{"version": 1, "part": 0, "id": "a1", "time": 1.5, "user": "ann@ap", "identity": "ann@x", '
    '"pool": "ap", "kind": "live HTCondor", "action": "edit", "attribute": "A", '
    '"commands": ["condor_qedit 1.0 A=2"], "items": [{"subject": "1.0", "owner": "ben", '
    '"old": "1", "new": "2", "outcome": "done", "stamp": "0f"}]}\n'
)


def record(name, *subjects, outcome="done"):
    items = tuple(AuditItem(subject=each, outcome=outcome) for each in subjects)
    return AuditRecord(id=name, time=0, user="u", pool="p", kind="k", action="hold", items=items)


def write_some(path, writer):
    for number in range(10):
        AuditTrail(path).append(record(f"{writer}-{number}", *map(str, range(2000))), 0)


def test_several_processes_lose_and_mix_nothing(tmp_path):
    path = tmp_path / "new" / "audit.jsonl"
    with ProcessPoolExecutor(4, get_context("spawn")) as workers:
        list(workers.map(write_some, [path] * 4, "abcd"))
    page = AuditTrail(path).read(100)
    assert ([len(each.items) for each in page.records], page.warnings) == ([2000] * 40, ())
    assert os.stat(path).st_mode & 0o077 == 0


def test_a_torn_line_is_reported_and_costs_no_other(tmp_path):
    trail = AuditTrail(tmp_path / "audit.jsonl")
    undated = FORMAT_1.replace("1.5", "Infinity")
    trail.path.write_text(f'{FORMAT_1}\r\n{undated}[1]\n{{"version": 1, "part"')
    trail.append(record("b", "2.0"), 0)
    page = trail.read(10)
    assert [each.id for each in page.records] == ["b", "a1"]
    assert len(page.warnings) == 3


def test_format_1_is_read_and_written(tmp_path):
    old, new = AuditTrail(tmp_path / "old"), AuditTrail(tmp_path / "new")
    old.path.write_text(FORMAT_1.replace('"part"', '"later": [], "part"'))
    new.append(old.read(1).records[0], 0)
    assert json.loads(new.path.read_text()) == json.loads(FORMAT_1)


def test_parts_are_joined_across_other_records_and_an_outcome_replaces_its_intent(tmp_path):
    trail = AuditTrail(tmp_path / "audit.jsonl")
    trail.append(record("big", "1.0", outcome="unknown"), 0)
    trail.append(record("big", "1.0"), 0)
    trail.append(record("other", "9.0"), 0)
    trail.append(record("big", "1.1", outcome="unknown"), 1)
    (newest,) = trail.read(1).records
    assert [(i.subject, i.outcome) for i in newest.items] == [("1.0", "done"), ("1.1", "unknown")]
