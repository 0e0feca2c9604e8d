"""The settings as one run of the TUI has them, and which pool it shows."""

from collections.abc import Callable

from condor_tui.settings.file import change_settings, load_settings
from condor_tui.settings.model import Preferences, Profile, Settings
from scheduler_core.pools import BadRequest


class SessionSettings:
    """The settings in use. `change` and `prefer` block on the file, and raise BadRequest."""

    def __init__(self) -> None:
        self.settings = Settings()
        #: Why the file did not load. A pool that was named outright does not need it.
        self.problem = ""
        self.profile: Profile | None = None
        #: The pools of this run that have no profile, so that there is a way back to them.
        self.unsaved: list[Profile] = []
        self.reload()

    def reload(self) -> None:
        try:
            self.settings, self.problem = load_settings(), ""
        except BadRequest as error:
            self.problem = str(error)

    def use(self, profile: Profile | None) -> None:
        self.profile = profile
        if profile and not profile.name and profile not in self.unsaved:
            self.unsaved.append(profile)

    @property
    def name(self) -> str:
        return self.profile.name if self.profile else ""

    @property
    def owner(self) -> str:
        """Whose preferences `prefer` changes, in words for the user."""
        return f"the profile {self.name}" if self.name else "all pools"

    @property
    def known_pools(self) -> list[Profile]:
        return [*self.settings.profiles.values(), *self.unsaved]

    @property
    def preferences(self) -> Preferences:
        return self.settings.preferences_of(self.name)

    @property
    def may_record(self) -> bool:
        """A file that does not load may be one that turns recording off."""
        return not self.problem and self.preferences.record is not False

    @property
    def is_production(self) -> bool:
        profile = self.settings.profiles.get(self.name.lower(), self.profile)
        return profile is not None and self.settings.is_production(profile)

    def is_open(self, pool: Profile) -> bool:
        return pool.name.lower() == self.name.lower() if pool.name else pool == self.profile

    def change(self, change: Callable[[Settings], Settings]) -> None:
        self.settings, self.problem = change_settings(change), ""

    def prefer(self, change: Callable[[Preferences], Preferences]) -> None:
        self.change(lambda settings: settings.preferring(self.name, change))
