"""Runs `verbena bench`, and the peers that share memory between two processes."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
MIB = 1 << 20
TIMEOUT_S = 600

Record = dict[str, Any]


class BenchError(Exception):
    """A program did not give its figures."""


def run(command: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
    words = list(map(str, command))
    try:
        done = subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"{error}; scripts/setup installs what is needed") from None
    if done.returncode != 0:
        raise BenchError(f"{shlex.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done


@dataclass(frozen=True)
class Programs:
    build: Path
    rounds: int
    scale: float  # multiplies each length of time and count of messages

    @property
    def cpus(self) -> list[int]:
        return sorted(os.sched_getaffinity(0))[:2]

    def built(self, target: str, file: str | None = None) -> str:
        """The path of what a build target makes, which is built if it is missing."""
        path = self.build / (file or target)
        if not path.exists():
            run(["cmake", "--build", self.build, "--target", target])
        return str(path)

    def count(self, usual: int) -> int:
        return max(10, round(usual * self.scale))

    def command(self, test: str, seconds: float, rounds: int = 1, **flags: object) -> list[str]:
        flags |= {"tests": test, "seconds": max(seconds * self.scale, 0.001), "rounds": rounds}
        words = [f"--{name}={value}" for name, value in flags.items()]
        return [str(self.build / "verbena"), "bench", "--json", *words]

    def verbena(
        self, test: str, seconds: float = 0.2, rounds: int = 1, **flags: object
    ) -> list[Record]:
        records: list[Record] = json.loads(run(self.command(test, seconds, rounds, **flags)).stdout)
        return records

    def cache_line_ns(self) -> float:
        return float(self.verbena("cache-line", 0.005)[0]["one_way_ns"])

    def instructions_per_request(self, test: str, **flags: object) -> float:
        """Those of the worker's messages, by callgrind. Its first dump is of the warm-up."""
        library = self.built("verbena_for_valgrind", "libverbena_for_valgrind.so")
        with tempfile.TemporaryDirectory() as folder:
            callgrind = [
                *("env", f"LD_PRELOAD={library}", "valgrind", "--tool=callgrind"),
                *("--fair-sched=yes", f"--callgrind-out-file={folder}/out"),
                "--toggle-collect=verbena::Worker::run_messages()",
                *(f"--dump-after=verbena::bench::{loop}_requests*" for loop in ("time", "stream")),
            ]
            [record] = json.loads(run(callgrind + self.command(test, 1, 1, **flags)).stdout)
            total = re.findall(r"^summary: (\d+)", Path(folder, "out.2").read_text(), re.MULTILINE)
        if total in ([], ["0"]):
            raise BenchError("callgrind counted nothing; the program must keep its symbols")
        return int(total[0]) / float(record["requests"])

    def ucx_latency_us(self, size: int) -> float:
        """The median, one way."""
        return self._ucx("tag_lat", size, min(300_000, 1000 * MIB // size))[1]

    def ucx_messages_per_s(self, size: int) -> float:
        return self._ucx("tag_bw", size, min(2_000_000, 3000 * MIB // size))[-1]

    def fabric_latency_us(self, size: int) -> float:
        """The mean, one way."""
        command = f"fi_pingpong -p shm -e rdm -S {size} -I {self.count(200_000)}"
        heading, figures = self._pair(command, f"{command} 127.0.0.1").splitlines()[-2:]
        return float(figures.split()[heading.split().index("usec/xfer")])

    def _ucx(self, test: str, size: int, usual_count: int) -> list[float]:
        count = self.count(usual_count)
        command = "env UCX_TLS=shm ucx_perftest"
        client = f"{command} 127.0.0.1 -t {test} -s {size} -n {count} -w {count // 10} -f -v"
        return list(map(float, self._pair(command, client).splitlines()[-1].split(",")))

    def _pair(self, server: str, client: str) -> str:
        """They meet over TCP, so they get a network of their own. Returns the client's output."""
        first, second = self.cpus
        script = f"""
            ip link set lo up
            taskset -c {first} {server} >&2 &
            until ss -Hltn | grep -q .; do kill -0 $! || exit; sleep 0.01; done
            taskset -c {second} {client} && wait
        """
        namespaces = ["--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
        return run(["unshare", *namespaces, "bash", "-ec", script]).stdout
