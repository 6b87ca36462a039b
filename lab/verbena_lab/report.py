"""What lab/run prints beside the commands' own output."""

import re
import sys
from collections import Counter

from .daemon import Daemon, Stats
from .errors import LabError
from .host import note, say
from .inspection import diagnose
from .lab import Lab

SANITIZER_LINE = re.compile(r"(\S+): sanitizer: (.*)")
OPERATIONS = ("sends", "writes", "reads", "atomics", "receives")
TRAFFIC = (*OPERATIONS, "bytes_sent", "bytes_received", "mads_sent", "error_completions")
LIVE = ("contexts", "pds", "mrs", "cqs", "srqs", "qps", "pending_sends", "pending_receives")


class Report:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._diagnosed: set[str] = set()
        self._findings_told: Counter[Daemon] = Counter()

    def warnings(self, is_last: bool = False) -> None:
        """What the daemons and the kernels have had to say since the last call."""
        for daemon in self._lab.daemons:
            self._tell_of(daemon)
        for guest in self._lab.guests:
            for line in guest.console.news(is_last):
                note(f"{guest.name} kernel: {line}")

    def diagnosis(self, is_final: bool = False) -> None:
        """The inspector's words on each troubled queue: only new ones, unless it `is_final`."""
        lines = []
        for daemon in self._lab.daemons:
            try:
                lines += diagnose(daemon)
            except LabError as error:
                lines.append(f"cannot look into {daemon.process.name}: {error}")
        for line in lines:
            if is_final or line not in self._diagnosed:
                note(f"inspector: {line}")
        self._diagnosed.update(lines)
        if is_final and self._lab.daemons and not lines:
            note("inspector: no queue is stuck or has failed")

    def devices(self) -> None:
        devices: dict[str, Stats] = {}
        for daemon in self._lab.daemons:
            devices |= daemon.stats()
        for name, stats in devices.items():
            say(f"{name} traffic: {_counts(stats.traffic, TRAFFIC)}")
            say(f"{name} live objects: {_counts(stats.live, LIVE)}")
        moved = (*OPERATIONS, "bytes_sent", "bytes_received")
        if devices and not any(stats.traffic[key] for stats in devices.values() for key in moved):
            note("warning: no RDMA traffic flowed")

    def _tell_of(self, daemon: Daemon) -> None:
        """Findings are taken from the events, since the log leaves lines out of a flood."""
        for finding in daemon.findings[self._findings_told[daemon] :]:
            first, *rest = finding.lines
            for line in (f"{first} (in {finding.device})", *rest):
                say(f"sanitizer: {line}", sys.stderr)
        self._findings_told[daemon] = len(daemon.findings)
        for line in daemon.log.lines():
            if not (match := SANITIZER_LINE.search(line)):
                note(f"{daemon.process.name}: {line}")
            elif not match[2].startswith(("error: ", "warning: ", " ")):
                say(f"sanitizer: {match[2]} (in {match[1]})", sys.stderr)


def _counts(counts: dict[str, int], keys: tuple[str, ...]) -> str:
    return " ".join(f"{key}={counts[key]}" for key in keys)
