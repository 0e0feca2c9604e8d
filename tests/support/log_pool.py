"""A pool in memory whose daemons' logs are files in a folder, named for their kind or slot."""

from dataclasses import dataclass
from itertools import count

from scheduler_core.model.daemon_log import LogFiles, LogId
from scheduler_core.pools.cut_log import cut_output
from scheduler_core.pools.pool import NotWritten
from scheduler_core.transport.runner import LocalRunner
from tests.support.memory_pool import MemoryPool


class LogPool(MemoryPool):
    def __init__(self, folder, *contents):
        super().__init__(*contents)
        self.folder, self.fetched, self.lines_sent = folder, [], 0
        self._rotations = count()

    def write(self, name, *lines):
        with (self.folder / name).open("a") as file:
            file.writelines(f"{line}\n" for line in lines)

    def rotate(self, name):
        """Returns the new file's first line."""
        (self.folder / name).rename(self.folder / f"{name}.old")
        self.write(name, line := f"{next(self._rotations)} Now in new log file {name}")
        return line

    def open_log(self, log):
        return _Files(self, log)


@dataclass
class _Files(LogFiles):
    pool: LogPool
    log: LogId

    def cuts(self, request):
        name = self.log.slot or self.log.kind
        if not (self.pool.folder / name).exists():
            raise NotWritten(f"{self.log}: there is no such log")
        for file in (name, f"{name}.old"):
            self.pool.fetched.append(file)
            if (path := self.pool.folder / file).exists():
                cut = cut_output(LocalRunner(), ["cat", str(path)], request)
                self.pool.lines_sent += len(cut.lines)
                yield cut
