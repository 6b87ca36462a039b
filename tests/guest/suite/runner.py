"""Boots a group's lab and runs its cases, booting again after a failure."""

import re
import time
from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from verbena_lab.errors import LabError
from verbena_lab.host import last_lines
from verbena_lab.lab import Lab, running_lab
from verbena_lab.settings import Settings
from verbena_lab.site import prepare

from .case import Case, Group
from .findings import check_new_errors, errors_so_far
from .session import Failure, Session, Setup, Skip, check


class Runner:
    def __init__(self, setup: Setup, is_verbose: bool) -> None:
        self.outcomes: Counter[str] = Counter()
        self._setup = setup
        self._is_verbose = is_verbose

    def run(self, group: Group, cases: list[Case]) -> None:
        waiting = list(cases)
        while waiting:
            count = len(waiting)
            try:
                with self._lab(group) as lab:
                    while waiting and self._run_case(lab, waiting.pop(0)):
                        pass
            except LabError as error:
                self._record("failed", f"the lab of {group.name}", f": {error}")
                if len(waiting) == count:
                    for case in waiting:
                        self._record("skipped", case.name, ": its lab did not start")
                    return

    def prepare(self, group: Group) -> None:
        prepare(self._settings(group) or self._setup.settings)

    def _lab(self, group: Group) -> AbstractContextManager[Lab]:
        settings = self._settings(group)
        return running_lab(settings) if settings else nullcontext(Lab([]))

    def _settings(self, group: Group) -> Settings | None:
        own, given = group.settings, self._setup.settings
        if own is None:
            return None
        return replace(
            own,
            backend="roce" if group.plays_host else given.backend,
            host_nic=given.host_nic,
            accelerator=given.accelerator,
            cpus=max(own.cpus, given.cpus),
            verbena=given.verbena,
            kernel=given.kernel,
            rxe=own.rxe | given.rxe,
            logs=given.logs and given.logs / group.name,
            daemon=given.daemon | own.daemon,
            device=given.device | own.device,
        )

    def _run_case(self, lab: Lab, case: Case) -> bool:
        """Returns whether the lab is fit for another case."""
        session = Session(lab, self._setup)
        started = time.monotonic()
        try:
            objects = session.objects(but=case.kept_objects + session.warm_up())
            errors = errors_so_far(lab)
            case.run(session)
            session.warm_up()
            session.await_objects(objects)
            _check_kernel_logs(lab, case)
            check_new_errors(lab, case.name, errors)
        except Skip as reason:
            self._record("skipped", case.name, f": {reason}")
        except (Failure, LabError) as error:
            self._record("failed", case.name, f": {error}")
            self._print_evidence(session, with_consoles=True)
            return False
        else:
            self._record("passed", case.name, f" ({time.monotonic() - started:.1f} s)")
            if self._is_verbose:
                self._print_evidence(session, with_consoles=False)
        for daemon in lab.daemons:
            daemon.log.lines()
        return True

    def _record(self, outcome: str, name: str, detail: str) -> None:
        self.outcomes[outcome] += 1
        print(f"{outcome if outcome == 'passed' else outcome.upper():7} {name}{detail}", flush=True)

    def _print_evidence(self, session: Session, with_consoles: bool) -> None:
        texts = []
        for guest, job in session.jobs:
            job.flush()
            if job.lines or job.status != 0:
                texts.append((f"{guest.name}: {job.command} (status {job.status})", job.output))
        texts += [(d.process.name, "\n".join(d.log.lines())) for d in session.lab.daemons]
        if with_consoles:
            texts += [(f"{g.name}'s kernel", g.console_tail()) for g in session.lab.guests]
        for title, text in texts:
            print(f"-- {title}\n{last_lines(text, 400 if self._is_verbose else 15)}", flush=True)


def _check_kernel_logs(lab: Lab, case: Case) -> None:
    for guest in lab.guests:
        for line in guest.kernel_warnings():
            is_expected = case.expected_warnings and re.search(case.expected_warnings, line)
            check(is_expected, f"no warning in {guest.name}'s kernel log, but it has: {line}")
