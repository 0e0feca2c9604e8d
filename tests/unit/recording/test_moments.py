"""A recorded moment is the pool as it was, and says what it lacks."""

import random
from dataclasses import replace

import pytest

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.model import Factory, Job, JobId, Slot
from scheduler_core.model.snapshot_parts import PARTS
from scheduler_core.operations import doctor, why
from scheduler_core.pools import DumpPool, Refused
from scheduler_core.recording.writing import job_reader
from tests.support import ads
from tests.support.paths import DATA, SNAPSHOTS
from tests.support.scripted_pool import stored_text

DUMPS = sorted(path.parent for path in DATA.glob("*/*/slots.ads"))
TEXTS = ('"a\\nb"', '"ünï"', "x + 1", "1", '"\udcff"', "{ 1, [ a = 2 ] }", "1 // why\n+ 2", '""')


def texts(ad):
    return [(name, text) for _, name, text in ad.without("ServerTime").sources()]


def contents(snapshot, jobs):
    return (
        [(job.id, texts(job.ad)) for job in sorted(jobs, key=lambda job: job.id)],
        [texts(slot.ad) for slot in snapshot.slots],
        list(map(texts, snapshot.users)),
        [(each.id, each.unmade) for each in snapshot.factories],
        snapshot.negotiators and list(map(texts, snapshot.negotiators)),
        (dict(snapshot.settings), snapshot.stopped_machines, snapshot.now),
    )


def change_at_random(pool, chance):
    def varied(ad):
        name = chance.choice(("Extra", "EXTRA", "Other", "Third", "odd name"))
        ad = ClassAd(dict(ad.without(name).pairs()))
        return ad if chance.random() < 0.3 else ad.updated({name: Expr(chance.choice(TEXTS))})

    pool.submit(chance.randrange(1, 6), count=chance.randrange(3))
    for job in chance.sample(sorted(pool.whole), min(3, len(pool.whole))):
        pool.put(Job(job, varied(pool.whole[job].ad)))
        if chance.random() < 0.2:
            pool.vanish(*job[:2])
    slots = [*pool.machines, ads.slot(f"node{chance.randrange(9)}")]
    pool.machines = [Slot.of(varied(s.ad)) for s in chance.sample(slots, min(4, len(slots)))]
    factory = Factory.of(ClassAd({"ClusterId": 9, "TotalSubmitProcs": chance.randrange(3)}))
    pool.parts |= {
        "users": tuple(varied(ClassAd({"Name": name})) for name in chance.sample("abc", 2)),
        "negotiators": chance.choice((None, (), (ClassAd({"Name": "n"}),))),
        "stopped_machines": chance.choice(((), ("off",))),
        "factories": chance.choice(((), (factory,))),
    }


@pytest.mark.parametrize("seed", range(4))
def test_each_moment_is_as_it_was_in_whatever_order_they_are_opened(scripted, seed):
    chance, expected = random.Random(seed), {}
    for _ in range(40):
        change_at_random(scripted, chance)
        if chance.random() < 0.05:
            scripted.restart_recorder()
        then = contents(scripted.snapshot(), scripted.whole.values())
        expected[scripted.record()] = then
    times = list(expected)
    for time in (*times, *reversed(times), *chance.sample(times, 40)):
        snapshot = scripted.at(time + 59).snapshot()
        assert contents(snapshot, snapshot.jobs) == expected[time]


@pytest.mark.parametrize("folder", DUMPS, ids=lambda folder: folder.name)
def test_a_real_pools_diagnoses_are_the_same_to_the_word(scripted, folder):
    dump = DumpPool(folder).snapshot()
    scripted.now, scripted.machines = dump.now, dump.slots
    scripted.finished = list(dump.history)
    apart = ("jobs", "slots", "history", "feeds")
    scripted.parts = {name: getattr(dump, name) for name in PARTS if name not in apart}
    for job in dump.jobs:
        scripted.put(job)
    scripted.record(then=0)
    past = scripted.at()
    for subject in (None, *(job.id for job in dump.jobs[:12]), *(s.name for s in dump.slots[:4])):
        assert why(past, subject).diagnoses == why(scripted, subject).diagnoses
    assert doctor(past).findings == doctor(scripted).findings


def test_what_did_not_change_is_the_same_object_at_the_next_moment(scripted):
    scripted.submit(1, count=job_reader.FEW_JOBS + 1)
    for _ in range(3):
        first = scripted.record()
    scripted.hold(1, 7)
    before, after = (scripted.at(time).snapshot() for time in (first, scripted.record()))
    differing = [new.id for old, new in zip(before.jobs, after.jobs, strict=True) if old is not new]
    assert (differing, before.slots[0] is after.slots[0]) == ([JobId(1, 7)], True)


def test_a_time_outside_is_refused_with_the_range(scripted, cli):
    first, last = scripted.record(), scripted.record()
    for time in (first - 1, last + 600):
        ran = cli("--recording", scripted.folder, "queue", "--as-of", time)
        assert (ran.status, ran.out) == (1, "")
        assert f"outside the recording, which runs {scripted.recording.span_in_words}" in ran.err
    assert scripted.recording.span == (first, last)


def test_a_gap_is_refused_and_listed(scripted, cli):
    scripted.record()
    before = scripted.record(then=3600)
    scripted.restart_recorder()
    after = scripted.record()
    assert scripted.at(before + 60).info.as_of == before
    with pytest.raises(Refused, match="is in a gap: nothing was recorded between"):
        scripted.at(after - 1)
    assert [each.is_after_gap for each in scripted.recording.moments()] == [False, False, True]
    [gap] = cli("--recording", scripted.folder, "events", "--json").json
    assert (gap["time"], gap["kind"], gap["text"]) == (
        before,
        "gap",
        "nothing was recorded for 1 h",
    )


def test_slots_are_read_again_after_the_wait_for_a_schedd_that_hung(scripted, monkeypatch):
    scripted.submit(1)
    scripted.record()
    answer = scripted.jobs

    def hang(*choice, **options):
        scripted.now, scripted.silence = scripted.now + 120, "it timed out"
        scripted.machines = [ads.slot("node2")]
        return answer(*choice, **options)

    monkeypatch.setattr(scripted, "jobs", hang)
    late = scripted.at(scripted.record()).snapshot()
    assert [slot.name for slot in late.slots] == ["slot1@node2"]
    assert [feed.name for feed in late.failures] == ["ap"]


def test_the_relay_has_no_past(cli, tmp_path):
    ran = cli("--state", tmp_path, "--as-of", "1h", "relay")
    assert (ran.status, "takes only --state" in ran.err) == (2, True)


def test_a_silent_schedd_is_not_taken_for_an_empty_one(scripted, cli):
    scripted.submit(1)
    scripted.record()
    scripted.silence = "it does not answer"
    silent = scripted.record()
    scripted.silence = ""
    scripted.record()
    for words in (["queue"], ["why", "1.0"], ["history"]):
        ran = cli("--recording", scripted.folder, "--as-of", silent, *words)
        assert (ran.status, "ap: it does not answer" in ran.err) == (3, True), words
    assert [each.has_silent_feed for each in scripted.recording.moments()] == [False, True, False]
    assert "left" not in [event.kind for event in scripted.recording.events()]


def test_secrets_are_not_stored_and_are_not_undefined(scripted, cli):
    secrets = ("ClaimId", "Environment", "TransferKey", "MyApiToken", "Db_Password")
    extra = "; ".join(f'{name} = "hunter2"' for name in secrets)
    url = "https://amy:hunter2@example.org/in?X-Amz-Signature=hunter2&part=1"
    scripted.submit(1, f'{extra}; HasToken = true; TransferInput = "{url}"', count=2)
    scripted.machines = [ads.slot("node1", 'ChildClaimIds = { "hunter2" }')]
    scripted.record()
    scripted.change(1, 0, JobStatus=5, HoldReason=f"cannot fetch {url}", HoldReasonCode=13)
    scripted.finish(1, 1)
    scripted.record()
    stored = stored_text(scripted.folder)
    assert ("hunter2" in stored, "example.org/in" in stored) == (False, True)
    past = ("--recording", scripted.folder)
    ran = cli(*past, "queue", "--long")
    assert "HasToken = true" in ran.out and not any(name in ran.out for name in secrets)
    assert "These are the attributes that were recorded" in ran.err
    for words in (
        ("queue", "-af", "Environment"),
        ("history", "--constraint", "environment =?= undefined"),
        ("eval", "isUndefined(Environment)", "--job", "1.0"),
    ):
        ran = cli(*past, *words)
        assert (ran.status, ran.out, "Environment was not recorded" in ran.err) == (1, "", True)


def test_a_slots_attribute_that_was_not_fetched_is_not_undefined(scripted, cli, tmp_path):
    whole = ads.slot("node1", "Rare = 1").ad
    keys = frozenset(whole.lower_names()) - {"rare"} | {"absent"}
    keys |= {"slottype", "dynamicslot", "draining", "ec2instancename", "daemonstarttime"}
    scripted.machines = [Slot.of(whole.without("Rare").projected(keys))]
    scripted.record()
    past = ("--recording", scripted.folder)
    assert cli(*past, "slots", "-af", "Cpus", "Absent").out == "8 undefined\n"
    assert cli(*past, "eval", "Cpus", "--slot", "node1").out == "8\n"
    for words in (
        ("slots", "-af", "Rare"),
        ("slots", "--constraint", "Rare =?= undefined"),
        ("eval", "Rare", "--slot", "node1"),
        ("snapshot", tmp_path / "dump"),
    ):
        ran = cli(*past, *words)
        assert (ran.status, ran.out, "recorded" in ran.err.splitlines()[-1]) == (1, "", True), words
    ran = cli(*past, "slots", "--long")
    assert "Cpus = 8" in ran.out and "Of 1 ad, only some attributes were recorded" in ran.err


@pytest.fixture
def long_queue(scripted):
    scripted.submit(1, count=job_reader.FEW_JOBS)
    scripted.submit(2, count=job_reader.FEW_JOBS, wants="TARGET.Memroy > 1")
    scripted.record(then=0)
    return scripted


def test_a_long_queue_is_read_whole_a_part_at_a_time(long_queue, cli):
    assert long_queue.whole_ads_read == job_reader.FEW_JOBS + 1
    past = ("--recording", long_queue.folder, "queue", "2.5")
    assert cli(*past, "-af", "Owner").out == "amy\n"
    ran = cli(*past, "-af", "Out")
    assert (ran.status, ran.out, "out was not recorded" in ran.err) == (1, "", True)
    recent = ("--constraint", "CurrentTime - MY.QDate < 60", "-af", "ProcId")
    assert cli(*past, *recent).out == "5\n"
    ran = cli(*past[:2], "what-if", "--set", "START=false")
    assert (ran.status, "of 1,999 jobs only the listing was recorded" in ran.err) == (1, True)
    assert "Out" not in cli(*past, "--long").out
    long_queue.record()
    assert cli(*past, "-af", "Out").out == "out.5\n"


def test_a_job_that_was_only_listed_is_diagnosed_through_one_like_it(long_queue):
    past = long_queue.at()
    assert not past.snapshot().job_by_id[JobId(2, 5)].is_whole
    for subject in ("2.5", "1.5", None):
        assert why(past, subject).diagnoses == why(long_queue, subject).diagnoses
    assert doctor(past).findings == doctor(long_queue).findings


def between_listing_and_reading(pool, monkeypatch, happen):
    def once_then_read(*arguments, **options):
        monkeypatch.undo()
        happen()
        return pool.jobs(*arguments, **options)

    monkeypatch.setattr(pool, "jobs", once_then_read)


def test_a_job_that_ends_during_a_reading_is_only_in_the_history(scripted, monkeypatch):
    scripted.submit(1, count=2)
    scripted.record()
    scripted.start(1)
    between_listing_and_reading(scripted, monkeypatch, lambda: scripted.finish(1))
    scripted.record(then=0)
    past = scripted.at()
    assert [str(job.id) for job in (*past.jobs().jobs, *past.history().jobs)] == ["1.1", "1.0"]
    assert doctor(past).findings == doctor(scripted).findings


def test_jobs_are_read_whole_if_the_one_like_them_has_just_started(scripted, monkeypatch):
    count = job_reader.FEW_JOBS + 5
    scripted.submit(1, count=job_reader.FEW_JOBS)
    scripted.submit(2, count=5)
    between_listing_and_reading(scripted, monkeypatch, lambda: scripted.start(2, 4))
    scripted.record()
    assert [job.is_whole for job in scripted.at().snapshot().jobs] == [True] * count


def test_a_schedd_that_fails_during_a_reading_is_silent_then(scripted, monkeypatch):
    scripted.submit(1)
    scripted.record()
    scripted.hold(1)
    between_listing_and_reading(scripted, monkeypatch, lambda: setattr(scripted, "silence", "no"))
    scripted.record()
    assert [feed.problem for feed in scripted.at().jobs().failures] == ["no"]
    scripted.silence = ""
    scripted.record()
    assert [job.status.label for job in scripted.at().jobs().jobs] == ["held"]


@pytest.mark.parametrize(
    ("wants", "start"),
    [("", 'TARGET.Password =!= "closed"'), ("TARGET.Password == MY.Password", "true")],
)
def test_only_the_job_whose_secret_is_read_has_no_answer(scripted, cli, wants, start):
    scripted.submit(1, 'Password = "hunter2"', wants=wants)
    scripted.submit(2, wants="TARGET.Memory > 999999")
    scripted.machines = [ads.slot("node1", f"Start = {start}")]
    scripted.record()
    ours, other = (why(scripted.at(), job).diagnoses[0] for job in ("1.0", "2.0"))
    assert (ours.verdict, other.verdict) == ("unknown", "never")
    assert "Password, which was not recorded" in ours.headline
    groups = cli("--recording", scripted.folder, "why", "--json").json
    assert sorted(each["verdict"] for each in groups) == ["never", "unknown"]
    findings = cli("--recording", scripted.folder, "doctor").out
    assert "could not be examined" in findings and "can never run" in findings
    assert any("can never run" in each.text for each in scripted.recording.events())


@pytest.mark.parametrize(
    "text",
    [
        'MATCH_EXP_Environment = "A=hunter2"',
        'remote_environment = "A=hunter2"',
        'AWS_SECRET_ACCESS_KEY = "hunter2"',
        'Arguments = "-insert_env A=hunter2;B=hunter2 -Dag kept.dag"',
        "Arguments = \"-insert_env 'A=a hunter2' -Dag kept.dag\"",
    ],
)
def test_an_environment_is_left_out_under_each_of_its_names(scripted, text):
    scripted.submit(1, f'{text}; CondaEnv = "kept"; EC2SecretAccessKey = "kept.key"')
    scripted.record()
    stored = stored_text(scripted.folder)
    assert ("hunter2" in stored, stored.count("kept")) == (False, 2 + text.count("kept"))


def test_a_job_that_a_real_pool_had_is_not_said_to_be_waiting(scripted, cli):
    scripted.submit(1, 'JobUniverse = 9; GridResource = "condor ap cm"; RunId = "a"')
    scripted.record()
    assert why(scripted.at(), "1.0").diagnoses[0].verdict == "unknown"
    assert "not in this recording" in cli("--recording", scripted.folder, "why").out


@pytest.mark.parametrize("words", ["limits", "holds", "users", "leases", "usage --by batch", "dag"])
def test_a_command_needs_no_more_than_was_listed(long_queue, cli, words):
    assert cli("--recording", long_queue.folder, *words.split()).status == 0


def test_no_action_works_in_the_past(scripted, cli):
    scripted.submit(1)
    scripted.record()
    ran = cli("--recording", scripted.folder, "rm", "1.0", "--yes")
    assert (ran.status, "(recording) is read-only" in ran.err) == (1, True)


def test_a_dump_has_no_past(cli):
    ran = cli("--snapshot", SNAPSHOTS / "mixed", "queue", "--as-of", "1h")
    assert (ran.status, "a dump is of one moment" in ran.err) == (2, True)


def test_the_next_change_of_a_job_or_a_slot_is_found_in_both_directions(scripted):
    scripted.submit(1)
    job_changes, slot_changes, times = [], [], []
    for minute in range(30):
        state = {"State": "Owner" if 10 <= minute < 20 else "Unclaimed", "LoadAvg": minute}
        scripted.machines = [replace(it, ad=it.ad.updated(state)) for it in scripted.machines]
        if minute in (5, 6, 25):
            {5: scripted.start, 6: scripted.hold, 25: scripted.vanish}[minute](1)
        if minute in (6, 13):
            scripted.restart_recorder()
        times.append(scripted.record())
        job_changes += times[-1:] * (minute in (5, 6, 25))
        slot_changes += times[-1:] * (minute in (10, 20))
    for subject, changes in (JobId(1, 0), job_changes), ("slot1@node1", slot_changes):
        for time in times:
            found = [scripted.recording.next_change(subject, time, back) for back in (False, True)]
            later, earlier = [t for t in changes if t > time], [t for t in changes if t < time]
            assert found == [min(later, default=None), max(earlier, default=None)]
