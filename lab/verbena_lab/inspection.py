"""The inspector, as the lab uses it: for `lab inspect`, and to say why a run has failed."""

import json
from collections.abc import Iterator
from typing import Any

from .daemon import Daemon
from .errors import LabError

# Not --watch, which never ends, nor --html, which would write a file of the host.
PLAIN_FLAGS = "-e --errors -a --all --json --dot --prometheus --trace --trace-off".split()
DEVICE_FLAGS = ("-d", "--device")
VALUE_FLAGS = (*DEVICE_FLAGS, "-q", "--qp", "--timeout")
# The troubled queues that a diagnosis shows of one device.
MOST_QUEUES = 10


def read_flags(words: list[str]) -> tuple[list[str], str | None]:
    """Checks the flags of `lab inspect`. Returns them, and the device that they name."""
    flags, device = [], None
    rest = iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        if word in PLAIN_FLAGS:
            flags.append(word)
        elif flag not in VALUE_FLAGS:
            raise LabError(f"inspect takes {' '.join((*VALUE_FLAGS, *PLAIN_FLAGS))}, not {word}")
        elif value := value if equals else next(rest, ""):
            flags += [flag, value]
            device = value if flag in DEVICE_FLAGS else device
        else:
            raise LabError(f"{flag} needs a value")
    return flags, device


def diagnose(daemon: Daemon) -> list[str]:
    """A line for each problem that the daemon's devices and their queues have now."""
    status, output = daemon.inspect("--errors", "--json", "--timeout=5")
    if status != 0:
        raise LabError(output.strip())
    return [line for device in json.loads(output)["devices"] for line in _problems_of(device)]


def _problems_of(device: dict[str, Any]) -> Iterator[str]:
    name = device["name"]
    queues = [
        *((f"QP {qp['number']} ({qp['type']}, {qp['state']})", qp) for qp in device["qps"]),
        *((f"CQ {cq['handle']}", cq) for cq in device["cqs"]),
        *((f"SRQ {srq['handle']}", srq) for srq in device["srqs"]),
    ]
    troubled = [(title, queue) for title, queue in queues if queue["problems"]]
    for title, part in [("device", device), *troubled[:MOST_QUEUES]]:
        for problem in part["problems"]:
            yield f"{name} {title}: {problem['text']}"
    if len(troubled) > MOST_QUEUES:
        yield f"{name} has {len(troubled) - MOST_QUEUES} more troubled queues"
