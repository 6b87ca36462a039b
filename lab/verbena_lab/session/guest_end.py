"""Runs in a guest: starts bash on a terminal or on pipes, and joins it to a serial port."""

import fcntl
import os
import signal
import termios
import time
from select import POLLHUP, POLLIN, POLLOUT

from .link import CHUNK, ERRORS, INPUT, OUTPUT, READY, RESIZE, STATUS, Hangup, Link, poll

# More than a pipe or a terminal holds. A process that the command left behind may write for ever.
LAST_READS = 64
FORGET = "/run/lab/bin/lab-forget"


def serve(port_number: int, window: tuple[int, int] | None, arguments: list[str]) -> int:
    """With the rows and columns of a `window`, bash gets a terminal. Returns its status."""
    link = Link(_open_port(port_number))
    print(READY, flush=True)
    child = Child(window, arguments)
    try:
        _relay(link, child)
    except Hangup:
        child.hang_up()
        return 128 + signal.SIGHUP
    status = child.wait()
    link.send(STATUS, bytes([status]))
    try:
        # To close the port first would lose what is on its way.
        while True:
            link.exchange(poll({link.descriptor: link.events()})[link.descriptor])
    except Hangup:
        return status


class Child:
    def __init__(self, window: tuple[int, int] | None, arguments: list[str]) -> None:
        self.takes_commands = bool(window) or not arguments
        if window:
            near, far = os.openpty()
            termios.tcsetwinsize(near, window)
            self.input, self.outputs, streams = os.dup(near), {near: OUTPUT}, [far] * 3
        else:
            (stdin, self.input), (output, stdout), (errors, stderr) = (os.pipe() for _ in range(3))
            self.outputs, streams = {output: OUTPUT, errors: ERRORS}, [stdin, stdout, stderr]
        self._pid = os.fork()
        if self._pid == 0:
            _become_bash(streams, arguments)
        self.ending = os.pidfd_open(self._pid)
        for descriptor in set(streams):
            os.close(descriptor)
        for descriptor in (self.input, *self.outputs):
            os.set_blocking(descriptor, False)

    def forward(self, output: int, link: Link) -> bool:
        """Sends on one chunk of an output, and returns whether there was any."""
        try:
            data = os.read(output, CHUNK)
        except BlockingIOError:
            return False
        except OSError:  # a terminal that nobody has open
            data = b""
        if data:
            link.send(self.outputs[output], data)
        else:
            del self.outputs[output]
        return bool(data)

    def feed(self, data: bytearray) -> None:
        """Removes from `data` what the child has taken, or never will."""
        try:
            del data[: os.write(self.input, data)]
        except BlockingIOError:
            pass
        except OSError:
            data.clear()

    def hang_up(self) -> None:
        for number in (signal.SIGHUP, signal.SIGCONT):
            try:
                os.killpg(self._pid, number)
            except ProcessLookupError:  # it has yet to make its group
                os.kill(self._pid, number)

    def wait(self) -> int:
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return status if status >= 0 else 128 - status


def _become_bash(streams: list[int], arguments: list[str]) -> None:
    os.setsid()
    if os.isatty(streams[0]):
        fcntl.ioctl(streams[0], termios.TIOCSCTTY, 0)
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
    # A job in the background ignores the first two, and Python the others.
    for ignored in (signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv("/bin/bash", ["bash", *arguments])


def _relay(link: Link, child: Child) -> None:
    """Returns when the child has ended, with all its output handed to the link."""
    unfed = bytearray()
    is_last_input = False
    while True:
        wanted = {link.descriptor: link.events(len(unfed) < CHUNK), child.ending: POLLIN}
        wanted |= {} if link.is_full else dict.fromkeys(child.outputs, POLLIN)
        ready = poll(wanted | ({child.input: POLLOUT} if unfed else {}))
        for kind, data in link.exchange(ready.get(link.descriptor, 0)):
            if kind == INPUT:
                if child.takes_commands and (b"\r" in data or b"\n" in data):
                    # The line may start a program that the host has just rebuilt.
                    os.waitpid(os.posix_spawn(FORGET, [FORGET], os.environ), 0)
                unfed += data
                is_last_input = not data
            elif kind == RESIZE:
                fcntl.ioctl(child.input, termios.TIOCSWINSZ, data)
        if unfed:
            child.feed(unfed)
        if is_last_input and not unfed:
            os.close(child.input)
            is_last_input = False
        for output in list(child.outputs):
            for _ in range(LAST_READS if child.ending in ready else int(output in ready)):
                if not child.forward(output, link):
                    break
        if child.ending in ready:
            return


def _open_port(number: int) -> int:
    """The driver learns of its ports, and that the host has connected, some time after it loads."""
    while not (names := [n for n in os.listdir("/dev") if _is_port(n, number)]):
        time.sleep(0.02)
    port = os.open(f"/dev/{names[0]}", os.O_RDWR)
    while poll({port: POLLHUP}, 0):
        time.sleep(0.02)
    return port


def _is_port(name: str, number: int) -> bool:
    return name.startswith("vport") and name.endswith(f"p{number}")
