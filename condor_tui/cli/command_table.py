"""The commands: their options and examples. Handlers are named, not imported, for a quick start."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

Options = Callable[[ArgumentParser], object]
HISTORY_LIMIT = 1000


class Command(NamedTuple):
    #: `module:function`, in this package.
    handler: str
    summary: str
    #: Shown while the command takes long, even in a preview or a dry run. Empty for nothing.
    busy: str
    options: tuple[Options, ...]
    examples: tuple[str, ...]
    #: The name of the action that `change.actions:act` performs for this command.
    action: str = ""


def _at_least_zero(text: str) -> float:
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text)
    raise ArgumentTypeError(f"expected a number from 0 up, but found {text!r}")


def _positive(text: str) -> int:
    with suppress(ValueError):
        if 1 <= int(text) < 2**31:
            return int(text)
    raise ArgumentTypeError(f"expected a whole number from 1 up, but found {text!r}")


def _option(*names: str, **settings: Any) -> Options:
    return lambda command: command.add_argument(*names, **settings)


def _flag(*names: str, does: str) -> Options:
    return _option(*names, action="store_true", help=does)


def _limit(default: int | None, *aliases: str) -> Options:
    does = "only the first N" + (f"; by default {default:,}" if default else "")
    names = ("--limit", "-limit", *aliases)
    return _option(*names, type=_positive, default=default, metavar="N", help=does)


_JOB_SHAPE = "[SCHEDD#]CLUSTER[.PROC]"
_json = _flag("--json", "-json", does="print JSON")
_yes = _flag("--yes", "-y", does="do not ask")
_dry_run = _flag("--dry-run", does="only show what it would touch")
_job = _option("job", metavar="JOB", help=_JOB_SHAPE)
_jobs = _option("jobs", nargs="*", metavar="JOB", help=_JOB_SHAPE)
_jobs_or_owners = _option(
    "jobs", nargs="*", metavar="JOB|OWNER", help=f"only these: {_JOB_SHAPE}, or a user's name"
)
_constraint = _option("--constraint", "-constraint", metavar="EXPR", help="only where true")
_reason = _option("--reason", "-reason", default="", metavar="TEXT", help="say why")
_search = _option("--search", default="", metavar="WORDS", help="only what has all these words")
_SINCE = "from then on: 90m, 7d, 03:00 or 2026-01-31T18:00"
_PERIOD = (
    _option("--since", metavar="TIME", help=_SINCE),
    _option("--until", metavar="TIME", help="up to then"),
)
_DAEMONS = ("master", "collector", "negotiator", "schedd", "startd")
_ON_JOBS = (_jobs, _constraint, _dry_run, _yes, _json)
_ON_OWNERS = (
    _option("jobs", nargs="*", metavar="JOB|OWNER", help=f"{_JOB_SHAPE}, or else users' names"),
    *_ON_JOBS[1:],
)


def _ad_output(command: ArgumentParser) -> None:
    add = command.add_mutually_exclusive_group().add_argument
    add(
        "--autoformat", "-autoformat", "-af", nargs="+", action="append", metavar="EXPR",
        help="print these values. After a colon, as in -af:jh: j job ids, h headings, l labels, "
        "V quotes, r unevaluated; between values , a comma, t a tab, n a new line; "
        "g a blank line before each ad, and no space",
    )  # fmt: skip
    add("--attributes", "-attributes", metavar="NAME,...", help="print ads with only these in them")
    command.add_argument("--long", "-long", action="store_true", help="print whole ads")


def _queue(command: ArgumentParser) -> None:
    add = command.add_mutually_exclusive_group().add_argument
    add("--idle", "-idle", action="store_true", help="only idle jobs")
    add("--running", "-run", action="store_true", help="only jobs that have a slot")
    add("--held", "-hold", "-held", action="store_true", help="only held jobs, with the reasons")
    command.add_argument(
        "-allusers", "-nobatch", action="store_true", help="as in condor_q, but always so here"
    )


def _edit(command: ArgumentParser) -> None:
    command.add_argument("jobs", nargs=1, metavar="JOB")
    command.add_argument("attribute", metavar="NAME")
    command.add_argument("expr", metavar="EXPR", help="a string needs its quotes: '\"text\"'")
    command.set_defaults(constraint=None)


COMMANDS = {
    "queue": Command(
        "read.jobs_and_slots:queue", "list the jobs in the queue", "Reading the queue",
        (_jobs_or_owners, _constraint, _queue, _limit(None), _ad_output, _json),
        (
            "queue alice -idle",
            "queue -constraint 'RequestMemory > 8192' -af:jh Owner RequestMemory",
            "queue 1234.0 -long",
        ),
    ),
    "slots": Command(
        "read.jobs_and_slots:slots", "list the slots", "Reading the slots",
        (_option("machines", nargs="*", metavar="MACHINE|SLOT", help="only these"),
         _constraint, _limit(None), _ad_output, _json),
        ("slots node7", "slots -constraint 'GPUs > 0' -af:h Name State GPUs"),
    ),
    "holds": Command(
        "read.jobs_and_slots:held", "list the held jobs, by cause", "Reading the queue",
        (_jobs_or_owners, _constraint, _json),
        ("holds", "holds alice --json"),
    ),
    "history": Command(
        "read.jobs_and_slots:history", "list finished jobs, newest first", "Reading the history",
        (_jobs_or_owners, _constraint, *_PERIOD, _limit(HISTORY_LIMIT, "-match"), _ad_output,
         _json),
        (
            "history alice -limit 20", "history --since 22:00 --until 06:00",
            "history -constraint 'ExitCode != 0' -af:j ExitCode Cmd",
        ),
    ),
    "usage": Command(
        "read.usage:usage", "show who used what, and what was wasted", "Reading the history",
        (_option("names", nargs="*", metavar="NAME", help="only these"), *_PERIOD,
         _option("--by", choices=("user", "group", "batch", "machine"), default="user",
                 type=str.lower, help="by default user"),
         _flag("--fix", does="with --by batch: right-size the idle jobs, after a preview"),
         _dry_run, _yes, _flag("--csv", does="print CSV"), _json),
        ("usage --since 7d", "usage --by group --csv", "usage --by batch nightly --fix"),
    ),
    "record": Command(
        "program.record:record", "record the pool, so that it can be rewound", "",
        (_option("--to", type=Path, metavar="DIR", help="by default where --as-of looks"),
         _option("--every", default="60", metavar="SECONDS", help="by default 60"),
         _option("--keep", metavar="DURATION", help="at first 7d"),
         _option("--max-size", metavar="SIZE", help="at first 4GB")),
        ("record", "--ssh admin@head record --to head-recording --keep 30d --max-size 20GB"),
    ),
    "events": Command(
        "read.events:events", "list what changed, oldest first", "Reading the recording",
        (_option("subjects", nargs="*", metavar="JOB|OWNER|MACHINE", help="only these"), *_PERIOD,
         _flag("--bursts", does="tell like events that came together in one line"), _json),
        ("events --since 02:30 --until 03:30 --bursts", "events 1234.0", "events node07 --json"),
    ),
    "leases": Command(
        "read.leases_and_users:leases", "show each run as healthy, silent or expired",
        "Reading the pool",
        (_constraint, _json),
        ("leases", "leases --constraint 'Owner == \"alice\"'"),
    ),
    "users": Command(
        "read.leases_and_users:users", "show priorities, usage and quotas", "Reading the pool",
        (_constraint, _json),
        ("users", "--ssh admin@head users --json"),
    ),
    "limits": Command(
        "read.leases_and_users:limits", "show the use of concurrency limits", "Reading the pool",
        (_json,),
        ("limits", "limits --json"),
    ),
    "tail": Command(
        "read.tail_and_timeline:tail", "print the end of a job's output, error or event log", "",
        (_job,
         _option("--stream", choices=("output", "error", "log"), default="output",
                 help="by default output"),
         _flag("--follow", "-follow", "-f", does="go on until the job ends"),
         _option("--lines", "-n", type=_positive, default=10, metavar="N", help="by default 10")),
        ("tail 1234.0", "tail 1234.0 --stream error --follow"),
    ),
    "timeline": Command(
        "read.tail_and_timeline:timeline", "tell a job's story, step by step", "Reading",
        (_job, _json),
        ("timeline 1234.0",),
    ),
    "dag": Command(
        "read.dag:dag", "show a DAG's progress, and what failed or blocks it", "Reading the DAG",
        (_option("job", nargs="?", metavar="JOB",
                 help="a DAGMan job, or a node's; with none, a line for each DAG in the queue"),
         _flag("--nodes", does="also list every node"), _json),
        ("dag", "dag 1234", "dag 1234 --nodes --json"),
    ),
    "why": Command(
        "read.why:why", "say why a job, a slot or the queue is stuck", "Diagnosing",
        (_option("subject", nargs="?", metavar="JOB|SLOT", help="with none, every idle job"),
         _flag("--fix", does="apply the job's fix, after a preview"),
         _flag("--group", does="with --fix: also to the jobs that need the same"), _yes, _json),
        ("why", "why 1234.0", "why 1234.0 --fix --group", "why slot1@node7"),
    ),
    "doctor": Command(
        "read.doctor_and_lint:doctor_command", "rank the pool's problems", "Diagnosing",
        (_json,),
        ("doctor", "--snapshot last-night doctor --json"),
    ),
    "log": Command(
        "read.log:log", "print, search or follow a daemon's log", "",
        (_option("kind", choices=(*_DAEMONS, "shadow", "starter", "match", "all"), type=str.lower,
                 metavar="KIND",
                 help=f"{', '.join(_DAEMONS)}, shadow, starter or match; with --job, also all"),
         _option("name", nargs="?", metavar="NAME", help="its daemon or machine; a starter's slot"),
         _option("--job", metavar="JOB", help="only this job's lines, in rotated logs too"),
         _search, _flag("--errors", does="only the lines that tell of an error"),
         _option("--lines", "-n", type=_positive, metavar="N",
                 help="the last N; by default 50, or 1,000 of those that were searched for"),
         _flag("--follow", "-follow", "-f", does="go on until interrupted"), _json),
        ("log schedd --follow", "log all --job 1234.0", "log startd node7 --errors"),
    ),
    "daemons": Command(
        "read.daemons:daemons", "show each daemon's version, load and health", "Asking the daemons",
        (_json,),
        ("daemons", "--ssh admin@head daemons --json"),
    ),
    "config": Command(
        "read.config:config", "show a knob on each daemon, or one daemon's settings",
        "Asking the daemons",
        (_option("knob", nargs="?", metavar="KNOB", help="such as UPDATE_INTERVAL"),
         _option("--kind", choices=_DAEMONS, type=str.lower, help="by default startd"),
         _option("--machine", metavar="NAME", help="the daemon's name or machine"),
         _option("--compare", metavar="NAME", help="only what differs on this other one"),
         _search, _flag("--all", does="also what no file has changed"), _json),
        (
            "config UPDATE_INTERVAL", "config --kind schedd --search periodic",
            "config --machine node7 --compare node8",
        ),
    ),
    "what-if": Command(
        "read.what_if:what_if_command", "try a policy on the pool as it is", "Trying it",
        (_option("--set", action="append", required=True, metavar="NAME=EXPR",
                 help="START, Requirements, SYSTEM_PERIODIC_*, job.NAME or slot.NAME"),
         _constraint, _json),
        (
            "what-if --set 'START=TARGET.RequestMemory <= 8192'",
            "what-if --set 'SYSTEM_PERIODIC_HOLD=NumJobStarts > 10'",
        ),
    ),
    "forecast": Command(
        "read.forecast_and_replay:forecast", "say when jobs will likely start and finish",
        "Forecasting",
        (_option("jobs", nargs="*", metavar="JOB", help=f"{_JOB_SHAPE}; with none, every idle job"),
         _flag("--batches", does="only the last job of each batch"), _json),
        ("forecast", "forecast 1234.0 --json", "forecast --batches"),
    ),
    "replay": Command(
        "read.forecast_and_replay:replay", "run past jobs again under other settings", "Replaying",
        (_option("--since", required=True, metavar="TIME", help=_SINCE), _PERIOD[1],
         _option("--set", action="append", default=[], metavar="KNOB=VALUE",
                 help="a negotiator's knob, START, USER.PriorityFactor, USER.Ceiling, USER.Floor "
                 "or MACHINE.Count"),
         _json),
        (
            "replay --since 7d --set GROUP_QUOTA_physics=200",
            "replay --since 22:00 --until 06:00 --set alice.PriorityFactor=100",
            "replay --since 30d --set 'gpu*.Count=3' --json",
        ),
    ),
    "lint": Command(
        "read.doctor_and_lint:lint", "check submit, configuration and DAG files", "Checking",
        (_option("files", nargs="+", metavar="PATH"), _json),
        ("lint job.sub", "lint /etc/condor", "lint flow.dag"),
    ),
    "eval": Command(
        "read.eval:evaluate_command", "evaluate an expression", "Reading",
        (_option("expr", nargs="?", metavar="EXPR"),
         _option("--my", type=Path, metavar="FILE", help="the ad that is MY"),
         _option("--target", type=Path, metavar="FILE", help="the ad that is TARGET"),
         _option("--job", metavar="JOB", help="a job of the pool, as MY"),
         _option("--slot", metavar="NAME",
                 help="a slot of the pool: TARGET with a job, or else MY"),
         _option("--at", metavar="TIME", help="the clock, as Unix seconds or 2026-01-31T18:00"),
         _flag("--trace", does="show the value of each part"),
         _flag("--batch", does='answer JSON lines {"expr", "my", "target"} on stdin'), _json),
        (
            "eval 'quantize(3000, 1024)'",
            "eval Requirements --job 1234.0 --slot slot1@node7 --trace",
            "eval START --my slot.ad --target job.ad --at 2026-01-31T18:00",
        ),
    ),
    "hold": Command(
        "change.actions:act", "put jobs on hold", "Working",
        (*_ON_OWNERS, _reason),
        ("hold 1234", "hold bob --reason 'disk is full'"),
        action="hold",
    ),
    "release": Command(
        "change.actions:act", "release held jobs", "Working",
        (*_ON_OWNERS, _reason),
        ("release 1234.0 1234.1", "release --constraint 'HoldReasonCode == 13' --yes"),
        action="release",
    ),
    "rm": Command(
        "change.actions:act", "remove jobs", "Working",
        (*_ON_OWNERS, _reason),
        ("rm 1234.0", "rm --constraint 'NumJobStarts > 10' --dry-run"),
        action="remove",
    ),
    "vacate": Command(
        "change.actions:act", "take running jobs off their slots", "Working",
        (*_ON_OWNERS, _reason, _flag("--fast", does="kill at once")),
        ("vacate 1234.0", "vacate --constraint 'RemoteHost == \"slot1@node7\"' --fast"),
        action="vacate",
    ),
    "suspend": Command(
        "change.actions:act", "pause running jobs on their slots", "Working",
        _ON_OWNERS,
        ("suspend 1234.0",),
        action="suspend",
    ),
    "continue": Command(
        "change.actions:act", "let suspended jobs go on", "Working",
        _ON_OWNERS,
        ("continue 1234.0",),
        action="continue",
    ),
    "user": Command(
        "change.users:user", "disable, enable or cap a user, or set their share", "Working",
        (_option("verb",
                 choices=("disable", "enable", "cap", "factor", "ceiling", "floor", "usage")),
         _option("name", metavar="NAME", help="such as bob, or bob@example.org"),
         _option("value", nargs="?", metavar="VALUE",
                 help="a number; none to clear it; cancel to end a temporary one"),
         _option("--duration", "-duration", "--for", metavar="TIME",
                 help="make a factor, a ceiling or a floor temporary, such as 90m"),
         _reason, _dry_run, _yes, _json),
        (
            "user disable bob --reason 'see your mail'",
            "user cap bob 200",
            "user cap bob none",
            "user ceiling bob 64 --duration 2h",
        ),
    ),
    "prio": Command(
        "change.actions:act", "set the order of jobs among their owner's", "Working",
        (_option("--set", dest="priority", type=int, required=True, metavar="N",
                 help="higher runs first"), *_ON_JOBS),
        ("prio 1234 --set 10",),
        action="priority",
    ),
    "edit": Command(
        "change.actions:edit", "set an attribute of a job", "Working",
        (_edit, _dry_run, _yes, _json),
        ("edit 1234 RequestMemory 4096", "edit 1234.0 JobBatchName '\"nightly\"'"),
        action="edit",
    ),
    "drain": Command(
        "change.machines:drain", "stop machines from taking new jobs", "Asking the machines",
        (_option("names", nargs="+", metavar="MACHINE"), _flag("--cancel", does="take jobs again"),
         _flag("--evict", does="do not let running jobs finish"), _reason,
         _option("--at-most", type=_positive, metavar="N",
                 help="drain N at a time; the next begins when one has emptied"),
         _dry_run, _flag("--yes", "-y", does=SUPPRESS), _json),
        ("drain node7 --reason 'new kernel'", "drain node1 node2 node3 --at-most 2 --dry-run",
         "drain node7 --cancel"),
        action="drain",
    ),
    "reconfig": Command(
        "change.daemons:reconfig", "have machines' daemons read their configuration again",
        "Asking the daemons",
        (_option("names", nargs="+", metavar="MACHINE"), _dry_run, _yes, _json),
        ("reconfig node7 node8",),
        action="reconfig",
    ),
    "restart": Command(
        "change.daemons:restart", "restart a daemon on each machine", "Asking the daemons",
        (_option("names", nargs="+", metavar="MACHINE"),
         _option("--kind", required=True, type=str.lower, metavar="KIND",
                 choices=_DAEMONS, help=", ".join(_DAEMONS)),
         _flag("--evict", does="do not wait for a startd's or a master's jobs"),
         _dry_run, _yes, _json),
        ("restart ap1 --kind schedd", "restart node7 --kind startd --evict"),
        action="restart",
    ),
    "submit": Command(
        "change.actions:submit", "submit the jobs of a submit file", "Working",
        (_option("file", metavar="FILE"), _option("macros", nargs="*", metavar="NAME=VALUE"),
         _flag("--dry-run", does="print the jobs' ads, and submit nothing"), _json),
        ("submit job.sub", "submit job.sub request_memory=4GB --dry-run"),
    ),
    "reschedule": Command(
        "change.actions:act", "ask for matchmaking now", "Asking",
        (_json,),
        ("reschedule",),
        action="reschedule",
    ),
    "wait": Command(
        "read.wait:wait", "wait until jobs have finished", "Waiting",
        (_jobs, _option("--timeout", type=_at_least_zero, metavar="SECONDS", help="then give up")),
        ("wait", "wait 1234 --timeout 3600"),
    ),
    "snapshot": Command(
        "change.snapshot_and_stop:snapshot", "save the pool as a dump", "Saving the pool",
        (_option("folder", type=Path, metavar="DIR"),),
        ("--ssh admin@head snapshot last-night", "--snapshot last-night why"),
    ),
    "stop": Command(
        "change.snapshot_and_stop:stop", "stop the embedded scheduler", "Stopping",
        (_flag("--kill-jobs", does="stop its running jobs too"),),
        ("--state ~/pool stop",),
    ),
    "audit": Command(
        "change.audit:audit", "list recorded changes, or undo one", "Reading",
        (_option("id", nargs="?", metavar="ID", help="show this change in full"),
         _flag("--undo", does="take it back, after a preview"), _limit(100), _yes, _json),
        ("audit --limit 10", "audit 3f9a1c2e --undo"),
    ),
    "profile": Command(
        "program.profile:profile", "list, save or remove profiles", "",
        (_option("verb", nargs="?", default="list", choices=("list", "save", "remove", "default")),
         _option("name", nargs="?", metavar="NAME", help="after `default`, none means no default"),
         _flag("--production", does="with save: mark it as production"),
         _flag("--default", does="with save: use it when no pool is named"),
         _option("--theme", metavar="NAME", default=SUPPRESS, help="with save: its colours"),
         _json),
        ("--ssh admin@head profile save prod --production --default", "--profile prod queue"),
    ),
    "completion": Command(
        "program.completion:completion", "print a shell's completion script", "",
        (_option("shell", choices=("bash", "zsh", "fish", "tcsh")),),
        (
            "completion bash > ~/.local/share/bash-completion/completions/condor-tui",
            "completion zsh > ~/.zfunc/_condor-tui",
            "completion fish > ~/.config/fish/completions/condor-tui.fish",
        ),
    ),
    "relay": Command(
        "program.relay:relay", "serve --ssh with --state, on stdio", "",
        (),
        ("--state ~/pool relay",),
    ),
}  # fmt: skip
