"""Running the host's programs."""

import os
import shutil
import subprocess
import sys
import termios
import tty
from pathlib import Path
from typing import TextIO

from .errors import LabError

Argument = str | Path


def note(text: str) -> None:
    """Tells the user something in the lab's own voice."""
    say(f"lab: {text}", sys.stderr)


def say(line: str, stream: TextIO = sys.stdout) -> None:
    """Under --shell the terminal is raw, and does not return the cursor by itself."""
    is_raw = stream.isatty() and not termios.tcgetattr(stream)[tty.OFLAG] & termios.OPOST
    stream.write(f"{line}\n".replace("\n", "\r\n") if is_raw else f"{line}\n")
    stream.flush()


def search_path() -> str:
    """PATH, with the folders that Debian leaves out for users other than root."""
    folders = os.environ.get("PATH", os.defpath).split(":") + ["/usr/sbin", "/sbin"]
    return ":".join(dict.fromkeys(folders))


def program(name: str, package: str) -> Path:
    found = shutil.which(name, path=search_path())
    if found is None:
        raise LabError(f"{name} is missing: install the Debian package {package}")
    return Path(found)


def run(*command: Argument, cwd: Path | None = None, stdin: str = "") -> str:
    """Runs a program to its end and returns its output."""
    done = subprocess.run(
        command,
        cwd=cwd,
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, "PATH": search_path(), "LC_ALL": "C"},
        check=False,
    )
    if done.returncode != 0:
        said = last_lines(done.stdout + done.stderr)
        raise LabError(f"{Path(command[0]).name} ended with status {done.returncode}:\n{said}")
    return done.stdout


def last_lines(text: str, count: int = 20) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines()[-count:])
