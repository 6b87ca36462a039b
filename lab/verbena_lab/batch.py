"""Runs the user's commands and shell in a lab that is up, and says how they went."""

import os
from contextlib import closing, suppress
from functools import partial

from .errors import LabTimeout
from .exchange import following_host
from .host import note, say
from .job import Job
from .lab import Lab
from .options import Options
from .report import Report
from .session.host_end import host_end, wish_for
from .session.link import Hangup
from .session.ports import Session

COMMAND_FAILED = 1
TIMED_OUT = 124
SHELL_TIMEOUT_S = 300


class Batch:
    def __init__(self, lab: Lab, options: Options) -> None:
        self._lab = lab
        self._options = options
        self._report = Report(lab)
        self._jobs: dict[str, Job] = {}
        self._failed: set[str] = set()

    def run(self) -> int:
        """Returns the lab's exit status."""
        self._start()
        has_timed_out = False
        try:
            if self._options.has_shell:
                self._hold_shell()
            else:
                self._lab.wait_until(self._are_done, self._options.timeout_s, "the commands")
        except LabTimeout as error:
            note(str(error))
            has_timed_out = True
        finally:
            for job in self._jobs.values():
                job.flush()
            self._report.warnings(is_last=True)

        for name, job in self._jobs.items():
            if job.status is None:
                note(f"{name}'s command was still running")
            elif job.status != 0:
                note(f"{name}'s command ended with status {job.status}")
        if has_timed_out:
            self._report.diagnosis(is_final=True)
        self._report.devices()
        self._report.warnings()  # what was found by the time of the counts
        errors = sum(each.is_error for daemon in self._lab.daemons for each in daemon.findings)
        if errors:
            note(f"the sanitizer found {errors} error{'s' * (errors > 1)}")
        has_failed = errors or any(job.status for job in self._jobs.values())
        return TIMED_OUT if has_timed_out else COMMAND_FAILED if has_failed else 0

    def _start(self) -> None:
        for guest in self._lab.guests:
            if guest.gdb_command:
                note(f"to debug {guest.name}'s kernel: {guest.gdb_command}")
            command = self._options.commands.get(guest.name)
            if command is not None:
                job = guest.start(following_host(command), partial(_print_line, guest.name))
                self._watch(guest.name, job)
        if not self._jobs and not self._options.has_shell:
            note(f"the guests are up until Ctrl-C; enter one with --attach {os.getpid()}:guest1")

    def _watch(self, name: str, job: Job) -> None:
        self._jobs[name] = job
        self._lab.coordinator.watch(name, job)

    def _are_done(self) -> bool:
        self._tell()
        return bool(self._jobs) and all(job.is_done for job in self._jobs.values())

    def _hold_shell(self) -> None:
        guest = self._lab.guests[0]
        wish = wish_for(guest.name, "")
        with closing(Session(guest, wish)) as session:
            self._watch(guest.name, session.job)
            self._lab.wait_until(session.is_open, SHELL_TIMEOUT_S, "the shell")
            # After a hang-up, the last wait finds out what has become of the guest.
            with suppress(Hangup), host_end(session.stream, wish) as end:

                def has_ended() -> bool:
                    self._tell()
                    return end.status is not None or session.job.is_done

                self._lab.wait_until(has_ended, self._options.timeout_s, "the shell", end.relay)
        self._lab.wait_for([session.job], SHELL_TIMEOUT_S)

    def _tell(self) -> None:
        """A failed command's peer may soon end too, and take its queues along."""
        self._report.warnings()
        failed = {name for name, job in self._jobs.items() if job.status}
        if failed - self._failed:
            self._failed = failed
            self._report.diagnosis()


def _print_line(name: str, line: str) -> None:
    say(f"[{name}] {line}")
