"""lab/run: one command in each guest."""

import os
import signal
import sys
from functools import partial
from types import FrameType

from .errors import LabError, LabTimeout
from .host import note
from .lab import Lab, running_lab
from .options import Options, parse
from .report import report_devices, report_warnings
from .site import prepare

COMMAND_FAILED = 1
TIMED_OUT = 124
LAB_FAILED = 125


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    exit_on_signals()
    try:
        if not options.commands:
            prepare(options.settings)
            return 0
        with running_lab(options.settings) as lab:
            return _run(lab, options)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (LabError, OSError) as error:
        note(str(error))
        return LAB_FAILED


def exit_on_signals() -> None:
    """Makes a signal unwind the stack, so that the lab cleans up."""

    def leave(number: int, _: FrameType | None) -> None:
        sys.exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, leave)


def _run(lab: Lab, options: Options) -> int:
    jobs = {}
    for guest, command in zip(lab.guests, options.commands):
        jobs[guest.name] = guest.start(command, partial(_print_line, guest.name))
        lab.coordinator.watch(guest, jobs[guest.name])
    try:
        lab.wait_for(list(jobs.values()), options.timeout_s)
    except LabTimeout as error:
        note(str(error))
    finally:
        for job in jobs.values():
            job.flush()
        report_warnings(lab)

    for name, job in jobs.items():
        if job.status is None:
            note(f"{name}'s command was still running")
        elif job.status != 0:
            note(f"{name}'s command ended with status {job.status}")
    report_devices(lab)
    statuses = [job.status for job in jobs.values()]
    return TIMED_OUT if None in statuses else COMMAND_FAILED if any(statuses) else 0


def _print_line(name: str, line: str) -> None:
    print(f"[{name}] {line}", flush=True)
