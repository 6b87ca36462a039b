"""The rows that are measured through verbena.h."""

import json
import re
from collections import defaultdict
from functools import partial

from .placement import Figures, Rounds
from .programs import MIB, Programs, Record, run
from .row import Row

LAYOUTS = ("contiguous", "scattered")
OPERATIONS = ("send", "write", "read")

# An unsignalled send is this many actor messages: to the adapter, the QP, the peer's QP, the
# peer's CQ, and the answer. CAF may allocate once for each.
MESSAGES_PER_SEND = 5
# Calls that are not made for each message: a worker's look at its sockets, a rare wake-up.
RARE = 0.1

# Under each flood: the least share of its throughput that a victim keeps, and its highest p99 in
# µs. docs/security.md says how they were chosen.
FLOOD_BARS = {
    "send doorbells": (0.4, 20),
    "poll doorbells": (0.6, 5),
    "arm doorbells": (0.4, 6),
    "small commands": (0.4, 13),
    "1 GiB registrations": (0.4, 11),
    "MADs at the victim": (0.4, 110),
    "1 MiB writes": (0.4, 16),
}

# Each model with the doorbells that it has by default.
PVRDMA = {"model": "pvrdma", "doorbells": "trap"}
MLX5 = {"model": "mlx5", "doorbells": "poll"}


def bandwidth(programs: Programs) -> list[Row]:
    def measure(label: str, flags: dict[str, str]) -> Figures:
        figures: Figures = {}
        flags = flags | {"sizes": str(MIB), "layouts": ",".join(LAYOUTS)}
        # Many short turns, since the speed of a shared machine changes within a second.
        for record in programs.verbena("bandwidth", 0.01, 20, **flags):
            work = f"1 MiB {record['operation']}, {record['layout']}{label}"
            figures |= {work: record["gb_per_s"], f"memcpy, {work}": record["memcpy_gb_per_s"]}
        return figures

    rounds = Rounds(
        programs,
        [
            *(partial(measure, "", PVRDMA | {"operations": kind}) for kind in OPERATIONS),
            partial(measure, ", mlx5", MLX5 | {"operations": "send"}),
            lambda: {"UCX": programs.ucx_messages_per_s(MIB) * MIB / 1e9},
        ],
    )
    got = rounds.samples
    works = [name for name in got if name.startswith("1 MiB")]
    sends = [work for work in works if " send" in work]
    return [
        *(Row(f"{w}; memcpy", "GB/s", got[w], got[f"memcpy, {w}"], ">=", 0.95) for w in works),
        *(Row(f"{work}; UCX tag_bw", "GB/s", got[work], got["UCX"], ">", 1) for work in sends),
        rounds.distance_row("bandwidth"),
    ]


def latency(programs: Programs) -> list[Row]:
    cases = {
        "8 B send": (PVRDMA, 2),
        "8 B send, polled doorbells": (PVRDMA | {"doorbells": "poll"}, 2),
        "8 B inline send, mlx5": (MLX5, 1.5),
    }

    def measure(work: str) -> Figures:
        [record] = programs.verbena("latency", 0.2, 1, operations="send", sizes=8, **cases[work][0])
        return {f"{work}, {kind}": record[f"{kind}_us"] for kind in ("mean", "median")}

    rounds = Rounds(
        programs,
        [
            *(partial(measure, work) for work in cases),
            lambda: {"fabric": programs.fabric_latency_us(8)},
            lambda: {"UCX": programs.ucx_latency_us(8)},
        ],
    )
    got, rows = rounds.samples, []
    for work, (_, bar) in cases.items():
        mean, median = f"{work}, mean", f"{work}, median"
        rows.append(Row(f"{mean}; fi_pingpong", "µs", got[mean], got["fabric"], "<=", bar))
        rows.append(Row(f"{median}; UCX tag_lat", "µs", got[median], got["UCX"]))
    return [*rows, rounds.distance_row("latency")]


def rate(programs: Programs) -> list[Row]:
    def measure(flags: dict[str, str]) -> Figures:
        records = programs.verbena("bandwidth", 0.2, 1, operations="send,write", sizes=8, **flags)
        return {f"{flags['model']} {each['operation']}": each["million_per_s"] for each in records}

    rounds = Rounds(
        programs,
        [
            *(partial(measure, flags) for flags in (PVRDMA, MLX5)),
            lambda: {"UCX": programs.ucx_messages_per_s(8) / 1e6},
        ],
    )
    got, ucx, lists = rounds.samples, rounds.samples["UCX"], "in lists of 32"
    return [
        Row(f"8 B sends {lists}; UCX tag_bw", "M/s", got["pvrdma send"], ucx, ">=", 0.7),
        Row(f"8 B writes {lists}; UCX tag_bw", "M/s", got["pvrdma write"], ucx),
        Row(f"8 B inline sends {lists}, mlx5; UCX tag_bw", "M/s", got["mlx5 send"], ucx, ">", 1),
        Row(f"8 B inline writes {lists}, mlx5; UCX tag_bw", "M/s", got["mlx5 write"], ucx),
        rounds.distance_row("rate"),
    ]


def instructions(programs: Programs) -> list[Row]:
    """With trapped doorbells, so that no idle pass of the worker is counted."""
    rows = []
    for test, how in (("latency", "one at a time"), ("bandwidth", "in lists of 32")):
        for model, work in (("pvrdma", "8 B send"), ("mlx5", "8 B inline send, mlx5")):
            count = programs.instructions_per_request(test, operations="send", sizes=8, model=model)
            rows.append(Row(f"{work}, {how}", "instructions", [count], []))
    return rows


def active_qps(programs: Programs) -> list[Row]:
    records = programs.verbena("active-qps", 0.3, programs.rounds, qps=programs.count(10_000))
    few, many = (record["samples"]["million_per_s"] for record in records)
    return [Row(f"{records[1]['qps']:,} active QPs; 16", "M/s", many, few, ">=", 0.7)]


def idle_qps(programs: Programs) -> list[Row]:
    count = max(200, programs.count(100_000))
    records = programs.verbena("idle-qps", 0.1, programs.rounds, qps=count)
    alone, few, many = (record["samples"] for record in records)
    crowd = f"{count:,} idle QPs"
    among, apart = many["median_us"], alone["median_us"]
    return [
        Row(f"8 B send among {crowd}; alone", "µs", among, apart, "<=", 1.1),
        Row(f"host memory for each of {crowd}", "B", many["bytes_per_qp"], [], "<=", 4096),
    ] + [
        Row(f"{work} among {crowd}; among 100", "µs", many[figure], few[figure], "<=", 2)
        for work, figure in (
            ("create and destroy a QP", "qp_cycle_us"),
            ("register and deregister", "mr_cycle_us"),
        )
    ]


def upgrade(programs: Programs) -> list[Row]:
    def size(record: Record) -> str:
        return f"{record['qps']:,} QPs and {record['bytes'] / (1 << 30):.2g} GiB"

    def us_per_qp(record: Record) -> list[float]:
        return [1000 * pause / record["qps"] for pause in record["samples"]["pause_ms"]]

    few, some, many = programs.verbena("upgrade", 0.05, programs.rounds, qps=programs.count(100_000))
    name = "pause of an upgrade"
    # A cost that grew with the square would give 10.
    growth = us_per_qp(many), us_per_qp(some)
    return [
        Row(f"{name}, two guests with 100 QPs", "ms", few["samples"]["pause_ms"], [], "<=", 20),
        Row(f"{name}, {size(many)}", "ms", many["samples"]["pause_ms"], []),
        Row(f"the same for each QP; {size(some)}", "µs", *growth, "<=", 1.5),
    ]


def waiting_qps(programs: Programs) -> list[Row]:
    def measure(qps: int, devices: int, seconds: float) -> Record:
        words = (programs.count(qps), devices, seconds * programs.scale)
        record: Record
        [record] = json.loads(run([programs.built("bench_waiting"), *map(str, words)]).stdout)
        return record

    def us_per_qp(records: list[Record], figure: str) -> list[float]:
        return [1e6 * record[figure] / record["qps"] for record in records]

    resting, few, many = [], [], []
    for _ in range(programs.rounds):
        resting.append(measure(10_000, 1, 10))  # two of their longest pauses
        few.append(measure(12_500, 4, 1))
        many.append(measure(100_000, 4, 1))  # a device holds 32,768
    shares = [record["percent_of_core"] for record in resting]
    rows = [Row(f"{resting[0]['qps']:,} QPs wait for a receive", "% of a core", shares, [], "<", 5)]
    crowd = f"{many[0]['qps']:,} waiting QPs"
    for work in ("inspect", "reset"):
        ours, theirs = (us_per_qp(records, f"{work}_cpu_s") for records in (many, few))
        # A cost that grew with the square would give 8.
        rows.append(Row(f"{work} {crowd}; {few[0]['qps']:,}", "µs a QP", ours, theirs, "<=", 3))
    waits = [1e3 * record["slowest_command_s"] for record in many]
    return [*rows, Row(f"slowest command while inspecting {crowd}", "ms", waits, [], "<", 1000)]


def fairness(programs: Programs) -> list[Row]:
    samples = programs.verbena("fairness", 0.2, programs.rounds)[0]["samples"]
    name = "8 B send beside 1 GiB, p99; a 256 KiB copy"
    return [Row(name, "µs", samples["p99_us"], samples["copy_256k_us"], "<=", 1)]


def floods(programs: Programs) -> list[Row]:
    command = [programs.built("bench_floods"), str(programs.rounds), str(0.3 * programs.scale)]
    samples = {record["operation"]: record["samples"] for record in json.loads(run(command).stdout)}
    quiet = samples.pop("none")["gb_per_s"]
    rows = []
    for flood, victim in samples.items():
        share, p99_us = FLOOD_BARS[flood]
        under = f"under a flood of {flood}"
        rows += [
            Row(f"64 KiB writes {under}; alone", "GB/s", victim["gb_per_s"], quiet, ">=", share),
            Row(f"8 B write {under}, p99", "µs", victim["p99_us"], [], "<=", p99_us),
        ]
    return rows


def steady(programs: Programs) -> list[Row]:
    """What a long run does beyond a short one, so that starting and ending cancel out."""

    def each_send(wrapper: list[str], pattern: str) -> list[float]:
        counts = []
        for seconds in (0.1, 1.0):
            done = run(wrapper + programs.command("latency", seconds, operations="send", sizes=8))
            calls = int(re.findall(pattern, done.stderr, re.MULTILINE)[-1])
            counts.append((calls, json.loads(done.stdout)[0]["requests"]))
        (few_calls, few_sends), (calls, sends) = counts
        return [max(0, calls - few_calls) / max(1, sends - few_sends)]

    counter = "verbena_call_counter"
    library = programs.built(counter, f"lib{counter}.so")
    preload = ["env", f"LD_PRELOAD={library}"]
    strace = ["strace", "--follow-forks", "--summary-only", "--summary-columns=calls"]
    allocations = each_send(preload, r"^allocations (\d+)")
    return [
        Row("heap allocations", "a send", allocations, [], "<=", MESSAGES_PER_SEND),
        Row("mutex locks", "a send", each_send(preload, r"^locks (\d+)"), [], "<", RARE),
        Row("system calls", "a send", each_send(strace, r"(\d+) total"), [], "<", RARE),
    ]


def rest(programs: Programs) -> list[Row]:
    rows = []
    for mode, bar in (("trap", 0.5), ("poll", 2)):
        samples = programs.verbena("rest", 1, 3, doorbells=mode)[0]["samples"]["percent_of_core"]
        name = f"idle with 1,000 QPs, {mode} doorbells"
        rows.append(Row(name, "% of a core", samples, [], "<", bar))
    for model in ("pvrdma", "mlx5"):
        [record] = programs.verbena("idle-devices", 1, 3, qps=programs.count(2000), model=model)
        name = f"{record['qps']:,} idle {model} devices, poll doorbells, a QP each"
        rows.append(Row(name, "% of a core", record["samples"]["percent_of_core"], [], "<=", 10))
    return rows


def round_trip(programs: Programs) -> list[Row]:
    def measure() -> Figures:
        figures: Figures = {}
        for record in programs.verbena("round-trip", 0.1):
            work = f"trapped {record['operation']} doorbell, server on {record['layout']}"
            figures |= {work: record["doorbell_us"], f"echo, {work}": record["echo_us"]}
        return figures

    got = Rounds(programs, [measure]).samples
    return [
        Row(f"{work}; socket echo", "µs", got[work], got[f"echo, {work}"], "<=", 1.3)
        for work in got
        if work.startswith("trapped")
    ]


def attached(programs: Programs) -> list[Row]:
    samples: dict[str, list[float]] = defaultdict(list)
    for _ in range(programs.rounds):
        for mode in ("poll", "trap"):
            samples[mode].append(programs.verbena("attached", doorbells=mode)[0]["median_us"])
    name = "8 B write of a vfio-user client, polled; trapped"
    return [Row(name, "µs", samples["poll"], samples["trap"])]
