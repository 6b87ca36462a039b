"""A running guest: its QEMU, its jobs, its requests and its kernel's log."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .console import PANIC, Console
from .daemon import Daemon, Stats
from .errors import LabError
from .exchange import create_exchange
from .job import Job
from .machine import Wiring, device_arguments, gdb_arguments, port_arguments, qemu_arguments
from .settings import Identity
from .site import Site
from .tail import Tail

MAX_SESSIONS = 8
# An id becomes the name of a file on the host.
REQUEST_ID = re.compile(r"[0-9a-f-]{1,36}")


@dataclass(frozen=True)
class Request:
    """What a `lab` command in a guest asks, and waits to have answered."""

    id: str
    verb: str
    words: list[str]


class Guest:
    def __init__(self, site: Site, identity: Identity, wiring: Wiring, daemon: Daemon | None):
        self.identity = identity
        self.name = identity.name
        self.daemon = daemon
        self.is_ready = False
        self._jobs: list[Job] = []
        self._exchange = create_exchange(site, identity)
        self._requests = Tail(self._exchange / "requests")
        self.console = Console(site.logs / f"{self.name}-console.log")
        numbers = range(0) if site.is_nested else range(1, MAX_SESSIONS + 1)
        self._ports = {number: site.folder / f"{self.name}.port{number}" for number in numbers}
        self._port_users: dict[int, Job] = {}
        is_debugged = self.name in site.settings.debugged
        stub = site.folder / f"{self.name}.gdb" if is_debugged else None
        self.gdb_command = _gdb_command(stub, site.boot_files.kernel.symbols) if stub else None

        line = site.serial_line()
        self._orders = line.near_end
        devices = [daemon.device_socket(card) for card in identity.cards] if daemon else []
        is_sanitized = site.settings.is_sanitized(self.name)
        command = [
            *wiring.launcher,
            *site.boot_files.qemu,
            *qemu_arguments(site, identity, wiring, self._exchange, self.console.path),
            *(device_arguments(identity, devices, is_sanitized) if devices else []),
            *(port_arguments(self._ports) if self._ports else []),
            *(gdb_arguments(stub) if stub else []),
            *("-chardev", f"{line.chardev},id=orders", "-serial", "chardev:orders"),
        ]
        descriptors = [*line.descriptors, *wiring.descriptors]
        self.qemu = site.spawn(f"{self.name}-qemu", command, descriptors=descriptors)

    def start(
        self, command: str, on_line: Callable[[str], None] | None = None, port: int | None = None
    ) -> Job:
        """A job that names a serial `port` has it until it ends."""
        job = Job(self._exchange / "jobs", command, on_line)
        self._jobs.append(job)
        if port:
            self._port_users[port] = job
        self._order(f"run {job.id}")
        return job

    def free_ports(self) -> list[tuple[int, Path]]:
        """The serial ports that a session could have, each with its socket."""
        if not self._ports:
            raise LabError(f"{self.name} is nested in another guest, and can have no session")
        taken = {number for number, job in self._port_users.items() if not job.is_done}
        return [(number, path) for number, path in self._ports.items() if number not in taken]

    def kill(self, job: Job) -> None:
        """Sends SIGKILL to the job's process group."""
        self._order(f"kill {job.id}")

    def stats(self) -> Stats:
        """The counts of its devices together."""
        if self.daemon is None:
            raise LabError(f"{self.name} has no Verbena device")
        devices = self.daemon.stats()
        first, *others = (devices[card.name] for card in self.identity.cards)
        return sum(others, first)

    def poll(self) -> list[Request]:
        """Takes in the jobs' output, and returns the new requests."""
        for job in self._jobs:
            job.poll()
        if not self.qemu.is_running:
            words = self.console_tail()
            cause = "its kernel panicked" if PANIC in words else self.qemu.failure()
            raise LabError(f"{self.name} stopped: {cause}\n{words}".rstrip())
        lines = map(str.split, self._requests.lines())
        requests = [Request(words[0], words[1], words[2:]) for words in lines if len(words) > 1]
        for request in requests:
            if not REQUEST_ID.fullmatch(request.id):
                raise LabError(f"{self.name} made a request with the bad id {request.id!r:.60}")
        self.is_ready |= any(request.verb == "ready" for request in requests)
        return [request for request in requests if request.verb != "ready"]

    def command_of(self, request: Request) -> str:
        try:
            return (self._exchange / f"calls/{request.id}.sh").read_text(errors="surrogateescape")
        except OSError as error:
            raise LabError(f"cannot read the command: {error.strerror}") from None

    def answer(self, request: Request, status: int, output: str = "") -> None:
        (self._exchange / "calls" / f"{request.id}.out").write_text(output)
        self._order(f"answer {request.id} {status}")

    def kernel_warnings(self) -> list[str]:
        return self.console.warnings()

    def console_tail(self) -> str:
        return self.console.last_words()

    def _order(self, line: str) -> None:
        self._orders.sendall(f"{line}\n".encode())


def _gdb_command(stub: Path, symbols: Path | None) -> str:
    return shlex.join(["gdb", *([str(symbols)] if symbols else []), "-ex", f"target remote {stub}"])


def find_guest(guests: list[Guest], name: str) -> Guest:
    for guest in guests:
        if guest.name == name:
            return guest
    raise LabError(f"there is no guest called {name}")
