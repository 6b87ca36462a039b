"""libfabric, UCX, Open MPI and MPICH, each held to its verbs transports."""

import shlex
from functools import partial

from ..case import MLX5, Case
from ..session import ROOT, Session, check, find

PACKAGES = frozenset({"openmpi-bin", "python3-mpi4py"})
MPICH_PACKAGES = frozenset({"mpich", "netpipe-mpich2"})

FABRIC_PORT = 47592
UCX_PORT = 13337
UCX = "UCX_NET_DEVICES=$RDMA_DEVICE:1 UCX_IB_GID_INDEX=$GID_INDEX"


def _fi_pingpong(session: Session, endpoint: str) -> None:
    command = f"fi_pingpong -p verbs -e {endpoint} -c -I 20 -S 65536"
    with session.moving(2 * 20 * 65536):
        output = session.pair(command, f"{command} guest1", FABRIC_PORT)
    find(r"^64k +20 +=20", output)


def _ucx_perftest(session: Session, transports: str, test: str) -> None:
    command = f"{UCX} UCX_TLS={transports} ucx_perftest" if transports else "ucx_perftest"
    with session.moving(50 * 65536):
        output = session.pair(command, f"{command} guest1 -t {test} -s 65536 -n 50 -w 5", UCX_PORT)
    find(r"^Final: +50 ", output)


def _all_reduce(session: Session) -> None:
    program = shlex.quote(str(ROOT / "tests/guest/programs/all_reduce.py"))
    command = (
        f"{UCX} UCX_TLS=rc_verbs,ud_verbs,self mpirun.openmpi --host guest1,guest2"
        " -x UCX_NET_DEVICES -x UCX_IB_GID_INDEX -x UCX_TLS --mca btl self"
        f" --mca pml ucx --mca pml_ucx_devices any --mca pml_ucx_tls any /usr/bin/python3 {program}"
    )
    with session.moving(1 << 20):
        output = session.run(1, command)
    check(all(f"guest{n}: the sums are right" in output for n in (1, 2)), "a rank in each guest")


def _mpich(session: Session) -> None:
    command = (
        f"{UCX} UCX_TLS=rc_verbs,ud_verbs,self mpiexec.hydra -hosts guest1,guest2"
        " -launcher rsh -launcher-exec /run/lab/bin/lab-rsh"
        " NPmpich2 -i -n 5 -u 1048576 -o /run/netpipe"
    )
    with session.moving(5 << 20):
        output = session.run(1, command)
    find(r"786433 bytes .* Integrity check passed", output)
    check("failed" not in output, "every integrity check to pass")


CASES = [
    *(Case(f"fi_pingpong-{kind}", partial(_fi_pingpong, endpoint=kind)) for kind in ("msg", "rdm")),
    *(
        Case(f"ucx_perftest-{name}", partial(_ucx_perftest, transports=transports, test=test))
        for name, transports, test in (
            ("tag", "rc_verbs,ud_verbs,self", "tag_bw"),
            ("put", "rc_verbs,ud_verbs,self", "ucp_put_bw"),
            ("get", "rc_verbs,ud_verbs,self", "ucp_get"),
            ("ud", "ud_verbs,self", "tag_bw"),
        )
    ),
    *(
        Case(f"ucx_perftest-{name}", partial(_ucx_perftest, transports=over, test=test), models=MLX5)
        for name, over, test in (
            ("rc_mlx5", "rc_mlx5,ud_mlx5,self", "tag_bw"),
            ("rc_mlx5-get", "rc_mlx5,ud_mlx5,self", "ucp_get"),
            ("ud_mlx5", "ud_mlx5,self", "tag_bw"),
            ("unaided", "", "tag_bw"),
        )
    ),
    Case("mpi-all-reduce", _all_reduce),
]

MPICH = [Case("mpich", _mpich)]
