"""`config`: one knob on every daemon, one daemon's settings, or how two daemons differ."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict
from operator import attrgetter

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output import streams
from condor_tui.cli.output.streams import ExitStatus
from condor_tui.columns.column import Column, field_rows, member
from condor_tui.columns.settings import settings_table, shown_value
from condor_tui.tui.data.table.filters import words_of
from scheduler_core.diagnosis.wording import agreeing, join_names
from scheduler_core.model import KnobValue
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.pools import BadRequest
from scheduler_core.pools.compare_config import config_to_compare


def config(run: Invocation) -> ExitStatus:
    args = run.args
    if args.knob is None:
        return _browse(run)
    if args.kind or args.machine or args.compare or args.search or args.all:
        raise BadRequest(f"a KNOB is asked of every daemon; for one, write --search {args.knob}")
    return _one_knob(run)


def _browse(run: Invocation) -> ExitStatus:
    args, search = run.args, words_of(run.args.search)
    kind = DaemonKind(args.kind or DaemonKind.STARTD)
    one = run.pool.daemon_config(DaemonId(kind, args.machine or ""))
    other = None if args.compare is None else config_to_compare(run.pool, one, args.compare)
    columns, every = settings_table(one, other)
    found = search.keep(every, attrgetter("text"))
    shown = [each for each in found if each.is_changed or args.all or search]
    if args.json:
        names = [name for column in columns for name in column.fields or ()]
        streams.print_json(field_rows(columns, names, shown, now=0))
    else:
        streams.print_table(columns, shown, now=0)
        if hidden := len(found) - len(shown):
            streams.print_note(f"--all adds {hidden:,} that no file has changed")
    if one.gap:
        streams.print_note(one.gap)
    return ExitStatus.DONE


def _one_knob(run: Invocation) -> ExitStatus:
    values = run.pool.config(run.args.knob)
    differing = differing_values(values)
    if run.args.json:
        streams.print_json([asdict(each) | {"differs": each in differing} for each in values])
    else:
        _print([each for each in values if not each.problem], differing)
    silent = [each for each in values if each.problem]
    for each in silent:
        streams.print_note(f"condor-tui: {each.daemon} {each.name}: {each.problem}")
    return ExitStatus.UNREACHABLE if silent else ExitStatus.DONE


def differing_values(values: Sequence[KnobValue]) -> set[KnobValue]:
    """The values that differ from most of their kind of daemon; all, where no value leads."""
    odd = set()
    for daemon in {each.daemon for each in values}:
        peers = [each for each in values if each.daemon == daemon and not each.problem]
        counts = Counter(each.value for each in peers)
        leading = [value for value, count in counts.items() if count == max(counts.values())]
        odd |= {each for each in peers if [each.value] != leading}
    return odd


def _print(values: Sequence[KnobValue], differing: Collection[KnobValue]) -> None:
    columns: list[Column] = [
        Column("DAEMON", member("daemon")),
        Column("NAME", member("name")),
        Column("VALUE", lambda each, _: shown_value(each.value)),
        Column("NOTE", lambda each, _: "differs" if each in differing else ""),
        Column("SOURCE", member("source")),
    ]
    streams.print_table(columns, values, now=0)
    for daemon in dict.fromkeys(each.daemon for each in values if each in differing):
        names = [each.name for each in values if each in differing and each.daemon == daemon]
        verb = agreeing(len(names), "differs", "differ")
        streams.print_line(f"Among the {daemon}s, {join_names(names, 8)} {verb}.")
