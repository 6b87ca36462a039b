"""Packages, fetched and unpacked without root and without installing them."""

import re
from dataclasses import dataclass
from pathlib import Path

from .. import host
from ..errors import LabError

UNPACK = 'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink -C "$2"'


@dataclass(frozen=True)
class Source:
    mirror: str
    suite: str
    keyring: Path
    component: str = "main"

    @property
    def line(self) -> str:
        return f"deb [signed-by={self.keyring}] {self.mirror} {self.suite} {self.component}\n"


def merge_usr(root: Path) -> None:
    """Links /bin and its like into /usr, so that a file has both paths whichever a package uses."""
    for merged in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / merged).mkdir(parents=True)
        (root / merged).symlink_to(f"usr/{merged}")


class Apt:
    """An apt with state of its own. It keeps the system's settings, such as proxies."""

    def __init__(
        self, folder: Path, sources: list[Source], preferred: str = "", status: Path | None = None
    ) -> None:
        """`preferred` is a suite whose versions go first.

        `status` is dpkg's list of what counts as installed; by default nothing does.
        """
        self._archives = folder / "archives"
        for made in (self._archives / "partial", folder / "lists/partial", folder / "none"):
            made.mkdir(parents=True)
        (folder / "status").write_bytes(status.read_bytes() if status else b"")
        (folder / "sources.list").write_text("".join(source.line for source in sources))
        settings = {
            "Dir::State": folder,
            "Dir::State::lists": folder / "lists",
            "Dir::State::status": folder / "status",
            "Dir::Cache": folder,
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": folder / "none",
            "Dir::Etc::Preferences": folder / "preferences",
            "Dir::Etc::PreferencesParts": folder / "none",
            "Dir::Cache::pkgcache": folder / "packages.bin",
            "APT::Default-Release": preferred,
            "APT::Install-Recommends": "false",
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            # Signatures are checked, whatever the system's apt lets pass.
            "Acquire::AllowInsecureRepositories": "false",
            "APT::Get::AllowUnauthenticated": "false",
        }
        # The system's hooks belong to the system's own lists and archives.
        hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
        self._config = folder / "apt.conf"
        self._config.write_text(
            "".join(f"#clear APT::Update::{hook};\n" for hook in hooks)
            + "".join(f'{key} "{value}";\n' for key, value in settings.items())
        )
        self._run("cannot use the mirror", "apt-get", "update", "--error-on=any")

    def dependencies(self, package: str) -> list[str]:
        listing = self._run(f"the mirror has no {package}", "apt-cache", "depends", package)
        return re.findall(r"Depends: (\S+)", listing)

    def exactly(self, package: str) -> str:
        """The package as NAME=VERSION."""
        what = f"the mirror has no {package}"
        record = self._run(what, "apt-cache", "show", "--no-all-versions", package)
        return f"{package}={re.findall(r'(?m)^Version: (.+)', record)[0]}"

    def with_dependencies(self, packages: list[str]) -> list[str]:
        """The packages and what they need beyond the installed ones, each as NAME=VERSION."""
        command = ("apt-get", "install", "--simulate", "--reinstall", "--", *packages)
        plan = self._run(f"cannot fetch {', '.join(packages)}", *command)
        steps = re.findall(r"(?m)^Inst (\S+) (?:\[\S+\] )?\((\S+)", plan)
        return sorted(f"{name}={version}" for name, version in steps)

    def unpack(self, packages: list[str], target: Path) -> None:
        self._run("cannot use the mirror", "apt-get", "download", "--", *packages)
        for archive in sorted(self._archives.glob("*.deb")):
            host.run("bash", "-o", "pipefail", "-c", UNPACK, "unpack", archive, target)
            archive.unlink()

    def _run(self, failure: str, tool: str, *arguments: str) -> str:
        program = host.program(tool, "apt")
        try:
            return host.run(program, "-c", self._config, *arguments, cwd=self._archives)
        except LabError as error:
            raise LabError(f"{failure}: {_cause(str(error))}") from None


def _cause(said: str) -> str:
    """What tells the most in apt's output, as one line."""
    for pattern in (r"Err:\d+ (.*)\n(.*)", r"(\S+ : (?:Pre)?Depends: .*)", r"E: (.*)"):
        if match := re.search(pattern, said):
            return " ".join(": ".join(match.groups()).split())
    return " ".join(said.split())
