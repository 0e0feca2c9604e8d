"""A job's container: its image, how the image gets there, and what it asks of a slot."""

from scheduler_core.files.macros.lines import excerpt
from scheduler_core.files.submit.commands.executable import (
    CONTAINER_IMAGE,
    DOCKER_IMAGE,
    UNIVERSE,
    universe_name,
)
from scheduler_core.files.submit.commands.known import each_copied
from scheduler_core.files.submit.description import Attributes, Description, given
from scheduler_core.support.urls import REGISTRIES, file_name, transfer_method

_SHARED_FILE_SYSTEM = "/cvmfs"
_REFUSED_SOURCES = ("instance", "library", "shub")
#: For each kind of image, the job's attribute that asks for it and the slot's that offers it.
_DOCKER_URL, _SIF = ("WantDockerImage", "HasDockerURL"), ("WantSIF", "HasSIF")
_FOLDER = ("WantSandboxImage", "HasSandboxImage")


def _kind_of_image(job: Description) -> tuple[str, str] | None:
    """None for a job with no container, and for one of the docker universe."""
    image = job.unquoted(*CONTAINER_IMAGE)
    if universe_name(job) == "docker" or not (image or job.text(*DOCKER_IMAGE)):
        return None
    if not image or image.startswith("docker:"):
        return _DOCKER_URL
    return _SIF if file_name(image).endswith(".sif") else _FOLDER


def transferred_image(job: Description) -> str:
    """The image, if it is one of the job's input files."""
    image = job.unquoted(*CONTAINER_IMAGE)
    is_there = image.startswith(_SHARED_FILE_SYSTEM) or transfer_method(image) in REGISTRIES
    return "" if is_there or job.flag("transfer_container", "transfercontainer") is False else image


def container(job: Description) -> Attributes:
    image, docker_image = job.unquoted(*CONTAINER_IMAGE), job.unquoted(*DOCKER_IMAGE)
    name, source = universe_name(job), transfer_method(image)
    if image and (docker_image or name == "docker"):
        raise job.error(CONTAINER_IMAGE, "it cannot be used with docker_image or its universe")
    if source in _REFUSED_SOURCES:
        raise job.error(CONTAINER_IMAGE, f"{excerpt(image)} is no file, folder or docker:// image")
    is_forced = job.text("my.dockerimage", "my.containerimage")
    if name in ("docker", "container") and not (image or docker_image or is_forced):
        raise job.error(UNIVERSE, f"a {name} job needs {name}_image")
    kind = _kind_of_image(job)
    made = given(
        ContainerImage=image,
        DockerImage=docker_image,
        WantDocker=name == "docker" or None,
        WantContainer=bool(kind) or name == "container" or None,
        **({kind[0]: True} if kind else {}),
    )
    if transferred_image(job):
        made["ContainerImage"], made["ContainerImageFullPath"] = file_name(image.rstrip("/")), image
        made["ContainerImageSource"] = source or "cedar"
    elif image:
        is_pulled = source in REGISTRIES and job.flag("transfer_container") is not False
        made["ContainerImageSource"] = source if is_pulled else "local"
    return made


def container_clauses(job: Description) -> list[str]:
    """What the job's container asks of a slot; nothing if it has none."""
    if universe_name(job) == "docker":
        is_usual = job.text("docker_network_type") in ("", "host", "none", "nat")
        network = "StringListMember(My.DockerNetworkType,TARGET.DockerNetworks)"
        return ["TARGET.HasDocker", *[network] * (not is_usual)]
    if kind := _kind_of_image(job):
        return ["TARGET.HasContainer", f"TARGET.{kind[1]}"]
    if universe_name(job) == "container":
        return ["TARGET.HasContainer"]
    # condor_submit leaves this attribute to the site, so the clause spares a site's usual slots.
    is_asked = job.text("my.singularityimage")
    return ["(TARGET.SingularityOfflineReason =?= undefined)"] if is_asked else []


STEPS = [
    container,
    *each_copied(
        Description.unquoted,
        container_target_dir="ContainerTargetDir",
        mount_under_scratch="MountUnderScratch",
        docker_network_type="DockerNetworkType",
        docker_pull_policy="DockerPullPolicy",
    ),
    *each_copied(
        Description.flag,
        transfer_container="TransferContainer",
        docker_override_entrypoint="DockerOverrideEntrypoint",
    ),
]
