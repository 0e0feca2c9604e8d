"""Which moment the console shows, and the ways to another."""

import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from textual.screen import Screen
from textual.timer import Timer

from condor_tui.common.safe_text import escape_controls
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.trends import Moments, between, count_until, time_of_day
from condor_tui.tui.runtime.recording_watcher import RecordedSoFar
from condor_tui.tui.runtime.tasks import LatestTask
from scheduler_core.model.units import duration
from scheduler_core.recording.pool import RecordedPool

_SECONDS_PER_BEAT = 0.5


class Rewinder:
    """It lives on the event loop, and calls `on_change` whenever there is something new to show."""

    def __init__(self, screen: Screen[None], on_change: Callable[[], object]) -> None:
        self.recorded = RecordedSoFar()
        #: The newest state of the pool that was opened, which is read on while the past is shown.
        self.newest: PoolState | None = None
        #: The time of the moment that was chosen, which may still be loading. None is the present.
        self.chosen: int | None = None
        self.is_playing = False
        #: The move of a key that was pressed before the moments had been read.
        self.early_move = ""
        self._screen, self._on_change = screen, on_change
        self._loaded: PoolState | None = None
        self._is_loading = False
        self._beat: Timer | None = None
        self._load_task, self._search_task = LatestTask(screen), LatestTask(screen)

    @property
    def moments(self) -> Moments:
        return self.recorded.moments

    @property
    def pool_state(self) -> PoolState | None:
        """What is to be shown; None until it has been read."""
        if self.chosen is None:
            return self.newest
        return (
            self._loaded if self._loaded and self._loaded.pool.info.as_of == self.chosen else None
        )

    @property
    def has_present(self) -> bool:
        """False where a recording was opened by itself."""
        return not (self.newest and self.newest.is_past)

    @property
    def now(self) -> float:
        """The present, by the pool's clock if that can be had."""
        return self.newest.snapshot.now if self.newest and self.has_present else time.time()

    @property
    def end(self) -> float:
        """The latest time that can be shown."""
        return max(self.now * self.has_present, self.moments[-1].time if self.moments else 0)

    @property
    def time(self) -> int | None:
        """Where the next move starts from; None in the present."""
        return self.chosen or (self.newest.pool.info.as_of if self.newest else None)

    def can_step(self, *, later: bool) -> bool:
        return bool(self.moments) and (not later or self.time is not None)

    def go_to(self, time: int | None) -> None:
        """Show the moment of exactly this time or, with None, the latest that there is."""
        self.is_playing = False
        self._choose(time)

    def step(self, seconds: float) -> None:
        """Go to the nearest moment that is at least so far on, or back, and tell of a gap."""
        self.is_playing = False
        self._step(seconds)

    def play(self) -> None:
        self.is_playing = not self.is_playing
        self._beat = self._beat or self._screen.set_interval(_SECONDS_PER_BEAT, self._play_on)
        self._on_change()

    def _play_on(self) -> None:
        """A recording that was opened by itself is followed as it grows."""
        has_next = self.has_present or count_until(self.moments, self.time or 0) < len(self.moments)
        if not self.is_playing and self._beat:
            self._beat.stop()
            self._beat = None
        elif has_next and self._screen.is_active and self.pool_state:
            self._step(1)

    def go_to_change(self, subject: Subject, *, backwards: bool) -> None:
        def use(found: int | None) -> None:
            if found:
                self.go_to(found)
            else:
                self._tell(
                    f"No {'earlier' if backwards else 'later'} change of {subject} was recorded."
                )

        if recording := self.recorded.recording:
            self.is_playing = False
            search = partial(recording.next_change, subject, self.time or self.end + 1, backwards)
            self._search_task.run(search, use, self._tell)

    def _step(self, seconds: float) -> None:
        moments, start = self.moments, self.time or self.end + 1
        if seconds < 0:
            target = moments[max(0, count_until(moments, start + seconds) - 1)]
        else:
            target = moments[min(len(moments) - 1, count_until(moments, start + seconds - 1))]
        if (target.time - start) * seconds > 0:
            self._choose(target.time)
            self._tell_of_gap(*sorted((start, target.time)))
        elif seconds > 0 and self.has_present:
            self.go_to(None)
            self._tell_of_gap(start, self.end)
        else:
            self._tell(f"This is the recording's {'first' if seconds < 0 else 'newest'} moment.")

    def _tell_of_gap(self, start: float, end: float) -> None:
        moments = self.moments
        passed = between(moments, start - 1, end)
        gaps = [(a.time, b.time) for a, b in pairwise(passed) if b.is_after_gap]
        if end > moments[-1].holds_until:
            gaps.append((moments[-1].time, int(end)))
        if gaps:
            first, last = (time_of_day(each, self.now) for each in (gaps[0][0], gaps[-1][1]))
            length = duration(sum(b - a for a, b in gaps))
            self._tell(
                f"Passed a gap: nothing was recorded for {length}, between {first} and {last}."
            )

    def _choose(self, time: int | None) -> None:
        self._search_task.cancel()
        self._screen.app.clear_notifications()
        if time is None and not self.has_present and self.moments:
            time = self.moments[-1].time
        self.chosen = time
        self.load_chosen()

    def load_chosen(self) -> None:
        """A load is never cancelled, since the next would then have to start from a full moment."""
        recording, time, last = self.recorded.recording, self.chosen, self._loaded or self.newest
        if time is None:
            self._loaded = None
        elif recording and not (self._is_loading or self.pool_state):

            def load() -> PoolState:
                pool = RecordedPool(recording, time)
                return PoolState.of(pool, pool.snapshot(), last)

            self._is_loading = True
            self._load_task.run(load, self._use, partial(self._fail, time))
        self._on_change()

    def _use(self, pool_state: PoolState) -> None:
        self._is_loading, self._loaded = False, pool_state
        self.load_chosen()

    def _fail(self, time: int, problem: str) -> None:
        self._is_loading = False
        if time == self.chosen:
            self.is_playing, self.chosen = (
                False,
                self._loaded.pool.info.as_of if self._loaded else None,
            )
            self._tell(problem)
        self.load_chosen()

    def _tell(self, text: str) -> None:
        self._screen.app.clear_notifications()
        self._screen.notify(escape_controls(text), markup=False, severity="warning")
