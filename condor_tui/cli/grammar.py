"""The commands and their options. Handlers are named, not imported, to keep start-up short."""

import argparse
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from condor_tui.sources import SOURCE_FLAGS, SOURCE_TEXTS

_DESCRIPTION = "A terminal console for HTCondor pools. With no command, it opens the TUI."
_EXAMPLES = """examples:
  condor-tui --demo                          try it on a throw-away pool
  condor-tui --condor --read-only            watch this machine's HTCondor pool
  condor-tui --ssh admin@head                manage the pool of a head node from here
  condor-tui why 1234.0                      say why a job is stuck
  condor-tui hold --constraint 'Owner == "bob"' --reason 'disk is full'
  condor-tui eval 'TARGET.Memory >= RequestMemory' --job 1234.0 --slot slot1@node7 --trace

exit status: 0 done, 1 failed or refused, 2 bad usage or input, 3 the pool cannot be reached"""
_SOURCE_DEFAULTS = dict.fromkeys((*SOURCE_TEXTS, "profile")) | dict.fromkeys(
    (*SOURCE_FLAGS, "read_only", "syslog"), False
)
_SINGLE_DASH_OPTIONS = ("-h", "-y", "-constraint", "-long", "-json")
_NOT_AN_OPTION = "\0"
#: The options that decide which pool and which jobs a command reaches.
_SELECTORS = {f"--{name.replace('_', '-')}" for name in (*SOURCE_TEXTS, "profile", "constraint")}


class _Version(argparse.Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"condor-tui {version('condor-tui')}")
        parser.exit()


def _add_source_options(parser: ArgumentParser) -> None:
    """With no defaults, so that the command's parser does not undo what came before it."""
    group = parser.add_argument_group("which pool", argument_default=SUPPRESS)
    add = group.add_argument
    add("--snapshot", metavar="DIR", type=Path, help="a dump, with jobs.ads and slots.ads")
    add("--condor", action="store_true", help="live HTCondor, through the tools on PATH")
    add("--pool", metavar="HOST", help="with --condor or --ssh: this collector")
    add("--schedd", metavar="NAME", help="with --condor or --ssh: this schedd only")
    add("--ssh", metavar="[USER@]HOST[:PORT]", help="the HTCondor, or the --state DIR, on HOST")
    add("--ssh-config", metavar="FILE", type=Path, help="with --ssh: in place of ~/.ssh/config")
    add("--system-ssh", action="store_true", help="with --ssh: use OpenSSH, as for Kerberos")
    add("--state", metavar="DIR", type=Path, help="the embedded scheduler with its state in DIR")
    add("--demo", action="store_true", help="a throw-away pool with example jobs")
    add("--sample", metavar="NAME", help="another throw-away pool from sample_pools/")
    add("--profile", metavar="NAME", help="a saved source; see the profile command")
    add("--read-only", action="store_true", help="refuse every change")
    add("--syslog", action="store_true", help="also record each change in the pool's syslog")


def _at_least_zero(text: str) -> float:
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text)
    raise ArgumentTypeError(f"expected a number from 0 up, but found {_unshielded(text)!r}")


def _positive(text: str) -> int:
    with suppress(ValueError):
        if int(text) >= 1:
            return int(text)
    raise ArgumentTypeError(f"expected a whole number from 1 up, but found {_unshielded(text)!r}")


class _Commands:
    def __init__(self, parser: ArgumentParser) -> None:
        self._parsers = parser.add_subparsers(title="commands", metavar="COMMAND")

    def add(self, name: str, handler: str, summary: str, *, json: bool = True) -> ArgumentParser:
        command = self._parsers.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        command.set_defaults(handler=handler)
        if json:
            command.add_argument("--json", "-json", action="store_true", help="print JSON")
        _add_source_options(command)
        return command


def _add_jobs(command: ArgumentParser) -> None:
    command.add_argument("jobs", nargs="*", metavar="JOB", help="[SCHEDD#]CLUSTER[.PROC]")


def _add_constraint(command: ArgumentParser) -> None:
    command.add_argument("--constraint", "-constraint", metavar="EXPR", help="only where true")


def _add_looking(commands: _Commands) -> None:
    queue = commands.add("queue", "looking:queue", "list the jobs in the queue")
    slots = commands.add("slots", "looking:slots", "list the slots")
    holds = commands.add("holds", "looking:held", "list the held jobs, by cause")
    history = commands.add("history", "looking:history", "list finished jobs, newest first")
    history.add_argument("--limit", type=_positive, default=1000, metavar="N", help="default 1000")
    leases = commands.add(
        "leases", "standing:leases", "show each run as healthy, silent or expired"
    )
    users = commands.add("users", "standing:users", "show priorities, usage and quotas")
    for command in (queue, holds, history):
        _add_jobs(command)
    for command in (queue, slots, holds, history, leases, users):
        _add_constraint(command)
    for command in (queue, slots, history):
        command.add_argument("--long", "-long", action="store_true", help="print whole ads")


def _add_explaining(commands: _Commands) -> None:
    add = commands.add(
        "why", "explaining:why", "say why a job, a slot or the queue is stuck"
    ).add_argument
    add("subject", nargs="?", metavar="JOB|SLOT", help="with none, every idle job")
    add("--fix", action="store_true", help="apply the job's fix, after a preview")
    add("--group", action="store_true", help="with --fix: also to the jobs that need the same")
    add("--yes", "-y", action="store_true", help="with --fix: do not ask")
    commands.add("doctor", "explaining:doctor_command", "rank the pool's problems")
    config = commands.add("config", "configuration:config", "show a knob as each daemon has it")
    config.add_argument("knob", metavar="KNOB", help="such as UPDATE_INTERVAL")
    what_if = commands.add(
        "what-if", "explaining:what_if_command", "try a policy on the pool as it is"
    )
    what_if.add_argument(
        "--set", action="append", required=True, metavar="NAME=EXPR",
        help=("START, Requirements, SYSTEM_PERIODIC_*, job.NAME or slot.NAME"),
    )  # fmt: skip
    _add_constraint(what_if)
    lint = commands.add("lint", "explaining:lint", "check submit files and condor_config files")
    lint.add_argument("files", nargs="+", metavar="FILE")
    add = commands.add("eval", "evaluating:evaluate_command", "evaluate an expression").add_argument
    add("expr", nargs="?", metavar="EXPR")
    add("--my", type=Path, metavar="FILE", help="the ad that is MY")
    add("--target", type=Path, metavar="FILE", help="the ad that is TARGET")
    add("--job", metavar="JOB", help="a job of the pool, as MY")
    add("--slot", metavar="NAME", help="a slot of the pool: TARGET with a job, or else MY")
    add("--at", metavar="TIME", help="the clock, as Unix seconds or 2026-01-31T18:00")
    add("--trace", action="store_true", help="show the value of each part")
    add("--batch", action="store_true", help='answer JSON lines {"expr", "my", "target"} on stdin')


def _add_acting(commands: _Commands) -> None:
    hold = commands.add("hold", "acting:hold", "put jobs on hold")
    release = commands.add("release", "acting:release", "release held jobs")
    remove = commands.add("rm", "acting:remove", "remove jobs")
    vacate = commands.add("vacate", "acting:vacate", "take running jobs off their slots")
    vacate.add_argument("--fast", action="store_true", help="kill at once")
    prio = commands.add("prio", "acting:prio", "set the order of jobs among their owner's")
    prio.add_argument("--set", type=int, required=True, metavar="N", help="higher runs first")
    for command in (hold, release, remove, vacate):
        command.add_argument("--reason", default="", metavar="TEXT")
    for command in (hold, release, remove, vacate, prio):
        _add_jobs(command)
        _add_constraint(command)
    edit = commands.add("edit", "acting:edit", "set an attribute of a job")
    edit.add_argument("jobs", nargs=1, metavar="JOB")
    edit.add_argument("name", metavar="NAME")
    edit.add_argument("expr", metavar="EXPR", help="a string needs its quotes: '\"text\"'")
    edit.set_defaults(constraint=None)
    for command in (hold, release, remove, vacate, prio, edit):
        command.add_argument("--dry-run", action="store_true", help="only show what it would touch")
        command.add_argument("--yes", "-y", action="store_true", help="do not ask")

    add = commands.add("drain", "acting:drain", "stop machines from taking new jobs").add_argument
    add("machines", nargs="+", metavar="MACHINE")
    add("--cancel", action="store_true", help="take jobs again")
    add("--evict", action="store_true", help="do not let running jobs finish")
    add("--yes", "-y", action="store_true", help=SUPPRESS)
    add = commands.add("submit", "acting:submit", "submit the jobs of a submit file").add_argument
    add("file", metavar="FILE")
    add("macros", nargs="*", metavar="NAME=VALUE")
    add("--dry-run", action="store_true", help="print the jobs' ads, and submit nothing")
    commands.add("reschedule", "acting:reschedule", "ask for matchmaking now")


def _add_others(commands: _Commands) -> None:
    wait = commands.add("wait", "waiting:wait", "wait until jobs have finished", json=False)
    _add_jobs(wait)
    wait.add_argument("--timeout", type=_at_least_zero, metavar="SECONDS")
    snapshot = commands.add("snapshot", "keeping:snapshot", "save the pool as a dump", json=False)
    snapshot.add_argument("folder", type=Path, metavar="DIR")
    stop = commands.add("stop", "keeping:stop", "stop the embedded scheduler", json=False)
    stop.add_argument("--kill-jobs", action="store_true", help="stop its running jobs too")
    add = commands.add("audit", "auditing:audit", "list recorded changes, or undo one").add_argument
    add("id", nargs="?", metavar="ID", help="show this change in full")
    add("--limit", type=_positive, default=100, metavar="N", help="default 100")
    add("--undo", action="store_true", help="take it back, after a preview")
    add("--yes", "-y", action="store_true", help="with --undo: do not ask")
    add = commands.add("profile", "profiles:profile", "list, save or remove profiles").add_argument
    add("verb", nargs="?", default="list", choices=("list", "save", "remove", "default"))
    add("name", nargs="?", metavar="NAME", help="after `default`, none means no default")
    add("--production", action="store_true", help="with save: mark it as production")
    add("--default", action="store_true", help="with save: use it when no pool is named")
    add("--theme", metavar="NAME", default=SUPPRESS, help="with save: its colours")
    commands.add("relay", "relaying:relay", "serve --ssh with --state, on stdio", json=False)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="condor-tui",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--version", action=_Version, nargs=0, help="print the version")
    add("--theme", metavar="NAME", help="the TUI's colours")
    add(
        "--daemon",
        action="store_true",
        help="run the embedded scheduler, or a live pool's watchdog",
    )
    add(
        "--config", type=Path, metavar="FILE", help="with --daemon: its pool.toml, or watchdog.toml"
    )
    _add_source_options(parser)
    commands = _Commands(parser)
    for add_group in (_add_looking, _add_explaining, _add_acting, _add_others):
        add_group(commands)
    return parser


def parse_arguments(words: Sequence[str]) -> Namespace:
    parser = build_parser()
    args = Namespace(handler=None, **_SOURCE_DEFAULTS)
    _, extra = parser.parse_known_args([_shielded(word) for word in words], args)
    # argparse fills a list of positionals only once, so those after an option are left over.
    open_list = next((name for name in ("jobs", "macros", "machines", "files") if name in args), "")
    is_open = open_list and args.handler != "acting:edit"
    if extra and not (
        is_open and not any(word.startswith(("-", _NOT_AN_OPTION)) for word in extra)
    ):
        parser.error(f"unrecognized arguments: {' '.join(map(_unshielded, extra))}")
    if extra:
        setattr(args, open_list, [*getattr(args, open_list), *extra])
    _check_selectors(parser, words)
    for name, value in vars(args).items():
        setattr(args, name, _unshielded(value))
    return args


def _check_selectors(parser: ArgumentParser, words: Sequence[str]) -> None:
    """A value that is dropped, or left empty by an unset variable, would widen an action."""
    given: dict[str, str] = {}
    for word, following in zip_longest(words, words[1:]):
        if word == "--":
            return
        name, equals, attached = word.partition("=")
        option = "--constraint" if name == "-constraint" else name
        if option not in _SELECTORS:
            continue
        value = attached if equals else following
        if not value:
            parser.error(f"{option} is empty")
        if given.setdefault(option, value) != value:
            hint = "; join the two with && or ||" if option == "--constraint" else ""
            parser.error(f"{option} is given twice{hint}")


def _shielded(word: str) -> str:
    """An expression such as `-x+1` would be taken for an option."""
    is_value = word[:1] == "-" and word[:2] != "--" and word not in _SINGLE_DASH_OPTIONS
    return _NOT_AN_OPTION + word if is_value and not word[1:].isdigit() else word


def _unshielded(value: Any) -> Any:
    if isinstance(value, list):
        return [_unshielded(item) for item in value]
    if isinstance(value, Path):
        return Path(str(value).removeprefix(_NOT_AN_OPTION))
    return value.removeprefix(_NOT_AN_OPTION) if isinstance(value, str) else value
