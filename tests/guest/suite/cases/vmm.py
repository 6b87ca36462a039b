"""What QEMU and a guest's kernel can do to a device: wait for it, silence it, and save its VM."""

import json
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from verbena_lab import host
from verbena_lab.job import Job
from verbena_lab.setup.archive import Archive
from verbena_lab.setup.qemu import qemu_command
from verbena_lab.site import prepare

from ..case import Case
from ..session import Session, check
from .connections import rping
from .pingpong import PORT, pingpong

KEXEC_PACKAGES = frozenset({"kexec-tools"})

# Longer than QEMU's own wait for a reply, 5 s, and than the driver's for a command, 10 s.
PAUSE_S = 12

BUS_MASTER = 4
CONFIG_SPACE = "/sys/class/infiniband/$RDMA_DEVICE/device/config"


def _daemon_pause(session: Session) -> None:
    # Each read of the port's state is a command.
    asking = session.start(
        1,
        "state=/sys/class/infiniband/$RDMA_DEVICE/ports/1/state; echo asking;"
        " until [ -e /run/continued ]; do read -r now <$state; [[ $now == *ACTIVE ]]; done",
    )
    session.await_output(asking, "asking")
    for daemon in session.lab.daemons:
        daemon.process.send(signal.SIGSTOP)
    try:
        time.sleep(PAUSE_S)
    finally:
        for daemon in session.lab.daemons:
            daemon.process.send(signal.SIGCONT)
    session.run(1, "touch /run/continued")
    session.finish(asking)
    session.run(1, "rm /run/continued")
    pingpong(session, "ibv_rc_pingpong -e -c", 4096, 10)


def _write_into_first_guest(session: Session) -> tuple[Job, Job]:
    """Returns the target and the writer, once the writes flow."""
    command = "ib_write_bw -F -x $GID_INDEX -s 65536 -t 4 -Q 1 -u 15 --duration 3600"
    before = session.total("bytes_received")
    target, writer = session.serve(1, command, PORT), session.start(2, f"{command} guest1")
    session.lab.wait_until(
        lambda: session.total("bytes_received") > before + (8 << 20) or writer.is_done,
        session.setup.timeout_s,
        "the writes to get going",
    )
    check(not writer.is_done, "the writes to go on")
    return target, writer


def _await_retries_exceeded(session: Session, writer: Job) -> None:
    session.lab.wait_until(lambda: writer.is_done, 60, "the writer to give up")
    check("Failed status 12" in writer.output, "the writer to run out of retries")


def _set_bus_master(session: Session, is_on: bool) -> None:
    change = f"| {BUS_MASTER}" if is_on else f"& ~{BUS_MASTER}"
    session.run(
        1,
        f"low=$(od -An -tu1 -j4 -N1 {CONFIG_SPACE}); printf -v byte '\\\\%o' $((low {change}));"
        f' printf "$byte" | dd of={CONFIG_SPACE} bs=1 seek=4 conv=notrunc status=none',
    )


def _bus_master_off(session: Session) -> None:
    target, writer = _write_into_first_guest(session)
    # Or it would end with the writer, and destroy its queues while the device takes no command.
    session.run(1, f"kill -STOP -- -$(</run/lab/jobs/{target.id})")
    _set_bus_master(session, False)
    before = session.guest(1).stats().traffic
    _await_retries_exceeded(session, writer)
    after = session.guest(1).stats().traffic
    for count in ("bytes_received", "interrupts"):
        check(after[count] == before[count], f"no {count} with Bus Master off")
    _set_bus_master(session, True)
    session.stop(target)
    pingpong(session, "ibv_rc_pingpong -e -c", 4096, 10)


def _kexec(session: Session) -> None:
    """PVRDMA's driver has no shutdown hook: until the next probe, only Bus Master stops writes."""
    guest, files = session.guest(1), prepare(session.setup.settings)
    session.run(
        1,
        shlex.join(["kexec", "--load", str(files.kernel.bzimage), f"--initrd={files.initramfs}"])
        + " --reuse-cmdline",
    )
    _, writer = _write_into_first_guest(session)
    guest.is_ready = False
    session.start(1, "kexec --exec")
    _await_retries_exceeded(session, writer)
    if session.model == "pvrdma":
        check(guest.stats().live["contexts"] == 1, "the writes to end before the next probe")
    session.lab.wait_until(lambda: guest.is_ready, session.setup.timeout_s, "the new kernel")
    rping(session, "10.77.0.1")


def _from_qemu_recipe(text: str) -> list[str]:
    return shlex.split(text.replace("\\\n", " "), comments=True)


def _from_libvirt_recipe(text: str) -> list[str]:
    """The arguments that libvirt passes on, after those that it makes of the other elements."""
    passed = ElementTree.fromstring(text).iterfind(".//{*}arg")
    return [
        *("-machine", "q35,memory-backend=ram"),
        *("-object", "memory-backend-memfd,id=ram,size=256M,share=on"),
        *(("-device", "vmxnet3,addr=10.0,multifunction=on,romfile=") if "vmxnet3" in text else ()),
        *(argument.attrib["value"] for argument in passed),
    ]


def _ask_qemu(arguments: list[str], *commands: dict[str, object]) -> list[dict[str, Any]]:
    """Starts a stopped VM in a network of its own, and returns its monitor's answers."""
    script = [{"execute": "qmp_capabilities"}, *commands, {"execute": "quit"}]
    output = host.run(
        *("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"),
        *qemu_command(Archive()),
        *("-S", "-nodefaults", "-display", "none", "-qmp", "stdio", *arguments),
        stdin="".join(f"{json.dumps(command)}\n" for command in script),
    )
    lines = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return [line for line in lines if "return" in line or "error" in line][1 : 1 + len(commands)]


def _printed_recipe(session: Session, form: str, read: Callable[[str], list[str]]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        verbena = str(session.setup.settings.verbena)
        serve = [verbena, "serve", "--control-socket=off", f"--socket={folder}/vm"]
        serve += ["--model", session.model]
        arguments = read(host.run(*serve, "--print", form))
        # A name by which to ask for the device's properties.
        arguments = [word.replace('{"driver":', '{"id":"rdma0","driver":') for word in arguments]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as daemon:
            try:
                check(daemon.stdout and b"ready" in daemon.stdout.readline(), "a daemon")
                timeout, migration, snapshot = _ask_qemu(
                    arguments,
                    _qmp("qom-get", {"path": "rdma0", "property": "x-msg-timeout"}),
                    _qmp("migrate", {"uri": f"file:{folder}/saved"}),
                    _qmp("human-monitor-command", {"command-line": "savevm"}),
                )
            finally:
                daemon.terminate()
        check(not Path(folder, "saved").exists(), "no saved VM")
    check(timeout.get("return", 0) >= 60_000, f"a minute or more for each reply, not {timeout}")
    for answer in (migration, snapshot):
        check("Migration is disabled" in str(answer), f"a refusal, not {answer}")


def _qmp(name: str, arguments: dict[str, str]) -> dict[str, object]:
    return {"execute": name, "arguments": arguments}


CASES = [
    Case("bus-master-off", _bus_master_off, is_quick=True),
    Case("daemon-pause", _daemon_pause),
]

ACROSS_KEXEC = [Case("kexec-under-traffic", _kexec)]

RECIPES = [
    Case("qemu-recipe", partial(_printed_recipe, form="qemu", read=_from_qemu_recipe), True),
    Case(
        "libvirt-recipe", partial(_printed_recipe, form="libvirt", read=_from_libvirt_recipe), True
    ),
]
