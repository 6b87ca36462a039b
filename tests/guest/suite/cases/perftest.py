"""perftest: every operation at every size, and its other ways to connect and to post."""

import re
from functools import partial

from verbena_lab.settings import MODELS

from ..case import MLX5, Case
from ..session import Session, check

PORT = 18515
OPERATIONS = {"send": "sends", "write": "writes", "read": "reads", "atomic": "atomics"}
ALL_SIZES = [2**power for power in range(1, 24)]


def perftest(session: Session, command: str, sizes: list[int], rounds: int) -> None:
    operation = OPERATIONS[command.split("_")[1]]
    payload = 0 if operation == "atomics" else rounds * sum(sizes)
    command += f" -F -n {rounds}" + ("" if " -R" in command else " -x $GID_INDEX")
    with session.moving(payload, **{operation: rounds * len(sizes)}):
        output = session.pair(command, f"{command} guest1", PORT)
    # perftest prints inf for its times when load spoils the calibration of its clock.
    rows = re.findall(r"^ (\d+) +\d+ +(?:[\d.]+|inf) ", output, re.MULTILINE)
    reported = {int(size) for size in rows}
    check(reported == set(sizes), f"a result for each of {sizes}")


def _case(
    command: str, sizes: list[int], rounds: int, is_quick: bool = False, models: tuple[str, ...] = MODELS
) -> Case:
    name = re.sub(r" +-*", "-", command)
    if "atomic" not in command:
        command += f" -s {sizes[0]}" if len(sizes) == 1 else " -a"
    run = partial(perftest, command=command, sizes=sizes, rounds=rounds)
    return Case(name, run, is_quick, models=models)


CASES = [
    *(
        _case(f"ib_{operation}_{measure}", ALL_SIZES, 10, is_quick=True)
        for operation in ("send", "write", "read")
        for measure in ("lat", "bw")
    ),
    _case("ib_atomic_bw", [8], 1000, is_quick=True),
    _case("ib_atomic_bw -A CMP_AND_SWAP", [8], 1000),
    _case("ib_atomic_lat", [8], 100),
    _case("ib_write_bw -R", [65536], 200, is_quick=True),
    _case("ib_send_lat -R", [64], 100),
    _case("ib_read_bw -R", [65536], 200),
    _case("ib_send_bw -b", [65536], 600),
    _case("ib_write_bw -b", [65536], 200),
    _case("ib_read_bw -b", [65536], 200),
    _case("ib_write_bw -q 64", [4096], 50),
    _case("ib_send_bw -q 64", [4096], 50),
    _case("ib_send_bw --use-srq", [4096], 1000),
    _case("ib_send_lat --use-srq", [64], 100),
    _case("ib_send_bw -c UD", [2048], 200),
    _case("ib_send_lat -c UD", [64], 100),
    _case("ib_send_bw -e", [4096], 1000),
    _case("ib_write_bw -l 32", [64], 1024),
    _case("ib_send_lat -e", [64], 200, is_quick=True, models=MLX5),
    _case("ib_write_bw -I 236", [236], 1000, models=MLX5),
    _case("ib_write_bw -c UC", [8192], 50, models=MLX5),
    _case("ib_send_lat -c UC", [64], 100, models=MLX5),
    *(
        _case(f"ib_{operation}_bw -c XRC -q 4", [4096], 200, models=MLX5)
        for operation in ("send", "write", "read")
    ),
]
