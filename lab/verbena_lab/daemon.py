"""One `verbena serve` with the devices of some guests."""

import json
import os
import shutil
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .capture import Capture, file_for
from .discovery import publish
from .errors import LabError
from .host import Argument
from .settings import Card, Settings, Table
from .site import LAB_FOLDER, Site
from .tail import Tail
from .waiting import wait_until

ANSWER_TIMEOUT_S = 60


@dataclass(frozen=True)
class Stats:
    """One device's counts, under the names that `verbena serve` prints."""

    live: dict[str, int]
    traffic: dict[str, int]

    def __add__(self, other: "Stats") -> "Stats":
        return Stats(_added(self.live, other.live), _added(self.traffic, other.traffic))


def _added(one: dict[str, int], other: dict[str, int]) -> dict[str, int]:
    return {name: count + other[name] for name, count in one.items()}


@dataclass(frozen=True)
class Finding:
    """What the sanitizer has found."""

    device: str
    is_error: bool
    lines: list[str]


def find_verbena(settings: Settings) -> Path:
    named = settings.verbena or os.environ.get("VERBENA")
    for candidate in [named] if named else [LAB_FOLDER.parent / "build/verbena", "verbena"]:
        if found := shutil.which(candidate):
            return Path(found).absolute()
    if named:
        raise LabError(f"{named} is not a program")
    raise LabError("cannot find the verbena program: build it, or name it with --verbena")


class Daemon:
    def __init__(
        self,
        site: Site,
        name: str,
        devices: dict[Card, Table],
        launcher: Sequence[str] = (),
    ) -> None:
        """`devices` has the backend's keys for each card. `launcher` goes before the command."""
        self._site = site
        self._name = name
        self.launcher = launcher
        self.devices = [card.name for card in devices]
        self._is_ready = False
        self._pause_us = 0
        self._stats: dict[str, Stats] = {}
        self.findings: list[Finding] = []
        events = site.logs / f"{name}-events.jsonl"
        for has_keys in (events, site.logs / f"{name}.log"):
            has_keys.touch(0o600)
        self._events = Tail(events)
        config = site.logs / f"{name}.toml"
        config.write_text(self._config(devices))
        self._program = find_verbena(site.settings)
        self._command = [*launcher, str(self._program), "serve", "--config", str(config)]
        self.process = site.spawn(name, self._command, stdout=self._events.path)
        self.log = Tail(self.process.log)
        wait_until(lambda: self._is_ready, self.poll, ANSWER_TIMEOUT_S, f"{name} to start")
        if not site.is_nested and "control-socket" not in site.settings.daemon:
            publish(self.control_socket, site.cleanup)
        self._capture = None
        if site.settings.pcap:
            first = next(guest for guest in site.settings.identities if not guest.uses_rxe)
            is_first = first.name in self.devices
            file = site.settings.pcap if is_first else file_for(site.settings.pcap, self.devices[0])
            self._capture = Capture(site, f"{name}-capture", self._order("capture"), file)

    def stop(self) -> None:
        if self._capture:
            self._capture.stop()
        self.process.terminate()

    @property
    def control_socket(self) -> Path:
        given = self._site.settings.daemon.get("control-socket")
        return Path(str(given)) if given else self._site.folder / f"{self._name}.control"

    def device_socket(self, card: Card) -> Path:
        return self._site.folder / f"{card.name}.device"

    def inspect(self, *flags: str) -> tuple[int, str]:
        """The status and output of `verbena inspect`."""
        return self._site.run([self._program, "inspect", self.control_socket, *flags])

    def fault(self, device: str, *action: str) -> tuple[int, str]:
        """The status and output of `verbena fault`."""
        return self._site.run([*self._order("fault"), "--", device, *action])

    def upgrade(self) -> tuple[int, str]:
        """Lets the program, as it is now, take over. Returns a status, and the pause or why not."""
        if self._capture:
            return 1, "lab: an upgrade would end the capture of --pcap\n"
        self.poll()
        self._is_ready = False
        logged = self.process.log.stat().st_size
        command = [*self._command, "--take-over"]
        successor = self._site.spawn(self._name, command, stdout=self._events.path)
        wait_until(
            lambda: self._is_ready or not successor.is_running,
            self._read_events,
            ANSWER_TIMEOUT_S,
            f"the upgrade of {self._name}",
        )
        if not self._is_ready:
            return 1, self.process.log.read_bytes()[logged:].decode(errors="replace")
        predecessor, self.process = self.process, successor
        predecessor.terminate()
        return 0, f"upgraded, with a pause of {self._pause_us / 1000:.1f} ms\n"

    def stats(self) -> dict[str, Stats]:
        """Each device's counts as of now, by its name."""
        self.poll()
        self._stats = {}
        self.process.send(signal.SIGUSR1)
        wait_until(
            lambda: len(self._stats) == len(self.devices),
            self.poll,
            ANSWER_TIMEOUT_S,
            f"the counts of {self._name}",
        )
        return self._stats

    def poll(self) -> None:
        if not self.process.is_running:
            raise self.process.failure()
        self._read_events()

    def _read_events(self) -> None:
        for event in map(json.loads, self._events.lines()):
            if event["event"] == "ready":
                self._is_ready = True
            elif event["event"] == "took-over":
                self._pause_us = event["pause_us"]
            elif event["event"] == "stats":
                self._stats[event["device"]] = Stats(event["live"], event["traffic"])
            elif event["event"] == "finding":
                is_error, lines = event["level"] == "error", event["text"].splitlines()
                self.findings.append(Finding(event["device"], is_error, lines))

    def _order(self, subcommand: str) -> list[Argument]:
        return [self._program, subcommand, "--socket", self.control_socket]

    def _config(self, devices: dict[Card, Table]) -> str:
        settings = self._site.settings
        top: Table = {"log-level": "warn", "control-socket": str(self.control_socket)}
        text = _toml(top | {"allow-capture": True} | settings.daemon)
        for card, keys in devices.items():
            own_nic: Table = {} if card.guest.needs_nic else {"mac": card.mac}
            table = {"log-keys": True} | own_nic | keys | settings.keys_of(card.guest.name)
            table |= {"name": card.name, "socket": str(self.device_socket(card))}
            if card.rail:
                table["fabric"] = f"{table.get('fabric', 'default')}-eth{card.rail}"
            text += "\n[[device]]\n" + _toml(table)
        return text


def _toml(table: Table) -> str:
    """JSON's strings, numbers, truth values and lists are TOML's too."""
    return "".join(
        f"{json.dumps(key, ensure_ascii=False)} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in table.items()
    )
