"""Joins this process's standard streams to a session."""

import fcntl
import os
import socket
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from select import POLLIN

from ..errors import LabError
from .link import CHUNK, ERRORS, INPUT, OUTPUT, RESIZE, STATUS, Link, poll
from .wish import Wish

STDIN, STDOUT, STDERR = range(3)
TERMINAL_VARIABLES = ("TERM", "COLORTERM", "LANG")
# Ctrl-] three times: the way out of a guest that no longer answers.
ESCAPE = b"\x1d" * 3
# Undoes what a program that was cut off may have left on: the second screen, a hidden cursor,
# colours, mouse reports, bracketed paste and the keypad's mode.
SCREEN_RESET = b"\x1b[?1047l\x1b[?25h\x1b[0m\x1b[?1000l\x1b[?1002l\x1b[?2004l\x1b[?1l\x1b>\r\n"


def wish_for(guest: str, command: str) -> Wish:
    """It asks for a terminal if the user types at one, unless a command's output is redirected."""
    streams = (STDIN, STDOUT, STDERR) if command else (STDIN,)
    if not all(map(os.isatty, streams)) or _is_in_background():
        return Wish(guest, command, os.getcwd(), "pipes", {})
    rows, columns = termios.tcgetwinsize(STDIN)
    variables = {name: os.environ[name] for name in TERMINAL_VARIABLES if name in os.environ}
    return Wish(guest, command, os.getcwd(), f"{rows}x{columns}", variables)


class HostEnd:
    def __init__(self, stream: socket.socket, wish: Wish) -> None:
        self.status: int | None = None
        self._link = Link(stream.fileno())
        self._wish = wish
        self._window = b""
        self._last_keys = b""
        # To read the terminal from the background would stop this process.
        self._has_input = not _is_in_background()
        if not self._has_input:
            self._link.send(INPUT, b"")

    def relay(self, duration_s: float) -> None:
        """Moves input and output for so long, or until the status comes. Raises Hangup."""
        deadline = time.monotonic() + duration_s
        while self.status is None and (left_s := deadline - time.monotonic()) > 0:
            self._step(left_s)

    def _step(self, timeout_s: float) -> None:
        wanted = {self._link.descriptor: self._link.events()}
        if self._has_input and not self._link.is_full:
            wanted[STDIN] = POLLIN
        ready = poll(wanted, timeout_s)
        if self._wish.has_terminal:
            self._follow_window()
        if STDIN in ready:
            self._read_input()
        for kind, data in self._link.exchange(ready.get(self._link.descriptor, 0)):
            if kind == STATUS:
                self.status = data[0]
            elif kind in (OUTPUT, ERRORS):
                _write_all(STDOUT if kind == OUTPUT else STDERR, data)

    def _follow_window(self) -> None:
        window = fcntl.ioctl(STDIN, termios.TIOCGWINSZ, bytes(8))
        if window != self._window:
            self._window = window
            self._link.send(RESIZE, window)

    def _read_input(self) -> None:
        data = os.read(STDIN, CHUNK)
        if self._wish.has_terminal:
            self._last_keys = (self._last_keys + data)[-len(ESCAPE) :]
            if not data or self._last_keys == ESCAPE:
                raise LabError(f"hung up on {self._wish.guest}")
        self._has_input = bool(data)
        self._link.send(INPUT, data)


@contextmanager
def host_end(stream: socket.socket, wish: Wish) -> Iterator[HostEnd]:
    """Meanwhile the user's terminal hands every key to the guest's."""
    end = HostEnd(stream, wish)
    if not wish.has_terminal:
        yield end
        return
    modes = termios.tcgetattr(STDIN)
    try:
        tty.setraw(STDIN, termios.TCSADRAIN)
        yield end
    finally:
        with suppress(OSError, termios.error):  # the terminal has been closed
            termios.tcsetattr(STDIN, termios.TCSADRAIN, modes)
            if end.status is None and os.isatty(STDOUT):
                os.write(STDOUT, SCREEN_RESET)


def _is_in_background() -> bool:
    try:
        return os.tcgetpgrp(STDIN) != os.getpgrp()
    except OSError:  # not this process's terminal
        return False


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
