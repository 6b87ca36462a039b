"""What lab/run prints after the commands' own output."""

from .daemon import Stats
from .host import note
from .lab import Lab

OPERATIONS = ("sends", "writes", "reads", "atomics", "receives")
TRAFFIC = (*OPERATIONS, "bytes_sent", "bytes_received", "mads_sent", "error_completions")
LIVE = ("contexts", "pds", "mrs", "cqs", "srqs", "qps", "pending_sends", "pending_receives")


def report_warnings(lab: Lab) -> None:
    for daemon in lab.daemons:
        for line in daemon.log.lines():
            note(f"{daemon.process.name}: {line}")
    for guest in lab.guests:
        for line in guest.kernel_warnings():
            note(f"{guest.name} kernel: {line}")


def report_devices(lab: Lab) -> None:
    devices: dict[str, Stats] = {}
    for daemon in lab.daemons:
        devices |= daemon.stats()
    for name, stats in devices.items():
        print(f"{name} traffic: {_counts(stats.traffic, TRAFFIC)}")
        print(f"{name} live objects: {_counts(stats.live, LIVE)}", flush=True)
    moved = (*OPERATIONS, "bytes_sent", "bytes_received")
    if devices and not any(stats.traffic[key] for stats in devices.values() for key in moved):
        note("warning: no RDMA traffic flowed")


def _counts(counts: dict[str, int], keys: tuple[str, ...]) -> str:
    return " ".join(f"{key}={counts[key]}" for key in keys)
