"""The `verbs` backend on Linux rxe or mlx5: played by the host-side driver, and under guests."""

import shlex
import tempfile
from dataclasses import replace
from functools import partial

from verbena_lab import host

from ..case import Case
from ..session import ROOT, Session, check, find
from . import storage
from .perftest import perftest
from .pingpong import PORT, pingpong

RPING_PORT = 7174
STORED_BYTES = 8 << 20
# The kernel counts a cgroup's RDMA objects, with the address handles that `rdma` does not show.
IN_CGROUP = (
    "cd /sys/fs/cgroup; [ -d verbena ] || { mount -t cgroup2 cgroup2 .; cd $PWD; "
    "echo +rdma >cgroup.subtree_control; mkdir verbena; }; echo $$ >verbena/cgroup.procs"
)
FREE_QP1 = "[ -d /sys/module/ib_umad ] && [ ! -d /sys/module/ib_cm ] || lab-free-qp1"


def _conformance(session: Session, chosen: str) -> None:
    program = session.program("conformance_verbs")
    # One line for each failure, and no other, so that the end of the output names them.
    brief = f"{program} --reporter compact {chosen} | grep -v ': warning: '"
    find(r"^(Passed |All tests passed)", session.run(1, f"{FREE_QP1}; {IN_CGROUP}; {brief}"))


def _stock_peer(session: Session) -> None:
    server = session.serve(2, "ibv_rc_pingpong -g $GID_INDEX -n 100", PORT)
    _conformance(session, "[stock-peer]")
    session.finish(server)
    find(r"^100 iters in", server.output)


def _without_safeguard(session: Session) -> None:
    """A backend that does not know its NIC for an mlx5 leaves on the copies out of CQEs."""
    test = f"{session.program('conformance_verbs')} 'a short message and a short read land*'"
    session.run(1, f"{FREE_QP1}; {test}")
    with tempfile.TemporaryDirectory() as folder:
        source = "int mlx5dv_is_supported(void* device) { return 0; }"
        host.run("cc", "-shared", "-xc", "-", "-o", f"{folder}/blind.so", stdin=source)
        find("SIGSEGV", session.run(1, f"! LD_PRELOAD={folder}/blind.so {test}"))


def _messages(session: Session) -> None:
    verbena = session.program("verbena")
    serve = f"{verbena} serve --socket /run/device --backend verbs"

    def refused(command: str, pattern: str, then: str = ":") -> None:
        find(pattern, session.run(2, f"( {command} ) && status=1; {then}; exit ${{status-0}}"))

    refused(f"{serve} --ibdev mlx5_0", "no RDMA device 'mlx5_0': set ibdev to one of rxe0")
    refused(f"{serve} --ibport 2", "rxe0 has no port 2: set ibport")
    refused(f"{serve} --manage-addresses true", "manage-addresses needs netdev")
    refused(f"ulimit -l 0; setpriv --bounding-set -ipc_lock {serve}", "only 0 KiB.*ulimit -l")
    refused(
        f"ip link add down0 type veth; rdma link add rxe1 type rxe netdev down0; "
        f"{serve} --ibdev rxe1",
        "rxe1 port 1 is down.*ip link",
        then="rdma link delete rxe1; ip link delete down0",
    )
    refused(f"{verbena} mux -d mlx5_0", "no RDMA device 'mlx5_0'.*rdma link show")
    refused(f"{verbena} mux -d rxe0", "modprobe ib_umad")
    # A host's udev loads such users of the connection manager.
    said = session.run(2, f"modprobe -a ib_umad rpcrdma; ! {verbena} mux -d rxe0")
    session.run(2, find("ib_cm module holds.*`(rmmod .*)`", said)[1])
    mux = session.start(2, f"echo $$ >/run/mux.pid; exec {verbena} mux -d rxe0 -p 1 -s /run/shared")
    session.await_output(mux, "listening on /run/shared-rxe0-1")
    refused(f"{verbena} mux -d rxe0", "another program holds.*stop the other multiplexer")
    session.run(2, "kill $(</run/mux.pid)")
    session.finish(mux)
    session.run(2, "[ ! -e /run/shared-rxe0-1 ]")


def _steering_undone(session: Session) -> None:
    steer = shlex.quote(str(ROOT / "tools/verbena-steer"))
    state = "ip -brief link; tc qdisc; tc filter show dev eth0 ingress"
    before = session.run(2, state)
    one, two = "52:54:00:00:00:05=10.77.0.105", "52:54:00:00:00:06=10.77.0.106,fd77::106"
    for guests, cause in (
        (f"{one} 52:54:00:00:00:06=10.77.0.105", "two guests have 10.77.0.105"),
        ("52:54:00:00:00:05=10.77.0.256", "not an IP address"),
    ):
        find(cause, session.run(2, f"! {steer} eth0 guests {guests}"))
    session.run(2, f"{steer} eth0 guests {one} {two}; {steer} eth0 guests {two}")
    now = session.run(2, state)
    check("10.77.0.106" in now and "10.77.0.105" not in now, "rules for the second guest alone")
    check(session.run(2, f"{steer} --undo eth0; {state}") == before, "the host to be as it was")


def _sent(session: Session, count: str, least: int, run: partial[None]) -> None:
    """The peer is no Verbena device, so only what this one sends is counted."""
    before = session.total(count)
    run(session)
    check(session.total(count) - before >= least, f"{count} to grow by {least} or more")


def _rping(session: Session, server: int, client: int, suffix: str = "") -> None:
    command = f"rping -V -v -C 10 -S 1000 -a guest{server}{suffix}"
    output = session.pair(f"{command} -s", f"{command} -c", RPING_PORT, (server, client))
    check(output.count("rdma-ping-9:") == 2, "both sides to see the last message")


def _shared_nic(session: Session) -> None:
    """Guests 1 and 2 have one host, and guest 3 is another machine."""
    first_gids = {session.run(n, "cat /sys/class/infiniband/*/ports/1/gids/0") for n in (1, 2)}
    check(len({gid for gid in first_gids if gid.startswith("fe80:")}) == 2, "a GID 0 for each")
    for server, client in ((1, 2), (2, 3), (3, 1)):
        _rping(session, server, client)
    _rping(session, 2, 3, "-ip6")
    # This one meets over TCP, which must reach the guest and not its host.
    command = "ibv_rc_pingpong -c -g $GID_INDEX -n 10"
    session.pair(command, f"{command} guest2", PORT, (2, 3))


def _nested(name: str, count: str, least: int, run: partial[None]) -> Case:
    return Case(name, partial(_sent, count=count, least=least, run=run))


def _storage(session: Session, steps: tuple[str, ...]) -> None:
    session.run(2, f"head -c {STORED_BYTES} /dev/urandom >/run/data")
    smaller = (step.replace(str(storage.SIZE), str(STORED_BYTES)) for step in steps)
    storage.round_trip(session, *smaller)


def storage_cases(role: str) -> list[Case]:
    """Guest 1 is the target and guest 2 the initiator. `role` is that of the one with a device."""
    nvme = (storage.NVME_TARGET, storage.NVME_HOST, "/run/disk", storage.NVME_STOP)
    nfs = (storage.NFS_SERVER, storage.NFS_CLIENT, "/run/export/file", "rpc.nfsd 0")
    # NVMe takes its CQs from a pool that the kernel keeps for as long as the device.
    return [
        replace(
            _nested(f"nested-{name}-{role}", "sends", 8, partial(_storage, steps=steps)),
            kept_objects=("cqs", "actors"),
        )
        for name, steps in (("nvme", nvme), ("nfs", nfs))
    ]


# The kernel names each request that it refuses.
REFUSALS = r"rdma_rxe: |infiniband rxe|ib_core: Method 3 already in use"

ON_RXE = [
    Case("verbs-conformance", partial(_conformance, chosen=""), True, REFUSALS),
    Case("verbs-stock-peer", _stock_peer, True),
    Case("verbs-messages", _messages, True, REFUSALS),
    Case("verbs-heavy", partial(_conformance, chosen="[verbs-full]"), False, REFUSALS),
    Case("verbs-steering-undone", _steering_undone),
]

# The guest's mlx5 driver makes objects of its own on first use, and keeps them.
ON_MLX5 = [
    replace(case, kept_objects=("pds", "mrs", "cqs", "srqs", "qps", "actors"))
    for case in (
        *(c for c in ON_RXE if c.name in ("verbs-conformance", "verbs-stock-peer", "verbs-heavy")),
        Case("verbs-without-safeguard", _without_safeguard),
    )
]

ON_ONE_HOST = [Case("shared-nic", _shared_nic)]

NESTED = [
    _nested(
        "nested-ibv_rc_pingpong",
        "sends",
        50,
        partial(pingpong, command="ibv_rc_pingpong -c", size=4096, rounds=50),
    ),
    _nested(
        "nested-ibv_ud_pingpong",
        "sends",
        50,
        partial(pingpong, command="ibv_ud_pingpong -c", size=2048, rounds=50),
    ),
    *(
        _nested(
            f"nested-{program.split()[0]}",
            count,
            50,
            partial(perftest, command=f"{program} -b -s 65536 -u 20", sizes=[65536], rounds=50),
        )
        # perftest would have as many reads under way as the peer serves, which is 128 for rxe.
        for program, count in (("ib_write_bw", "writes"), ("ib_read_bw -o 16", "reads"))
    ),
    _nested("nested-rping-server", "mads_received", 2, partial(_rping, server=1, client=2)),
    _nested("nested-rping-client", "mads_sent", 2, partial(_rping, server=2, client=1)),
]
