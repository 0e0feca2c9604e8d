"""moto's imitation of EC2 on loopback, with somebody who terminates each instance after a while.

It prints its URL when it is ready. It ends with the sample's daemon.
"""

import logging
import os
import signal
import sys
import time
import warnings
from datetime import UTC, datetime

from scheduler_core.backends.local.processes import signal_on_parents_death


def serve(lifetime: float) -> None:
    # Skip moto's catalogue of images, which would add seconds to the first call.
    os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
    signal_on_parents_death(signal.SIGKILL)
    warnings.simplefilter("ignore")
    logging.disable()
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    client = boto3.Session("pretend", "pretend").client("ec2", "us-east-1", endpoint_url=url)
    client.describe_instances()
    print(url, flush=True)
    while True:
        time.sleep(1)
        running = client.describe_instances(
            Filters=[{"Name": "instance-state-name", "Values": ["running"]}]
        )
        for reservation in running["Reservations"]:
            for instance in reservation["Instances"]:
                if (datetime.now(UTC) - instance["LaunchTime"]).total_seconds() > lifetime:
                    client.terminate_instances(InstanceIds=[instance["InstanceId"]])


if __name__ == "__main__":
    serve(float(sys.argv[1]))
