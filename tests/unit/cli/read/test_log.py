"""`log` and `config` on pools that are not live HTCondor."""

from tests.support.cli import MIXED


def test_a_dump_says_what_it_lacks(cli):
    ran = cli(*MIXED, "log", "schedd", "--follow")
    assert (ran.status, ran.out) == (1, "")
    assert "has none of its daemons' logs" in ran.err
    assert "knows only the knobs" in cli(*MIXED, "config").err
    assert cli(*MIXED, "config", "--compare", "node2").status == 1


def test_the_embedded_pool_gives_its_one_log_as_text(cli, tmp_path):
    missing = cli("--state", tmp_path, "log", "master")
    assert (missing.status, "there is no" in missing.err) == (1, True)
    (tmp_path / "daemon.log").write_bytes(b"INFO up\nERROR \x1b[2J\xff\tjob 1.0\n")
    assert (
        cli("--state", tmp_path, "log", "startd", "-n", 1).out == "ERROR ␛[2J\ufffd     job 1.0\n"
    )
    found = cli("--state", tmp_path, "log", "all", "--job", "1.0", "--json").json
    assert [line["is_error"] for line in found] == [True]
