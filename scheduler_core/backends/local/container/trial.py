"""A program that tries a container as a job would, and prints what went wrong, if anything.

Its arguments are Apptainer's path, the uid to try it as, and where to make its scratch folder.
"""

import os
import secrets
import subprocess
import sys

from scheduler_core.backends.as_user import become
from scheduler_core.backends.local.container import apptainer
from scheduler_core.backends.local.launch import Container, Launch, StepFailed
from scheduler_core.backends.local.scratch import make_scratch, remove_scratch

_MOUNT_POINTS = ("dev", "etc", "proc", "sys", "tmp", "var/tmp")
#: The image has no programs of its own, and borrows the host's shell from these.
_BORROWED = ("/bin", "/lib", "/lib64", "/usr")
_UNPACK_SECONDS = 60
_EXIT_CODE = 37


def try_container(program: str, scratch: str) -> None:
    """Build an image, and run a command in it. Raises StepFailed, OSError or SubprocessError."""
    root, image = f"{scratch}/root", f"{scratch}/test.sif"
    borrowed = list(filter(os.path.isdir, _BORROWED))
    options = [f"--bind={folder}" for folder in borrowed]
    wanted = Container(
        apptainer=program, image=image, uses_entry_point=False, target="", options=options,
        time_limit=_UNPACK_SECONDS,
    )  # fmt: skip
    launch = Launch(
        uid=os.getuid(), executable="", arguments=[], environment={}, directory=scratch,
        input="", output="", error="", appends=False, scratch=scratch, ads={}, transfer=None,
        checkpoints=None, container=wanted,
    )  # fmt: skip
    make_scratch(launch)
    for folder in (*_MOUNT_POINTS, *borrowed):
        os.makedirs(f"{root}/{folder}")
    variables = apptainer.environment(launch, wanted) | {"APPTAINER_TMPDIR": scratch}
    build = [program, "--silent", "build", image, root]
    subprocess.run(build, env=variables, capture_output=True, text=True, check=True)
    wanted["image"] = apptainer.prepare_container(launch, wanted, "/bin/sh")
    command = apptainer.command(
        launch, wanted, ["/bin/sh", "-c", f"test -e test.sif && exit {_EXIT_CODE}"]
    )
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    if done.returncode != _EXIT_CODE:
        raise subprocess.CalledProcessError(done.returncode, command, stderr=done.stderr)


if __name__ == "__main__":
    scratch_folder = f"{sys.argv[3]}/condor-container-test-{secrets.token_hex(6)}"
    try:
        become(int(sys.argv[2]))
        try_container(sys.argv[1], scratch_folder)
    except StepFailed as failed:
        print(failed.failure.reason.removeprefix("Singularity test failed: "))
    except subprocess.CalledProcessError as error:
        print(error.stderr or f"it ended with status {error.returncode}")
    except OSError as error:
        print(error.strerror)
    finally:
        remove_scratch(scratch_folder)
