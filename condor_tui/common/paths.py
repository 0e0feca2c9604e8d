"""Where the user's settings and state are kept, by the XDG rules."""

import os
from pathlib import Path


def _folder(variable: str, default: str) -> Path:
    base = os.environ.get(variable, "")
    return (Path(base) if os.path.isabs(base) else Path.home() / default) / "condor-tui"


def config_folder() -> Path:
    return _folder("XDG_CONFIG_HOME", ".config")


def state_folder() -> Path:
    return _folder("XDG_STATE_HOME", ".local/state")


def settings_path() -> Path:
    return config_folder() / "settings.toml"


def default_state_dir() -> Path:
    return state_folder() / "pool"
