"""Which key does what now, for hints on the screen."""

from collections.abc import Mapping

#: The default key of each binding id, as hints spell it. Declaring a binding adds it.
USUAL_KEYS: dict[str, str] = {}
_rebound: dict[str, str] = {}


def use_keys(rebound: Mapping[str, str]) -> None:
    _rebound.clear()
    _rebound.update(rebound)


def key_for(binding_id: str) -> str:
    return _rebound.get(binding_id) or USUAL_KEYS.get(binding_id, binding_id)
