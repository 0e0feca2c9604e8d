"""Apptainer, and images for it that are made from this machine's own programs."""

import gzip
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

#: Where `.ci/run` installs Apptainer, unless it is on the PATH.
APPTAINER_FOLDER = Path(shutil.which("apptainer") or "/opt/apptainer/bin/apptainer").parent
PATH_WITH_APPTAINER = f"{APPTAINER_FOLDER}:{os.environ['PATH']}"
_PROGRAMS = ("sh", "cat", "echo", "id", "ls", "sleep")

needs_apptainer = pytest.mark.skipif(
    not (APPTAINER_FOLDER / "apptainer").exists(), reason="Apptainer is not installed"
)


def build_image(folder):
    """Makes `root/` and `image.sif` in the folder, and gives the second. It has `/in-image`."""
    root = folder / "root"
    for name in ("bin", "dev", "etc", "home", "proc", "sys", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True)
    for program in map(shutil.which, _PROGRAMS):
        shutil.copy(program, root / "bin")
        for library in re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True)):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
    (root / "in-image").write_text("in the image\n")
    command = ["apptainer", "--silent", "build", folder / "image.sif", root]
    subprocess.run(command, env={"PATH": PATH_WITH_APPTAINER}, check=True)
    return folder / "image.sif"


def registry_files(root, name, **config):
    """By path, what a registry serves for `name:latest`, an image of this folder."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as layer:
        for entry in root.iterdir():
            layer.add(entry, entry.name)
    files = {"/v2/": b"{}"}

    def digest(data):
        return f"sha256:{hashlib.sha256(data).hexdigest()}"

    def blob(kind, data):
        files[f"/v2/{name}/blobs/{digest(data)}"] = data
        media_type = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media_type, "digest": digest(data), "size": len(data)}

    settings = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        "os": "linux",
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [digest(archive.getvalue())]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": blob("config.v1+json", json.dumps(settings).encode()),
        "layers": [blob("layer.v1.tar+gzip", gzip.compress(archive.getvalue(), 1))],
    }
    text = json.dumps(manifest).encode()
    return files | {f"/v2/{name}/manifests/{tag}": text for tag in ("latest", digest(text))}
