"""`verbena stress` in a guest, on the guest's own RDMA device through its `verbs` backend."""

from functools import partial

from ..case import Case
from ..session import Session, find
from .verbs_backend import REFUSALS

FLAGS = (
    "--backend verbs --set netdev=eth0 --set manage-addresses=true"
    " --set dev-caps-fast-registration=true --threads 2 --workers 1"
)


def _stress(session: Session, qps: int, seconds: int) -> None:
    command = f"{session.program('verbena')} stress {FLAGS} --qps {qps} --seconds {seconds}"
    with session.moving(1, sends=1, writes=1, reads=1):
        find(r"^passed$", session.run(1, command))


ON_VERBENA = [
    Case("stress", partial(_stress, qps=100, seconds=3), is_quick=True),
    Case("stress-1000-qps", partial(_stress, qps=1000, seconds=30)),
]

ON_RXE = [Case("verbs-stress", partial(_stress, qps=200, seconds=15), False, REFUSALS)]
