"""Reading and saving any of our TOML files: pool.toml, watchdog.toml, settings and themes."""

import re
import shutil
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.support.atomic_write import replace_file
from scheduler_core.support.regular_file import regular_only

MAX_FILE_SIZE = 4 * 1024**2
# tomllib's time and memory grow with the square of a key's parts.
_KEY_OF_100_PARTS = re.compile(
    r"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){100}"""
)


def read_toml_text(path: Path) -> str:
    try:
        with open(path, encoding="utf-8-sig", opener=partial(regular_only, or_device=True)) as file:
            text = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise TomlFileError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text, but perhaps UTF-16 or Latin-1; save it as UTF-8"
        raise TomlFileError(f"{path}: {problem}") from None
    if len(text) > MAX_FILE_SIZE:
        raise TomlFileError(f"{path}: it is longer than {MAX_FILE_SIZE:,} characters")
    return text


def toml_document(text: str, source: str) -> dict[str, Any]:
    if found := _KEY_OF_100_PARTS.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise TomlFileError(f"{source}: a key has over 100 dotted parts (at line {line})")
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise TomlFileError(f"{source}: {error}") from None
    except (RecursionError, ValueError):
        raise TomlFileError(f"{source}: a value is too long, or nests too deeply") from None


def save_toml_text(path: Path, text: str) -> None:
    """Replace the file in one step, keeping the old one as NAME.previous. Raises OSError."""
    path = path.resolve()
    if path.exists():
        with open(path, "rb", opener=regular_only) as old:
            text = saved_like(old.read().decode(errors="replace"), text)
        shutil.copy2(path, path.with_name(f"{path.name}.previous"))
    replace_file(path, text)


def saved_like(old: str, text: str) -> str:
    """`text` with the BOM and the CRLF line ends of `old`, which reading drops."""
    if old.partition("\n")[0].endswith("\r"):
        text = re.sub(r"\r?\n", "\r\n", text)
    return "\ufeff" + text.removeprefix("\ufeff") if old.startswith("\ufeff") else text
