"""Reading a file that another process is still writing."""

from pathlib import Path


class Tail:
    def __init__(self, path: Path) -> None:
        path.touch()
        self.path = path
        self._offset = 0
        self._unfinished = b""

    def lines(self) -> list[str]:
        """The whole lines that were added since the last call."""
        if self.path.stat().st_size <= self._offset:
            return []
        with self.path.open("rb") as file:
            file.seek(self._offset)
            added = file.read()
        self._offset += len(added)
        *whole, self._unfinished = (self._unfinished + added).split(b"\n")
        return [line.decode(errors="replace").removesuffix("\r") for line in whole]

    def rest(self) -> list[str]:
        """Like lines(), and then a last line that has no end yet."""
        lines = self.lines()
        if self._unfinished:
            lines.append(self._unfinished.decode(errors="replace"))
            self._unfinished = b""
        return lines
