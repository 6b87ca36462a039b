"""rdma-core's own test suite, on Verbena (guest1) beside Linux rxe (guest2)."""

import re
from collections import Counter

from ..case import Case
from ..session import Session, check, find

PACKAGES = frozenset({"python3-pyverbs"})

# Debian ships the suite as documentation, partly compressed. Its status says only that
# something failed, which the comparison below judges.
RUN = """
cp -r /usr/share/doc/rdma-core/tests /run/
gunzip --force /run/tests/*.gz
cd /run
/usr/bin/python3 tests/run_tests.py --dev $RDMA_DEVICE --gid $GID_INDEX -v 2>&1 || true
"""
RESULT = re.compile(
    r"^test_\w+ \(tests\.([\w.]+)\).*?(?:\.\.\. |^)(ok|FAIL|ERROR|skipped [^\n]*)$",
    re.MULTILINE | re.DOTALL,
)

# Tests that fail on Verbena, or that pass on rxe alone, by their cause. docs/compatibility.md
# explains each.
ON_PVRDMA = {
    "no extended QPs": r"skipped '(Extended QP|Create \w+ QP with(out)? extended attrs) is not",
    "no extended CQs": r"skipped 'Create Extended CQ is not supported'",
    "no resizing of CQs": r"skipped 'Resize CQ is not supported'",
    "no memory windows": r"skipped 'Create (MW|memory window of type 3) is not supported'",
    "no UC": r"skipped 'Create UC QP with(out)? attrs is not supported'",
    "a depth of 2^32 - 1 becomes 1": r"illegal_caps_max_(send|recv)_wr FAIL",
    "a QP in RESET is not queried": r"test_query_(rc|ud)_qp FAIL",
}
ON_MLX5 = {
    "no raw packet QPs": r"(_raw_\w+|_flow_traffic|test_rss_traffic) ERROR",
    "no steering rules": r"^test_mlx5_(dr|flow)\.\S+ ERROR",
    "no DC": r"test_odp_dc_traffic ERROR",
}
ON_ROCE = {"no multicast": r"^test_rdmacm\.\S+_multicast_traffic ERROR"}
EXPLAINED = {"pvrdma": ON_PVRDMA, "mlx5": ON_MLX5}
LEAST_PASSED = {"pvrdma": 40, "mlx5": 120}


def _results(output: str) -> dict[str, str]:
    results = dict(RESULT.findall(output))
    check(len(results) == int(find(r"^Ran (\d+) tests", output)[1]), "a result for every test")
    return results


def _compare(session: Session) -> None:
    jobs = session.start(1, RUN), session.start(2, RUN)
    session.finish(*jobs)
    ours, peers = (_results(job.output) for job in jobs)
    for name, results in (("Verbena", ours), ("rxe", peers)):
        print(f"        {name}: {dict(Counter(text.split()[0] for text in results.values()))}")
    check("ok" in peers.values(), "the suite to work on rxe")
    least = LEAST_PASSED[session.model]
    check(list(ours.values()).count("ok") >= least, f"{least} tests to pass")
    of_backend = ON_ROCE if session.setup.settings.backend == "roce" else {}
    patterns = (EXPLAINED[session.model] | of_backend).values()
    unexplained = [
        f"\n  {name}: {result} (rxe: {peers[name]})"
        for name, result in ours.items()
        if result in ("FAIL", "ERROR") or (result != "ok" and peers[name] == "ok")
        if not any(re.search(pattern, f"{name} {result}") for pattern in patterns)
    ]
    check(not unexplained, f"an explanation for:{''.join(unexplained)}")


CASES = [Case("rdma-core-suite", _compare, expected_warnings="vmw_pvrdma 0000|mlx5|rdma_rxe")]
