"""The files that a job names. A child process touches them, with the submitter's rights only."""

import subprocess

from scheduler_core.backends.as_user import credentials_of
from scheduler_core.backends.ec2.errors import EC2Hold, EC2Refused, RetryLater

_SECONDS = 10
_MOST_BYTES = 64 * 1024
_READ = f'[ ! -e "$1" ] || [ -f "$1" ] || exit; exec head -c {_MOST_BYTES} -- "$1"'
# The link makes the file appear whole, and never replaces one that is there.
_CREATE = """
draft=$(mktemp -- "$1.XXXXXX") || exit
trap 'rm -f -- "$draft"' EXIT
cat > "$draft" && sync -- "$draft" || exit
{ ln -T -- "$draft" "$1" || [ -e "$1" ]; } && sync -- "${1%/*}/"
"""
_KEY_BITS = 2048


def read_file(uid: int, path: str, key: str, hold: EC2Hold = EC2Hold.BAD_JOB) -> bytes:
    """Read the file that the submit key `key` names. Raises EC2Error."""
    return _run(uid, _READ, path, f"the file of {key} cannot be read", hold)


def public_key_of(uid: int, path: str) -> bytes:
    """The public half of the key in this file, which is made if it is missing. Raises EC2Error."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    hold = EC2Hold.NO_KEY_PAIR
    try:
        saved = read_file(uid, path, "ec2_keypair_file")
    except EC2Refused:
        new = rsa.generate_private_key(65537, _KEY_BITS).private_bytes(
            forms.Encoding.PEM, forms.PrivateFormat.TraditionalOpenSSL, forms.NoEncryption()
        )
        _run(uid, _CREATE, path, "the file of ec2_keypair_file cannot be made", hold, new)
        saved = read_file(uid, path, "ec2_keypair_file", hold)
    load = forms.load_ssh_private_key if b"BEGIN OPENSSH" in saved else forms.load_pem_private_key
    try:
        key = load(saved, None)
        return key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        problem = "ec2_keypair_file names a file that is not an unencrypted private key"
        raise EC2Refused(f"{problem}; remove it, and a new key is made", hold) from None


def _run(uid: int, script: str, path: str, failure: str, hold: EC2Hold, data: bytes = b"") -> bytes:
    if not path.startswith("/") or "\0" in path:
        raise EC2Refused(f"{failure}: its path is not absolute", hold)
    try:
        done = subprocess.run(
            ["/bin/sh", "-c", script, "sh", path],
            input=data,
            capture_output=True,
            cwd="/",
            env={"PATH": "/usr/bin:/bin", "LC_ALL": "C"},
            timeout=_SECONDS,
            **credentials_of(uid),
        )
    except subprocess.TimeoutExpired:
        raise RetryLater(f"{failure}: its file system does not answer") from None
    except (PermissionError, UnicodeError) as error:
        raise EC2Refused(f"{failure}: {error}", hold) from None
    except OSError as error:
        raise RetryLater(f"{failure}: {error.strerror}") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").rpartition(": ")[2].strip()
        raise EC2Refused(f"{failure}: {cause or 'it is not a regular file'}", hold)
    return bytes(done.stdout)
