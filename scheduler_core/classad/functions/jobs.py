"""Builtins for a job's arguments and environment, and those that need a site's configuration."""

from scheduler_core.classad.arguments import join_arguments, split_arguments
from scheduler_core.classad.evaluation.runtime import Datum, LazyList, Scope
from scheduler_core.classad.functions.registry import ANY_NUMBER, builtin, wrong_type
from scheduler_core.classad.values import ERROR, UNDEFINED, to_bytes


def _is_version(value: Datum) -> bool:
    return type(value) is int and value in (1, 2)


@builtin("argsToList", 1, 2, cuts_text=True)
def _args_to_list(scope: Scope, text: Datum, version: Datum = 2) -> Datum:
    if not isinstance(text, str) or not _is_version(version):
        return ERROR
    try:
        return LazyList.of(split_arguments(text, quoting=version == 2), scope)
    except ValueError:
        return ERROR


@builtin("listToArgs", 1, 2)
def _list_to_args(scope: Scope, items: Datum, version: Datum = 2) -> Datum:
    if not isinstance(items, LazyList) or not _is_version(version):
        return ERROR
    words = [item for item in items.values(scope) if isinstance(item, str)]
    if len(words) < len(items.items):
        return ERROR
    scope.run.spend_on_pieces(sum(map(len, words)))
    if version == 2:
        return join_arguments(words)
    return ERROR if any(set(word) & set(" \t\r\n") for word in words) else " ".join(words).lstrip()


def _environment(settings: list[str]) -> Datum:
    variables = {}
    for setting in settings:
        name, equals, _ = setting.partition("=")
        if not name or not (equals or "$$" in name):
            return ERROR
        variables[to_bytes(name)] = setting
    return join_arguments([variables[name] for name in sorted(variables)])


@builtin("envV1ToV2", 1, cuts_text=True)
def _env_v1_to_v2(_scope: Scope, text: Datum) -> Datum:
    if not isinstance(text, str):
        return wrong_type(text)
    # The first character may choose another delimiter than the semicolon.
    delimiter = text[0] if text and text[0] in "!#$%&*+,-/:;<>?@^`|~\x1f" else ";"
    settings = text.replace("\n", delimiter).split(delimiter)
    return _environment([setting.lstrip(" \t\r") for setting in settings if setting.strip(" \t\r")])


@builtin("mergeEnvironment", 0, ANY_NUMBER, cuts_text=True)
def _merge_environment(_scope: Scope, *values: Datum) -> Datum:
    texts = [value for value in values if isinstance(value, str)]
    if len(texts) < sum(value is not UNDEFINED for value in values):
        return ERROR
    try:
        return _environment([setting for text in texts for setting in split_arguments(text)])
    except ValueError:
        return ERROR


@builtin("userHome", 1, 2)
def _user_home(_scope: Scope, user: Datum, default: Datum = "") -> Datum:
    """Answers as a default pool does, where CLASSAD_ENABLE_USER_HOME is off."""
    if isinstance(default, str) and default:
        return default
    return UNDEFINED if isinstance(user, str) or user is UNDEFINED else ERROR


@builtin("userMap", 2, 4)
def _user_map(
    _scope: Scope, name: Datum, user: Datum, _preferred: Datum = "", default: Datum = UNDEFINED
) -> Datum:
    """Answers as a pool with no maps does: a daemon's map files are not in its ads."""
    return ERROR if name is ERROR or user is ERROR else default
