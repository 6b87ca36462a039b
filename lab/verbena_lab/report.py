"""What lab/run prints beside the commands' own output."""

from .daemon import Stats
from .errors import LabError
from .host import note, say
from .inspection import diagnose
from .lab import Lab

OPERATIONS = ("sends", "writes", "reads", "atomics", "receives")
TRAFFIC = (*OPERATIONS, "bytes_sent", "bytes_received", "mads_sent", "error_completions")
LIVE = ("contexts", "pds", "mrs", "cqs", "srqs", "qps", "pending_sends", "pending_receives")


class Report:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._diagnosed: set[str] = set()

    def warnings(self, is_last: bool = False) -> None:
        """What the daemons and the kernels have had to say since the last call."""
        for daemon in self._lab.daemons:
            for line in daemon.log.lines():
                note(f"{daemon.process.name}: {line}")
        for guest in self._lab.guests:
            for line in guest.console.news(is_last):
                note(f"{guest.name} kernel: {line}")

    def diagnosis(self, even_if_clean: bool = False) -> None:
        """The inspector's words on each queue that is in trouble now, unless they have been said."""
        lines = []
        for daemon in self._lab.daemons:
            try:
                lines += diagnose(daemon)
            except LabError as error:
                lines.append(f"cannot look into {daemon.process.name}: {error}")
        for line in lines:
            if even_if_clean or line not in self._diagnosed:
                note(f"inspector: {line}")
        self._diagnosed.update(lines)
        if even_if_clean and self._lab.daemons and not lines:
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


def _counts(counts: dict[str, int], keys: tuple[str, ...]) -> str:
    return " ".join(f"{key}={counts[key]}" for key in keys)
