"""A kernel that the user has built, taken from where kbuild left it."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..errors import LabError
from .cache import cached, digest
from .kernel import Kernel

BZIMAGE = "arch/x86/boot/bzImage"
RELEASE = "include/config/kernel.release"
BUILTIN_LISTS = ("modules.builtin", "modules.builtin.modinfo")

# The options that every guest needs, each with the module that it makes if it is set to m.
NEEDED = {
    **dict.fromkeys(("X86_64", "BLK_DEV_INITRD", "BINFMT_ELF", "BINFMT_SCRIPT", "MULTIUSER")),
    **dict.fromkeys(("PCI", "PCI_MSI", "SERIAL_8250_CONSOLE", "UNIX98_PTYS", "FUTEX")),
    **dict.fromkeys(("PROC_FS", "SYSCTL", "SYSFS", "DEVTMPFS", "TMPFS", "INET")),
    "IPV6": "ipv6",
    "VIRTIO_PCI": "virtio_pci",
    "NET_9P": "9pnet",
    "NET_9P_VIRTIO": "9pnet_virtio",
    "9P_FS": "9p",
    "OVERLAY_FS": "overlay",
    "INFINIBAND": "ib_core",
    "INFINIBAND_USER_ACCESS": "ib_uverbs",
    "INFINIBAND_ADDR_TRANS": None,
}
NEEDED_BY_DRIVER: dict[str, dict[str, str | None]] = {
    "vmw_pvrdma": {"VMXNET3": "vmxnet3", "INFINIBAND_VMWARE_PVRDMA": "vmw_pvrdma"},
    "mlx5_ib": {"MLX5_CORE": "mlx5_core", "MLX5_CORE_EN": None, "MLX5_INFINIBAND": "mlx5_ib"},
    "rdma_rxe": {"VMXNET3": "vmxnet3", "RDMA_RXE": "rdma_rxe"},
}


def tree_kernel(tree: Path, drivers: Iterable[str]) -> Kernel:
    """The modules are links into the tree, so a guest loads what was built last."""
    if not (tree / ".config").is_file():
        raise LabError(f"{tree} is not a kernel's build tree: it has no .config")
    config = dict(re.findall(r"(?m)^CONFIG_(\w+)=([ym])$", _read(tree / ".config")))
    modules = _built_modules(tree)
    needed = NEEDED | {k: v for driver in drivers for k, v in NEEDED_BY_DRIVER[driver].items()}
    _check_options(tree, config, needed)
    # With a PVH entry, QEMU boots the bare image, which spares each guest the unpacking.
    image = tree / ("vmlinux" if "PVH" in config else BZIMAGE)
    inputs = [image, tree / RELEASE, *(tree / name for name in BUILTIN_LISTS)]
    for path in inputs:
        if not path.is_file():
            raise LabError(f"{path} is missing: run make in {tree}")
    _check_modules(tree, config, needed, modules)

    def lay_out(entry: Path, _scratch: Path) -> None:
        folder = entry / "lib/modules" / _read(tree / RELEASE).strip()
        links = {entry / "image": image, entry / "bzImage": tree / BZIMAGE, folder / "build": tree}
        links |= {entry / "symbols": tree / "vmlinux"}
        links |= {folder / name: tree / name for name in BUILTIN_LISTS}
        links |= {folder / "kernel" / module: tree / module for module in modules}
        for link, target in links.items():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)
        (folder / "modules.order").write_text("".join(f"kernel/{name}\n" for name in modules))
        Kernel(entry).index_modules()

    inputs += [tree / module for module in modules]
    recipe = " ".join(f"{path} {path.stat().st_mtime_ns}" for path in inputs)
    return Kernel(cached(f"tree-{digest(str(tree))}", recipe, lay_out))


def _built_modules(tree: Path) -> list[Path]:
    """modules.order names each one as .ko, or since Linux 6.2 as .o."""
    order = tree / "modules.order"
    listed = [Path(line) for line in _read(order).split()] if order.is_file() else []
    modules = dict.fromkeys(path.with_suffix(".ko") for path in listed)
    return [module for module in modules if (tree / module).is_file()]


def _check_options(tree: Path, config: dict[str, str], needed: dict[str, str | None]) -> None:
    lacking = [
        f"CONFIG_{option}"
        for option, module in needed.items()
        if config.get(option) not in (("y", "m") if module else ("y",))
    ]
    if lacking:
        raise LabError(f"the kernel in {tree} lacks {', '.join(lacking)}, which the guests need")


def _check_modules(
    tree: Path, config: dict[str, str], needed: dict[str, str | None], modules: list[Path]
) -> None:
    built = {module.stem for module in modules}
    for option, module in needed.items():
        if config[option] == "m" and module not in built:
            raise LabError(f"{module}.ko of CONFIG_{option} is not built: run make in {tree}")


def _read(path: Path) -> str:
    return path.read_text(errors="surrogateescape")
