"""What the daemon says of programs that go wrong: failed requests, counters and findings."""

import json
import re
from collections import Counter
from functools import partial

from verbena_lab.settings import MODELS, Table

from ..case import MLX5, PVRDMA, Case
from ..session import Session, check, find
from .scenarios import PORT

# An emulated guest on a busy host can take long to get from a post to its next statement.
DEVICE: Table = {"sanitize": "on", "doorbells": "trap", "sanitize-hold-us": 100_000}

LEVELS = {
    "buffer-changed": "error",
    "buffer-race": "error",
    "deregistered-in-use": "error",
    "stale-key": "error",
    "out-of-bounds": "error",
    "no-access": "error",
    "send-queue-overrun": "warning",
    "cq-overrun": "error",
    "inline-unsupported": "error",
    "peer-mismatch": "error",
    "cq-too-small": "warning",
    "receive-late": "warning",
    "buffers-overlap": "warning",
}
ONLY_PVRDMA = ("send-queue-overrun", "inline-unsupported")


def _findings(session: Session) -> Counter[tuple[str, str]]:
    """How many programs have had each level and name, as the daemons' events tell it."""
    found: Counter[tuple[str, str]] = Counter()
    for daemon in session.lab.daemons:
        daemon.stats()  # its answer comes behind the events so far
        for finding in daemon.findings:
            level, name, _ = finding.lines[0].split(": ", 2)
            found[level, name] += 1
    return found


def _program(session: Session, kind: str, name: str) -> str:
    return f"{session.scenario(kind)} {name}"


def _catches(session: Session, name: str, runs: int) -> None:
    before = _findings(session)
    session.run(1, _program(session, "corrected", name))
    check(_findings(session) == before, f"no finding in the twin, not {_findings(session) - before}")
    session.run(1, f"for _ in $(seq {runs}); do {_program(session, 'buggy', name)}; done")
    found = _findings(session) - before
    check(found == {(LEVELS[name], name): runs}, f"{name} in each of {runs} runs, not {found}")


def _names(session: Session) -> list[str]:
    return [name for name in LEVELS if session.model == "pvrdma" or name not in ONLY_PVRDMA]


def _catches_each(session: Session) -> None:
    for name in _names(session):
        _catches(session, name, 1)


def _killed(session: Session) -> None:
    command = session.scenario("until-killed")
    before = _findings(session)
    for victim in (0, 1):
        jobs = session.serve(1, command, PORT), session.start(2, f"{command} guest1")
        for job in jobs:
            session.await_output(job, "writing")
        session.stop(jobs[victim])
        session.lab.wait_for(list(jobs), session.setup.timeout_s)
    errors = [name for level, name in _findings(session) - before if level == "error"]
    check(not errors, f"no error from a process that is killed, not {errors}")


def _says_why(session: Session) -> None:
    names = ("stale-key", "out-of-bounds", "no-access")
    session.run(1, "; ".join(_program(session, "buggy", name) for name in names))
    request = r"wr_id 0x0" if session.model == "pvrdma" else r"queue position 0"
    refusal = r"warning: guest1: QP \d+: refused the write of 100 bytes, remote address 0x.*: "
    missing = [
        rf"warning: guest1: QP \d+: the write \({request}\) of 100 bytes at 0x.* remote_access",
        refusal + "its region was deregistered",
        refusal + "it ends 1 byte past the region of 4096 bytes at 0x",
        refusal + "it needs remote write, and the region of 4096 bytes at 0x.* has remote read",
    ]

    def all_are_logged() -> bool:
        log = "".join(daemon.process.log.read_text() for daemon in session.lab.daemons)
        missing[:] = [pattern for pattern in missing if not re.search(pattern, log)]
        return not missing

    session.lab.wait_until(all_are_logged, 60, "the causes in the log")


def _statistics(session: Session) -> None:
    def counters() -> Counter[str]:
        # The kernel keeps what it has read for 10 ms.
        link = json.loads(session.run(1, "sleep 0.1; rdma -j statistic show"))[0]
        return Counter({name: count for name, count in link.items() if isinstance(count, int)})

    before = counters()
    names = ("receive-late", "out-of-bounds", "peer-mismatch")
    session.run(1, "; ".join(_program(session, "buggy", name) for name in names))
    grown = counters() - before
    check(grown["rnr_nak_retry_err"] == grown["out_of_buffer"] > 0, f"RNR NAKs, not {grown}")
    for name in ("req_remote_access_errors", "resp_remote_access_errors"):
        check(grown[name] == 1, f"{name} to grow by 1, not {grown}")
    check(grown["req_remote_invalid_request"] == 1, f"one invalid request, not {grown}")
    find(r"\bpacket_seq_err 0 ", session.run(1, "rdma statistic show"))


OVERFLOW = "CQ error on CQN"

CASES = [
    Case("says-why", _says_why, is_quick=True),
    Case("rdma-statistic", _statistics, is_quick=True, models=MLX5),
    Case("finds-each-bug", _catches_each, is_quick=True, expected_warnings=OVERFLOW),
    Case("killed-is-no-bug", _killed),
    *(
        Case(
            f"always-finds-{name}",
            partial(_catches, name=name, runs=20),
            expected_warnings=OVERFLOW,
            models=PVRDMA if name in ONLY_PVRDMA else MODELS,
        )
        for name in LEVELS
    ),
]
