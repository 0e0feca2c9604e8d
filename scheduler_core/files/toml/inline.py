"""A value as TOML. It is apart from `edit`, so that only an edit waits for tomlkit."""

from typing import Any

import tomli_w


def inline_toml(value: Any) -> str:
    """Spell a value on one line. tomlkit would use escapes of TOML 1.1, which tomllib refuses."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inline_toml, value))}]"
    if isinstance(value, dict):
        pairs = (
            tomli_w.dumps({key: 0}).removesuffix("0\n") + inline_toml(item)
            for key, item in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, str) and '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").rstrip("\n")
