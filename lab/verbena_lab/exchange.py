"""The folder that a guest shares with the lab, as /run/lab/exchange.

    environment, hosts, agent, ...    what the guest needs to start
    requests                          lines from the guest: "ID VERB WORD..."
    jobs/ID.sh, jobs/ID.out           a job's command and its output
    calls/ID.sh, calls/ID.out         the command of a `lab exec`, and any request's answer
"""

import os
import shlex
import shutil
from pathlib import Path

from . import host
from .settings import Identity
from .site import GUEST_SCRIPTS, LAB_FOLDER, Site


def following_host(command: str) -> str:
    """Makes a user's command line see the host's files as they are when each command starts."""
    return f". /run/lab/follow-host; {command}"


def create_exchange(site: Site, guest: Identity) -> Path:
    folder = site.folder / guest.name
    shutil.copytree(GUEST_SCRIPTS, folder)
    folder.chmod(0o755)
    for name in ("jobs", "calls"):
        (folder / name).mkdir()
    (folder / "environment").write_text(
        "".join(f"export {k}={shlex.quote(v)}\n" for k, v in _environment(site, guest).items()),
        errors="surrogateescape",
    )
    (folder / "hosts").write_text(
        "127.0.0.1 localhost\n::1 localhost ip6-localhost\n"
        + "".join(f"{c.ipv4} {c.name}\n{c.ipv6} {c.name}-ip6\n" for c in site.settings.cards)
    )
    return folder


def _environment(site: Site, guest: Identity) -> dict[str, str]:
    settings = site.settings
    variables = {"HOME": str(Path.home()), "USER": "root", "PATH": host.search_path()}
    variables |= settings.environment
    return variables | {
        "PATH": f"/run/lab/bin:{variables['PATH']}",
        "LAB_GUEST": guest.name,
        "LAB_GUESTS": " ".join(other.name for other in settings.identities),
        "LAB_IPV4": guest.cards[0].ipv4,
        "LAB_IPV6": guest.cards[0].ipv6,
        "LAB_DEVICES": str(len(guest.cards)),
        "LAB_DRIVER": guest.driver,
        "LAB_NIC_DRIVER": settings.nic_driver(guest),
        "LAB_MODULES": str(site.boot_files.kernel.modules),
        "LAB_CODE": str(LAB_FOLDER),
        "LAB_DIRECTORY": os.getcwd(),
        "LAB_SHARE": str(settings.share or ""),
        # Open MPI starts its ranks in the other guests through the lab.
        "OMPI_MCA_plm_rsh_agent": "lab-rsh",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }
