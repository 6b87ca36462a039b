"""The command line, and the page that holds the figures."""

import argparse
import json
import os
import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path

from . import guest_rows, host_rows, plot
from .programs import ROOT, BenchError, Programs, run
from .row import Row, table

GROUPS: dict[str, Callable[[Programs], list[Row]]] = {
    "bandwidth": host_rows.bandwidth,
    "latency": host_rows.latency,
    "rate": host_rows.rate,
    "instructions": host_rows.instructions,
    "active-qps": host_rows.active_qps,
    "idle-qps": host_rows.idle_qps,
    "waiting-qps": host_rows.waiting_qps,
    "fairness": host_rows.fairness,
    "floods": host_rows.floods,
    "steady": host_rows.steady,
    "rest": host_rows.rest,
    "round-trip": host_rows.round_trip,
    "attached": host_rows.attached,
    "upgrade": host_rows.upgrade,
    "daemon": guest_rows.daemon,
    "guests": guest_rows.guests,
    "nvme": guest_rows.nvme,
    "tcp": guest_rows.tcp,
}

PAGE = ROOT / "docs/performance.md"
PICTURE = ROOT / "docs/performance.svg"
BEGIN, END = "<!-- scripts/bench --docs writes from here -->", "<!-- to here -->"


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Runs Verbena and its peers in turns, and holds the ratios against their bars.",
        epilog="Exit status: 0 if all was measured, whether or not each bar was met.",
    )
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help=f"only these rows: {', '.join(GROUPS)}")
    add("--json", action="store_true", help="print a list of rows in place of the table")
    add("--plot", type=Path, metavar="FILE", help="draw latency and bandwidth by size, as SVG")
    add("--docs", action="store_true", help=f"write the table and the plot into docs/{PAGE.name}")
    add("--quick", action="store_true", help="short samples and few QPs, to see that all runs")
    add("--rounds", type=int, default=5, help="samples of each figure (5)")
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="where it was built")
    options = parser.parse_args(arguments)
    for group in options.groups:
        if group not in GROUPS:
            parser.error(f"there is no group {group}; there are {', '.join(GROUPS)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if options.docs and (options.groups or options.quick):
        parser.error("--docs needs a whole run")
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("two CPUs are needed")
    return options


def _conditions(programs: Programs) -> str:
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    first, second = programs.cpus
    return (
        f"{models[0] if models else platform.machine()}, {os.cpu_count()} CPUs, "
        f"Linux {platform.release().split('-')[0]}. Verbena and each peer had CPUs {first} and "
        f"{second};\nmemcpy had one. Each figure is a median, with the range of its samples."
    )


def _write_page(text: str) -> None:
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(BEGIN)
    figures = f"{text}\n\n![Latency and bandwidth by message size]({PICTURE.name})"
    PAGE.write_text(f"{before}{BEGIN}\n{figures}\n{END}{rest.partition(END)[2]}", encoding="utf-8")


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    rounds, scale = (1, 0.05) if options.quick else (options.rounds, 1.0)
    programs = Programs(options.build.resolve(), rounds, scale)
    picture = PICTURE if options.docs else options.plot
    rows: list[Row] = []
    status = 0
    try:
        run([ROOT / "scripts/setup", "bench", "lab"])
        for group in options.groups or GROUPS:
            print(f"measuring {group}", file=sys.stderr)
            rows += GROUPS[group](programs)
        if picture:
            print(f"drawing {picture}", file=sys.stderr)
            plot.draw(programs, picture)
    except BenchError as error:
        print(f"scripts/bench: {error}", file=sys.stderr)
        status = 1

    text = f"{_conditions(programs)}\n\n{table(rows)}"
    print(json.dumps([row.as_json() for row in rows], indent=2) if options.json else text)
    if options.docs and status == 0:
        _write_page(text)
    return status
