"""`config KNOB`: each daemon's value, and where it is set."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output import streams
from condor_tui.cli.output.streams import ExitStatus
from condor_tui.columns.column import Column, member
from scheduler_core.diagnosis.wording import agreeing, join_names
from scheduler_core.model import KnobValue


def config(run: Invocation) -> ExitStatus:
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


def _shown(value: str | None) -> str:
    return "(not defined)" if value is None else " ".join(value.splitlines()) or "(empty)"


def _print(values: Sequence[KnobValue], differing: Collection[KnobValue]) -> None:
    columns: list[Column] = [
        Column("DAEMON", member("daemon")),
        Column("NAME", member("name")),
        Column("VALUE", lambda each, _: _shown(each.value)),
        Column("NOTE", lambda each, _: "differs" if each in differing else ""),
        Column("SOURCE", member("source")),
    ]
    streams.print_table(columns, values, now=0)
    for daemon in dict.fromkeys(each.daemon for each in values if each in differing):
        names = [each.name for each in values if each in differing and each.daemon == daemon]
        verb = agreeing(len(names), "differs", "differ")
        streams.print_line(f"Among the {daemon}s, {join_names(names, 8)} {verb}.")
