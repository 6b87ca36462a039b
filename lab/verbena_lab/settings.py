"""What a lab is to be, and the names and addresses that follow from it."""

from dataclasses import dataclass, field
from pathlib import Path

from .setup.archive import Archive

Table = dict[str, object]

MAX_GUESTS = 250
MODELS = ("pvrdma", "mlx5")


@dataclass(frozen=True)
class Identity:
    """One guest's place in the lab. Guests are numbered from 1."""

    number: int
    uses_rxe: bool = False
    model: str = "pvrdma"

    @property
    def driver(self) -> str:
        return "rdma_rxe" if self.uses_rxe else "mlx5_ib" if self.model == "mlx5" else "vmw_pvrdma"

    @property
    def needs_vmxnet3(self) -> bool:
        """Otherwise its RDMA device is its NIC too."""
        return self.driver != "mlx5_ib"

    @property
    def name(self) -> str:
        return f"guest{self.number}"

    @property
    def ipv4(self) -> str:
        return f"10.77.0.{self.number}"

    @property
    def ipv6(self) -> str:
        return f"fd77::{self.number}"

    @property
    def mac(self) -> str:
        return f"52:54:00:77:00:{self.number:02x}"


@dataclass(frozen=True)
class Settings:
    guests: int
    backend: str = "local"
    rxe: frozenset[int] = frozenset()
    memory_mib: int = 1024
    cpus: int = 1
    accelerator: str = "tcg"
    is_pinned: bool = False
    # A suite of Debian's, or the absolute path of a build tree; None for this machine's release.
    kernel: str | None = None
    module_folders: tuple[Path, ...] = ()
    archive: Archive = field(default_factory=Archive)
    share: Path | None = None
    logs: Path | None = None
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
        return [Identity(n, n in self.rxe, self._model_of(f"guest{n}")) for n in numbers]

    @property
    def drivers(self) -> set[str]:
        """With no guests, as for --prepare, the answer is that for a first one."""
        guests = self.identities or [Identity(1, model=self._model_of("guest1"))]
        return {guest.driver for guest in guests}

    def _model_of(self, name: str) -> str:
        table = self.device | self.device_of.get(name, {})
        return str(table.get("model", MODELS[0])).strip().lower()
