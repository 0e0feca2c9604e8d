"""A keyword that changes where we arrive or whom we trust is honoured, or refused."""

import shutil
import subprocess
import sys

import pytest

from scheduler_core.transport.ssh.config import BadSshConfig, Destination, resolve
from scheduler_core.transport.ssh.connection import LoginRefused, SshError
from tests.support.sshd import make_key, only_paramiko, public, whoami

#: The settings that each system's own files make.
STOCK = {
    "debian": "SendEnv LANG LC_*\nHashKnownHosts yes\nGSSAPIAuthentication yes",
    "macos": "IgnoreUnknown UseKeychain\nUseKeychain yes\nHost *\n SendEnv LANG LC_*",
    "rhel": """
        CheckHostIP yes
        Host unix/* vsock/*
            ProxyCommand /usr/lib/systemd/systemd-ssh-proxy %h %p
            ProxyUseFdpass yes
        Match final all
            Ciphers aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,aes256-ctr
            MACs hmac-sha2-256-etm@openssh.com,hmac-sha2-256
            KexAlgorithms curve25519-sha256,ecdh-sha2-nistp256
            PubkeyAcceptedAlgorithms ecdsa-sha2-nistp256,ssh-ed25519,rsa-sha2-256
            CASignatureAlgorithms ssh-ed25519,rsa-sha2-256
            RequiredRSASize 2048
            GSSAPIAuthentication yes
            ForwardX11Trusted yes
            SendEnv LANG LC_CTYPE LC_ALL LANGUAGE XMODIFIERS
    """,
}


def variable(runner, name):
    return runner.run(["printenv", name], seconds=60).out.removesuffix("\n")


@pytest.mark.parametrize("system", STOCK)
def test_stock_configurations_work(sshd, connect, system):
    sshd.configure(STOCK[system])
    assert whoami(connect(sshd)) == "root"


def test_the_environment_arrives_and_outranks_the_profile(start_sshd, connect, monkeypatch):
    head = start_sshd("AcceptEnv CONDOR_CONFIG SITE_*")
    head.on_login({"CONDOR_CONFIG": "/profile", "_CONDOR_A": "profile"})
    for name in ("SITE_A", "SITE_B", "SITE_UNSENT"):
        monkeypatch.setenv(name, "sént")
    head.configure('SendEnv SITE_?\nSetEnv CONDOR_CONFIG="/a b=c" SITE_B=set _CONDOR_A=refused')
    runner = connect(head)
    names = ("CONDOR_CONFIG", "SITE_A", "SITE_B", "SITE_UNSENT", "_CONDOR_A")
    assert [variable(runner, name) for name in names] == ["/a b=c", "sént", "set", "", "profile"]
    with runner.attached(["printenv", "CONDOR_CONFIG"], seconds=60) as shell:
        assert shell.stream.recv(99) == b"/a b=c\n"
        shell.stream.close()


@only_paramiko
@pytest.mark.parametrize(
    ("host", "line"),
    [
        ("head", "KnownHostsCommand /bin/true"),
        ("gate", "KnownHostsCommand /bin/true"),
        ("gate", "BindInterface lo"),
        ("gate", "ProxyUseFdpass yes"),
    ],
)
def test_what_cannot_be_followed_is_refused_before_connecting(sshd, connect, host, line):
    sshd.configure(f"Host {host}\n {line}\nHost head\n ProxyJump gate\n{sshd.entry('gate')}")
    with pytest.raises(BadSshConfig, match=f"{host} has {line.split()[0]} .* --system-ssh"):
        connect(sshd).connect()
    assert sshd.link.connections == 0


def test_a_remote_command_is_left_out_only_by_the_systems_ssh(sshd, connect, client):
    sshd.configure("RemoteCommand false")
    if client == "system":
        assert whoami(connect(sshd)) == "root"
    else:
        with pytest.raises(BadSshConfig, match=r"RemoteCommand.*--system-ssh"):
            connect(sshd).connect()


@only_paramiko
@pytest.mark.parametrize(
    "keyword", ["VerifyHostKeyDNS", "GSSAPIKeyExchange", "NoHostAuthenticationForLocalhost"]
)
def test_another_source_of_trust_matters_only_for_an_unknown_key(sshd, connect, keyword):
    sshd.configure(f"{keyword} yes\nStrictHostKeyChecking accept-new")
    assert whoami(connect(sshd)) == "root"
    sshd.known_hosts.write_text("")
    with pytest.raises(LoginRefused, match=f"{keyword}; use --system-ssh"):
        connect(sshd).connect()


def test_only_the_host_key_algorithms_are_trusted(sshd, connect):
    for listed in ("ecdsa-sha2-nistp256", "-ssh-ed*", "ssh-ed25519-cert-v01@openssh.com"):
        sshd.configure(f"HostKeyAlgorithms {listed}")
        with pytest.raises(SshError):
            connect(sshd).connect()
    assert "Accepted" not in sshd.log.read_text()
    sshd.configure("HostKeyAlgorithms -ecdsa*")
    assert whoami(connect(sshd)) == "root"


def test_a_short_rsa_key_is_not_trusted(sshd, connect):
    sshd.host_key.unlink()
    subprocess.run(
        ["ssh-keygen", "-qt", "rsa", "-b1024", "-N", "", "-f", sshd.host_key], check=True
    )
    sshd.known_hosts.write_text(f"{sshd.name} {public(sshd.host_key)}\n")
    assert whoami(connect(sshd)) == "root"
    sshd.configure("RequiredRSASize 2048")
    with pytest.raises(SshError, match=r"RequiredRSASize|key length"):
        connect(sshd).connect()


def test_with_an_alias_the_hosts_own_name_vouches_for_nothing(sshd, connect):
    sshd.known_hosts.write_text(f"127.0.0.1 {public(sshd.host_key)}\n")
    sshd.configure("HostKeyAlias other")
    with pytest.raises(LoginRefused):
        connect(sshd).connect()


@only_paramiko
def test_the_key_of_the_address_is_checked_if_asked(sshd, connect):
    other = public(make_key(sshd.folder / "other"))
    sshd.known_hosts.write_text(f"localhost {public(sshd.host_key)}\n{sshd.name} {other}\n")
    named = "HostName localhost\nAddressFamily inet\n"
    sshd.configure(named)
    assert whoami(connect(sshd)) == "root"
    sshd.configure(f"{named}CheckHostIP yes")
    with pytest.raises(LoginRefused, match="known_hosts:2 has another key"):
        connect(sshd).connect()


@pytest.mark.parametrize("line", ["AddressFamily inet6", "BindAddress ::1"])
def test_an_address_of_the_wrong_family_is_not_dialled(sshd, connect, line):
    sshd.configure(line)
    with pytest.raises(SshError):
        connect(sshd).connect()
    assert sshd.link.connections == 0


def test_they_read_alike_without_openssh(tmp_path, monkeypatch):
    if not shutil.which("ssh"):
        pytest.skip("OpenSSH's client is not installed")
    for name in "ABCD":
        monkeypatch.setenv(f"SITE_{name}", "sent")
    config = tmp_path / "config"
    config.write_text(
        'Host head\n SendEnv SITE_A SITE_B # SITE_D\n SetEnv "X=a #b" Y="c"\n ProxyCommand true\n'
        "Host *\n sendenv=SITE_C -*_B\n SetEnv Z=late\n ProxyJump gate\n HostKeyAlgorithms -rsa*\n"
    )

    def read():
        found = resolve(Destination("head"), config)
        allowed = [found.allows("hostkeyalgorithms", a) for a in ("rsa-sha2-256", "ssh-ed25519")]
        return found.environment, found.text("proxyjump"), allowed

    wanted = {"SITE_A": "sent", "SITE_C": "sent", "X": "a #b", "Y": "c"}, "", [False, True]
    assert read() == wanted
    monkeypatch.setenv("PATH", sys.prefix)
    assert read() == wanted
    config.write_text("CanonicalizePermittedCNAMEs *:*\n")
    with pytest.raises(BadSshConfig, match="CanonicalizePermittedCNAMEs needs OpenSSH"):
        read()
