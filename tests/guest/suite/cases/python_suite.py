"""rdma-core's own test suite, on Verbena (guest1) and on Linux rxe (guest2)."""

from ..case import Case
from ..session import Session

PACKAGES = frozenset({"python3-pyverbs"})

RUN = """
cp -r /usr/share/doc/rdma-core/tests /run/
gunzip /run/tests/*.gz
cd /run
/usr/bin/python3 tests/run_tests.py --dev $RDMA_DEVICE --gid $GID_INDEX -v >$LAB_SHARE/$LAB_GUEST 2>&1 || true
"""

CASES: list[Case] = []
