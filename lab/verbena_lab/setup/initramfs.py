"""The guests' first file system: busybox, the init script, and the modules to reach the host."""

import lzma
import shutil
from functools import partial
from pathlib import Path

from .. import host
from .archive import Archive, default_suite
from .cache import cached
from .kernel import Kernel
from .packages import unpack_root

MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay")


def initramfs(archive: Archive, kernel: Kernel, init: Path) -> Path:
    root = archive.fetch(
        "busybox",
        "busybox",
        default_suite(),
        lambda apt: [apt.exactly("busybox-static")],
        unpack_root,
    )
    # An entry's name changes with its content.
    recipe = f"{root.name} {kernel.root.name} {MODULES} {init.read_text()}"
    pack = partial(_pack, root / "bin/busybox", kernel, init)
    return cached(f"initramfs-{kernel.root.stem}", recipe, pack) / "initramfs.cpio"


def _pack(busybox: Path, kernel: Kernel, init: Path, entry: Path, tree: Path) -> None:
    for folder in ("bin", "modules"):
        (tree / folder).mkdir()
    shutil.copy(busybox, tree / "bin")
    shutil.copy(init, tree / "init")
    (tree / "init").chmod(0o755)
    for position, module in enumerate(_load_order(kernel)):
        code = module.read_bytes()
        target = tree / "modules" / f"{position:02}-{module.name.removesuffix('.xz')}"
        target.write_bytes(lzma.decompress(code) if module.suffix == ".xz" else code)
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    archive = entry / "initramfs.cpio"
    host.run(busybox, "cpio", "-o", "-H", "newc", "-F", archive, cwd=tree, stdin=names)


def _load_order(kernel: Kernel) -> list[Path]:
    plan = host.run(
        *(host.program("modprobe", "kmod"), "--config=/dev/null", "--show-depends", "--all"),
        *("--dirname", kernel.root, "--set-version", kernel.release, *MODULES),
    )
    steps = dict.fromkeys(line.strip() for line in plan.splitlines())
    return [Path(step.removeprefix("insmod ")) for step in steps if step.startswith("insmod ")]
