"""Running commands through a real sshd, with paramiko and with the system's ssh."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from scheduler_core.transport.runner import Completed, ToolError
from tests.support.waiting import wait_until

EVERY_BYTE = bytes(range(1, 256)).decode("utf-8", "surrogateescape")
AWKWARD = [
    "",
    " ",
    "a b",
    "it's",
    '"$(echo x)"',
    "`echo x`; echo y",
    "*",
    "!!",
    "a\nb\n",
    "\\",
    "-n",
]


def echo(runner, text="hello"):
    return runner.run(["printf", "%s", text], seconds=60).out


def works(runner):
    try:
        return echo(runner) == "hello"
    except ToolError:
        return False


def sleeper(folder):
    """A command that counts its starts, and leaves its process id."""
    return ["sh", "-c", 'echo $$ >> "$0"; exec sleep 600', str(folder / "started")]


def started(folder):
    path = folder / "started"
    return [int(line) for line in path.read_text().split()] if path.exists() else []


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("shell", [None, "dash", "tcsh"])
def test_words_and_input_arrive_as_they_are(start_sshd, connect, shell):
    if shell and not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    server = start_sshd(f'ForceCommand exec {shell} -c "$SSH_ORIGINAL_COMMAND"' if shell else "")
    runner = connect(server)
    words = [*AWKWARD, EVERY_BYTE, "'é" * 40_000]
    assert runner.run(["printf", "%s\\0", *words], seconds=60).out.split("\0") == [*words, ""]
    assert runner.run(["cat"], seconds=60, stdin=EVERY_BYTE + "\n\n").out == EVERY_BYTE + "\n\n"


def test_a_chatty_start_up_is_left_out(sshd, connect):
    chatter = "set -x; echo Welcome; printf 'no newline'; head -c 3000000 /dev/zero >&2\n"
    (sshd.home / ".bashrc").write_text(chatter)
    done = connect(sshd).run(["sh", "-c", "printf out; printf err >&2; exit 255"], seconds=60)
    assert done == Completed(255, "out", "err")


def test_the_login_shell_says_where_the_tools_and_their_configuration_are(sshd, connect):
    tool = sshd.home / "a bin" / "tool"
    tool.parent.mkdir()
    tool.write_text('#!/bin/sh\necho "$CONDOR_CONFIG"\n')
    tool.chmod(0o755)
    profile = f"echo Hello; read answer; export PATH='{tool.parent}' CONDOR_CONFIG=/a/config\n"
    (sshd.home / ".profile").write_text(profile)
    runner = connect(sshd)
    assert runner.run(["tool"], seconds=60).out == "/a/config\n"
    assert runner.run(["cat"], seconds=60, stdin="still found").out == "still found"
    with pytest.raises(ToolError, match="other_tool is not on the login PATH of head"):
        runner.run(["other_tool"], seconds=60)


def test_200_megabytes_come_compressed_while_errors_pile_up(sshd, connect):
    script = "import sys; sys.stderr.write('e' * 5_000_000); sys.stdout.write('o' * 200_000_000)"
    done = connect(sshd).run([sys.executable, "-c", script], seconds=250)
    assert (done.status, done.out.count("o"), done.err.count("e")) == (0, 200_000_000, 5_000_000)
    assert sshd.link.bytes_down < 20_000_000


@pytest.mark.parametrize("most", [1, 10])
def test_many_commands_share_one_connection(start_sshd, connect, most):
    server = start_sshd(f"MaxSessions {most}")
    runner = connect(server)
    runner.connect()
    texts = [str(number) for number in range(24)]
    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(lambda text: echo(runner, text), texts)) == texts
    assert server.link.connections == 1


def test_a_late_command_is_killed_and_the_connection_goes_on(sshd, connect):
    runner = connect(sshd)
    runner.connect()

    def overruns():
        with pytest.raises(ToolError, match=r"did not answer sh within 1 s|no shell in 1 s"):
            runner.run(sleeper(sshd.folder), seconds=1)
        return started(sshd.folder)

    [pid] = wait_until(overruns, "a command to start in time")
    wait_until(lambda: has_ended(pid), "the command to be killed")
    assert works(runner)
    assert sshd.link.connections == 1


@pytest.mark.parametrize("fault", ["cut", "freeze"])
def test_a_command_on_a_lost_link_fails_and_is_not_repeated(sshd, connect, fault):
    sshd.configure("ServerAliveInterval 1")
    runner = connect(sshd)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(runner.run, sleeper(sshd.folder), seconds=250)
        [pid] = wait_until(lambda: started(sshd.folder), "the command to start")
        getattr(sshd.link, fault)()
        with pytest.raises(ToolError, match="the SSH link to head dropped during sh"):
            running.result()
    wait_until(lambda: works(runner), "a new connection")
    wait_until(lambda: has_ended(pid), "the command to be killed")
    assert started(sshd.folder) == [pid]


def test_closing_ends_what_runs_and_leaves_no_process(sshd, connect):
    runner = connect(sshd)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(runner.run, sleeper(sshd.folder), seconds=250)
        [pid] = wait_until(lambda: started(sshd.folder), "the command to start")
        runner.close()
        with pytest.raises(ToolError, match="closed"):
            running.result()
    assert not works(runner)
    wait_until(lambda: has_ended(pid), "the command to be killed")
    ours = psutil.Process().children(recursive=True)
    assert not [each for each in ours if not has_ended(each.pid) and each.name() == "ssh"]


@pytest.mark.parametrize("language", ["en", "de"])
@pytest.mark.parametrize("shell", ["dash", "bash", "zsh"])
def test_a_missing_tool_is_known_in_any_shell_and_language(start_sshd, connect, shell, language):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    as_sh = f"""exec bash -c 'eval "exec -a sh {shell} ${{SSH_ORIGINAL_COMMAND#exec /bin/sh}}"'"""
    runner = connect(start_sshd(f"ForceCommand export LANG=C.UTF-8 LANGUAGE={language}; {as_sh}"))
    with pytest.raises(ToolError, match="no_such_tool is not on the login PATH of head"):
        runner.run(["no_such_tool"], seconds=60)


def test_a_tool_that_misses_something_is_not_called_missing(sshd, connect):
    done = connect(sshd).run(["sh", "-c", "echo libcondor.so: not found >&2; exit 127"], seconds=60)
    assert done == Completed(127, "", "libcondor.so: not found\n")
