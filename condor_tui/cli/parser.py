"""From the words of the command line to its arguments."""

import argparse
import re
from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from condor_tui.cli.command_table import COMMANDS
from condor_tui.common.safe_text import escape_controls

_DESCRIPTION = "A terminal console for HTCondor pools. With no command, it opens the TUI."
_EXAMPLES = """examples:
  condor-tui --demo                   try it on a throw-away pool
  condor-tui --condor --read-only     watch this machine's HTCondor pool
  condor-tui --ssh admin@head         manage the pool of a head node from here
  condor-tui why 1234.0               say why a job is stuck
  condor-tui queue --help             a command's own options and examples

exit status: 0 done, 1 failed or refused, 2 bad usage or input,
             3 the pool cannot be reached"""
#: How few characters of each flag HTCondor's tools accept, where we have the same thing.
_SHORTEST = {
    "-allusers": 3, "-attributes": 3, "-autoformat": 6, "-constraint": 2, "-hold": 3, "-idle": 4,
    "-json": 3, "-limit": 4, "-long": 2, "-name": 2, "-nobatch": 4, "-pool": 2, "-run": 2,
}  # fmt: skip
#: Commands whose arguments are expressions, in which `-n` is minus n.
_TAKE_EXPRESSIONS = ("eval", "edit")
#: The options that decide which pool and which jobs a command reaches.
_SELECTORS = (
    "snapshot", "pool", "schedd", "ssh", "ssh_config", "state", "sample", "profile", "constraint",
    "recording", "as_of",
)  # fmt: skip
#: The commands to suggest for the names of HTCondor's tools.
_ALIASES = {"q": "queue", "status": "slots", "qedit": "edit", "userprio": "users", "remove": "rm"}
_NOT_AN_OPTION = "\0"


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            add_help=False,
            **settings,
        )
        self.add_argument("--help", "-help", "-h", action="help", help="show this help")

    @property
    def options(self) -> Mapping[str, Action]:
        return self._option_string_actions

    @property
    def positionals(self) -> list[Action]:
        return self._get_positional_actions()

    def error(self, message: str) -> NoReturn:
        """Exit with the message alone: the usage would bury the message."""
        problem = escape_controls(message.replace(repr(_NOT_AN_OPTION)[:-1], "'"))
        self.exit(2, f"{self.prog}: {problem}\nSee `{self.prog} --help`.\n")


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"condor-tui {version('condor-tui')}")
        parser.exit()


def _add_source_options(parser: ArgumentParser, *, has_defaults: bool) -> None:
    """A command's parser has no defaults, which would undo the options before the command."""
    default = None if has_defaults else SUPPRESS
    add = parser.add_argument_group("which pool", argument_default=default).add_argument
    add("--snapshot", metavar="DIR", type=Path, help="a dump, with jobs.ads and slots.ads")
    add("--recording", metavar="DIR", type=Path, help="a recording, at its newest moment")
    add("--condor", action="store_true", help="live HTCondor, through the tools on PATH")
    add("--pool", "-pool", metavar="HOST", help="with --condor or --ssh: this collector")
    add("--schedd", "-name", metavar="NAME", help="with --condor or --ssh: this schedd only")
    add("--ssh", metavar="[USER@]HOST[:PORT]", help="the HTCondor, or the --state DIR, on HOST")
    add("--ssh-config", metavar="FILE", type=Path, help="with --ssh: in place of ~/.ssh/config")
    add("--system-ssh", action="store_true", help="with --ssh: use OpenSSH, as for Kerberos")
    add("--state", metavar="DIR", type=Path, help="the embedded scheduler with its state in DIR")
    add("--demo", action="store_true", help="a throw-away pool with example jobs")
    add("--sample", metavar="NAME", help="another throw-away pool from sample_pools/")
    add("--profile", metavar="NAME", help="a saved source; see the profile command")
    add("--as-of", metavar="TIME", help="the pool as it was recorded: 90m, 03:00, 2026-01-31T18:00")
    add("--read-only", action="store_true", help="refuse every change")
    add("--syslog", action="store_true", help="also record each change in the pool's syslog")


def _program() -> _Parser:
    usage = "%(prog)s [POOL] [--theme NAME | --daemon | COMMAND ...]"
    parser = _Parser(prog="condor-tui", usage=usage, description=_DESCRIPTION, epilog=_EXAMPLES)
    add = parser.add_argument
    add("--version", "-version", action=_Version, nargs=0, help="print the version")
    add("--theme", metavar="NAME", help="the TUI's colours")
    add("--daemon", action="store_true", help="run the embedded scheduler, or a pool's watchdog")
    add("--config", type=Path, metavar="FILE", help="with --daemon: pool.toml, or watchdog.toml")
    _add_source_options(parser, has_defaults=True)
    return parser


def _add_commands(program: _Parser, names: Collection[str]) -> Mapping[str, _Parser]:
    parsers = program.add_subparsers(
        title="commands", metavar="COMMAND", dest="command", prog=program.prog
    )
    for name in names:
        command = COMMANDS[name]
        examples = "".join(f"\n  condor-tui {example}" for example in command.examples)
        parser = parsers.add_parser(
            name, help=command.summary, description=command.summary, epilog=f"examples:{examples}"
        )
        for add_options in command.options:
            add_options(parser)
        parser.usage = "%(prog)s [POOL] [OPTIONS]"
        for action in parser.positionals:
            shape = {"?": " [{}]", "*": " [{}...]", "+": " {}..."}.get(str(action.nargs), " {}")
            parser.usage += shape.format(action.metavar or "|".join(action.choices or ()))
        _add_source_options(parser, has_defaults=False)
    return parsers.choices


def build_parser() -> ArgumentParser:
    """The whole grammar."""
    program = _program()
    _add_commands(program, COMMANDS)
    return program


def parse_arguments(words: Sequence[str]) -> Namespace:
    """Parse the words. The result's `command` is the command's name, or None."""
    program = _program()
    at = _command_position(words, program)
    name = words[at] if at < len(words) else ""
    if name and name not in COMMANDS:
        program.error(_no_such_command(name))
    # Building every command's parser would be a tenth of the start-up time.
    parsers = _add_commands(program, [name] if name else COMMANDS)
    parser = parsers.get(name, program)
    spelled = [
        *_respelled(words[: at + 1], program.options, may_shorten=True),
        *_respelled(words[at + 1 :], parser.options, may_shorten=name not in _TAKE_EXPRESSIONS),
    ]
    _check_selectors(parser, spelled)
    args, extra = program.parse_known_args(spelled)
    _take_leftovers(parser, args, extra)
    return Namespace(**{key: _unescaped(value) for key, value in vars(args).items()})


def _command_position(words: Sequence[str], program: _Parser) -> int:
    """The command's index; past the end if there is none, or if the general help comes first."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        flag, equals, _ = words[at].partition("=")
        option = program.options.get(_in_full(flag, program.options))
        if option is None:
            program.error(f"unrecognized arguments: {flag}; a command's own options go after it")
        if option.dest == "help":
            return len(words)
        at += 2 if option.nargs is None and not equals else 1
    return at


def _no_such_command(name: str) -> str:
    from difflib import get_close_matches

    plain = name.lower().removeprefix("condor_")
    guesses = get_close_matches(_ALIASES.get(plain, plain), COMMANDS, n=1)
    return f"there is no command {name!r}" + "".join(f"; did you mean {it}?" for it in guesses)


def _in_full(word: str, options: Collection[str]) -> str:
    if word in options:
        return word
    flags = (flag for flag, shortest in _SHORTEST.items() if len(word) >= shortest)
    return next((flag for flag in flags if flag in options and flag.startswith(word)), word)


def _respelled(
    words: Sequence[str], options: Mapping[str, Action], *, may_shorten: bool
) -> Iterator[str]:
    """Respell the words for argparse, which would take a value such as `-x+1` for an option."""
    for at, word in enumerate(words):
        if word == "--":
            yield from words[at:]
            return
        flag, colon, modifiers = word.partition(":")
        flag = _in_full(flag, options) if may_shorten else flag
        option = options.get(flag)
        if option and option.dest == "autoformat":
            yield from (flag, f":{modifiers}")
        elif option and not colon:
            # Keep a flag even where a value is due: a shell's unset variable left that out.
            yield flag
        else:
            is_dashed = re.match(r"-(?!-|[0-9]*$)", word)
            yield _NOT_AN_OPTION + word if is_dashed else word


def _check_selectors(parser: _Parser, words: Sequence[str]) -> None:
    """Refuse a selector that is empty or given twice, either of which could widen an action."""
    given: dict[str, str] = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word == "--":
            return
        flag, equals, attached = word.partition("=")
        option = parser.options.get(flag)
        if option is None or option.dest not in _SELECTORS:
            continue
        name, value = option.option_strings[0], attached if equals else _unescaped(following)
        if not value.strip() or (not equals and following in parser.options):
            parser.error(f"{name} is empty")
        if given.setdefault(name, value) != value:
            hint = "; join the two with && or ||" if name == "--constraint" else ""
            parser.error(f"{name} is given twice{hint}")


def _take_leftovers(parser: _Parser, args: Namespace, extra: list[str]) -> None:
    """Add the positionals that follow an option, which argparse leaves over."""
    unknown = [word for word in extra if word.startswith("-") and word != "--"]
    left = [word for word in extra if not word.startswith("-")]
    listed = [word for group in vars(args).get("autoformat") or () for word in group]
    for last in parser.positionals[-1:]:
        if last.nargs in ("*", "+"):
            setattr(args, last.dest, [*getattr(args, last.dest), *left])
            listed, left = listed + getattr(args, last.dest), []
        elif left and getattr(args, last.dest) is None:
            setattr(args, last.dest, left.pop(0))
    unknown += [*left, *(word for word in listed if word.startswith(_NOT_AN_OPTION))]
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(map(_unescaped, unknown))}")


def _unescaped(value: Any) -> Any:
    if isinstance(value, list):
        return [_unescaped(item) for item in value]
    if isinstance(value, Path):
        return Path(str(value).removeprefix(_NOT_AN_OPTION))
    return value.removeprefix(_NOT_AN_OPTION) if isinstance(value, str) else value
