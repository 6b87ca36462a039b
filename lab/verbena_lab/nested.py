"""A guest as a site of its own: it runs a daemon and a QEMU as this machine would."""

import shlex
import signal
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from . import host
from .errors import LabError
from .guest import Guest
from .process import Process
from .site import SerialLine, Site
from .waiting import wait_until

RUN_TIMEOUT_S = 300


class GuestProcess(Process):
    """A process in a guest that has the lab's folder mounted."""

    def __init__(
        self, guest: Guest, name: str, command: Sequence[host.Argument], log: Path, stdout: Path
    ) -> None:
        self.name = name
        self.log = log
        self._guest = guest
        # A daemon and its successor have one name.
        self._pid_file = f"/run/{name}-{uuid.uuid4()}.pid"
        log.touch()
        self._job = guest.start(
            f"echo $$ >{self._pid_file}; exec {shlex.join(map(str, command))}"
            f" >>{shlex.quote(str(stdout))} 2>>{shlex.quote(str(log))}"
        )

    @property
    def is_running(self) -> bool:
        self._guest.poll()
        return not self._job.is_done

    def send(self, number: signal.Signals) -> None:
        self._guest.start(f"kill -{number.value} $(<{self._pid_file})")

    def kill(self) -> None:
        with suppress(OSError):  # its guest has ended, and taken it along
            self._guest.kill(self._job)

    def terminate(self) -> None:
        self.send(signal.SIGTERM)
        what = f"{self.name} to end"
        wait_until(lambda: not self.is_running, lambda: None, RUN_TIMEOUT_S, what)
        if self._job.status != 0:
            raise self.failure()

    def failure(self) -> LabError:
        said = host.last_lines(self._job.output + self.log.read_text(errors="replace"))
        return LabError(f"{self.name} ended with status {self._job.status}\n{said}".rstrip())


def nested_accelerator(outer: Site) -> str:
    """An emulated guest can always run KVM. One under KVM could only if this machine let it."""
    return "kvm" if outer.settings.accelerator == "tcg" else "tcg"


class NestedSite(Site):
    is_nested = True

    def __init__(
        self, outer: Site, guest: Guest, folder: Path, line: SerialLine, port: int
    ) -> None:
        """`line` ends at the guest's serial port of that number."""
        self.settings = replace(outer.settings, accelerator=nested_accelerator(outer))
        self.cleanup = outer.cleanup
        self.boot_files = outer.boot_files
        self.folder = folder
        self.logs = outer.logs
        self._guest = guest
        self._line = line
        self._port = port

    def spawn(
        self,
        name: str,
        command: Sequence[host.Argument],
        stdout: Path | None = None,
        descriptors: Sequence[int] = (),
    ) -> Process:
        log = self.logs / f"{name}.log"
        return GuestProcess(self._guest, name, command, log, stdout or log)

    def run(self, command: Sequence[host.Argument]) -> tuple[int, str]:
        def poll() -> None:
            self._guest.poll()

        job = self._guest.start(shlex.join(map(str, command)))
        wait_until(lambda: job.is_done, poll, RUN_TIMEOUT_S, job.command)
        return job.status or 0, job.output

    def serial_line(self) -> SerialLine:
        return SerialLine(self._line.near_end, f"serial,path=/dev/ttyS{self._port}", [])
