"""Running a workload on real daemons, and saving dumps from which forecasts can be scored."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.support.forecast_workloads import MOMENTS, workload
from tests.support.real_condor import running_pool
from tests.support.waiting import wait_until

#: The workload as it is, and twice under its change. The last two differ only by chance.
RUNS = ("end", "changed", "again")
_LONGEST_RUN = 1500


def record(seed, folder, run):
    """Saves a dump with the name of the run, and for the first run one for each of MOMENTS."""
    made, is_changed = workload(seed), run != RUNS[0]
    settings = made.knobs | made.accounts | (made.change if is_changed else {})
    config = "".join(f"{knob} = {value}\n" for knob, value in settings.items() if "." not in knob)
    with running_pool(config) as condor, ThreadPoolExecutor() as threads:

        def save(name):
            condor.run(sys.executable, "-m", "condor_tui", "snapshot", folder / str(name))

        for name, value in settings.items():
            if "." in name:
                user, _, what = name.partition(".")
                flag = "-setceiling" if what == "Ceiling" else "-setfactor"
                condor.run("condor_userprio", flag, f"{user}@localhost", value)
        steps = [(each.at, partial(_submit, condor, each)) for each in made.submits]
        steps += [(at, partial(save, at)) for at in MOMENTS if not is_changed]
        began, taken = time.monotonic(), []
        for at, step in sorted(steps, key=lambda each: each[0]):
            time.sleep(max(0, began + at - time.monotonic()))
            taken.append(threads.submit(step))
        for each in taken:
            each.result()
        wait_until(lambda: time.sleep(3) or not condor.queue(), "an empty queue", _LONGEST_RUN)
        save(run)


def _submit(condor, submit):
    # The stock request for disk would leave room for only a few jobs on each slot.
    commands = {"executable": "/bin/sleep", "request_disk": 1024, **submit.commands}
    text = "".join(f"{name} = {value}\n" for name, value in commands.items())
    queue = f"queue arguments in ({', '.join(map(str, submit.run_times))})\n"
    condor.submit(text + queue, None, user=submit.user)
