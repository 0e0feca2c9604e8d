"""What a submit file and pool.toml may say about EC2."""

import pytest

from scheduler_core.files.macros.lines import FileError
from scheduler_core.files.pool_toml.file import parse_pool_config
from scheduler_core.files.submit.description import Submitter
from scheduler_core.files.submit.make_jobs import expand_submit
from scheduler_core.files.toml.fields import TomlFileError
from tests.support.submit_files import EC2


@pytest.fixture
def submit(tmp_path):
    (tmp_path / "key").write_text("x")
    (tmp_path / "big").write_bytes(bytes(16_384))
    return lambda text, queue="queue": expand_submit(
        f"{text}\n{queue}", submitter=Submitter(tmp_path, {})
    )


def test_keys_become_htcondors_attributes(submit, tmp_path):
    result = submit(f"""{EC2}
        executable = not-a-file
        aws_access_key_id_file = key
        EC2_Secret_Access_Key = key
        ec2_key_pair_file = new.pem
        ec2_tag_Team = red
        WantNameTag = false
    """)
    expected = {
        "JobUniverse": 9,
        "Cmd": "not-a-file",
        "EC2AmiID": "ami-1",
        "EC2AccessKeyId": f"{tmp_path}/key",
        "EC2SecretAccessKey": f"{tmp_path}/key",
        "EC2KeyPairFile": f"{tmp_path}/new.pem",
        "EC2TagNames": "Team",
        "EC2TagTeam": "red",
        "WantNameTag": False,
    }
    assert {name: result.ads[0].value(name) for name in expected} == expected
    assert result.warnings == []


def test_values_vary_from_job_to_job(submit):
    ads = submit(f"{EC2}ec2_tag_n = $(Process)", "queue ec2_instance_type in (a, b)").ads
    values = [(ad.string("EC2Tagn"), ad.string("EC2InstanceType")) for ad in ads]
    assert values == [("0", "a"), ("1", "b")]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("ec2_instance_tpye = a", "did you mean ec2_instance_type?"),
        ("ec2_keypair = a\nec2_keypair_file = b", "ec2_keypair takes its place"),
        ("arguments = 1", "no effect on an EC2 job"),
    ],
)
def test_warnings(submit, lines, words):
    (warning,) = submit(EC2 + lines).warnings
    assert words in warning


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "universe = grid\ndeltacloud_username = a\ngrid_resource = deltacloud http://x",
            "(Deltacloud was retired in 2015), only 'condor SCHEDD POOL' and 'ec2 URL'",
        ),
        (EC2 + "grid_resource = gce x", "'gce', only 'condor SCHEDD POOL' and 'ec2 URL'"),
        (EC2 + "grid_resource = ec2", "write it as ec2 URL"),
        (EC2 + "grid_resource = ec2 ec2.amazonaws.com", "the URL must be such as https://"),
        (EC2 + "grid_resource = ec2 https://me:hunter2@host", "the URL must be"),
        (EC2 + "ec2_ami_id =", "must name its image"),
        (EC2 + "ec2_access_key_id = key", "it needs ec2_secret_access_key too"),
        (EC2 + "ec2_access_key_id = key\nec2_secret_access_key = hunter2", "the path of a file"),
        (EC2 + "ec2_user_data = x\nec2_user_data_file = big", "16,385 bytes"),
        (EC2 + "ec2_ebs_volumes = vol-1:/dev/sdf", "needs ec2_availability_zone"),
        (EC2 + "ec2_keypair_file = nowhere/key", "there is no folder"),
        (EC2 + "ec2_tag_names = Team", "'Team' has no ec2_tag_NAME line"),
        ("executable = key\nec2_ami_id = ami-1", "it needs universe = grid and grid_resource"),
        ("executable = key\ngrid_resource = ec2 http://x", "it needs universe = grid"),
    ],
)
def test_refusals(submit, text, words):
    with pytest.raises(FileError) as refusal:
        submit(text)
    assert words in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_endpoints_are_compared_in_one_spelling():
    config = parse_pool_config('[ec2]\nendpoints = ["HTTPS://EC2.example.org:443/"]')
    assert config.ec2.endpoints == ("https://ec2.example.org",)
    with pytest.raises(TomlFileError, match=r"ec2\.endpoints: the URL must be"):
        parse_pool_config('[ec2]\nendpoints = ["example.org"]')
