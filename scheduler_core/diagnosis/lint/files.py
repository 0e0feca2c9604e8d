"""Lint for the files and folders that a user names, each file by its kind."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from scheduler_core.diagnosis.findings import Finding
from scheduler_core.diagnosis.lint.config.configuration import lint_configuration
from scheduler_core.diagnosis.lint.dag_file import lint_dag, submit_files
from scheduler_core.diagnosis.lint.locations import not_read, place_of
from scheduler_core.diagnosis.lint.submit_file import lint_submit_file
from scheduler_core.diagnosis.lint.transform_file import lint_transform
from scheduler_core.files.condor_config.folders import excluded, files_in, in_reading_order
from scheduler_core.files.dag import read_dag
from scheduler_core.files.kinds import FileKind, kind_of_file
from scheduler_core.files.macros.lines import FileError, Place, read_text, statement_lines


class LintedFiles(NamedTuple):
    #: By file and line. Bad syntax is a finding.
    findings: list[Finding]
    #: What could not be read as text.
    unreadable: list[FileError]


def lint_files(paths: Sequence[Path]) -> LintedFiles:
    """Lint files and folders. The configuration files among them are read as one configuration."""
    kinds, skipped, unreadable = _sorted_by_kind(paths)
    # Several queue statements, or several settings, may share one faulty line.
    findings: dict[object, Finding] = {}
    for each in (*map(not_read, skipped), *_findings(kinds, paths)):
        findings.setdefault((each.rule, place_of(each), each.clauses or each.headline), each)
    return LintedFiles(sorted(findings.values(), key=place_of), unreadable)


def _sorted_by_kind(
    paths: Sequence[Path],
) -> tuple[dict[Path, FileKind], list[FileError], list[FileError]]:
    """The kind of each file to lint, a note for each that is left out, and the unreadable."""
    kinds, skipped, unreadable = dict[Path, FileKind](), list[FileError](), list[FileError]()
    files: list[Path] = []
    for path in paths:
        try:
            files += files_in(path) if os.path.isdir(path) else [path]
        except FileError as error:
            unreadable.append(error)
    # A shell's pattern names a folder's backups too.
    backups = excluded(files) if files != list(paths[:1]) else set()
    for file in files:
        is_named = file in paths
        try:
            kind = kind_of_file(file) if is_named or file not in backups else None
        except FileError as error:
            (unreadable if is_named else skipped).append(error)
            continue
        if file in backups and kind in (None, FileKind.CONFIG):
            note = FileError(Place(str(file)), "HTCondor skips a file of this name in a folder")
            skipped += [note] * is_named
        elif kind or is_named or file.parent.suffix == ".d":
            kinds[file] = kind or FileKind.CONFIG
        else:
            skipped.append(
                FileError(Place(str(file)), "it does not look like a file of HTCondor's")
            )
    return kinds, skipped, unreadable


def _findings(kinds: dict[Path, FileKind], named: Sequence[Path]) -> Iterator[Finding]:
    def of_kind(wanted: FileKind) -> list[Path]:
        return [file for file, kind in kinds.items() if kind is wanted]

    if configuration := of_kind(FileKind.CONFIG):
        is_folder = any(file not in named for file in configuration)
        yield from lint_configuration(in_reading_order(configuration), is_whole=is_folder)
    for file in of_kind(FileKind.TRANSFORM):
        yield from lint_transform(statement_lines(read_text(file), str(file)))
    nodes: set[Path] = set()
    for dag in map(read_dag, of_kind(FileKind.DAG)):
        nodes.update(submit_files(dag))
        yield from lint_dag(dag)
    for file in of_kind(FileKind.SUBMIT):
        yield from () if file in nodes else lint_submit_file(file)
