"""The command line of tests/guest/run."""

import argparse
from fnmatch import fnmatchcase
from pathlib import Path

from verbena_lab.backends import BACKENDS
from verbena_lab.main import exit_on_signals
from verbena_lab.options import assignment, setting_value
from verbena_lab.settings import HOST_NICS, MODELS, Settings
from verbena_lab.setup.choice import kernel_name

from .case import Case, Group
from .cases import GROUPS
from .runner import Runner
from .session import ROOT, Setup


def main(arguments: list[str]) -> int:
    parser = _parser()
    given = parser.parse_intermixed_args(arguments)
    if given.host_nic != HOST_NICS[0] and given.backend != "verbs":
        parser.error("--host-nic needs --backend verbs")
    groups = [g for g in GROUPS if given.backend in g.backends and given.host_nic in g.host_nics]
    for name in given.names:
        if not any(_matches(group, case, [name]) for group in groups for case in group.cases):
            parser.error(f"no case or group matches {name}; --full --list shows them")

    def is_chosen(group: Group, case: Case) -> bool:
        is_always_armed = given.model == "pvrdma" and ("doorbells", "poll") in given.set
        if given.model not in case.models or (case.needs_exact_arming and is_always_armed):
            return False
        return _matches(group, case, given.names) if given.names else given.full or case.is_quick

    plan = [(group, [case for case in group.cases if is_chosen(group, case)]) for group in groups]
    if given.list:
        print(*(f"{group.name} {case.name}" for group, cases in plan for case in cases), sep="\n")
        return 0

    exit_on_signals()
    runner = Runner(_setup(given), given.verbose)
    if given.prepare:
        for group in (group for group, cases in plan if cases):
            runner.prepare(group)
        return 0
    for group, cases in plan:
        runner.run(group, cases)
    counts = runner.outcomes
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 0 if 0 < counts["passed"] == counts.total() else 1


def _matches(group: Group, case: Case, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, p) for name in (group.name, case.name) for p in patterns)


def _setup(given: argparse.Namespace) -> Setup:
    settings = Settings(
        guests=0,
        backend=given.backend,
        host_nic=given.host_nic,
        accelerator=given.accel,
        cpus=given.cpus,
        rxe=frozenset(given.rxe),
        logs=given.logs,
        verbena=given.build.resolve() / "verbena",
        daemon={key: setting_value(text) for key, text in given.set_daemon},
        device={"model": given.model} | {key: setting_value(text) for key, text in given.set},
        kernel=given.kernel,
    )
    return Setup(settings, given.build.resolve() / "guest_verbs", given.timeout)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Runs RDMA programs in stock guests on Verbena.")
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a case or group; may hold * and ?")
    add("--full", action="store_true", help="every case, not just the quick selection")
    add("--list", action="store_true", help="print the chosen cases and run none")
    add("--prepare", action="store_true", help="fetch what the chosen cases need and run none")
    add("--verbose", action="store_true", help="print the output of cases that pass, too")
    add("--backend", choices=BACKENDS, default="local")
    add("--host-nic", choices=HOST_NICS, default=HOST_NICS[0], help="as for lab/run")
    add("--model", choices=MODELS, default=MODELS[0])
    add("--kernel", type=kernel_name, metavar="SUITE|DIR", help="as for lab/run")
    add("--accel", choices=("tcg", "kvm"), default="tcg", help="as for lab/run")
    add("--cpus", type=int, default=1, metavar="N", help="the fewest vCPUs for a guest (1)")
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="the programs' folder")
    add("--timeout", type=float, default=300, metavar="S", help="time for each step (300)")
    add("--logs", type=Path, metavar="DIR", help="keep each group's logs here")
    add("--rxe", type=int, action="append", default=[], metavar="N", help="as for lab/run")
    for flag in ("--set", "--set-daemon"):
        add(flag, type=assignment, action="append", default=[], metavar="KEY=VALUE")
    return parser
