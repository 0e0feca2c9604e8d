"""The daemon's pool.toml: reading it again, and replacing it on request."""

import asyncio
import os
from pathlib import Path

from scheduler_core.files.pool_toml.file import parse_pool_config
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.files.toml.file import read_toml_text, save_toml_text


class PolicyFile:
    """The pool.toml that a daemon follows. Its methods raise TomlFileError."""

    def __init__(self, state_dir: Path, named: Path | None, last_named: str) -> None:
        default = state_dir / "pool.toml"
        # Without `--config`, keep the last one: a default could widen access.
        self.path = named.absolute() if named else Path(last_named or default)
        self.is_default = self.path == default
        self._is_optional = self.is_default and named is None
        #: Held during a reload or an edit, so that the file and the running policy agree.
        self.lock = asyncio.Lock()

    def load(self) -> PoolConfig:
        """Read the policy when the daemon starts."""
        return self.parse(self.text() if self._is_optional else read_toml_text(self.path))

    def text_to_follow(self, running: PoolConfig) -> str:
        """The text for a reload or an edit. A missing or empty file may not drop the policy."""
        if running == self.parse("") and (self._is_optional or self.path.exists()):
            return self.text()
        text = read_toml_text(self.path)
        if all(line.lstrip().startswith("#") for line in text.splitlines() if line.strip()):
            raise TomlFileError(
                f"{self.path} is empty, as in the middle of a save; to return to the defaults,"
                " write `version = 1` in it"
            )
        return text

    def text(self) -> str:
        return read_toml_text(self.path) if self.path.exists() else ""

    def parse(self, text: str) -> PoolConfig:
        config = parse_pool_config(text, str(self.path), self.path.parent)
        if config.shared and os.getuid() != 0:
            raise TomlFileError(f"{self.path}: pool.shared needs a daemon that is run by root")
        return config

    def save(self, text: str) -> None:
        try:
            if not self.path.exists():
                self.path.touch(0o600)
            save_toml_text(self.path, text)
        except OSError as error:
            raise TomlFileError(f"cannot save {self.path}: {error.strerror}") from None
