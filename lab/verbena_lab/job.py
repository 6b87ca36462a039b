"""A command that runs in a guest."""

import secrets
from collections.abc import Callable
from pathlib import Path

from .tail import Tail


class Job:
    def __init__(self, folder: Path, command: str, on_line: Callable[[str], None] | None) -> None:
        """Lines go to `on_line` as they come, or else collect in `lines`."""
        self.id = secrets.token_hex(8)
        self.command = command
        self.lines: list[str] = []
        self.status: int | None = None
        self._on_line = on_line or self.lines.append
        (folder / f"{self.id}.sh").write_text(command, errors="surrogateescape")
        self._output = Tail(folder / f"{self.id}.out")

    @property
    def is_done(self) -> bool:
        return self.status is not None

    @property
    def output(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def poll(self) -> None:
        self._take(self._output.lines())

    def flush(self) -> None:
        self._take(self._output.rest())

    def _take(self, lines: list[str]) -> None:
        # The status follows the output down the same pipe, so it never overtakes it.
        for line in lines:
            text, marker, status = line.partition(f"\0exit {self.id} ")
            if text or not marker:
                self._on_line(text)
            if marker:
                self.status = int(status)
