"""A guest kernel's console, which has its warnings and worse."""

import re
import time
from pathlib import Path

from . import host
from .tail import Tail

# Loading a module that Debian did not build and sign taints the kernel, harmlessly.
HARMLESS = re.compile(r"taints kernel|tainting kernel")
ALARMING = re.compile(
    r"rdma|mlx5|infiniband|\bib_|WARNING:|BUG:|Oops|Out of memory|blocked for more"
)
# The first line of a report with a stack trace. x86 numbers its exceptions, as in "[#1]".
TRACE = re.compile(
    r"\[ cut here \]|WARNING:|BUG:|\[#\d+\]|Kernel panic|sysrq: Trigger a crash|blocked for more"
)
PANIC = "Kernel panic"
# Such reports end in many ways, so one counts as whole when the console has been quiet this long.
QUIET_S = 0.5
MAX_TRACE_LINES = 400


class Console:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._tail = Tail(path)
        self._trace: list[str] = []
        self._last_heard = 0.0

    def warnings(self) -> list[str]:
        """New warnings from the RDMA stack, and signs of a kernel in trouble, a line each."""
        return list(filter(_is_alarming, self._tail.lines()))

    def news(self, is_last: bool = False) -> list[str]:
        """Like warnings(), but with whole traces. A panic's is kept for last_words()."""
        lines = self._read()
        is_whole = time.monotonic() - self._last_heard > QUIET_S or is_last
        is_due = is_whole or len(self._trace) > MAX_TRACE_LINES
        if is_due and not any(PANIC in line for line in self._trace):
            lines, self._trace = lines + self._trace, []
        return lines

    def last_words(self) -> str:
        """A crash from its first line, or else the console's last lines."""
        self._read()
        if self._trace:
            return host.last_lines("\n".join(self._trace), len(self._trace))
        return host.last_lines(self.path.read_text(errors="replace"))

    def _read(self) -> list[str]:
        """Returns the alarming lines that come before any trace."""
        alarming = []
        for line in self._tail.lines():
            self._last_heard = time.monotonic()
            if self._trace or TRACE.search(line):
                self._trace.append(line)
            elif _is_alarming(line):
                alarming.append(line)
        return alarming


def _is_alarming(line: str) -> bool:
    return bool(ALARMING.search(line)) and not HARMLESS.search(line)
