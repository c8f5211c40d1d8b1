"""How far a run is, and how long it has left, on standard error."""

import sys
import time
from collections.abc import Callable
from datetime import timedelta

TERMINAL_INTERVAL_S = 0.2
LOG_INTERVAL_S = 5.0
MAX_LOG_INTERVAL_S = 60.0


class Progress:
    """One line that is redrawn on a terminal. A log gets a new line now and then, and a short run gets none."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._terminal = sys.stderr.isatty()
        self._interval_s = TERMINAL_INTERVAL_S if self._terminal else LOG_INTERVAL_S
        self._updated = self._shown = clock()
        self._resumed = self._timed = 0
        self._timed_s = 0.0
        self._line = ""

    def update(self, done: int, resumed: int, total: int) -> None:
        now = self._clock()
        # Neither a resumed input nor the first, which waits for the workers to start, tells the pace.
        if done > 1 and resumed == self._resumed:
            self._timed += 1
            self._timed_s += now - self._updated
        self._updated, self._resumed = now, resumed
        if done == total:
            return
        if now - self._shown >= self._interval_s:
            self._shown = now
            self._line = f"{done:,} of {total:,} files"
            if self._timed:
                left_s = self._timed_s / self._timed * (total - done)
                self._line += f", about {timedelta(seconds=round(left_s))} left"
            if not self._terminal:
                self._interval_s = min(2 * self._interval_s, MAX_LOG_INTERVAL_S)
                print(self._line, file=sys.stderr)
        self._draw(self._line)

    def erase(self) -> None:
        """Make way for other output. The next update brings the line back."""
        self._draw("")

    def _draw(self, text: str) -> None:
        if self._terminal and self._line:
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
