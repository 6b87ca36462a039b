"""A lab from boot to clean-up. lab/run and the guest tests are both built on this."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from .backends import BACKENDS
from .coordinator import Coordinator
from .errors import LabError, LabTimeout
from .guest import Guest
from .job import Job
from .pinning import pin_qemu
from .session.reception import Reception
from .settings import Settings
from .site import Site
from .waiting import Pause, wait_until

# A nested guest needs minutes.
BOOT_TIMEOUT_S = 1800


class Lab:
    def __init__(self, guests: list[Guest], reception: Reception | None = None) -> None:
        self.guests = guests
        self.daemons = list(dict.fromkeys(guest.daemon for guest in guests if guest.daemon))
        self.coordinator = Coordinator(guests)
        self._reception = reception

    def wait_until(
        self, done: Callable[[], bool], timeout_s: float, what: str, pause: Pause = time.sleep
    ) -> None:
        """Serves the guests meanwhile. Raises if one of them, or a daemon, stops."""
        wait_until(done, self._poll, timeout_s, what, pause)

    def wait_for(self, jobs: list[Job], timeout_s: float) -> None:
        self.wait_until(lambda: all(job.is_done for job in jobs), timeout_s, "the commands")

    def _poll(self) -> None:
        for daemon in self.daemons:
            daemon.poll()
        self.coordinator.poll()
        if self._reception:
            self._reception.poll()


@contextmanager
def running_lab(settings: Settings) -> Iterator[Lab]:
    """Yields once every guest's port is active."""
    with ExitStack() as cleanup:
        site = Site(settings, cleanup)
        guests = BACKENDS[settings.backend](site)
        lab = Lab(guests, Reception(site.folder, guests, cleanup))
        try:
            lab.wait_until(lambda: all(g.is_ready for g in lab.guests), BOOT_TIMEOUT_S, "the boot")
        except LabTimeout as error:
            late = next(guest for guest in lab.guests if not guest.is_ready)
            raise LabError(f"{error} of {late.name}\n{late.console_tail()}") from None
        if settings.is_pinned:
            for guest in lab.guests:
                pin_qemu(guest.qemu.pid, guest.identity.number)
        yield lab
        for guest in lab.guests:
            guest.qemu.kill()
        for daemon in lab.daemons:
            daemon.stop()
