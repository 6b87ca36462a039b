"""The same random programs on Verbena (guest1) and on Linux rxe (guest2) must look the same."""

from functools import partial

from ..case import Case
from ..session import Failure, Session, check

# Where rxe departs from the InfiniBand spec: (flaw, subject, rxe's words, the spec's words).
RXE_DEPARTURES = [
    # rxe has one status for all that is wrong with a local buffer.
    ("bad-lkey", "send", "local QP operation error", "local protection error"),
    ("lkey-of-other-pd", "send", "local QP operation error", "local protection error"),
    ("bad-receive-key", "receive", "local QP operation error", "local protection error"),
    ("short-receive", "receive", "local QP operation error", "local length error"),
    ("short-receive", "send", "remote operation error", "remote invalid request error"),
    # A refused write with immediate of one packet gives its receive the requester's status.
    *(
        (flaw, "receive", "remote access error", "Work Request Flushed Error")
        for flaw in ("bad-rkey", "rkey-of-other-pd", "remote-overrun", "region-forbids")
    ),
]
FLAWS = 16


def _as_the_spec_has_it(line: str) -> str:
    _, flaw, subject, _ = line.split(" ", 3)
    for known_flaw, known_subject, of_rxe, of_spec in RXE_DEPARTURES:
        if (flaw, subject) == (known_flaw, known_subject) and line.endswith(of_rxe):
            return line.removesuffix(of_rxe) + of_spec
    return line


def _compare(session: Session, seeds: int) -> None:
    command = session.scenario("differential", seeds)
    ours, peers = session.start(1, command), session.start(2, command)
    session.finish(ours, peers)
    expected = [_as_the_spec_has_it(line) for line in peers.lines]
    differences = [f"\n  Verbena: {a}\n  rxe:     {b}" for a, b in zip(ours.lines, expected) if a != b]
    if differences or len(ours.lines) != len(expected):
        raise Failure(f"{len(differences)} lines differ:{''.join(differences[:40])}")
    check(len({line.split()[1] for line in expected}) == FLAWS, "every flaw to have been planted")


CASES = [
    Case("differential", partial(_compare, seeds=60), is_quick=True),
    Case("differential-long", partial(_compare, seeds=1000)),
]
