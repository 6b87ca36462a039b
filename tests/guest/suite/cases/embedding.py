"""The example VMM. An emulated guest is its host, and lends it KVM."""

import shlex
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from verbena_lab import host
from verbena_lab.site import prepare

from ..case import MLX5, Case
from ..session import ROOT, Session, check, find

PACKAGES = frozenset({"busybox-static"})
EXAMPLE = ROOT / "examples/kvm_vmm"
KERNEL_ARGUMENTS = "quiet mitigations=off cryptomgr.notests"


def _with_vmm(session: Session, run: Callable[[Session, str], None]) -> None:
    """Gives `run` the start of the VMM's command line."""
    library = Path(*shlex.split(session.program("libverbena.so")))
    kernel = prepare(session.setup.settings).kernel.bzimage
    pack = shlex.quote(str(EXAMPLE / "make-initramfs"))
    session.run(1, f"modprobe kvm_amd; [ -e /run/initramfs ] || {pack} /run/initramfs")
    with tempfile.TemporaryDirectory() as folder:
        host.run(
            *("cc", *EXAMPLE.glob("*.c"), f"-I{ROOT}/adapter/include", library),
            *(f"-Wl,-rpath,{library.parent}", "-o", f"{folder}/kvm_vmm"),
        )
        run(session, shlex.join([f"{folder}/kvm_vmm", str(kernel), "/run/initramfs"]))


def _alone(session: Session, vmm: str) -> None:
    output = session.run(1, f"{vmm} '{KERNEL_ARGUMENTS}'")
    find(r"^ping data: rdma-ping-2: ", output)
    find(r"^init: ended with status 0$", output)
    find(r"^kvm_vmm: 12 sends, 3 writes, 3 reads$", output)


def _attached(session: Session, vmm: str) -> None:
    """With trapped doorbells, since those of the other case are mapped."""
    serve = f"{session.program('verbena')} serve --model mlx5 --doorbells trap"
    daemon = session.start(1, f"{serve} --socket /run/a.sock --socket /run/b.sock")
    session.await_output(daemon, '"ready"')
    server = session.start(1, f"{vmm} '{KERNEL_ARGUMENTS} role=server' /run/a.sock")
    words = "address=10.0.0.2 role=client server=10.0.0.1"
    client = session.start(1, f"{vmm} '{KERNEL_ARGUMENTS} {words}' /run/b.sock")
    session.finish(server, client)
    session.stop(daemon)
    find(r"^ping data: rdma-ping-2: ", client.output)
    find(r"^kvm_vmm: 6 sends, 3 writes, 3 reads$", server.output)
    for job in (server, client):
        check("init: ended with status 0" in job.output, "both guests to end well")


CASES = [
    Case("kvm-vmm", partial(_with_vmm, run=_alone), models=MLX5),
    Case("kvm-vmm-attached", partial(_with_vmm, run=_attached), models=MLX5),
]
