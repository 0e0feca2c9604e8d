"""Recording the story. The arguments are the sample's files, its state folder, and its start."""

import os
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

from condor_tui.common.times import parse_time
from condor_tui.sources.local_daemon import RECORDING_NAME
from condor_tui.sources.samples.night import story
from condor_tui.sources.samples.night.pool import LoggingSimulator, SimulatedPool
from scheduler_core.daemon.host import this_host
from scheduler_core.files.pool_toml.file import load_pool_config
from scheduler_core.recording.recorder import Recorder, RecordingOptions

#: The live demo counts from 1, and would take days to get so far.
_FIRST_CLUSTER = 9001


def record_night(config_file: Path, state: Path, end: int) -> None:
    """The recording ends just before `end`, and appears only when it is whole."""
    config = load_pool_config(config_file)
    three = parse_time("03:00", end)
    last = int(end - 1 - three)
    acts = story.acts() | {last - 1: story.empty_the_queue}
    times = sorted(each for each in {*acts, *story.readings()} if each < last)
    behaviour = partial(story.behaviour, three=three)
    simulator = LoggingSimulator(
        config, this_host(state), three + times[0], behaviour, _FIRST_CLUSTER
    )
    pool = SimulatedPool(simulator)
    unfinished = state / f"{RECORDING_NAME}.new"
    options = RecordingOptions(every=story.LONGEST_PAUSE)
    # The recorder's clock stands still, so that a busy computer does not make it skip work.
    with closing(Recorder(pool, unfinished, options, clock=lambda: 0)) as recorder:
        for time in times:
            simulator.advance(three + time - simulator.now.wall)
            if time in acts:
                acts[time](simulator)
            recorder.record()
        simulator.advance(three + last - simulator.now.wall)
        # The live demo begins with no history, which must not look like a loss of records.
        simulator.history.clear()
        recorder.record()
    unfinished.rename(state / RECORDING_NAME)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    record_night(Path("pool.toml"), Path(sys.argv[2]), int(sys.argv[3]))
