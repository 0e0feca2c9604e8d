"""A run of a command: its arguments, and its pool, opened when it is first needed."""

import os
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

from condor_tui.cli.output.progress import show_reading
from condor_tui.cli.output.streams import print_note, print_warnings
from condor_tui.common.parse_input import parse_typed
from condor_tui.common.paths import settings_path
from condor_tui.settings.model import Profile
from condor_tui.settings.source_spec import Source, SshSource, source_from
from condor_tui.sources.open import default_source, open_pool
from condor_tui.tui.runtime.interpreter_tuning import collector_paused
from scheduler_core.classad import Expr
from scheduler_core.model import JobRef
from scheduler_core.operations.lookup import job_ref
from scheduler_core.pools import BadRequest, Pool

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

    @cached_property
    def pool(self) -> Pool:
        if self.source is None:
            raise BadRequest(
                "there is no pool here: HTCondor is not set up, and you have no embedded pool; "
                "name one with --snapshot, --condor, --ssh, --state or --demo"
            )
        ask = None
        if isinstance(self.source, SshSource):
            from condor_tui.cli.ssh_prompts import terminal_asker

            ask = terminal_asker()
        pool = open_pool(
            self.source,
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


def assignments(settings: Iterable[str]) -> Iterable[tuple[str, str]]:
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals or not name.strip():
            raise BadRequest(f"expected NAME=VALUE, but found {setting!r}")
        yield name.strip(), value.strip()
