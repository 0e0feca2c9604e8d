"""Reading and following the files that a job names, on real files and with real accounts."""

import os
import pwd
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from condor_tui.cli.read.tail_and_timeline import _follow, _Writer
from scheduler_core.job_log.tail import KEPT_BYTES, FileTail, job_throttle
from scheduler_core.model import Listing
from scheduler_core.pools import Refused, Unreachable
from scheduler_core.pools.pool import FilePart, NotWritten, Stream
from scheduler_core.pools.read_job_file import read_job_file
from scheduler_core.support.throttle import Throttle
from scheduler_core.transport.runner import LocalRunner
from tests.support.file_pool import FilePool, own_job
from tests.support.memory_pool import job

ODD_NAME = "-a $(touch x) 'é'\n*: b"


def read(path, start=0, limit=100):
    return FilePool().read_file(own_job(Out=str(path)), Stream.OUTPUT, start=start, limit=limit)


def test_any_name_is_relative_to_the_initial_directory_and_any_bytes_come_back(tmp_path):
    data = bytes(range(256))
    (tmp_path / ODD_NAME).write_bytes(data)
    named = own_job(Iwd=str(tmp_path), Err=ODD_NAME)
    assert FilePool().read_file(named, Stream.ERROR, start=0, limit=999).data == data


def test_only_the_end_of_a_huge_file_is_read(tmp_path):
    with (tmp_path / "out").open("wb") as file:
        file.seek(2**40)
        file.write(b"the end")
    part = read(tmp_path / "out", start=-7)
    assert (part.data, part.start, part.size) == (b"the end", 2**40, 2**40 + 7)


def test_what_is_no_regular_file_is_named_and_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("/dev/zero")
    for name, kind in (("pipe", "fifo"), ("link", "character special file"), (".", "directory")):
        with pytest.raises(Refused, match=f"it is a {kind}, not a regular file"):
            read(tmp_path / name)
    with pytest.raises(Refused, match="needs `output = FILE`"):
        read("/dev/null")
    with pytest.raises(NotWritten, match="has not been made yet"):
        read(tmp_path / "later")


@pytest.mark.parametrize("owner", ["", "0", "+0"])
def test_an_owners_name_is_never_taken_for_a_uid(owner):
    with pytest.raises(Refused, match="has no account"):
        read_job_file(LocalRunner(), job(1, Owner=owner, Out=__file__), Stream.OUTPUT, 0, 9)


def test_a_terminal_gets_whole_characters_and_no_controls(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    write = _Writer()
    for byte in "é\r\n\x1b[2J".encode() + b"\xff\xc3":
        write(bytes([byte]))
    write(b"", is_last=True)
    assert capsys.readouterr().out == "é\n␛[2J\ufffd\ufffd"


class TestRights:
    @pytest.fixture
    def folder(self):
        if os.getuid() != 0 or not {"alice", "bob"} <= {each.pw_name for each in pwd.getpwall()}:
            pytest.skip("needs root, and the accounts alice and bob")
        with tempfile.TemporaryDirectory(dir="/tmp") as name:
            os.chmod(name, 0o755)
            files = {"root": 0o600, "bob": 0o600, "alice": 0o600, "alice.shared": 0o644}
            for file, mode in files.items():
                Path(name, file).write_text(file)
                Path(name, file).chmod(mode)
                shutil.chown(Path(name, file), file.partition(".")[0])
            for target in ("root", "bob"):
                Path(name, f"to-{target}").symlink_to(target)
            yield name

    def shown(self, viewer, folder, name):
        runner = LocalRunner(user=viewer, group=pwd.getpwnam(viewer).pw_gid, extra_groups=[])
        # In HTCondor, a user can put any OwnerUid in an ad.
        named = job(1, Owner="alice", OwnerUid=0, Iwd=folder, Out=name)
        try:
            return read_job_file(runner, named, Stream.OUTPUT, 0, 100).data.decode()
        except Refused as error:
            return str(error).rpartition(": ")[2]

    def test_root_reads_only_what_the_jobs_owner_may(self, folder):
        assert self.shown("root", folder, "alice") == "alice"
        for name in ("root", "to-root", "bob"):
            assert self.shown("root", folder, name) == "permission denied"

    def test_another_user_is_shown_only_the_owners_files_that_are_open_to_them(self, folder):
        assert self.shown("bob", folder, "alice.shared") == "alice.shared"
        assert self.shown("bob", folder, "alice") == "permission denied"
        for name in ("bob", "to-bob"):
            assert self.shown("bob", folder, name) == "it does not belong to the job's owner"


def test_a_follower_gives_what_is_new_and_notices_a_file_that_is_written_anew(tmp_path):
    path, follower = tmp_path / "out", FileTail(FilePool(), Stream.OUTPUT)
    named = own_job(Out=str(path))
    for text, news in (("", ""), ("one\n", "one\n"), ("one\ntwo\n", "two\n"), ("one\ntwo\n", "")):
        path.write_text(text)
        assert (follower.read(named), follower.breaks) == (news.encode(), 0)
    for breaks, text in enumerate(("cut\n", "longer than it ever was\n"), 1):
        path.write_text(text)
        follower.catch_up(named)
        assert (follower.kept, follower.breaks) == (text.encode(), breaks)
    with path.open("ab") as file:
        file.write(b"flood\n" * KEPT_BYTES + b"last\n")
    follower.catch_up(named)
    assert (len(follower.kept), follower.kept[-5:], follower.is_cut) == (
        KEPT_BYTES,
        b"last\n",
        True,
    )


def test_following_outlasts_a_sandbox_that_does_not_answer(capsys, monkeypatch):
    running, silence = own_job(JobStatus=2), Unreachable("no answer")
    answers = [b"one\n", silence, silence, b"one\ntwo\n"]

    def read_file(*_, **__):
        if (answer := answers.pop(0)) is silence:
            raise answer
        return FilePart(place="sandbox", data=answer, start=0, size=len(answer))

    pool = FilePool()
    pool.read_file = read_file
    pool.jobs = lambda _: Listing(jobs=(running if answers[1:] else own_job(JobStatus=4),))
    monkeypatch.setattr(Throttle, "seconds_left", 0)
    _follow(pool, running, FileTail(pool, Stream.OUTPUT), _Writer())
    out, err = capsys.readouterr()
    assert (out, err.count("no answer; trying again")) == ("one\ntwo\n", 1)


def test_only_a_pool_that_stays_slow_is_given_a_long_rest():
    now, rests = 0, []
    throttle = replace(job_throttle(shortest=1), clock=lambda: now)
    for seconds in (10, 0.125, 2, 2, 20, 20):
        with throttle.round():
            now += seconds
        rests.append(throttle.seconds_left)
    assert rests == [1, 1, 1, 10, 10, 30]


def test_output_goes_on_from_a_sandbox_into_its_file():
    text = b"".join(b"line %d\n" % n for n in range(3000))
    parts = iter([
        FilePart(place="sandbox", data=text[:100], start=0, size=100),
        FilePart(place="sandbox", data=text[:5000], start=None, size=None),
        FilePart(place="sandbox", data=text[3000:8000], start=None, size=None),
        FilePart(place="file", data=text, start=0, size=len(text)),
    ])  # fmt: skip
    pool = FilePool()
    pool.read_file = lambda *_, **__: next(parts)
    follower = FileTail(pool, Stream.OUTPUT)
    assert b"".join(follower.read(own_job()) for _ in range(4)) == text
