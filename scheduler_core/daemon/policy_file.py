"""The daemon's pool.toml: reading it again, and replacing it on request."""

import os
from pathlib import Path

from scheduler_core.files.pool_config import PoolConfig
from scheduler_core.files.pool_config_file import (
    PoolConfigError,
    load_pool_config,
    parse_pool_config,
)
from scheduler_core.files.toml_file import read_toml_text, save_toml_text

DEFAULT_NAME = "pool.toml"


class PolicyFile:
    """Its methods raise PoolConfigError."""

    def __init__(self, path: Path, *, is_optional: bool) -> None:
        self.path, self._is_optional = path, is_optional

    def load(self) -> PoolConfig:
        if self._is_optional and not self.path.exists():
            return PoolConfig()
        return self._checked(load_pool_config(self.path))

    def text(self) -> str:
        return read_toml_text(self.path) if self.path.exists() else ""

    def parse(self, text: str) -> PoolConfig:
        return self._checked(parse_pool_config(text, str(self.path), self.path.parent))

    def save(self, text: str) -> None:
        try:
            if not self.path.exists():
                self.path.touch(0o600)
            save_toml_text(self.path, text)
        except OSError as error:
            raise PoolConfigError(f"cannot save {self.path}: {error.strerror}") from None

    def _checked(self, config: PoolConfig) -> PoolConfig:
        if config.shared and os.getuid() != 0:
            raise PoolConfigError(f"{self.path}: pool.shared needs a daemon that is run by root")
        return config
