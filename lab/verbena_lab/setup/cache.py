"""A cache of folders that many labs can share, and that an interruption cannot damage."""

import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from ..host import note


def cache_root() -> Path:
    base = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(base) if os.path.isabs(base) else Path.home() / ".cache") / "verbena" / "lab"


def cached(name: str, build: Callable[[Path, Path], None]) -> Path:
    """Returns the entry `name`, first calling build(entry, scratch) if it is missing.

    An entry appears by one rename and never changes, so readers take no lock.
    """
    entry = cache_root().resolve() / name
    if entry.is_dir():
        return entry
    entry.parent.mkdir(parents=True, exist_ok=True)
    with open(entry.with_name(f"{name}.lock"), "wb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note(f"waiting for another lab to set up {entry}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.is_dir():
            _build_entry(entry, build)
    return entry


def _build_entry(entry: Path, build: Callable[[Path, Path], None]) -> None:
    partial = entry.with_name(f"{entry.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        (partial / "entry").mkdir(parents=True)
        (partial / "scratch").mkdir()
        build(partial / "entry", partial / "scratch")
        (partial / "entry").rename(entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
