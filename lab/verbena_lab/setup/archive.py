"""Where packages come from, and when to ask there again."""

import os
import platform
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .. import host
from ..errors import LabError
from .apt import Apt, Source
from .cache import cached, has, newest

KEYRINGS = Path("/usr/share/keyrings")
INSTALLED = Path("/var/lib/dpkg/status")
STABLE = "trixie"

# Names the packages of a cache entry, each as NAME=VERSION.
Select = Callable[[Apt], list[str]]
# Fills the entry from those packages, given a scratch folder too.
Fill = Callable[[Apt, list[str], Path, Path], None]


def host_suite() -> str | None:
    """This machine's release, if that is one of Debian's."""
    system = platform.freedesktop_os_release()
    return system.get("VERSION_CODENAME") if system["ID"] == "debian" else None


def default_suite() -> str:
    return host_suite() or STABLE


def _variable(name: str) -> str | None:
    return os.environ.get(name) or None


@dataclass(frozen=True)
class Archive:
    # A mirror of Debian's archive; None for the one that this machine's apt uses.
    mirror: str | None = field(default_factory=partial(_variable, "VERBENA_MIRROR"))
    # The keys that sign it; None for Debian's.
    keyring: str | None = field(default_factory=partial(_variable, "VERBENA_KEYRING"))
    # Whether to look for newer versions of what the cache has.
    refreshes: bool = False

    def fetch(self, name: str, title: str, suite: str | None, select: Select, fill: Fill) -> Path:
        """Returns a cache entry that is made of packages. `title` is for the user.

        With no `suite` they are those of this machine's own distribution, and what the machine has
        installed counts as present.
        """
        if not self.refreshes and (entry := newest(name)):
            return entry
        with tempfile.TemporaryDirectory(prefix="verbena-apt-") as folder:
            if suite is None:
                apt = Apt(Path(folder), self._own_sources(), status=INSTALLED)
            elif suite.endswith("-backports"):
                sources = self._sources(suite.removesuffix("-backports"))
                backports = self._source(sources[0].mirror, suite)
                apt = Apt(Path(folder), [*sources, backports], preferred=suite)
            else:
                apt = Apt(Path(folder), self._sources(suite))
            packages = select(apt)

            def build(entry: Path, scratch: Path) -> None:
                host.note(f"{'refresh' if has(name) else 'first use'}: fetching {title}")
                fill(apt, packages, entry, scratch)

            return cached(name, " ".join(packages), build)

    def _own_sources(self) -> list[Source]:
        if suite := host_suite():
            return self._sources(suite)
        # The guests run this machine's libraries, which Debian's packages may not fit.
        keyring = KEYRINGS / "ubuntu-archive-keyring.gpg"
        sources = [Source(uri, name, keyring, part) for uri, name, part in _known("Ubuntu")]
        if sources:
            return sources
        if _known("Debian"):
            return [self._source(uri, name) for uri, name, _ in _known("Debian", "main")]
        raise LabError("--package needs apt's lists of Debian or Ubuntu: run apt-get update")

    def _sources(self, suite: str) -> list[Source]:
        """The suite, and then its updates if this machine's apt follows them."""
        if self.mirror:
            return [self._source(self.mirror, suite)]
        known = [self._source(uri, name) for uri, name, _ in _known("Debian", "main")]
        mirrors = [source for source in known if not source.suite.endswith("-security")]
        if not mirrors:
            raise LabError(
                "apt knows no Debian mirror: name one with --mirror or VERBENA_MIRROR,"
                " such as https://deb.debian.org/debian"
            )
        mirror = next((source for source in mirrors if source.suite == suite), mirrors[0]).mirror
        updates = [s for s in known if s.suite in (f"{suite}-updates", f"{suite}-security")]
        return [self._source(mirror, suite), *updates]

    def _source(self, mirror: str, suite: str) -> Source:
        # Anything more could be read as an option of apt's, such as one that trusts the mirror.
        if not re.fullmatch(r"[a-z+]+:/[^\s#\"]+", mirror):
            raise LabError(f"the mirror {mirror!r} is not a URL")
        keyring = Path(self.keyring or KEYRINGS / "debian-archive-keyring.gpg").absolute()
        if not keyring.is_file():
            raise LabError(f"{keyring} is missing: install debian-archive-keyring or use --keyring")
        if re.search(r"[\s\],#\"]", str(keyring)):
            raise LabError(f"apt cannot take {str(keyring)!r} as the path of a keyring")
        return Source(mirror, suite, keyring)


def _known(origin: str, component: str | None = None) -> list[list[str]]:
    """The address, suite and component of each such archive that this machine's apt uses."""
    # Debian's suites are "stable" and the like. Ubuntu's updates share their release's code name.
    suite = "$(CODENAME)" if origin == "Debian" else "$(SUITE)"
    listing = host.run(
        *(host.program("apt-get", "apt"), "indextargets"),
        *(f"--format=$(REPO_URI) {suite} $(COMPONENT)", f"Origin: {origin}"),
        *("Identifier: Packages", *([f"Component: {component}"] if component else [])),
    )
    return [line.rsplit(" ", 2) for line in sorted(set(listing.splitlines()))]
