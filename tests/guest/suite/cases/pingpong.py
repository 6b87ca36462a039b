"""ibverbs-utils: the device's description, and the pingpong programs."""

from functools import partial

from verbena_lab.settings import MODELS

from ..case import MLX5, Case
from ..session import Session, check, find

PORT = 18515


def pingpong(
    session: Session, command: str, size: int, rounds: int, guests: tuple[int, int] = (1, 2)
) -> None:
    command += f" -g $GID_INDEX -s {size} -n {rounds}"
    with session.moving(2 * size * rounds, sends=2 * rounds, receives=2 * rounds):
        output = session.pair(command, f"{command} guest{guests[0]}", PORT, guests)
    check(output.count(f"{rounds} iters in") == 2, "both sides to finish")
    check("invalid data" not in output, "the data to arrive intact")


def _devinfo(session: Session) -> None:
    guids = set()
    for number in (1, 2):
        output = session.run(number, "ibv_devinfo -v")
        for line in (
            r"hca_id:\s+mlx5_0" if session.model == "mlx5" else r"hca_id:\s+vmw_pvrdma0",
            r"state:\s+PORT_ACTIVE",
            r"link_layer:\s+Ethernet",
            r"active_mtu:\s+4096",
            r"atomic_cap:\s+ATOMIC_HCA",
            rf"GID\[ *\d+\]:\s+::ffff:10\.77\.0\.{number}, RoCE v2",
            rf"GID\[ *\d+\]:\s+fd77::{number}, RoCE v2",
        ):
            find(line, output)
        for limit, least in (
            ("max_qp", 32768),
            ("max_qp_wr", 4096),
            ("max_sge", 16),
            ("max_cq", 4096),
            ("max_cqe", 262144),
            ("max_mr", 262144),
            ("max_srq_wr", 4096),
        ):
            check(int(find(rf"\s{limit}:\s+(\d+)", output)[1]) >= least, f"{limit} >= {least}")
        guids.add(find(r"node_guid:\s+(\S+)", output)[1])
    check(len(guids) == 2, "each device to have a GUID of its own")


def _mtu_mismatch(session: Session) -> None:
    """A message goes through only if it is one packet that fits both ends' path MTUs."""
    for receiver, sender in ((1024, 4096), (4096, 1024)):
        server, client = (
            f"ibv_rc_pingpong -g $GID_INDEX -e -n 5 -m {mtu}" for mtu in (receiver, sender)
        )
        output = session.pair(f"{server} -s 1024", f"{client} -s 1024 guest1", PORT)
        check(output.count("5 iters in") == 2, "messages within both MTUs to arrive")

        before = session.total("bytes_received")
        waiting = session.serve(1, f"{server} -s 4096", PORT)
        sending = session.start(2, f"{client} -s 4096 guest1")
        session.lab.wait_for([sending], session.setup.timeout_s)
        find("Failed status remote invalid request error", sending.output)
        check(session.total("bytes_received") == before, "no message to arrive")
        session.stop(waiting)


def _xrc(session: Session) -> None:
    command = "ibv_xsrq_pingpong -g $GID_INDEX -e -s 4096 -n 100"
    with session.moving(2 * 4096 * 100, sends=200, receives=200):
        output = session.pair(command, f"{command} guest1", PORT)
    check(output.count("success") == 2, "both sides to finish")


def _case(name: str, command: str, size: int, rounds: int, models: tuple[str, ...] = MODELS) -> Case:
    return Case(name, partial(pingpong, command=command, size=size, rounds=rounds), True, models=models)


CASES = [
    Case("ibv_devinfo", _devinfo, is_quick=True),
    _case("ibv_rc_pingpong", "ibv_rc_pingpong", 4096, 200),
    _case("ibv_rc_pingpong-checked", "ibv_rc_pingpong -c", 65536, 100),
    # More events than the driver's notification ring has entries.
    _case("ibv_rc_pingpong-events", "ibv_rc_pingpong -e", 4096, 2500),
    _case("ibv_ud_pingpong", "ibv_ud_pingpong -c", 2048, 200),
    _case("ibv_srq_pingpong", "ibv_srq_pingpong -c", 4096, 320),
    Case("mtu-mismatch", _mtu_mismatch, is_quick=True),
    _case("ibv_rc_pingpong-inline", "ibv_rc_pingpong -e", 32, 200, MLX5),
    _case("ibv_rc_pingpong-wr-timestamps", "ibv_rc_pingpong -N -t", 4096, 200, MLX5),
    # The program fails at an event whose completion it has polled already. That comes if a busy
    # host stops its vCPU for 20 ms between the arm and the poll, so this is no quick case.
    Case(
        "ibv_rc_pingpong-wr-timestamps-events",
        partial(pingpong, command="ibv_rc_pingpong -e -N -t", size=4096, rounds=200),
        models=MLX5,
    ),
    _case("ibv_uc_pingpong", "ibv_uc_pingpong -c", 4096, 200, MLX5),
    Case("ibv_xsrq_pingpong", _xrc, is_quick=True, models=MLX5),
]
