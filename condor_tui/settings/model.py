"""The user's settings.toml: profiles, and the looks and filters that all pools share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from condor_tui.common.paths import settings_path
from condor_tui.settings.source_spec import Options, Source, SshSource, options_of
from scheduler_core.pools import BadRequest

_NamedTexts = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True, kw_only=True)
class Preferences:
    theme: str | None = None
    #: Whether the console records the pool while it is open. It does unless this is False.
    record: bool | None = None
    #: By pane, in lower case: its columns' titles, its user-defined expressions by title, and its
    #: filters by name.
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    expressions: _NamedTexts = field(default_factory=dict)
    filters: _NamedTexts = field(default_factory=dict)

    def over(self, shared: "Preferences") -> "Preferences":
        return Preferences(
            theme=self.theme or shared.theme,
            record=shared.record if self.record is None else self.record,
            columns={**shared.columns, **self.columns},
            expressions=_merged(shared.expressions, self.expressions),
            filters=_merged(shared.filters, self.filters),
        )


def _merged(shared: _NamedTexts, own: _NamedTexts) -> _NamedTexts:
    return {pane: {**shared.get(pane, {}), **own.get(pane, {})} for pane in {*shared, *own}}


def column_title(text: str) -> str:
    return " ".join(text.split()).upper()


@dataclass(frozen=True, kw_only=True)
class Profile:
    #: The profile's name, or empty for a pool that has not been saved.
    name: str = ""
    source: Source
    #: The source as it is saved, with its paths as the user wrote them.
    options: Options
    read_only: bool = False
    production: bool = False
    syslog: bool = False
    preferences: Preferences = field(default_factory=Preferences)

    @classmethod
    def unsaved(cls, source: Source) -> "Profile":
        return cls(source=source, options=options_of(source))


@dataclass(frozen=True, kw_only=True)
class Settings:
    default: str | None = None
    #: By name, in lower case.
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    preferences: Preferences = field(default_factory=Preferences)
    #: Key bindings by the action's name, as the user spells them. The TUI checks both.
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def profile(self, name: str) -> Profile:
        if name.lower() not in self.profiles:
            names = ", ".join(each.name for each in self.profiles.values())
            known = f"there are {names}" if names else "save one with `condor-tui profile save`"
            raise BadRequest(f"there is no profile {name!r} in {settings_path()}; {known}")
        return self.profiles[name.lower()]

    def is_default(self, name: str) -> bool:
        return bool(name) and name.lower() == (self.default or "").lower()

    def is_production(self, profile: Profile) -> bool:
        """Whether the pool is marked as production, even if it was named without its profile."""
        marked = [_place(each.source) for each in self.profiles.values() if each.production]
        return profile.production or _place(profile.source) in marked

    def marks(self, profile: Profile) -> list[str]:
        marks = {
            "PRODUCTION": self.is_production(profile),
            "read-only": profile.read_only,
            "default": self.is_default(profile.name),
        }
        return [mark for mark, is_set in marks.items() if is_set]

    def with_profile(self, profile: Profile) -> "Settings":
        if not profile.name.strip() or not profile.name.isprintable():
            raise BadRequest(f"{profile.name!r} will not do as the name of a profile")
        return replace(self, profiles={**self.profiles, profile.name.lower(): profile})

    def without(self, name: str) -> "Settings":
        gone = self.profile(name)
        kept = {key: each for key, each in self.profiles.items() if each is not gone}
        return replace(self, profiles=kept, default=None if self.is_default(name) else self.default)

    def preferences_of(self, name: str) -> Preferences:
        own = self.profiles.get(name.lower())
        return own.preferences.over(self.preferences) if own else self.preferences

    def preferring(self, name: str, change: Callable[[Preferences], Preferences]) -> "Settings":
        """Change the named profile's preferences, or the shared ones if it does not exist."""
        if own := self.profiles.get(name.lower()):
            return self.with_profile(replace(own, preferences=change(own.preferences)))
        return replace(self, preferences=change(self.preferences))


def _place(source: Source) -> Options:
    """The options that identify a pool, without those that only say how to log in."""
    if isinstance(source, SshSource):
        host = source.ssh.rpartition("@")[2].lower()
        source = replace(source, ssh=host, ssh_config=None, system_ssh=False)
    return options_of(source)
