"""An EC2 job's ad, beside that of `condor_submit`."""

import re
import subprocess

from scheduler_core.files.submit.description import Submitter
from scheduler_core.files.submit.make_jobs import expand_submit
from tests.support.submit_files import EC2


def test_the_attributes_are_those_of_condor_submit(shared_condor):
    folder = shared_condor.home()
    (folder / "key").write_text("x")
    (folder / "ec2.sub").write_text(f"""{EC2}
        executable = label
        ec2_access_key_id = key
        ec2_secret_access_key = key
        ec2_instance_type = t3.micro
        ec2_keypair_file = new.pem
        ec2_security_groups = a, b
        ec2_security_ids = sg-1
        ec2_vpc_subnet = subnet-1
        ec2_vpc_ip = 10.0.0.1
        ec2_availability_zone = zone
        ec2_user_data = some "text"
        ec2_user_data_file = key
        ec2_elastic_ip = 192.0.2.1
        ec2_ebs_volumes = vol-1:/dev/sdf
        ec2_block_device_mapping = ephemeral0:/dev/sdb
        ec2_iam_profile_arn = arn
        ec2_spot_price = 0.05
        ec2_tag_name = mine
        ec2_tag_names = Name
        ec2_parameter_names = Monitoring.Enabled
        ec2_parameter_Monitoring_Enabled = true
        queue
    """)
    command = [*shared_condor.become("alice"), "condor_submit", "-dry-run", "-", "ec2.sub"]
    printed = subprocess.check_output(command, cwd=folder, env=shared_condor.env, text=True)
    theirs = {name.lower(): text for name, text in re.findall(r"^(EC2\w+)=(.*)$", printed, re.M)}
    (ad,) = expand_submit(folder / "ec2.sub", submitter=Submitter(folder, {})).ads
    ours = {name.lower(): expr.old_text for name, expr in ad.pairs() if name.startswith("EC2")}
    assert ours == theirs
