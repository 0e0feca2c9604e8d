"""A stand-in for a grid proxy: a certificate that nobody has signed, with its key."""

import subprocess


def write_proxy(path):
    """It is valid for a day. Gives its text."""
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    printed = subprocess.check_output([*command, "-days", "1", "-keyout", "-"], text=True)
    key, mark, rest = printed.partition("-----BEGIN CERTIFICATE")
    path.touch(0o600)
    path.write_text(mark + rest + key)
    return path.read_text()
