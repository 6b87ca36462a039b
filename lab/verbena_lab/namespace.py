"""A network namespace that ends with the lab, and needs no privilege."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from . import host
from .process import Process
from .waiting import wait_until

Spawn = Callable[[str, Sequence[host.Argument]], Process]


class Namespace:
    def __init__(self, spawn: Spawn, name: str, within: "Namespace | None" = None) -> None:
        """Interfaces can move to a namespace from the one that it is `within`."""
        # Root stays root: in a user namespace it could not read other users' files.
        is_root = os.geteuid() == 0
        unshare = [str(host.program("unshare", "util-linux")), "--net"]
        if within:
            unshare = within.launcher + unshare
        elif not is_root:
            unshare.append("--map-root-user")
        holder = spawn(name, [*unshare, "sleep", "infinity"])

        def check_holder() -> None:
            if not holder.is_running:
                raise holder.failure()

        program = Path(f"/proc/{holder.pid}/comm")
        wait_until(lambda: program.read_text() == "sleep\n", check_holder, 60, f"the {name}")
        self.pid = holder.pid
        # The words before a command that is to run inside.
        nsenter = str(host.program("nsenter", "util-linux"))
        self.launcher: list[str] = [nsenter, f"--target={self.pid}", "--net"]
        if not is_root:
            self.launcher += ["--user", "--preserve-credentials"]

    def ip(self, *commands: str) -> None:
        script = "".join(f"{command}\n" for command in commands)
        host.run(*self.launcher, host.program("ip", "iproute2"), "-batch", "-", stdin=script)
