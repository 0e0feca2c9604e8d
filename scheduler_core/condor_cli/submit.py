"""condor_submit. The submit file, and all that it names, are on the tools' machine."""

import re
from dataclasses import dataclass

from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli.cron_check import impossible_date
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.condor_cli.tools import LONG, Denied, ads_in, error_text, failure
from scheduler_core.model.actions import SubmitJobs
from scheduler_core.transport.runner import Completed, Runner, ToolError

_MACRO_NAME = re.compile(r"\+?[A-Za-z_][\w.]*")
_PROGRESS = re.compile(r"^(Dry-Run job\(s\)\.*|\d+ job\(s\) dry-run .*)$", re.MULTILINE)
_SUBMITTED = re.compile(r"^(\d+) job\(s\) submitted to cluster (\d+)", re.MULTILINE)
_HINT = re.compile(r"^To monitor your job.*", re.MULTILINE)
_NO_SCHEDD = re.compile(r"Failed to connect|Can't find address|unknown host", re.IGNORECASE)
# Turn late materialization off, or a dry run would show only the cluster's ad.
_EVERY_JOB = ("-append", "max_materialize=", "-append", "max_idle=")


class BadSubmitFile(ToolError):
    """The submit file is wrong, and nothing was submitted."""


@dataclass(frozen=True)
class SubmitFile:
    runner: Runner
    action: SubmitJobs

    def dry_run(self) -> tuple[list[ClassAd], list[str]]:
        """The jobs' ads, and warnings. No daemon is asked."""
        done = self._try("-dry-run:full", "-", *_EVERY_JOB)
        ads = ads_in(_PROGRESS.sub("", done.out), "condor_submit")
        for ad in ads:
            if problem := impossible_date(ad):
                raise BadSubmitFile(f"{self.action.file}: {problem}")
        return ads, _warnings(done)

    def submit(self, schedd: Schedd) -> tuple[dict[int, int], list[str]]:
        """The number of jobs in each new cluster, and warnings."""
        if "crondayofmonth" in self._try("-dry-run", "-").out.lower():
            self.dry_run()
        # Leave out -terse, which hides the warning about a mistyped command.
        done = schedd.tools.change("condor_submit", *schedd.target(), *self._words(), seconds=LONG)
        if done.status and _NO_SCHEDD.search(done.err):
            raise failure("condor_submit", done)
        if done.status:
            raise Denied(error_text(done))
        clusters = {int(cluster): int(count) for count, cluster in _SUBMITTED.findall(done.out)}
        return clusters, _warnings(done)

    def _try(self, *options: str) -> Completed:
        done = self.runner.run(["condor_submit", *options, *self._words()], seconds=LONG)
        if done.status:
            problem = " ".join(done.err.split()) or error_text(done)
            raise BadSubmitFile(f"{self.action.file}: {problem}")
        return done

    def _words(self) -> list[str]:
        for name, value in self.action.macros.items():
            if not _MACRO_NAME.fullmatch(name) or re.search(r"[\0\r\n]", value):
                raise BadSubmitFile(f"{name!r} must be a plain name, with a value of one line")
        path = str(self.action.file)
        return [*self.action.assignments(), "-file", f"./{path}" if path.startswith("-") else path]


def _warnings(done: Completed) -> list[str]:
    pieces = re.split(r"^\s*warning:", _HINT.sub("", done.err), flags=re.IGNORECASE | re.MULTILINE)
    return [" ".join(piece.split()) for piece in pieces if piece.strip()]
