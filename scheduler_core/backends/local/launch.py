"""What a supervisor needs to know of a run, as plain data."""

from typing import TypedDict

#: Every process of a run inherits this variable, which finds them if their supervisor is killed.
MARKER = "_CONDOR_RUN_ID"


class Transfer(TypedDict):
    executable: bool
    inputs: list[str]
    #: None stands for every new or changed file at the top of the scratch folder.
    outputs: list[str] | None
    remaps: dict[str, str]
    only_on_success: bool


class Launch(TypedDict):
    uid: int
    executable: str
    #: The first is the program's own name.
    arguments: list[str]
    environment: dict[str, str]
    #: The job's initial directory. Its streams and transfers are relative to this.
    directory: str
    input: str
    output: str
    error: str
    scratch: str
    #: None if the job runs in `directory`, and not in `scratch`.
    transfer: Transfer | None
