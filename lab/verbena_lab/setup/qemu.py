"""A QEMU that has the vfio-user-pci device: the system's, or a newer Debian's beside it."""

import shutil

from .. import host
from .archive import Archive
from .packages import unpack_root

PROGRAM = "qemu-system-x86_64"
SUITE = "trixie-backports"


def qemu_command(archive: Archive) -> list[str]:
    """The words that start QEMU."""
    system = shutil.which(PROGRAM)
    if system and '"vfio-user-pci"' in host.run(system, "-device", "help"):
        return [system]
    root = archive.fetch(
        "qemu",
        f"QEMU from Debian's {SUITE}",
        SUITE,
        lambda apt: apt.with_dependencies(["qemu-system-x86"]),
        unpack_root,
    )
    usr = root / "usr"
    libraries = usr / "lib/x86_64-linux-gnu"
    return [
        *("env", f"QEMU_MODULE_DIR={libraries}/qemu"),
        *(f"{libraries}/ld-linux-x86-64.so.2", "--library-path", str(libraries)),
        f"{usr}/bin/{PROGRAM}",
        *("-L", f"{usr}/share/qemu", "-L", f"{usr}/share/seabios"),
    ]
