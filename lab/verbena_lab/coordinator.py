"""Answers the `lab` command of the guests: signals, barriers, remote commands, and the devices."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict

from .daemon import Daemon
from .errors import LabError
from .exchange import following_host
from .guest import Guest, Request, find_guest
from .inspection import read_flags
from .job import Job

# A request's exit status and output, or None while it has to wait.
Answer = tuple[int, str] | None
Pending = Callable[[], Answer]


class Coordinator:
    def __init__(self, guests: list[Guest]) -> None:
        self._guests = guests
        self._signals: set[str] = set()
        self._arrivals: Counter[tuple[str, str]] = Counter()
        self._commands: dict[str, Job] = {}
        self._waiting: list[tuple[Guest, Request, Pending]] = []

    def watch(self, guest_name: str, command: Job) -> None:
        """Names a guest's own command, whose end the others can wait for."""
        self._commands[guest_name] = command

    def poll(self) -> None:
        for guest in self._guests:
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
            case "wait", [name] if self._commands and name in (g.name for g in self._guests):
                raise LabError(f"{name} has no command to wait for")
            case "wait", [name]:
                return self._until(lambda: name in self._signals)
            case "barrier", [name]:
                self._arrivals[name, guest.name] += 1
                turn = self._arrivals[name, guest.name]
                return self._until(lambda: self._fewest_arrivals(name) >= turn)
            case "wait-port", [name, port] if port.isdecimal():
                probe = find_guest(self._guests, name).start(f"lab-listening {int(port)}")
                return self._until(lambda: probe.status == 0)
            case "exec", [name]:
                command = following_host(guest.command_of(request))
                job = find_guest(self._guests, name).start(command)
                return lambda: _ending(job)
            case "stats", [*field] if len(field) <= 1:
                text = _stats_text(guest, *field)
                return lambda: (0, f"{text}\n")
            case "inspect", words:
                flags, device = read_flags(words)
                shown = self._daemon_of(device or guest.name).inspect(*flags)
                return lambda: shown
            case "fault", [device, *action] if action:
                done = self._fault(device, action)
                return lambda: done
            case "upgrade", []:
                upgraded = self._daemon_of(guest.name).upgrade()
                return lambda: upgraded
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
        """Nobody waits for a guest that stands idle, unless all do."""
        names = list(self._commands) or [guest.name for guest in self._guests]
        return min(self._arrivals[barrier, name] for name in names)

    def _fault(self, device: str, action: list[str]) -> tuple[int, str]:
        daemon = self._daemon_of(device)
        cards = {card.name: card for guest in self._guests for card in guest.identity.cards}
        match action:
            case ["partition", peer] if peer in cards and peer not in daemon.devices:
                # Its own daemon knows a guest elsewhere only by address.
                card = cards[peer]
                addresses = (card.ipv4, card.ipv6, card.link_local)
                return max(daemon.fault(device, "partition", each) for each in addresses)
        return daemon.fault(device, *action)

    def _daemon_of(self, device: str) -> Daemon:
        for guest in self._guests:
            if guest.daemon and device in guest.daemon.devices:
                return guest.daemon
        raise LabError(f"there is no Verbena device called {device}")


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
