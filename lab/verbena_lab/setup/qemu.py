"""A QEMU that has the vfio-user-pci device: the system's, or a newer Debian's beside it."""

import shutil
from pathlib import Path

from .. import host
from .apt import Apt, Source, system_sources
from .cache import cached

PROGRAM = "qemu-system-x86_64"
SUITE = "trixie"


def qemu_command() -> list[str]:
    """The words that start QEMU."""
    system = shutil.which(PROGRAM)
    if system and '"vfio-user-pci"' in host.run(system, "-device", "help"):
        return [system]
    usr = cached(f"qemu-{SUITE}-1", _unpack) / "usr"
    libraries = usr / "lib/x86_64-linux-gnu"
    return [
        *("env", f"QEMU_MODULE_DIR={libraries}/qemu"),
        *(f"{libraries}/ld-linux-x86-64.so.2", "--library-path", str(libraries)),
        f"{usr}/bin/{PROGRAM}",
        *("-L", f"{usr}/share/qemu", "-L", f"{usr}/share/seabios"),
    ]


def _unpack(entry: Path, scratch: Path) -> None:
    host.note(f"first use: fetching QEMU from Debian's {SUITE}-backports")
    mirror = next(source.mirror for source in system_sources() if not source.is_security)
    apt = Apt(scratch, [Source(mirror, SUITE), Source(mirror, f"{SUITE}-backports")])
    apt.unpack_with_dependencies(["qemu-system-x86"], entry, f"{SUITE}-backports")
