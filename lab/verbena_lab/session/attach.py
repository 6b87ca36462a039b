"""lab/run --attach: finds a running lab, and opens a session in one of its guests."""

import json
import os
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ..errors import LabError
from ..site import FOLDER_PREFIX, parent_folder
from .host_end import host_end, wish_for
from .link import Hangup
from .reception import DESCRIPTION, SOCKET

# How soon the guest learns of a new window size, if no key is pressed.
TICK_S = 0.1


@dataclass(frozen=True)
class RunningLab:
    folder: Path
    pid: int
    directory: str
    guests: list[str]

    def call(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(str(self.folder / SOCKET))
        except OSError:
            connection.close()
            raise
        return connection


def attach(target: str, command: str) -> int:
    """`target` is GUEST, or PID:GUEST. Returns the command's status."""
    pid, _, guest = target.rpartition(":")
    wish = wish_for(guest, command)
    with _choose(pid, guest).call() as connection:
        connection.sendall(f"{json.dumps(asdict(wish))}\n".encode())
        refusal, streams, _, _ = socket.recv_fds(connection, 1 << 16, 1)
        if not streams:
            raise LabError(refusal.decode(errors="replace").strip() or "the lab has ended")
        with socket.socket(fileno=streams[0]) as stream, host_end(stream, wish) as end:
            with suppress(Hangup):
                while end.status is None:
                    end.relay(TICK_S)
                return end.status
    raise LabError(f"lost the connection to {guest}")


def _choose(pid: str, guest: str) -> RunningLab:
    labs = [lab for lab in _running_labs() if pid in ("", str(lab.pid))]
    if not labs:
        raise LabError(f"no lab is running as process {pid}" if pid else "no lab is running")
    if len(labs) > 1:
        rows = (f"  {x.pid}:{guest}  in {x.directory}, with {' '.join(x.guests)}" for x in labs)
        raise LabError("\n".join(["several labs are running; attach to one of these:", *rows]))
    return labs[0]


def _running_labs() -> list[RunningLab]:
    labs = []
    for folder in parent_folder().glob(f"{FOLDER_PREFIX}*"):
        # A lab may be starting or ending, and one that was killed leaves its folder.
        with suppress(OSError, ValueError):
            if folder.lstat().st_uid == os.geteuid():
                lab = RunningLab(folder, **json.loads((folder / DESCRIPTION).read_text()))
                lab.call().close()
                labs.append(lab)
    return sorted(labs, key=lambda lab: lab.pid)
