"""The options that choose the guests' kernel and the mirror, and the kernel that they lead to."""

import argparse
import platform
from collections.abc import Collection
from pathlib import Path

from ..errors import LabError
from .archive import Archive, default_suite
from .build_tree import tree_kernel
from .debian_kernel import SUITES, debian_kernel
from .kernel import Kernel


def add_options(parser: argparse.ArgumentParser) -> None:
    add, default = parser.add_argument_group("the kernel and the mirror").add_argument, Archive()
    suites = ", ".join(SUITES)
    add("--kernel", type=kernel_name, metavar="SUITE|DIR", help=f"{suites}, or your build tree")
    add(
        "--build-module",
        type=_module_folder,
        action="append",
        default=[],
        metavar="DIR",
        help="first build the out-of-tree module in DIR for that kernel; can be repeated",
    )
    add("--mirror", default=default.mirror, metavar="URL", help="of Debian ($VERBENA_MIRROR)")
    add("--keyring", default=default.keyring, metavar="FILE", help="its keys ($VERBENA_KEYRING)")
    add("--refresh", action="store_true", help="first fetch what the mirror has updated")


def archive_of(given: argparse.Namespace) -> Archive:
    return Archive(given.mirror, given.keyring, given.refresh)


def kernel_name(text: str) -> str:
    """A suite's name, or the absolute path of a folder."""
    if text in SUITES:
        return text
    if not text or not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not {', '.join(SUITES)} or a folder")
    return str(Path(text).resolve())


def guest_kernel(archive: Archive, name: str | None, drivers: Collection[str]) -> Kernel:
    """`name` is as kernel_name() gives it; None stands for this machine's release of Debian."""
    if platform.machine() != "x86_64":
        raise LabError("the guests run this machine's programs, so it must be x86-64")
    if name and Path(name).is_absolute():
        return tree_kernel(Path(name), drivers)
    return debian_kernel(archive, name or default_suite(), "vmw_pvrdma" in drivers)


def _module_folder(text: str) -> Path:
    folder = Path(text).resolve()
    if not any((folder / name).is_file() for name in ("Kbuild", "Makefile")):
        raise argparse.ArgumentTypeError(f"{text!r} has no Kbuild or Makefile")
    return folder
