"""The lab has one thread, which looks at its files and processes in turn."""

import time
from collections.abc import Callable

from .errors import LabTimeout

INTERVAL_S = 0.02

# Passes so many seconds between two looks.
Pause = Callable[[float], None]


def wait_until(
    done: Callable[[], bool],
    poll: Callable[[], None],
    timeout_s: float,
    what: str,
    pause: Pause = time.sleep,
) -> None:
    deadline = time.monotonic() + timeout_s
    while True:
        poll()
        if done():
            return
        if time.monotonic() > deadline:
            raise LabTimeout(f"timed out after {timeout_s:g} s waiting for {what}")
        pause(INTERVAL_S)
