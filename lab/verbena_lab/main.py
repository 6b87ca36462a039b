"""lab/run: commands or a shell in new guests, or a session in a lab that is running."""

import os
import signal
import sys
from contextlib import suppress
from types import FrameType

from .batch import Batch
from .errors import LabError
from .host import note
from .lab import running_lab
from .options import Attachment, parse
from .session.attach import attach
from .site import prepare

LAB_FAILED = 125
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    exit_on_signals()
    try:
        if isinstance(options, Attachment):
            return attach(options.target, options.command)
        if options.only_prepares:
            prepare(options.settings)
            return 0
        with running_lab(options.settings) as lab:
            return Batch(lab, options).run()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (LabError, OSError) as error:
        with suppress(OSError):  # the terminal has been closed
            note(str(error))
        return LAB_FAILED


def exit_on_signals() -> None:
    """Makes a signal unwind the stack, so that the lab cleans up. A second one is held off."""

    def leave(number: int, _: FrameType | None) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
        sys.exit(128 + number)

    for number in ENDING_SIGNALS:
        is_under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not is_under_nohup:
            signal.signal(number, leave)
