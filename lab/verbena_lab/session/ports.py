"""The lab's part in a session: it picks a free port, and starts the guest's end there."""

import shlex
import socket

from ..errors import LabError
from ..exchange import following_host
from ..guest import MAX_SESSIONS, Guest
from .link import READY
from .wish import Wish

LOAD_DRIVER = (
    "[ -d /sys/class/virtio-ports ] || /sbin/modprobe -q virtio_console ||"
    " { echo its kernel lacks CONFIG_VIRTIO_CONSOLE; exit 1; }"
)


class Session:
    def __init__(self, guest: Guest, wish: Wish) -> None:
        self._guest = guest
        if not (ports := guest.free_ports()):
            raise LabError(f"{guest.name} has {MAX_SESSIONS} sessions already, which is the most")
        number, path = ports[0]
        self.stream = socket.socket(socket.AF_UNIX)
        self.stream.connect(str(path))
        words = [*(f"{name}={value}" for name, value in wish.variables.items()), "lab-session"]
        words += [str(number), wish.window]
        words += ["-c", following_host(wish.command)] if wish.command else []
        self.job = guest.start(
            f"{LOAD_DRIVER}; lab-forget; cd {shlex.quote(wish.directory)} 2>/dev/null;"
            f" exec env {shlex.join(words)}",
            port=number,
        )

    def is_open(self) -> bool:
        """Whether the guest's end has the port. Raises if it never will."""
        if READY in self.job.lines:
            return True
        if self.job.is_done:
            raise LabError(f"{self._guest.name} cannot open a session: {self.job.output.strip()}")
        return False

    def close(self) -> None:
        """Hangs up on both ends, whoever else has the stream."""
        if READY not in self.job.lines and not self.job.is_done:
            self._guest.kill(self.job)
        self.stream.shutdown(socket.SHUT_RDWR)
        self.stream.close()
