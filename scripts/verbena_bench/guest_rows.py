"""The rows that are measured with stock guests in the lab."""

import re
import subprocess
import time
from pathlib import Path

from .programs import MIB, ROOT, TIMEOUT_S, BenchError, Programs, run
from .row import Row

GUEST_ROUNDS = 3
FIRST_PORT = 18515
IDLE_S = 3


def _lab(programs: Programs) -> list[str]:
    verbena = programs.build / "verbena"
    return [str(ROOT / "lab/run"), f"--verbena={verbena}", f"--timeout={TIMEOUT_S // 2}"]


def _perftest(programs: Programs, options: list[str], writes: int, sends: int) -> list[list[float]]:
    """Returns ib_write_bw's average bandwidths in MB/s, and ib_send_lat's typical latencies."""
    tests = [
        f"ib_write_bw -s {MIB} -n {programs.count(writes)} -t 8",
        f"ib_send_lat -s 8 -n {programs.count(sends)}",
    ] * min(programs.rounds, GUEST_ROUNDS)
    servers, clients = [], []
    for port, test in enumerate(tests, FIRST_PORT):
        command = f"{test} -x $GID_INDEX -F -p {port}"
        servers.append(f"{command} >/dev/null")
        clients.append(f"lab wait-port guest1 {port} && {command} guest1")
    output = run([*_lab(programs), *options, " && ".join(servers), " && ".join(clients)]).stdout

    def column(size: int, index: int) -> list[float]:
        lines = re.findall(rf"guest2\W+({size}\s+\d+\s+\d.*)", output)
        if not lines:
            raise BenchError(f"perftest gave no figures for {size} bytes:\n{output}")
        return [float(line.split()[index]) for line in lines]

    return [[millions * MIB for millions in column(MIB, 4)], column(8, 4)]


def guests(programs: Programs) -> list[Row]:
    bandwidth, latency = _perftest(programs, [], 2000, 1000)
    _, polled = _perftest(programs, ["--doorbells=poll"], 200, 1000)
    rxe_bandwidth, rxe_latency = _perftest(programs, ["--rxe=1", "--rxe=2"], 20, 300)
    return [
        Row("emulated guests, ib_write_bw 1 MiB; rxe", "MB/s", bandwidth, rxe_bandwidth, ">=", 100),
        Row("emulated guests, ib_send_lat 8 B; rxe", "µs", latency, rxe_latency, "<=", 0.1),
        Row("the same, polled doorbells; rxe", "µs", polled, rxe_latency, "<=", 0.1),
    ]


def _daemon_under(parent: int) -> Path:
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    for process in (Path("/proc", child) for child in children):
        if b"\0serve\0" in (process / "cmdline").read_bytes():
            return process
    raise BenchError("the lab has no daemon")


def _cpu_seconds(process: Path) -> float:
    return sum(int(file.read_text().split()[0]) for file in process.glob("task/*/schedstat")) / 1e9


def daemon(programs: Programs) -> list[Row]:
    commands = [f"lab barrier up && echo resting && sleep {IDLE_S + 2}", "lab barrier up"]
    with subprocess.Popen(
        _lab(programs) + commands, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as lab:
        output = ""
        for line in lab.stdout or []:
            output += line
            if line.rstrip().endswith("resting"):
                break
        else:
            raise BenchError(f"the lab failed:\n{output}")
        process = _daemon_under(lab.pid)
        before = _cpu_seconds(process)
        if before == 0:
            raise BenchError("this kernel gives no CPU times in /proc/PID/task/TID/schedstat")
        time.sleep(IDLE_S)
        share = 100 * (_cpu_seconds(process) - before) / IDLE_S
        lab.communicate()
    return [Row("idle daemon with two guests", "% of a core", [share], [], "<", 0.5)]
