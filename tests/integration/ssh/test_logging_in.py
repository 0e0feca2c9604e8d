"""Configuration, host keys and keys, against a real sshd."""

import shutil
import subprocess
import sys

import pytest

from scheduler_core.transport.ssh.config import BadSshConfig, Destination, resolve
from scheduler_core.transport.ssh.connection import LoginRefused, ReplyKind, SshError
from tests.support.sshd import User, make_key, only_paramiko, public, running_agent, whoami
from tests.support.waiting import wait_until


def fingerprint(key):
    return subprocess.check_output(["ssh-keygen", "-lf", key], text=True).split()[1]


def sign(authority, key, *options):
    subprocess.run(["ssh-keygen", "-qs", authority, "-I", "id", *options, f"{key}.pub"], check=True)


def test_jump_hosts_from_an_included_file(start_sshd, connect):
    head, first, second = start_sshd(), start_sshd(), start_sshd()
    (head.folder / "more.conf").write_text(first.entry("first") + second.entry("second"))
    head.configure(f"Include {head.folder}/*.conf\nHost head\n ProxyJump first,root@second")
    assert whoami(connect(head)) == "root"
    assert [each.link.connections for each in (first, second, head)] == [1, 1, 1]
    make_key(second.host_key)
    with pytest.raises(LoginRefused, match="has changed"):
        connect(head).connect()
    assert head.link.connections == 1


def test_a_proxy_command(start_sshd, connect):
    head, gate = start_sshd(), start_sshd()
    head.configure(f"Host head\n ProxyCommand ssh -F {gate.config} -W %h:%p head")
    assert whoami(connect(head)) == "root"
    assert gate.link.connections == 1
    head.configure("ProxyCommand sh -c 'echo no way to %h >&2'")
    with pytest.raises(SshError, match=r"no way to 127\.0\.0\.1"):
        connect(head).connect()


def test_the_user_and_port_that_are_typed_win(sshd, connect):
    sshd.configure("User nobody\nPort 1")
    assert whoami(connect(sshd, destination=f"root@head:{sshd.link.port}")) == "root"


def test_an_unknown_key_is_shown_and_remembered_once_accepted(sshd, connect, client):
    before = "# ssh would append to an unfinished line" + "\n" * (client == "system")
    sshd.known_hosts.write_text(before)
    with pytest.raises(LoginRefused):
        connect(sshd).connect()
    with pytest.raises(LoginRefused):
        connect(sshd, User("no")).connect()
    assert sshd.known_hosts.read_text() == before
    assert "Accepted" not in sshd.log.read_text()
    user = User("yes")
    assert whoami(connect(sshd, user)) == "root"
    assert user.asked[0].reply is ReplyKind.YES_OR_NO
    assert fingerprint(sshd.host_key) in user.asked[0].text
    assert whoami(connect(sshd)) == "root"


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
@pytest.mark.parametrize("policy", ["ask", "no"])
def test_a_changed_key_is_refused_without_a_question(sshd, connect, kind, policy):
    sshd.configure(f"StrictHostKeyChecking {policy}")
    before = sshd.known_hosts.read_text()
    make_key(sshd.host_key, kind)
    with pytest.raises(LoginRefused, match="has changed") as refusal:
        connect(sshd, User()).connect()
    assert f"{sshd.known_hosts}:1" in str(refusal.value)
    assert sshd.known_hosts.read_text() == before
    assert "Accepted" not in sshd.log.read_text()


def test_a_revoked_key_is_refused_even_though_it_is_known(sshd, connect):
    with sshd.known_hosts.open("a") as file:
        file.write(f"@revoked * {public(sshd.host_key)}\n")
    with pytest.raises(LoginRefused, match="revoked"):
        connect(sshd, User()).connect()


@pytest.mark.parametrize("form", ["hashed", "wildcard", "alias", "second kind"])
def test_known_hosts_as_people_have_them(sshd, connect, form):
    other = public(make_key(sshd.folder / "other"))
    names = {"wildcard": "a.test,[127.0.0.?]:*", "alias": "the-head"}.get(form, sshd.name)
    key = sshd.host_key
    if form == "second kind":
        key = make_key(sshd.folder / "rsa", "rsa")
        sshd.configure_server(f"HostKey {key}")
    sshd.known_hosts.write_text(f"{names} {public(key)} a comment\n")
    if form == "hashed":
        subprocess.run(["ssh-keygen", "-Hf", sshd.known_hosts], check=True, capture_output=True)
    noise = f"@cert-authority *.test {other}\r\n@revoked * {other}\n\nnonsense\n|1|x|y a b\n"
    noise += f"[*]:*,!{sshd.name} {other}\n"
    sshd.known_hosts.write_text(noise + sshd.known_hosts.read_text())
    sshd.configure("HostKeyAlias the-head" if form == "alias" else "")
    assert whoami(connect(sshd)) == "root"


def test_a_host_certificate_needs_the_system_ssh(sshd, connect, client):
    authority = make_key(sshd.folder / "authority")
    sign(authority, sshd.host_key, "-h")
    sshd.configure_server(f"HostCertificate {sshd.host_key}-cert.pub")
    sshd.known_hosts.write_text(f"@cert-authority * {public(authority)}\n")
    if client == "system":
        assert whoami(connect(sshd)) == "root"
    else:
        with pytest.raises(LoginRefused, match="--system-ssh"):
            connect(sshd).connect()


@pytest.mark.parametrize("kind", ["ed25519", "rsa"])
def test_a_user_certificate(sshd, connect, kind):
    authority = make_key(sshd.folder / "authority")
    sign(authority, make_key(sshd.key, kind), "-n", "root")
    sshd.configure_server(f"TrustedUserCAKeys {authority}.pub")
    assert whoami(connect(sshd)) == "root"
    with running_agent(sshd.folder, sshd.key) as agent:
        sshd.configure(f"IdentityAgent {agent}", key=sshd.folder / "no-such-key")
        assert whoami(connect(sshd)) == "root"
        sshd.key.write_text("Only the agent can sign now.")
        sshd.configure(f"IdentityAgent {agent}\nIdentitiesOnly yes")
        assert whoami(connect(sshd)) == "root"


@pytest.mark.parametrize("kind", ["ed25519", "rsa"])
def test_a_key_in_the_agent(sshd, connect, monkeypatch, kind):
    key = make_key(sshd.folder / "held", kind)
    sshd.authorized_keys.write_text(public(key))
    with running_agent(sshd.folder, key) as agent:
        sshd.configure(f"IdentityAgent {agent}")
        assert whoami(connect(sshd)) == "root"
        monkeypatch.setenv("SSH_AUTH_SOCK", str(agent))
        sshd.configure("IdentityAgent SSH_AUTH_SOCK")
        assert whoami(connect(sshd)) == "root"
        sshd.configure("IdentityAgent SSH_AUTH_SOCK\nIdentitiesOnly yes")
        with pytest.raises(LoginRefused):
            connect(sshd).connect()


def test_a_passphrase_is_asked_for_again_after_a_slip(sshd, connect):
    sshd.authorized_keys.write_text(public(make_key(sshd.key, passphrase="sésame ")))
    with pytest.raises(LoginRefused):
        connect(sshd).connect()
    user = User("slip", "sésame ")
    assert whoami(connect(sshd, user)) == "root"
    assert [each.reply for each in user.asked] == [ReplyKind.SECRET] * 2
    assert str(sshd.key) in user.asked[0].text


@only_paramiko
def test_reconnecting_needs_no_passphrase_but_checks_the_host_key(sshd, connect):
    sshd.authorized_keys.write_text(public(make_key(sshd.key, passphrase="sesame")))
    runner = connect(sshd, User("sesame"))

    def cut():
        connection = runner.connect()
        sshd.link.cut()
        wait_until(lambda: not connection.is_alive, "the drop to be noticed")

    cut()
    assert whoami(runner) == "root"
    make_key(sshd.host_key)
    cut()
    with pytest.raises(LoginRefused, match=r"link is down: the host key .* has changed"):
        whoami(runner)


def test_whoever_gives_up_is_not_asked_again(sshd, connect):
    sshd.authorized_keys.write_text(public(make_key(sshd.key, passphrase="sesame")))
    runner = connect(sshd, User(None))
    for _ in range(2):
        with pytest.raises(SshError, match="cancelled"):
            runner.connect()


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("head", ("head", None, None)),
        ("me@corp.test@head.test:2222", ("head.test", "me@corp.test", 2222)),
        ("ssh://me@[::1]:22", ("::1", "me", 22)),
        ("me@::1", ("::1", "me", None)),
    ],
)
def test_destinations(text, parts):
    assert Destination.parse(text) == Destination(*parts)


@pytest.mark.parametrize("text", ["", "-v", "a b", "head:", "head:0", "head:99999", "a;b", "@head"])
def test_bad_destinations(text):
    with pytest.raises(BadSshConfig, match="USER@"):
        Destination.parse(text)


def test_the_configuration_reads_alike_without_openssh(tmp_path, monkeypatch):
    if not shutil.which("ssh"):
        pytest.skip("OpenSSH's client is not installed")
    (tmp_path / "wanted").write_text("HostName 127.0.0.1\nHost other\n Port 1\n")
    (tmp_path / "unwanted").write_text("Host *\n User wrong\n")
    config = tmp_path / "config"
    config.write_text(
        f"Host other\r\n Include {tmp_path}/unwanted\r\nHost he*\r\n include={tmp_path}/want*\r\n"
        f' Port 2222\r\n User admin\r\n IdentityFile "{tmp_path}/my key"\r\n ProxyJump gate\r\n'
    )

    def read():
        found = resolve(Destination("head"), config)
        keys = found.paths("identityfile")
        return found.host, found.port, found.user, found.text("proxyjump"), keys

    wanted = "127.0.0.1", 2222, "admin", "gate", [tmp_path / "my key"]
    assert read() == wanted
    monkeypatch.setenv("PATH", sys.prefix)
    assert read() == wanted
    config.write_text("\nMatch tagged work\n User wrong\n")
    with pytest.raises(BadSshConfig, match="config:2: Match tagged"):
        read()
