"""Where a running lab takes the calls of `--attach`.

A caller sends its wish as a line of JSON. It gets either a line that says why not, or an empty line
with the session's stream. The session lasts for as long as the caller stays connected.
"""

import json
import os
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from ..errors import LabError
from ..guest import Guest, find_guest
from .ports import Session
from .wish import Wish

SOCKET = "lab.socket"
# What --attach says of a lab when it lists several.
DESCRIPTION = "lab.json"
# A guest frees a port a moment after its session has ended.
PORT_PATIENCE_S = 5


class Call:
    def __init__(self, connection: socket.socket, guests: list[Guest]) -> None:
        connection.setblocking(False)
        self._connection = connection
        self._guests = guests
        self._line = b""
        self._session: Session | None = None
        self._is_answered = False
        self._deadline = time.monotonic() + PORT_PATIENCE_S

    def poll(self) -> bool:
        """Returns whether the call goes on."""
        try:
            if self._listen() and self._serve():
                return True
        except (LabError, OSError, ValueError, TypeError) as error:
            with suppress(OSError):
                self._connection.sendall(f"{error}\n".encode(errors="replace"))
        self.close()
        return False

    def close(self) -> None:
        self._connection.close()
        if self._session:
            with suppress(OSError):  # its guest has stopped
                self._session.close()

    def _listen(self) -> bool:
        try:
            data = self._connection.recv(1 << 16)
        except BlockingIOError:
            return True
        self._line += data
        return bool(data)

    def _serve(self) -> bool:
        if not self._session and self._line.endswith(b"\n"):
            wish = Wish(**json.loads(self._line))
            guest = find_guest(self._guests, wish.guest)
            if guest.is_ready and (guest.free_ports() or time.monotonic() > self._deadline):
                self._session = Session(guest, wish)
        if self._session and not self._is_answered and self._session.is_open():
            socket.send_fds(self._connection, [b"\n"], [self._session.stream.fileno()])
            self._is_answered = True
        return not (self._session and self._session.job.is_done)


class Reception:
    def __init__(self, folder: Path, guests: list[Guest], cleanup: ExitStack) -> None:
        """Only the lab's own user can enter `folder`."""
        self._guests = guests
        self._calls: list[Call] = []
        about = {"pid": os.getpid(), "directory": os.getcwd(), "guests": [g.name for g in guests]}
        (folder / DESCRIPTION).write_text(json.dumps(about))
        self._listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        self._listener.setblocking(False)
        self._listener.bind(str(folder / SOCKET))
        self._listener.listen()
        cleanup.callback(self._close_calls)

    def poll(self) -> None:
        with suppress(BlockingIOError):
            self._calls.append(Call(self._listener.accept()[0], self._guests))
        self._calls = [call for call in self._calls if call.poll()]

    def _close_calls(self) -> None:
        for call in self._calls:
            call.close()
