"""Answers the `lab` command of the guests: signals, barriers, counts and remote commands."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict

from .errors import LabError
from .guest import Guest, Request
from .job import Job

# A request's exit status and output, or None while it has to wait.
Answer = tuple[int, str] | None
Pending = Callable[[], Answer]


class Coordinator:
    def __init__(self, guests: list[Guest]) -> None:
        self._guests = {guest.name: guest for guest in guests}
        self._signals: set[str] = set()
        self._arrivals: Counter[tuple[str, str]] = Counter()
        self._commands: dict[str, Job] = {}
        self._waiting: list[tuple[Guest, Request, Pending]] = []

    def watch(self, guest: Guest, command: Job) -> None:
        """Names a guest's own command, whose end the others can wait for."""
        self._commands[guest.name] = command

    def poll(self) -> None:
        for guest in self._guests.values():
            for request in guest.poll():
                try:
                    self._waiting.append((guest, request, self._begin(guest, request)))
                except LabError as error:
                    guest.answer(request, 2, f"lab: {error}\n")
        waiting, self._waiting = self._waiting, []
        for guest, request, pending in waiting:
            if answer := pending():
                guest.answer(request, *answer)
            else:
                self._waiting.append((guest, request, pending))

    def _begin(self, guest: Guest, request: Request) -> Pending:
        match request.verb, request.words:
            case "signal", [name]:
                self._signals.add(name)
                return lambda: (0, "")
            case "wait", [name] if name in self._commands:
                return lambda: _ending(self._commands[name])
            case "wait", [name]:
                return self._until(lambda: name in self._signals)
            case "barrier", [name]:
                self._arrivals[name, guest.name] += 1
                turn = self._arrivals[name, guest.name]
                return self._until(lambda: self._fewest_arrivals(name) >= turn)
            case "wait-port", [name, port] if port.isdecimal():
                probe = self._guest(name).start(f"lab-listening {int(port)}")
                return self._until(lambda: probe.status == 0)
            case "exec", [name]:
                job = self._guest(name).start(guest.command_of(request))
                return lambda: _ending(job)
            case "stats", [*field] if len(field) <= 1:
                text = _stats_text(guest, *field)
                return lambda: (0, f"{text}\n")
        raise LabError(f"cannot make sense of '{request.verb} {' '.join(request.words)}'")

    def _until(self, done: Callable[[], bool]) -> Pending:
        """A wait gives up once a guest's command has failed: its part may never come."""

        def answer() -> Answer:
            if done():
                return 0, ""
            failed = [name for name, command in self._commands.items() if command.status]
            return (1, f"lab: gave up waiting: {failed[0]}'s command failed\n") if failed else None

        return answer

    def _fewest_arrivals(self, barrier: str) -> int:
        return min(self._arrivals[barrier, name] for name in self._guests)

    def _guest(self, name: str) -> Guest:
        if name not in self._guests:
            raise LabError(f"there is no guest called {name}")
        return self._guests[name]


def _ending(job: Job) -> Answer:
    return None if job.status is None else (job.status, job.output)


def _stats_text(guest: Guest, field: str = "") -> str:
    groups = asdict(guest.stats())
    if not field:
        return json.dumps(groups)
    group, _, name = field.partition(".")
    if name not in groups.get(group, {}):
        raise LabError(f"there is no count called {field}: `lab stats` shows them all")
    return str(groups[group][name])
