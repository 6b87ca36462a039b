"""The headers and the compiler of a Debian kernel, made to work without being installed.

They lie inside the kernel's folder of modules, and find each other by relative paths. So
`make -C MODULES/build M=DIR` works on the host and in a guest, whatever release the host runs.
"""

import os
import re
import shutil
from pathlib import Path

from .apt import Apt, merge_usr
from .kernel import Kernel

LIBRARIES = "usr/lib/x86_64-linux-gnu"
LOADER = "ld-linux-x86-64.so.2"
PROGRAM_FOLDERS = ("usr/bin", "usr/lib/gcc", "usr/libexec/gcc", "usr/lib/linux-kbuild-*")

# A third of the size, and of no use for a module.
UNUSED = (
    *("usr/share", "usr/bin/*lto-dump*", "usr/lib*/gcc/*/*/lto1"),
    *("usr/lib/gcc/*/*/*.a", f"{LIBRARIES}/lib*san.so*", f"{LIBRARIES}/gconv"),
)

# Takes a program's place, and starts it with its own release's C library.
LAUNCHER = f"""#!/bin/sh
self=$(readlink -f "$0")
libraries=${{{{self%/*}}}}/{{libraries}}
exec "$libraries/{LOADER}" --library-path "$libraries" --argv0 "$self" "$self.elf" "$@"
"""

HERE = "$(realpath $(dir $(lastword $(MAKEFILE_LIST))))"
VARIABLES = f"""
verbena_tools := $(realpath {HERE}/../../bin)
override CROSS_COMPILE = $(verbena_tools)/x86_64-linux-gnu-
override PAHOLE = $(verbena_tools)/pahole
"""


def add_toolchain(kernel: Kernel, apt: Apt, packages: list[str]) -> None:
    # depmod does not look into a folder of this name.
    root = kernel.modules / "toolchain/build"
    merge_usr(root)
    apt.unpack(packages, root)
    for path in (path for pattern in UNUSED for path in root.glob(pattern)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    _add_launchers(root)

    # gcc looks here for its assembler before it tries PATH.
    compiler = next(root.glob("usr/lib*/gcc/*/*/cc1")).parent
    _link(compiler / "as", root / "usr/bin/x86_64-linux-gnu-as")

    headers = root / f"usr/src/linux-headers-{kernel.release}"
    makefile = headers / "Makefile"
    relative = re.sub(r"/usr/src/", "$(verbena_sources)/", makefile.read_text())
    makefile.write_text(f"verbena_sources := $(realpath {HERE}/..)\n{relative}")
    with open(headers / ".kernelvariables", "a", encoding="utf-8") as variables:
        variables.write(VARIABLES)
    _link(kernel.modules / "build", headers)
    _link(kernel.modules / "source", next(root.glob("usr/src/linux-headers-*-common")))


def _add_launchers(root: Path) -> None:
    files = [path for folder in PROGRAM_FOLDERS for path in root.glob(f"{folder}/**/*")]
    for program in filter(_is_dynamic_program, files):
        program.rename(f"{program}.elf")
        libraries = os.path.relpath(root / LIBRARIES, program.parent)
        program.write_text(LAUNCHER.format(libraries=libraries))
        program.chmod(0o755)


def _is_dynamic_program(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with open(path, "rb") as file:
        start = file.read(4096)
    return start.startswith(b"\x7fELF") and f"/lib64/{LOADER}".encode() in start


def _link(link: Path, target: Path) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.relpath(target.parent.resolve() / target.name, link.parent.resolve()))
