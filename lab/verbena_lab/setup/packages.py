"""Packages for the guests alone, as a layer over the host's files."""

from pathlib import Path

from .apt import Apt, merge_usr
from .archive import Archive
from .cache import digest


def package_layer(archive: Archive, packages: frozenset[str]) -> Path:
    """The packages' files, with those of the dependencies that the host lacks."""
    names = sorted(packages)
    return archive.fetch(
        f"packages-{digest(' '.join(names))}",
        f"{', '.join(names)} for the guests",
        None,
        lambda apt: apt.with_dependencies(names),
        unpack_root,
    )


def unpack_root(apt: Apt, packages: list[str], entry: Path, _scratch: Path) -> None:
    # A real folder in a layer would hide the host's link of that name into /usr.
    merge_usr(entry)
    apt.unpack(packages, entry)
