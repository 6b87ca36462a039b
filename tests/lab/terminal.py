"""A pseudo-terminal with a program on it, as a user's window would be."""

import fcntl
import os
import re
import select
import subprocess
import termios
import time

PATIENCE_S = 300


class Terminal:
    def __init__(self, command, **options):
        self._near, self._far = os.openpty()
        self.resize(24, 200)
        self.first_modes = self.modes()
        self._unread = ""
        self.process = subprocess.Popen(
            command, stdin=self._far, stdout=self._far, stderr=self._far, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0), **options)

    def type(self, keys):
        os.write(self._near, keys.encode())

    def expect(self, pattern):
        """Reads up to the next match, and returns it."""
        deadline = time.monotonic() + PATIENCE_S
        while not (match := re.search(pattern, self._unread)):
            has_ended = self.process.poll() is not None
            if select.select([self._near], [], [], 0.1)[0]:
                self._unread += os.read(self._near, 1 << 16).decode(errors="replace")
            elif has_ended or time.monotonic() > deadline:
                raise AssertionError(f"no {pattern!r} in:\n{self._unread}")
        self._unread = self._unread[match.end():]
        return match

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._near, (rows, columns))

    def modes(self):
        return termios.tcgetattr(self._near)

    def wait(self):
        return self.process.wait(PATIENCE_S)

    def close_window(self):
        os.close(self._near)
        self._near = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.wait()
        os.close(self._far)
        if self._near is not None:
            self.close_window()
