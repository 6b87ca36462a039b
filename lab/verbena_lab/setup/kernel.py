"""A kernel that guests can boot, wherever it came from."""

import os
from dataclasses import dataclass
from pathlib import Path

from .. import host


@dataclass(frozen=True)
class Kernel:
    # A cache entry with lib/modules/RELEASE, laid out as `make modules_install` does it.
    root: Path

    @property
    def image(self) -> Path:
        """What QEMU boots."""
        return (self.root / "image").resolve()

    @property
    def bzimage(self) -> Path:
        return self.root / "bzImage"

    @property
    def symbols(self) -> Path | None:
        """The file for gdb. Only a build tree has one: Debian's images are stripped."""
        link = self.root / "symbols"
        return link.resolve() if link.is_file() else None

    @property
    def modules(self) -> Path:
        return next((self.root / "lib/modules").iterdir())

    @property
    def release(self) -> str:
        return self.modules.name

    def index_modules(self) -> None:
        host.run(host.program("depmod", "kmod"), "--basedir", self.root, self.release)

    def build_modules(self, folder: Path, *variables: str) -> None:
        """Builds the out-of-tree modules in `folder`, and leaves them there."""
        make = host.program("make", "make")
        options = ("--silent", f"--jobs={os.cpu_count()}", f"--directory={self.modules}/build")
        host.run(make, *options, f"M={folder}", *variables, "modules")
