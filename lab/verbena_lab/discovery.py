"""Lets a plain `verbena inspect` find a lab's daemon, by a link where it looks for sockets."""

import os
import stat
from contextlib import ExitStack, suppress
from pathlib import Path


def publish(control_socket: Path, cleanup: ExitStack) -> None:
    """A lab works without the link, so a folder that cannot have it is passed over."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
            if _is_private(folder):
                _clear_dangling(folder)
                link = folder / f"lab-{os.getpid()}-{control_socket.stem}.control"
                link.symlink_to(control_socket)
                cleanup.callback(link.unlink, missing_ok=True)
                return


def _folders() -> list[Path]:
    """As in config/socket_paths.cpp."""
    session = os.environ.get("XDG_RUNTIME_DIR")
    temporary = Path(os.environ.get("TMPDIR") or "/tmp", f"verbena-{os.geteuid()}")
    return [Path(session, "verbena"), temporary] if session else [temporary]


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
    return is_ours and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _clear_dangling(folder: Path) -> None:
    for link in folder.glob("lab-*.control"):
        if not link.exists():
            link.unlink(missing_ok=True)
