"""How far a run is, and how long it has left, on standard error."""

import sys
from typing import Any, Self

from tqdm import tqdm

BAR_DELAY_S = 0.5
LOG_INTERVAL_S = 5.0
MAX_LOG_INTERVAL_S = 60.0


class _Bar(tqdm):
    monitor_interval = 0  # Its thread would be alive when workers are forked.


class _Log(_Bar):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=sys.stderr)
            self.mininterval: float = min(2 * self.mininterval, MAX_LOG_INTERVAL_S)


class Progress:
    """A bar on a terminal. A log gets a line now and then, and a short run gets none."""

    def __init__(self, unit: str = "arrays") -> None:
        self._unit = unit
        self._bar: _Bar | None = None

    def update(self, done: int, total: int) -> None:
        if self._bar is None:
            # It starts with the first answer: the wait for the workers to start tells nothing of the pace.
            common: dict[str, Any] = {"initial": done, "unit": f" {self._unit}", "leave": False, "miniters": 1}
            if sys.stderr.isatty():
                self._bar = _Bar(delay=BAR_DELAY_S, dynamic_ncols=True, **common)
            else:
                line = "{n:,} of {total:,}{unit}, about {remaining} left"
                self._bar = _Log(delay=LOG_INTERVAL_S, mininterval=LOG_INTERVAL_S, bar_format=line, **common)
        self._bar.total = total
        if done < total:
            self._bar.update(done - self._bar.n)
        else:
            self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
