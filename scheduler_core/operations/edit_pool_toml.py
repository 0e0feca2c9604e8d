"""An edit of pool.toml: checked first, and applied only to the text it was for."""

from collections.abc import Mapping
from dataclasses import dataclass

from scheduler_core.files.pool_toml.dotted_keys import KeyChange, differences, typed_value
from scheduler_core.files.pool_toml.file import edited_pool_config, parse_pool_config
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.model import Outcome, Result
from scheduler_core.pools.pool import BadRequest, PolicyText, Pool


@dataclass(frozen=True)
class PolicyDraft:
    saved: PolicyText
    text: str
    old: PoolConfig
    new: PoolConfig
    differences: list[KeyChange]

    def apply(self, pool: Pool) -> list[Result]:
        pool.replace_policy(self.text, replacing=self.saved.text)
        return [Result(each.key, Outcome.DONE) for each in self.differences]


def draft_policy(pool: Pool, typed: Mapping[str, str]) -> PolicyDraft:
    """Check an edit without making it. `machine.*.KEY` is for every machine. Raises PoolError."""
    saved = pool.read_policy()
    folder = saved.path.parent
    try:
        old = parse_pool_config(saved.text, str(saved.path), folder)
    except TomlFileError as error:
        raise BadRequest(f"mend the saved file first; the running policy stays: {error}") from None
    changes: dict[str, object] = {}
    try:
        for key, value_text in typed.items():
            kind, dot, rest = key.partition(".")
            key, value = kind.lower() + dot + rest, typed_value(key, value_text)
            if key.startswith("machine.*."):
                changes |= _on_every_machine(pool, old, key.removeprefix("machine.*."), value)
            else:
                changes[key] = value
        text = edited_pool_config(saved.text, changes, folder)
        new = parse_pool_config(text, folder=folder)
    except TomlFileError as error:
        raise BadRequest(str(error).removeprefix("pool.toml: ")) from None
    return PolicyDraft(saved, text, old, new, differences(saved.text, text))


def _on_every_machine(pool: Pool, config: PoolConfig, key: str, value: object) -> dict[str, object]:
    if config.machines or value is None:
        return {f"machine.{name}.{key}": value for name in config.machines}
    # When pool.toml lists no machine, the host is the one machine, and must keep its name.
    return {f"machine.{each.name}": {key: value} for each in pool.slots().machines}
