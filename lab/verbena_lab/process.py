"""A host process that cannot outlive the lab."""

import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import host
from .errors import LabError

STOP_TIMEOUT_S = 30


class Process:
    def __init__(
        self,
        name: str,
        command: Sequence[host.Argument],
        log: Path,
        stdout: Path | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        self.name = name
        self.log = log
        # The parent-death signal covers a lab that is killed outright. A session of its own
        # keeps Ctrl-C from the process, so that the lab ends things in order.
        with log.open("ab") as errors, (stdout or log).open("ab") as output:
            self._process = subprocess.Popen(
                [host.program("setpriv", "util-linux"), "--pdeathsig", "KILL", *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                pass_fds=descriptors,
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def send(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def terminate(self) -> None:
        """Asks the process to end, and raises unless it ends well."""
        self._process.terminate()
        try:
            if self._process.wait(STOP_TIMEOUT_S) != 0:
                raise self.failure()
        except subprocess.TimeoutExpired:
            raise LabError(f"{self.name} ignored SIGTERM for {STOP_TIMEOUT_S} s") from None

    def failure(self) -> LabError:
        """How the process ended, with its last words."""
        status = self._process.returncode
        how = f"status {status}" if status >= 0 else f"signal {-status}"
        said = host.last_lines(self.log.read_text(errors="replace"))
        if said and "\n" not in said:
            return LabError(f"{self.name} ended with {how}: {said.strip()}")
        return LabError(f"{self.name} ended with {how}\n{said}".rstrip())
