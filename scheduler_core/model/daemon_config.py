"""All the settings of one daemon, and how two daemons differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, slots=True, kw_only=True)
class DaemonSetting:
    knob: str
    #: With its macros expanded, and as it was written.
    value: str
    raw: str
    #: The file and line that set it, or such as "<Default>". Empty if that is not known.
    source: str = ""
    #: HTCondor's own value, unexpanded, if it has one.
    default: str | None = None

    @property
    def is_changed(self) -> bool:
        return self.source not in ("<Default>", "<Detected>")

    @property
    def text(self) -> str:
        """What a search looks in."""
        return f"{self.knob} {self.value} {self.raw} {self.source}".lower()


class DaemonConfig(NamedTuple):
    #: The kind and the name, as in KnobValue.
    daemon: str
    name: str
    #: The changed ones first.
    settings: Sequence[DaemonSetting]
    #: What is missing, if these are not all.
    gap: str = ""


class SettingPair(NamedTuple):
    """A knob on two daemons. It is None where it is not defined."""

    knob: str
    one: DaemonSetting | None
    other: DaemonSetting | None

    @property
    def is_changed(self) -> bool:
        return any(each.is_changed for each in (self.one, self.other) if each)

    @property
    def text(self) -> str:
        return " ".join(each.text for each in (self.one, self.other) if each)


def differences(one: DaemonConfig, other: DaemonConfig) -> list[SettingPair]:
    """The knobs whose expanded values differ, those that either side changed first."""
    ours, theirs = ({each.knob.upper(): each for each in side.settings} for side in (one, other))
    pairs = [
        SettingPair(setting.knob, ours.get(key), theirs.get(key))
        for key, setting in (theirs | ours).items()
        if key not in ours or key not in theirs or ours[key].value != theirs[key].value
    ]
    return sorted(pairs, key=lambda pair: (not pair.is_changed, pair.knob.upper()))
