"""A job's arguments, environment and file lists, in HTCondor's two syntaxes.

The new syntax is known by the double quotes round it. Inside them, single quotes keep a word
together, and either quote is doubled to stand for itself. Bad text raises ValueError.
"""

import re
from collections.abc import Iterable

from scheduler_core.classad import ClassAd
from scheduler_core.classad.arguments import split_arguments
from scheduler_core.files.macros.lines import excerpt

_DOUBLE_QUOTED = re.compile(r'"((?>(?:[^"]|"")*))"')
_REMAP = re.compile(r"((?>(?:\\.|[^=;])+))=((?>(?:\\.|[^;])*))")


def job_arguments(ad: ClassAd) -> list[str]:
    if "Arguments" in ad:
        return split_arguments(ad.string("Arguments"))
    return split_arguments(ad.string("Args"), quoting=False)


def job_environment(ad: ClassAd) -> dict[str, str]:
    if "Environment" in ad:
        return _variables(split_arguments(ad.string("Environment")))
    return _old_variables(ad.string("Env"))


def remap_table(text: str) -> dict[str, str]:
    """Where output files go, by their name in the scratch folder."""
    return {_unescaped(name): _unescaped(target) for name, target in _REMAP.findall(text)}


def transfer_plugins(text: str) -> dict[str, str]:
    """The path of each scheme's plug-in, from text such as "s3,gs = cloud.py; box = box.py"."""
    plugins: dict[str, str] = {}
    for entry in filter(str.strip, text.split(";")):
        schemes, _, path = entry.partition("=")
        if not (file_list(schemes) and path.strip()):
            raise ValueError(f"{excerpt(entry.strip())} is not SCHEME = PROGRAM")
        plugins |= dict.fromkeys(file_list(schemes.lower()), path.strip())
    return plugins


def _unescaped(text: str) -> str:
    return re.sub(r"\\([;=\\])", r"\1", text.strip())


def file_list(text: str) -> list[str]:
    return [name for part in text.split(",") if (name := part.strip())]


def is_new_syntax(text: str) -> bool:
    return text.startswith('"')


def read_arguments(text: str) -> list[str]:
    """The words of `arguments`, as a submit file has it."""
    if is_new_syntax(text):
        return split_arguments(_inside_double_quotes(text))
    if '"' in text.replace('\\"', ""):
        raise ValueError(
            "to keep words together, put double quotes round the whole line and single quotes "
            'round the words; for a double quote itself, write \\"'
        )
    return split_arguments(text.replace('\\"', '"'), quoting=False)


def read_environment(text: str) -> dict[str, str]:
    if is_new_syntax(text):
        return _variables(split_arguments(_inside_double_quotes(text)))
    return _old_variables(text)


def _inside_double_quotes(text: str) -> str:
    match = _DOUBLE_QUOTED.fullmatch(text)
    if match is None:
        raise ValueError('the double quotes must go round all of it; inside, write "" for one')
    return match[1].replace('""', '"')


def _old_variables(text: str) -> dict[str, str]:
    return _variables(entry.lstrip() for entry in re.split("[;\n]", text) if entry.strip())


def _variables(entries: Iterable[str]) -> dict[str, str]:
    variables = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not name or not equals:
            raise ValueError(f"{excerpt(entry)} is not NAME=VALUE")
        variables[name] = value
    return variables
