"""--pcap: a `verbena capture` beside a daemon."""

from pathlib import Path

from . import host
from .process import Process
from .site import Site
from .waiting import wait_until

START_TIMEOUT_S = 60


def file_for(path: Path, guest_name: str) -> Path:
    """Where each guest has a daemon, each has a file: one for all would show packets twice."""
    return path.with_stem(f"{path.stem}-{guest_name}")


class Capture:
    def __init__(self, site: Site, name: str, command: list[host.Argument], file: Path) -> None:
        """Returns once it records."""
        self._file = file
        self._process: Process | None = None
        process = site.spawn(name, [*command, "-w", file])

        def check_process() -> None:
            if not process.is_running:
                raise process.failure()

        wait_until(
            lambda: "capturing" in process.log.read_text(errors="replace"),
            check_process,
            START_TIMEOUT_S,
            f"the capture to {file}",
        )
        self._process = process
        site.cleanup.callback(self.stop)

    def stop(self) -> None:
        """Lets it write what it still has, however the lab ends."""
        process, self._process = self._process, None
        if process:
            process.terminate()
            summary = process.log.read_text(errors="replace").splitlines()[-1]
            host.note(f"{self._file}: {summary.removeprefix('verbena: ')}")
