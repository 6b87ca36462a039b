"""The rows that are measured with stock guests in the lab."""

import json
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

from .programs import MIB, ROOT, TIMEOUT_S, BenchError, Programs, Record, run
from .row import Row

GUEST_ROUNDS = 3
FIRST_PORT = 18515
IDLE_S = 3
SPINNING_THREADS = 3  # in ib_send_lat: both vCPUs and the worker

MLX5 = "--model=mlx5"
# QEMU waits for the reply to each of the kernel's doorbells, unless the device has no mapped page.
MLX5_SETUPS = {"mlx5 guests": [MLX5], "mlx5 guests with trapped doorbells": [MLX5, "--doorbells=trap"]}
RXE = ["--rxe=1", "--rxe=2"]
NVME_PACKAGES = ["--package=nvme-cli", "--package=fio"]
PERFTESTS = {
    "bulk": f"ib_write_bw -s {MIB} -t 8",
    "rate": "ib_write_bw -s 8",
    "send": "ib_send_lat -s 8",
    "read": "ib_read_lat -s 8",
}


def _lab(programs: Programs) -> list[str]:
    verbena = programs.build / "verbena"
    return [str(ROOT / "lab/run"), f"--verbena={verbena}", f"--timeout={TIMEOUT_S // 2}"]


def _perftest(programs: Programs, options: list[str], **counts: int) -> dict[str, list[float]]:
    """Runs each of PERFTESTS that `counts` names, and gives its figures."""
    names = list(counts) * min(programs.rounds, GUEST_ROUNDS)
    servers, clients = [], []
    for port, name in enumerate(names, FIRST_PORT):
        count = programs.count(counts[name])
        command = f"{PERFTESTS[name]} -n {count} -x $GID_INDEX -F -p {port}"
        servers.append(f"{command} >/dev/null")
        clients.append(f"lab wait-port guest1 {port} && {command} guest1")
    output = run([*_lab(programs), *options, " && ".join(servers), " && ".join(clients)]).stdout

    lines = re.findall(rf"guest2\W+((?:8|{MIB})\s+\d+\s+\d.*)", output)
    if len(lines) != len(names):
        raise BenchError(f"perftest gave {len(lines)} of {len(names)} figures:\n{output}")
    figures: dict[str, list[float]] = {name: [] for name in counts}
    for name, line in zip(names, lines):
        # That column has the typical latency, or millions of messages a second.
        figures[name].append(float(line.split()[4]) * (MIB if name == "bulk" else 1))
    return figures


def guests(programs: Programs) -> list[Row]:
    trapped = _perftest(programs, [], bulk=2000, send=1000)
    polled = _perftest(programs, ["--doorbells=poll"], send=1000)
    mlx5 = _perftest(programs, [MLX5], bulk=2000, read=5000, rate=500_000)
    rxe = _perftest(programs, RXE, bulk=20, send=300, read=300, rate=3000)
    cpus = len(os.sched_getaffinity(0))

    def send_row(work: str, ours: list[float]) -> Row:
        if cpus >= SPINNING_THREADS:
            return Row(f"{work}; rxe", "µs", ours, rxe["send"], "<=", 0.1)
        excuse = f"no bar: {SPINNING_THREADS} threads spin on {cpus} CPUs"
        return Row(f"{work} ({excuse}); rxe", "µs", ours, rxe["send"])

    bulk = "ib_write_bw 1 MiB"
    return [
        Row(f"emulated guests, {bulk}; rxe", "MB/s", trapped["bulk"], rxe["bulk"], ">=", 100),
        send_row("emulated guests, ib_send_lat 8 B", trapped["send"]),
        send_row("the same, polled doorbells", polled["send"]),
        Row("mlx5 guests, ib_read_lat 8 B; rxe", "µs", mlx5["read"], rxe["read"], "<=", 1 / 200),
        Row("mlx5 guests, ib_write_bw 8 B; rxe", "M/s", mlx5["rate"], rxe["rate"], ">=", 400),
        Row(f"mlx5 guests, {bulk}; PVRDMA", "MB/s", mlx5["bulk"], trapped["bulk"], ">=", 0.95),
    ]


def _reports(programs: Programs, options: list[str], server: str, client: str) -> list[Record]:
    """The JSON objects that the client prints."""
    served, done = f"{server}; lab signal served; lab wait done", f"{client}; lab signal done"
    commands = [f"set -e; {served}", f"set -e; lab wait served; {done}"]
    output = run([*_lab(programs), *options, *commands]).stdout
    text = "".join(re.findall(r"^\[guest2\] (.*\n)", output, re.MULTILINE))
    return [json.loads(each) for each in re.findall(r"^\{$.*?^\}$", text, re.MULTILINE | re.DOTALL)]


def nvme(programs: Programs) -> list[Row]:
    script = shlex.quote(str(ROOT / "scripts/verbena_bench/nvme"))
    depths = [1, 32] * min(programs.rounds, GUEST_ROUNDS)
    client = f"{script} read {programs.count(2000)} {' '.join(map(str, depths))}"

    def rates(*options: str) -> dict[int, list[float]]:
        reports = _reports(programs, [*options, *NVME_PACKAGES], f"{script} serve", client)
        reads = [report["jobs"][0]["read"]["iops"] for report in reports]
        return {1: reads[0::2], 32: reads[1::2]}

    rxe = rates(*RXE)
    setups: dict[str, list[str]] = {"emulated guests": [], **MLX5_SETUPS}
    return [
        Row(f"{guests}, NVMe 4 KiB reads at depth {n}; rxe", "a second", ours, rxe[n], ">=", 10)
        for guests, options in setups.items()
        for n, ours in rates(*options).items()
    ]


def tcp(programs: Programs) -> list[Row]:
    once = f"iperf3 --client guest1 --json --time {max(1, round(3 * programs.scale))}"
    client = "; ".join(["lab wait-port guest1 5201", *[once] * min(programs.rounds, GUEST_ROUNDS)])

    def rates(*options: str) -> list[float]:
        reports = _reports(programs, [*options, "--package=iperf3"], "iperf3 --server --daemon", client)
        return [report["end"]["sum_received"]["bits_per_second"] / 1e9 for report in reports]

    # On taps, where virtio-net has its offloads.
    virtio = rates(*RXE, "--rxe-nic=virtio-net", "--backend=roce")
    return [
        Row(f"{guests}, TCP; QEMU's virtio-net", "Gbit/s", rates(*options), virtio, ">=", 1)
        for guests, options in MLX5_SETUPS.items()
    ]


def _daemon_under(parent: int) -> Path:
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    for process in (Path("/proc", child) for child in children):
        if b"\0serve\0" in (process / "cmdline").read_bytes():
            return process
    raise BenchError("the lab has no daemon")


def _cpu_seconds(process: Path) -> float:
    return sum(int(file.read_text().split()[0]) for file in process.glob("task/*/schedstat")) / 1e9


def _idle_share(programs: Programs, *options: str) -> float:
    commands = [f"lab barrier up && echo resting && sleep {IDLE_S + 2}", "lab barrier up"]
    with subprocess.Popen(
        [*_lab(programs), *options, *commands],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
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
    return share


def daemon(programs: Programs) -> list[Row]:
    shares = {"guests": _idle_share(programs), "mlx5 guests": _idle_share(programs, MLX5)}
    return [
        Row(f"idle daemon with two {guests}", "% of a core", [share], [], "<", 0.5)
        for guests, share in shares.items()
    ]
