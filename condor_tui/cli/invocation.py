"""A run of a command: its arguments, and its pool, opened when it is first needed."""

import math
import os
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from condor_tui.cli.output.progress import show_reading
from condor_tui.cli.output.streams import print_note, print_warnings
from condor_tui.common.parse_input import parse_typed
from condor_tui.common.paths import settings_path
from condor_tui.settings.model import Profile
from condor_tui.settings.source_spec import (
    DumpSource,
    RecordingSource,
    SampleSource,
    Source,
    SshSource,
    source_from,
)
from condor_tui.sources.open import default_source, open_pool
from condor_tui.tui.runtime.interpreter_tuning import collector_paused
from scheduler_core.classad import Expr
from scheduler_core.model import JobRef
from scheduler_core.operations.lookup import job_ref
from scheduler_core.pools import BadRequest, Pool

if TYPE_CHECKING:
    from condor_tui.sources.look_ahead import LookAhead
    from scheduler_core.recording.reader import Recording

_MAY_PRINT_WHOLE_SLOTS = ("slots", "snapshot")


class Invocation:
    def __init__(self, args: Namespace, cleanup: ExitStack) -> None:
        self.args = args
        self._cleanup = cleanup

    @cached_property
    def named_profile(self) -> Profile | None:
        """The pool that the command line names. The settings are read only for --profile."""
        source = source_from(vars(self.args))
        if self.args.profile is None:
            return Profile.unsaved(source) if source else None
        if source:
            raise BadRequest("name one pool only: --profile has a source of its own")
        from condor_tui.settings.file import load_settings

        return load_settings().profile(self.args.profile)

    @cached_property
    def profile(self) -> Profile | None:
        if self.named_profile:
            return self.named_profile
        if os.path.lexists(settings_path()):
            from condor_tui.settings.file import load_settings

            if (settings := load_settings()).default:
                return settings.profile(settings.default)
        source = default_source()
        return Profile.unsaved(source) if source else None

    @property
    def named_source(self) -> Source | None:
        return self.named_profile.source if self.named_profile else None

    @cached_property
    def source(self) -> Source | None:
        return self.profile.source if self.profile else None

    @property
    def is_read_only(self) -> bool:
        return bool(self.args.read_only or (self.profile and self.profile.read_only))

    @property
    def wants_syslog(self) -> bool:
        return bool(self.args.syslog or (self.profile and self.profile.syslog))

    @property
    def is_past(self) -> bool:
        return self.args.as_of is not None or isinstance(self.source, RecordingSource)

    @cached_property
    def pool(self) -> Pool:
        if not self.is_past:
            return self._present_pool
        from scheduler_core.recording.moment import local_time
        from scheduler_core.recording.pool import RecordedPool

        self._cleanup.enter_context(collector_paused())
        asked = None if self.args.as_of is None else _parse_time(self.args.as_of, self._present)
        pool = RecordedPool(self.recording, asked, lazily=True)
        print_note(f"As of {local_time(pool.moment.time)}, from the recording of {pool.info.name}.")
        return pool

    @property
    def _needed_source(self) -> Source:
        if self.source is None:
            raise BadRequest(
                "there is no pool here: HTCondor is not set up, and you have no embedded pool; "
                "name one with --snapshot, --condor, --ssh, --state or --demo"
            )
        return self.source

    @property
    def sample(self) -> Pool | None:
        """A sample has its clock and its recording only while it is open."""
        return self._present_pool if isinstance(self.source, SampleSource) else None

    @property
    def recording_folder(self) -> Path:
        from condor_tui.sources.recordings import recording_folder

        if folder := recording_folder(self._needed_source, self.sample):
            return folder
        raise BadRequest("a dump is of one moment; a live pool or --recording DIR has a past")

    @cached_property
    def recording(self) -> "Recording":
        from scheduler_core.recording.reader import Recording

        return self._cleanup.enter_context(closing(Recording(self.recording_folder)))

    @cached_property
    def look_ahead(self) -> "LookAhead":
        from condor_tui.sources.look_ahead import LookAhead
        from condor_tui.sources.recordings import recording_folder

        # A sample's past is made only on demand, and has nothing to do with its queue.
        has_folder = self.is_past or recording_folder(self._needed_source)
        return LookAhead(self.pool, self.recording if has_folder else None)

    @property
    def _present(self) -> float:
        return self.sample.snapshot().now if self.sample else time.time()

    @cached_property
    def now(self) -> float:
        """The time from which a TIME counts back."""
        if self.is_past:
            return self.pool.info.as_of or 0
        if isinstance(self.source, DumpSource):
            from scheduler_core.usage.report import pool_time

            return pool_time(self.pool)
        return self._present

    @property
    def period(self) -> tuple[float, float]:
        """From --since to --until, or else from the beginning of time to its end."""
        from condor_tui.common.times import parse_period

        if self.args.since is None and self.args.until is None and self.args.as_of is None:
            return 0, math.inf
        since, until = parse_period(self.args.since, self.args.until, self.now, self._present)
        return since, until if self.args.as_of is None else min(until, self.now)

    @cached_property
    def _present_pool(self) -> Pool:
        ask = None
        if isinstance(self.source, SshSource):
            from condor_tui.cli.ssh_prompts import terminal_asker

            ask = terminal_asker()
        pool = open_pool(
            self._needed_source,
            read_only=self.is_read_only,
            ask=ask,
            syslog=self.wants_syslog,
            progress=show_reading,
            lazily=self.args.command not in _MAY_PRINT_WHOLE_SLOTS,
        )
        if pool.info.is_live:
            self._cleanup.enter_context(_reporting_audit_problems(pool))
        else:
            self._cleanup.enter_context(collector_paused())
        return self._cleanup.enter_context(pool)

    @property
    def constraint(self) -> Expr | None:
        return None if self.args.constraint is None else parse_typed(self.args.constraint)

    @property
    def refs(self) -> list[JobRef] | None:
        return [job_ref(text) for text in self.args.jobs] or None


def _parse_time(text: str, now: float) -> float:
    from condor_tui.common.times import parse_time

    return parse_time(text, now)


@contextmanager
def _reporting_audit_problems(pool: Pool) -> Iterator[None]:
    """Tell of a change that was interrupted, or that could not be recorded."""
    from scheduler_core.audit.pool import auditor_of

    auditor = auditor_of(pool)
    try:
        yield
    except KeyboardInterrupt:
        if auditor and auditor.last_change:
            print_note(
                "Interrupted: some or all of the change may have been made. "
                f"See `condor-tui audit {auditor.last_change}`."
            )
        raise
    finally:
        print_warnings(auditor.warnings if auditor else ())
