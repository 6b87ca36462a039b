"""Programs that connect through the RDMA connection manager."""

from functools import partial

from ..case import Case
from ..session import Session, check, find

PACKAGES = frozenset({"qperf"})

RPING_PORT = 7174
CM_EXAMPLES_PORT = 7471
QPERF_PORT = 19765
QPERF_TESTS = (
    "rc_bw rc_bi_bw rc_lat rc_rdma_read_bw rc_rdma_read_lat rc_rdma_write_bw rc_rdma_write_lat"
    " rc_rdma_write_poll_lat rc_compare_swap_mr rc_fetch_add_mr ver_rc_compare_swap"
    " ver_rc_fetch_add"
).split()


def rping(session: Session, address: str, options: str = "", client: int = 2) -> None:
    command = f"rping -V -C 10 -S 5000 -a {address}"
    with session.moving(2 * 10 * 5000, reads=10, writes=10, mads_sent=3, mads_received=3):
        output = session.pair(
            f"{command} -s", f"{command} -c -v {options}", RPING_PORT, (1, client)
        )
    check(output.count("ping data: rdma-ping-") == 10, "ten pings")
    check("mismatch" not in output, "the data to arrive intact")


def _ucmatose(session: Session, address: str) -> None:
    command = "ucmatose -c 4 -C 10 -S 1000"
    with session.moving(2 * 4 * 10 * 1000):
        output = session.pair(
            f"{command} -b {address}", f"{command} -s {address}", CM_EXAMPLES_PORT
        )
    check(output.count("return status 0") == 2, "both sides to succeed")


def _rdma_client(session: Session, address: str) -> None:
    with session.moving(2 * 16):
        output = session.pair(
            f"rdma_server -s {address}", f"rdma_client -s {address}", CM_EXAMPLES_PORT
        )
    check(output.count("end 0") == 2, "both sides to succeed")


def _udaddy(session: Session) -> None:
    with session.moving(2 * 10 * 100):
        output = session.pair("udaddy", "udaddy -s guest1", RPING_PORT)
    check(output.count("return status 0") == 2, "both sides to succeed")


def _rstream(session: Session) -> None:
    command = "rstream -T verify -T blocking -S 65536 -C 20 -I 2"
    with session.moving(2 * 65536 * 20 * 2):
        output = session.pair(command, f"{command} -s guest1", CM_EXAMPLES_PORT)
    find(r"^custom +64k", output)
    check("verification failed" not in output, "the data to arrive intact")


def _qperf(session: Session) -> None:
    server = session.serve(1, "qperf", QPERF_PORT)
    with session.moving(1 << 20, sends=1, writes=1, reads=1, atomics=1):
        output = session.run(2, f"qperf guest1 -cm1 -t 1 -to 60 {' '.join(QPERF_TESTS)}")
    session.stop(server)
    for test in QPERF_TESTS:
        find(rf"^{test}:\n +\w+ += +[\d.]*[1-9]", output)


CASES = [
    *(
        case
        for family, address in (("ipv4", "10.77.0.1"), ("ipv6", "fd77::1"))
        for case in (
            Case(f"rping-{family}", partial(rping, address=address), is_quick=True),
            Case(f"ucmatose-{family}", partial(_ucmatose, address=address), is_quick=True),
            Case(f"rdma_client-{family}", partial(_rdma_client, address=address), is_quick=True),
        )
    ),
    Case("rping-within-a-guest", partial(rping, address="10.77.0.1", client=1), is_quick=True),
    Case("udaddy", _udaddy, is_quick=True),
    Case("rstream", _rstream, is_quick=True),
    Case("qperf", _qperf),
]
