"""What a lab is to be, and the names and addresses that follow from it."""

from dataclasses import dataclass, field
from pathlib import Path

from .setup.archive import Archive

Table = dict[str, object]

MAX_GUESTS = 250
MAX_DEVICES = 8
MODELS = ("pvrdma", "mlx5")
HOST_NICS = ("rxe", "mlx5")
RXE_NICS = ("vmxnet3", "virtio-net")


@dataclass(frozen=True)
class Identity:
    """One guest's place in the lab. Guests are numbered from 1."""

    number: int
    uses_rxe: bool = False
    model: str = "pvrdma"
    # How many RDMA devices it has, if its model allows several.
    mlx5_devices: int = 1

    @property
    def driver(self) -> str:
        return "rdma_rxe" if self.uses_rxe else "mlx5_ib" if self.model == "mlx5" else "vmw_pvrdma"

    @property
    def needs_nic(self) -> bool:
        """Otherwise its RDMA device is its NIC too."""
        return self.driver != "mlx5_ib"

    @property
    def name(self) -> str:
        return f"guest{self.number}"

    @property
    def cards(self) -> list["Card"]:
        return [Card(self, rail) for rail in range(1 if self.needs_nic else self.mlx5_devices)]


@dataclass(frozen=True)
class Card:
    """A guest's RDMA device and its netdev. Cards of one rail, counted from 0, share a subnet."""

    guest: Identity
    rail: int

    @property
    def name(self) -> str:
        return f"{self.guest.name}-eth{self.rail}" if self.rail else self.guest.name

    @property
    def ipv4(self) -> str:
        return f"10.77.{self.rail}.{self.guest.number}"

    @property
    def ipv6(self) -> str:
        return f"fd77:{self.rail}::{self.guest.number}".replace(":0::", "::")

    @property
    def link_local(self) -> str:
        """What Linux makes of the MAC address."""
        return f"fe80::5054:ff:fe77:{self.rail << 8 | self.guest.number:x}"

    @property
    def mac(self) -> str:
        return f"52:54:00:77:{self.rail:02x}:{self.guest.number:02x}"


@dataclass(frozen=True)
class Settings:
    guests: int
    backend: str = "local"
    # For the verbs backend: the NIC of the guests' hosts, and whether they all have one host.
    host_nic: str = HOST_NICS[0]
    shares_host: bool = False
    rxe: frozenset[int] = frozenset()
    rxe_nic: str = RXE_NICS[0]
    mlx5_devices: int = 1
    memory_mib: int = 1024
    cpus: int = 1
    accelerator: str = "tcg"
    is_pinned: bool = False
    # A suite of Debian's, or the absolute path of a build tree; None for this machine's release.
    kernel: str | None = None
    module_folders: tuple[Path, ...] = ()
    archive: Archive = field(default_factory=Archive)
    kernel_arguments: tuple[str, ...] = ()
    # The guests that have QEMU's gdb stub, by name.
    debugged: frozenset[str] = frozenset()
    share: Path | None = None
    logs: Path | None = None
    pcap: Path | None = None
    verbena: Path | None = None
    packages: frozenset[str] = frozenset()
    environment: dict[str, str] = field(default_factory=dict)
    # Keys of `verbena serve`'s config file: its top level, every device, and one guest's device.
    daemon: Table = field(default_factory=dict)
    device: Table = field(default_factory=dict)
    device_of: dict[str, Table] = field(default_factory=dict)

    @property
    def identities(self) -> list[Identity]:
        numbers = range(1, self.guests + 1)
        models = {n: self._model_of(f"guest{n}") for n in numbers}
        return [Identity(n, n in self.rxe, models[n], self.mlx5_devices) for n in numbers]

    def nic_driver(self, guest: Identity) -> str:
        if guest.uses_rxe:
            return self.rxe_nic.replace("-", "_")
        return "vmxnet3" if guest.needs_nic else guest.driver

    def is_sanitized(self, guest_name: str) -> bool:
        return str(self.keys_of(guest_name).get("sanitize", "off")).strip().lower() != "off"

    @property
    def cards(self) -> list[Card]:
        return [card for guest in self.identities for card in guest.cards]

    def keys_of(self, guest_name: str) -> Table:
        """The device keys that the user gave for a guest."""
        return self.device | self.device_of.get(guest_name, {})

    @property
    def drivers(self) -> set[str]:
        """With no guests, as for --prepare, the answer is that for a first one."""
        guests = self.identities or [Identity(1, model=self._model_of("guest1"))]
        of_hosts = {"mlx5_ib"} if self.host_nic == "mlx5" else set()
        return {guest.driver for guest in guests} | of_hosts

    def _model_of(self, name: str) -> str:
        return str(self.keys_of(name).get("model", MODELS[0])).strip().lower()
