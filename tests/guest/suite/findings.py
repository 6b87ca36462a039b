"""With --set sanitize=on, a case fails if the sanitizer reports an error that is not listed here."""

from fnmatch import fnmatchcase

from verbena_lab.lab import Lab

from .session import check

# These make mistakes on purpose.
PLANTING = (
    "faults",
    "events",
    "windows*",
    "mtu-mismatch",
    "differential*",
    "rdma-core-suite",
    "stress*",
    "says-why",
    "rdma-statistic",
    "finds-each-bug",
    "always-finds-*",
)
# docs/sanitizer.md shows why each of these is real.
REAL = {"rds": "buffer-changed", "ucx_perftest-put": "buffer-changed"}


def errors_so_far(lab: Lab) -> list[list[str]]:
    """The first line of each, for each daemon."""
    return [[found.lines[0] for found in d.findings if found.is_error] for d in lab.daemons]


def check_new_errors(lab: Lab, case: str, before: list[list[str]]) -> None:
    if any(fnmatchcase(case, pattern) for pattern in PLANTING):
        return
    for earlier, now in zip(before, errors_so_far(lab)):
        for line in now[len(earlier) :]:
            check(line.split(": ")[1] == REAL.get(case), f"no error of the sanitizer, not {line}")
