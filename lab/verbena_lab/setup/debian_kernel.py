"""Debian's kernels, and the PVRDMA driver that Debian leaves unbuilt."""

import re
import shutil
import struct
from pathlib import Path

from .. import host
from ..errors import LabError
from . import cache
from .apt import Apt, merge_usr
from .archive import Archive
from .kernel import Kernel
from .toolchain import add_toolchain

SUITES = ("bookworm", "trixie", "trixie-backports")

DRIVER = "drivers/infiniband/hw/vmw_pvrdma"
# apt can undo both Debian 12's xz and Debian 13's zstd, and tells them by a file's suffix.
SUFFIXES = {b"\xfd7zX": "xz", b"\x28\xb5\x2f\xfd": "zst"}
DECOMPRESS = '/usr/lib/apt/apt-helper cat-file "$1" >"$2"'

# The packages of the kernel itself. Since Linux 6.19 the image is split into the last three.
KERNEL_PACKAGE = re.compile(r"linux-(image|base|binary|modules)-\d")
SOURCE_PACKAGE = "linux-source-"


def debian_kernel(archive: Archive, suite: str, needs_pvrdma_driver: bool) -> Kernel:
    """An entry has all that must be of one version, since a mirror drops the old ones."""
    stock, with_driver = f"linux-{suite}", f"linux-{suite}-pvrdma"
    has_driver = needs_pvrdma_driver or cache.has(with_driver)
    entry = archive.fetch(
        with_driver if has_driver else stock,
        f"the kernel of Debian's {suite}",
        suite,
        lambda apt: _select(apt, has_driver),
        _fill,
    )
    return Kernel(entry)


def _select(apt: Apt, with_source: bool) -> list[str]:
    image = next(filter(KERNEL_PACKAGE.match, apt.dependencies("linux-image-amd64")), None)
    if image is None:
        raise LabError("the mirror has no linux-image-amd64")
    release = image.removeprefix("linux-image-")
    headers = f"linux-headers-{release}"
    parts = [image, *filter(KERNEL_PACKAGE.match, apt.dependencies(image)), headers]
    if with_source:
        parts.append(SOURCE_PACKAGE + ".".join(release.split(".")[:2]))
    # The headers that all flavours share, kbuild's programs, and the compiler.
    tools = [name for name in apt.dependencies(headers) if not re.match("linux-(image|base)", name)]
    return [*map(apt.exactly, parts), *apt.with_dependencies(tools)]


def _fill(apt: Apt, packages: list[str], entry: Path, scratch: Path) -> None:
    own = [name for name in packages if KERNEL_PACKAGE.match(name)]
    source = [name for name in packages if name.startswith(SOURCE_PACKAGE)]
    merge_usr(entry)
    apt.unpack(own, entry)
    kernel = Kernel(entry)
    places = (entry / f"boot/vmlinuz-{kernel.release}", kernel.modules / "vmlinuz")
    next(place for place in places if place.is_file()).rename(kernel.bzimage)
    _decompress(kernel.bzimage, kernel.image, scratch)
    add_toolchain(kernel, apt, [name for name in packages if name not in own + source])
    if source:
        host.note(f"building the stock vmw_pvrdma driver for Linux {kernel.release}")
        apt.unpack(source, scratch)
        _add_driver(kernel, next(scratch.glob(f"usr/src/{SOURCE_PACKAGE}*.tar.xz")))
    kernel.index_modules()


def _decompress(packed: Path, image: Path, scratch: Path) -> None:
    """QEMU boots the bare image through its PVH entry, which spares each guest this work."""
    data = packed.read_bytes()
    # The fields setup_sects, payload_offset and payload_length of the x86 boot protocol.
    offset, length = struct.unpack_from("<II", data, 0x248)
    start = (data[0x1F1] + 1) * 512 + offset
    payload = data[start : start + length - 4]  # its last word is the image's size
    if payload[:4] not in SUFFIXES:
        raise LabError("Debian's kernel is compressed with neither xz nor zstd")
    compressed = scratch / f"vmlinux.{SUFFIXES[payload[:4]]}"
    compressed.write_bytes(payload)
    host.run("sh", "-c", DECOMPRESS, "decompress", compressed, image)


def _add_driver(kernel: Kernel, source: Path) -> None:
    host.program("xz", "xz-utils")
    folder = f"{source.name.removesuffix('.tar.xz')}/{DRIVER}"
    host.run("tar", "-xf", source, "--occurrence", folder, cwd=source.parent)
    kernel.build_modules(source.parent / folder, "CONFIG_INFINIBAND_VMWARE_PVRDMA=m")
    target = kernel.modules / "kernel" / DRIVER
    target.mkdir(parents=True, exist_ok=True)
    shutil.copy(source.parent / folder / "vmw_pvrdma.ko", target)
