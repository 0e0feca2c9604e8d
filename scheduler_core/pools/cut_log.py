"""Cutting a log on the tools' machine, so that only the wanted lines cross SSH."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from scheduler_core.model.daemon_log import CutRequest, LogCut, LogFiles, LogId
from scheduler_core.pools.pool import NotWritten, Refused, Unreachable
from scheduler_core.transport.runner import Completed, Runner, ToolError

_SECONDS = 20
# A pipe hides the command's exit status, so that is sent as the end of the last line. The line is
# never taken as part of the log, which also holds back one that is only half written.
_SCRIPT = r"""{ "$@"; echo " $?"; } | LC_ALL=C tr '\000' '?' | LC_ALL=C awk "$0" """
_PROGRAM = r"""
function hash(sum, text,  i) {
    for (i = 1; i <= length(text) && i <= 500; i++)
        sum = (sum * 131 + code[substr(text, i, 1)]) % 1000000007
    return sum
}
function mark(line) { return count "-" first "-" hash(0, line) }
function is_wanted(line,  i) {
    for (i = 1; i <= patterns; i++) if (line !~ wanted[i]) return 0
    return unwanted == "" || line !~ unwanted
}
function begin_again() { kept = run_start = has_banner = 0; runs_to_keep = 2 }
# Starters overlap, so the run after a wanted one is kept, and the banner of the run before it.
function end_run() {
    if (runs_to_keep-- > 0) has_banner = 0
    else {
        kept = run_start + !has_banner
        lines[kept] = lines[run_start + 1]
        has_banner = 1
    }
    run_start = kept
}
function take(line,  is_match) {
    if (++count == 1) first = hash(0, line)
    if (count <= 5) fingerprint = hash(fingerprint, line)
    if (count <= 5 && line ~ /Now in new log file/) rotation = line
    last = line
    # The daemon waits while we read, so what was seen before is passed over quickly.
    if (count < after_count && first == after_first) return
    is_match = is_wanted(patterns ? tolower(line) : line)
    if (by_starter && line ~ /STARTING UP/) end_run()
    if (is_match) runs_to_keep = 2
    if (is_match || by_starter) {
        lines[++kept] = count " " (length(line) > 8000 ? substr(line, 1, 8000) "..." : line)
        if (most) delete lines[kept - most]
    }
    if (count == after_count && mark(line) == ENVIRON["AFTER"]) { has_mark = 1; begin_again() }
}
BEGIN {
    for (i = 1; i < 256; i++) code[sprintf("%c", i)] = i
    patterns = split(ENVIRON["WANTED"], wanted, "\n"); unwanted = ENVIRON["UNWANTED"]
    most = ENVIRON["MOST"] + 0; by_starter = ENVIRON["BY_STARTER"] + 0
    split(ENVIRON["AFTER"], parts, "-"); after_count = parts[1] + 0; after_first = parts[2] + 0
    begin_again()
}
NR > 1 { take(previous) }
{ previous = $0 }
END {
    from = most && kept > most ? kept - most + 1 : 1
    sub(/.* /, "", previous)
    print previous "," (from > 1) "," (has_mark + 0) "," (count ? mark(last) : "") "," \
        fingerprint "," rotation
    for (i = from; i <= kept; i++) print lines[i]
}
"""


def cut_output(runner: Runner, argv: Sequence[str], request: CutRequest) -> LogCut | Completed:
    """Cut what a command prints. If the command fails, give how it ended. Raises ToolError."""
    variables = {
        "AFTER": request.after,
        "WANTED": "\n".join(request.wanted),
        "UNWANTED": request.unwanted,
        "MOST": request.most,
        "BY_STARTER": int(request.by_starter),
    }
    assignments = (f"{name}={value}" for name, value in variables.items())
    script = ["env", *assignments, "/bin/sh", "-c", _SCRIPT, _PROGRAM, *argv]
    try:
        done = runner.run(script, seconds=_SECONDS)
    except ToolError as error:
        raise ToolError(str(error).replace(" env ", f" {argv[0]} ")) from None
    head, *numbered = done.out.removesuffix("\n").split("\n")
    match head.split(",", 5):
        case ["0", has_more, has_mark, mark, fingerprint, rotation] if not done.status:
            parts = (line.removesuffix("\r").partition(" ") for line in numbered)
            return LogCut(
                lines=[(int(number), text) for number, _, text in parts],
                has_more=has_more == "1",
                has_mark=has_mark == "1",
                mark=mark,
                fingerprint=fingerprint,
                rotation=rotation,
            )
        case [status, *_] if status.isdecimal() and not done.status:
            return Completed(int(status), "", done.err)
    raise ToolError(f"the log could not be cut with tr and awk ({' '.join(done.err.split())})")


@dataclass
class EmbeddedLog(LogFiles):
    """The one log of the embedded pool's daemon, read with the caller's own rights."""

    log: LogId
    runner: Runner
    path: PurePath

    def cuts(self, request: CutRequest) -> Iterator[LogCut]:
        path = self.path
        try:
            cut = cut_output(self.runner, ["env", "LC_ALL=C", "cat", "--", str(path)], request)
        except ToolError as error:
            raise Unreachable(f"{path} cannot be read: {error}") from None
        if isinstance(cut, LogCut):
            yield cut
        elif "No such file" in cut.err:
            raise NotWritten(f"there is no {path}; a daemon that is started by hand logs to stderr")
        else:
            raise Refused(f"{path} is not shown: {cut.err.strip().rpartition(': ')[2].lower()}")
