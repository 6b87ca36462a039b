"""What the parts of one running lab share: its folder, its boot files and its clean-up."""

import shutil
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from . import host
from .process import Process
from .settings import Settings
from .setup.choice import guest_kernel
from .setup.initramfs import initramfs
from .setup.kernel import Kernel
from .setup.packages import package_layer
from .setup.qemu import qemu_command

LAB_FOLDER = Path(__file__).resolve().parents[1]
GUEST_SCRIPTS = LAB_FOLDER / "guest"

# A Unix socket's path holds 107 bytes, and ours add up to 60 to the temporary folder's.
MAX_TEMPORARY_PATH = 45
FOLDER_PREFIX = "verbena-lab-"


@dataclass(frozen=True)
class BootFiles:
    qemu: list[str]
    kernel: Kernel
    initramfs: Path
    packages: Path | None


@dataclass(frozen=True)
class SerialLine:
    """The lab's end of a line to a guest, and the QEMU chardev that is the other."""

    near_end: socket.socket
    chardev: str
    descriptors: list[int]


def prepare(settings: Settings) -> BootFiles:
    """Finds the boot files in the cache, making those that are missing."""
    archive = settings.archive
    kernel = guest_kernel(archive, settings.kernel, settings.drivers)
    for folder in settings.module_folders:
        kernel.build_modules(folder)
    packages = package_layer(archive, settings.packages) if settings.packages else None
    first_files = initramfs(archive, kernel, GUEST_SCRIPTS / "init")
    return BootFiles(qemu_command(archive), kernel, first_files, packages)


def parent_folder() -> Path:
    """Where each running lab has its folder."""
    temporary = tempfile.gettempdir()
    return Path(temporary if len(temporary) <= MAX_TEMPORARY_PATH else "/tmp")


class Site:
    """Whatever is made through a site ends with `cleanup`, last made first."""

    # Whether its processes run in a guest, where this machine cannot reach their sockets.
    is_nested = False

    def __init__(self, settings: Settings, cleanup: ExitStack) -> None:
        for tool, package in (("modprobe", "kmod"), ("rdma", "iproute2")):
            host.program(tool, package)
        self.settings = settings
        self.cleanup = cleanup
        self.boot_files = prepare(settings)

        folder = tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX, dir=parent_folder())
        self.folder = Path(cleanup.enter_context(folder))
        self.logs = self.folder / "logs"
        self.logs.mkdir()
        if settings.logs:
            settings.logs.mkdir(parents=True, exist_ok=True)
            cleanup.callback(shutil.copytree, self.logs, settings.logs, dirs_exist_ok=True)
        if settings.share:
            settings.share.mkdir(parents=True, exist_ok=True)

    def spawn(
        self,
        name: str,
        command: Sequence[host.Argument],
        stdout: Path | None = None,
        descriptors: Sequence[int] = (),
    ) -> Process:
        process = Process(name, command, self.logs / f"{name}.log", stdout, descriptors)
        self.cleanup.callback(process.kill)
        return process

    def run(self, command: Sequence[host.Argument]) -> tuple[int, str]:
        """Runs a short command to its end. Returns its status, and its output with stderr."""
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        return done.returncode & 0xFF, done.stdout.decode(errors="replace")

    def serial_line(self) -> SerialLine:
        near, far = self.socket_pair()
        return SerialLine(near, f"socket,fd={far.fileno()}", [far.fileno()])

    def socket_pair(self) -> tuple[socket.socket, socket.socket]:
        one, other = socket.socketpair()
        return self.cleanup.enter_context(one), self.cleanup.enter_context(other)
