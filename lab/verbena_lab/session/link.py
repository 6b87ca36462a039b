"""The frames that the two ends of a session exchange over a virtio serial port.

A guest imports this for each session, and imports are slow there, so it keeps to a few.
"""

import os
import select
import struct

# To the guest: bytes of input, of which none means its end; and the window's size.
INPUT, RESIZE = b"i", b"w"
# To the host: bytes of stdout and of stderr; and last, the exit status in one byte.
OUTPUT, ERRORS, STATUS = b"o", b"e", b"s"

CHUNK = 32 * 1024
HEADER = struct.Struct("<cH")
# The guest's end prints this, as a job, once it has the port.
READY = "ready"


class Hangup(Exception):
    """The other end has gone."""


class Link:
    """Never blocks. A sender reads no more from its own source while the link `is_full`."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self._unsent = bytearray()
        self._received = b""

    @property
    def is_full(self) -> bool:
        return len(self._unsent) >= CHUNK

    def events(self, wants_frames: bool = True) -> int:
        """What to poll the descriptor for."""
        return (select.POLLIN if wants_frames else 0) | (select.POLLOUT if self._unsent else 0)

    def send(self, kind: bytes, data: bytes) -> None:
        self._unsent += HEADER.pack(kind, len(data)) + data

    def exchange(self, events: int) -> list[tuple[bytes, bytes]]:
        """Acts on what poll found, and returns the frames that have come."""
        try:
            if events & ~select.POLLOUT:
                data = os.read(self.descriptor, CHUNK)
                if not data:
                    raise Hangup
                self._received += data
            if events & select.POLLOUT:
                del self._unsent[: os.write(self.descriptor, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            raise Hangup from None
        return self._take_frames()

    def _take_frames(self) -> list[tuple[bytes, bytes]]:
        frames = []
        while len(self._received) >= HEADER.size:
            kind, size = HEADER.unpack_from(self._received)
            end = HEADER.size + size
            if len(self._received) < end:
                break
            frames.append((kind, self._received[HEADER.size : end]))
            self._received = self._received[end:]
        return frames


def poll(wanted: dict[int, int], timeout_s: float | None = None) -> dict[int, int]:
    """Waits for events on descriptors. A hang-up is reported even where none is wanted."""
    poller = select.poll()
    for descriptor, events in wanted.items():
        poller.register(descriptor, events)
    return dict(poller.poll(None if timeout_s is None else timeout_s * 1000))
