"""The expressions typed in the debugger, kept between runs. Loading and saving both block."""

import json
from contextlib import suppress

from condor_tui.common.paths import state_folder
from scheduler_core.support.safe_files import replace_file

FORMAT_VERSION = 1
_NAME = "expressions.json"
_MOST_KEPT = 100


def load_expressions() -> list[str]:
    """The saved expressions, oldest first. A file that cannot be used counts as empty."""
    with suppress(OSError, ValueError):
        return _read()
    return []


def save_expression(text: str) -> None:
    """Add to the file as it is now, for other consoles' sake. An unreadable file is left alone."""
    with suppress(OSError, ValueError):
        kept = [*(each for each in _read() if each != text), text][-_MOST_KEPT:]
        state_folder().mkdir(parents=True, exist_ok=True)
        document = {"version": FORMAT_VERSION, "expressions": kept}
        replace_file(state_folder() / _NAME, json.dumps(document, indent=1) + "\n")


def _read() -> list[str]:
    path = state_folder() / _NAME
    if not path.exists():
        return []
    match json.loads(path.read_bytes()):
        case {"version": version, "expressions": list(texts)} if version == FORMAT_VERSION:
            return [text for text in texts if isinstance(text, str)]
    raise ValueError("the file has another format")
