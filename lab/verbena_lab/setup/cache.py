"""A cache of folders that many labs can share, and that an interruption cannot damage.

NAME.HASH is an entry. It appears by one rename and never changes. The link NAME.newest points at
the entry of that name which was made last. Making one deletes the older ones that no lab is using.
"""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from ..host import note

# Fills an entry, given that and a scratch folder.
Build = Callable[[Path, Path], None]


def cache_root() -> Path:
    base = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(base) if os.path.isabs(base) else Path.home() / ".cache") / "verbena" / "lab"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]


def has(name: str) -> bool:
    return _link(name).is_dir()


def newest(name: str) -> Path | None:
    entry = _link(name).resolve()
    return entry if _hold(entry) else None


def cached(name: str, recipe: str, build: Build) -> Path:
    """Returns the entry for `recipe`, a text that names all its inputs. Builds it if need be."""
    link = _link(name)
    entry = link.with_name(f"{name}.{digest(recipe)}")
    if link.resolve() == entry and _hold(entry):
        return entry
    entry.parent.mkdir(parents=True, exist_ok=True)
    with open(link.with_name(f"{name}.lock"), "wb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note(f"waiting for another lab to set up {name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        partial = link.with_name(f"{name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        try:
            for folder in ("entry", "scratch"):
                (partial / folder).mkdir(parents=True)
            if not entry.is_dir():
                build(partial / "entry", partial / "scratch")
                (partial / "entry").rename(entry)
            _hold(entry)
            (partial / "link").symlink_to(entry.name)
            (partial / "link").rename(link)
            for other in entry.parent.glob(f"{name}.{'[0-9a-f]' * 12}"):
                _move_if_unused(other, partial)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return entry


def _link(name: str) -> Path:
    return cache_root().resolve() / f"{name}.newest"


def _hold(entry: Path) -> bool:
    """Keeps the entry from being deleted until this process ends. False if it is not there."""
    try:
        descriptor = os.open(entry, os.O_RDONLY)
    except FileNotFoundError:
        return False
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return entry.is_dir()


def _move_if_unused(entry: Path, trash: Path) -> None:
    descriptor = os.open(entry, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        entry.rename(trash / entry.name)
    except BlockingIOError:
        pass
    finally:
        os.close(descriptor)
