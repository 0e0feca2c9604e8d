import shutil
import subprocess
import sys

import pytest

from scheduler_core.classad import evaluate, read_ads
from scheduler_core.model import Hold, JobId
from scheduler_core.pools import DumpPool, ReadOnlyPool, Refused
from tests.support.cli import MIXED
from tests.support.paths import SNAPSHOTS


def dump(folder, jobs, slots=""):
    folder.mkdir(exist_ok=True)
    (folder / "jobs.ads").write_text(jobs)
    (folder / "slots.ads").write_text(slots)
    return ("--snapshot", folder)


def values(ads):
    def plain(value):
        return float(f"{value:.12g}") if isinstance(value, float) else value

    return [{name: repr(plain(ad.value(name))) for name in ad} for ad in ads]


@pytest.mark.parametrize("folder", sorted(SNAPSHOTS.iterdir()), ids=lambda path: path.name)
def test_both_forms_of_each_snapshot_give_the_same_pool(folder, tmp_path):
    for name in ("jobs.json", "slots.json"):
        shutil.copy(folder / name, tmp_path)
    long, json = DumpPool(folder).snapshot(), DumpPool(tmp_path).snapshot()
    assert long.jobs and long.slots and not long.warnings + json.warnings
    assert values(job.ad for job in long.jobs) == values(job.ad for job in json.jobs)
    assert values(slot.ad for slot in long.slots) == values(slot.ad for slot in json.slots)


def test_listing_by_constraint_gives_whole_ads_in_htcondors_json(cli):
    ran = cli("queue", "--json", "--constraint", 'Owner == "BOB" && JobStatus == 1', *MIXED)
    assert [ad["ClusterId"] for ad in ran.json] == [4, 5]
    assert '"RequestDisk": "\\/Expr(DiskUsage)\\/"' in ran.out
    assert cli(*MIXED, "queue", "--json", "--constraint", "false").json == []
    assert len(cli(*MIXED, "slots", "--json", "--constraint", "DynamicSlot").json) == 4


@pytest.mark.parametrize("pattern", [r"^\d+$", r"^\\d+$"])
def test_a_constraint_may_spell_a_backslash_either_way(cli, pattern):
    ran = cli(*MIXED, "queue", "--json", "--constraint", f'regexp("{pattern}", Args)')
    assert len(ran.json) == 14


def test_holds_are_grouped_by_cause_whatever_the_host_and_path(cli, tmp_path):
    reasons = [
        (13, 2, "failure at node1 reading /a/b"), (13, 2, "failure at node22 reading /c"),
        (13, 13, "failure at node1 reading /a/b"), (26, 0, "ran 30 h on slot1@node3.example.org"),
        (26, 0, "ran 41 h on slot1_2@gpu7.example.org"), (26, 0, "too many restarts"),
    ]  # fmt: skip
    jobs = "\n".join(
        f"ClusterId = 1\nProcId = {proc}\nJobStatus = 5\nHoldReasonCode = {code}\n"
        f'HoldReasonSubCode = {subcode}\nHoldReason = "{text}"\n'
        for proc, (code, subcode, text) in enumerate(reasons)
    )
    groups = cli(*dump(tmp_path, jobs), "holds", "--json").json
    assert [group["jobs"] for group in groups] == [["1.0", "1.1"], ["1.3", "1.4"], ["1.2"], ["1.5"]]


def test_escape_codes_and_brackets_reach_the_terminal_as_text(cli, tmp_path):
    text = "\x1b[2J\x9b [a=1; b=[c=2]] Args[i]"
    jobs = f'ClusterId = 1\nProcId = 0\nJobStatus = 5\nHoldReason = "{text}"\nArgs = "{text}"\n'
    for command in (["queue"], ["holds"], ["queue", "--json"], ["eval", "Args", "--job", "1"]):
        out = cli(*dump(tmp_path, jobs), *command).out
        assert "[a=1; b=[c=2]] Args[i]" in out
        assert not {"\x1b", "\x9b"} & set(out)


@pytest.mark.parametrize(
    "command",
    [
        *(f"{name} {form}" for name in ("queue", "slots") for form in ("", "--json", "--long")),
        *(f"{name} {form}" for name in ("holds", "why 1.0", "doctor") for form in ("", "--json")),
        "queue -af Owner",
        "eval Owner --job 1",
    ],
)
def test_no_command_gives_a_terminal_control_characters(cli, tmp_path, monkeypatch, command):
    text = '"a\x1b[2J\x7f\x9b\u202ez"'
    job = f"ClusterId = 1\nProcId = 0\nJobStatus = 5\nHoldReason = {text}\nOwner = {text}\n"
    source = dump(tmp_path, job, f'MyType = "Machine"\nName = {text}\nState = "Unclaimed"\n')
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    ran = cli(*source, *command.split())
    assert "[2J" in ran.out
    assert (ran.out + ran.err).replace("\n", "").isprintable()


def test_one_bad_attribute_gives_a_warning_and_spoils_nothing_else(cli, tmp_path):
    ran = cli(*dump(tmp_path, 'ClusterId = 1\nRank = 1 +\nProcId = 0\nOwner = "amy"\n'), "queue")
    assert (ran.status, "amy" in ran.out) == (0, True)
    assert "jobs.ads:2: Rank does not parse" in ran.err


def test_ids_carry_the_schedd_exactly_when_there_are_several(cli, tmp_path):
    jobs = "\n".join(
        f'ClusterId = 1\nProcId = 0\nJobStatus = 1\nGlobalJobId = "{schedd}#1.0#5"\n'
        for schedd in ("ap1", "ap2")
    )
    source = dump(tmp_path, jobs)
    assert cli(*source, "hold", "ap2#1.0", "--dry-run", "--json").outcomes.keys() == {"ap2#1.0"}
    ambiguous = cli(*source, "hold", "1.0", "--dry-run")
    assert ambiguous.status == 2
    assert "ap1#1.0 or ap2#1.0" in ambiguous.err
    assert cli(*MIXED, "hold", "localhost#3.0", "--dry-run", "--json").outcomes.keys() == {"3.0"}


def test_a_dump_refuses_every_change(cli):
    ran = cli(*MIXED, "rm", "3.0", "--json", "4.0")
    assert (ran.status, ran.outcomes) == (1, {"3.0": "denied", "4.0": "denied"})
    assert cli(*MIXED, "drain", "localhost").status == 1
    with pytest.raises(Refused, match="read-only"):
        ReadOnlyPool(DumpPool(MIXED[1])).act(Hold(), [JobId(3, 0)])


def test_a_saved_dump_has_everything_but_the_secrets(cli, tmp_path):
    secrets = 'ClaimId = "s3cret"\nEnvironment = "TOKEN=s3cret"\nEnv = "s3cret"\n'
    secrets += 'TransferInput = "a,https://me:s3cret@example.org/b?authz=s3cret"\n'
    source = dump(tmp_path / "in", "", 'Name = "s"\nChildClaimIds = {"s3cret"}\nCpus = 2\n')
    (tmp_path / "in/jobs.ads").unlink()
    (tmp_path / "in/jobs.json").write_text(
        '[{"ClusterId": 1, "ProcId": 0, "ServerTime": 7, "Note": "two\\nlines\\\\",'
        ' "env": "s3cret"}]'
    )
    assert cli(*source, "snapshot", tmp_path / "out").status == 0
    assert (
        cli(
            *dump(tmp_path / "in2", f"ClusterId = 1\nProcId = 0\n{secrets}"),
            "snapshot",
            tmp_path / "out2",
        ).status
        == 0
    )
    assert not any("s3cret" in path.read_text() for path in tmp_path.glob("out*/*"))
    saved = DumpPool(tmp_path / "out").snapshot()
    assert evaluate("Note", saved.jobs[0].ad) == "two\nlines\\"
    assert (saved.now, saved.slots[0].total("Cpus")) == (7, 2)


def test_commands_load_no_heavy_library():
    check = (
        "import sys; from condor_tui.cli import main; main(sys.argv[1:]);"
        "sys.exit(bool({'textual', 'boto3', 'paramiko'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", check, *MIXED, "queue", "--json"]
    assert len(read_ads(subprocess.check_output(command, text=True)).ads) == 14


def test_daemons_among_the_slots_are_left_out(cli, tmp_path):
    schedd = 'MyType = "Scheduler"\nName = "ap"\n\n'
    ran = cli(*dump(tmp_path, "", f'{schedd}MyType = "Machine"\nName = "s@n"\n'), "slots", "--json")
    assert [ad["Name"] for ad in ran.json] == ["s@n"]
    assert "1 of 2 ads are not slots" in ran.err
    assert cli(*dump(tmp_path, "", schedd), "slots").status == 2
