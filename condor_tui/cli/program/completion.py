"""`completion SHELL`: a script made from the grammar, so that a Tab starts no Python."""

from argparse import ArgumentParser

import shtab

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus, write
from condor_tui.cli.parser import build_parser

_BY_METAVAR = {"FILE": shtab.FILE, "DIR": shtab.DIRECTORY}


def completion(run: Invocation) -> ExitStatus:
    parser = build_parser()
    _mark_paths(parser)
    write([shtab.complete(parser, run.args.shell), "\n"])
    return ExitStatus.DONE


def _mark_paths(parser: ArgumentParser) -> None:
    for action in parser._actions:
        if action.metavar in _BY_METAVAR:
            vars(action)["complete"] = _BY_METAVAR[str(action.metavar)]
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                _mark_paths(command)
