"""What a kernel developer does: trace, build a module, and boot a build tree."""

import lzma
import shutil
import tempfile
from pathlib import Path

from verbena_lab.setup.choice import guest_kernel
from verbena_lab.setup.kernel import Kernel

from ..case import Case
from ..session import ROOT, Session, check, find
from .connections import rping
from .lab_command import lab_run

TRACE = """
cd /sys/kernel/tracing
echo 1 >events/rdma_cma/cm_send_req/enable
echo 'p:lab/resolve rdma_resolve_route' >kprobe_events
echo 1 >events/lab/resolve/enable
echo ib_send_cm_rtu >set_ftrace_filter
echo function >current_tracer
"""

STOP_TRACING = """
cd /sys/kernel/tracing
cat trace
echo nop >current_tracer
echo 0 >events/enable
echo | tee set_ftrace_filter >kprobe_events
"""

MODULE = ROOT / "tests/guest/programs/module"
LOAD = 'insmod {}/list_devices.ko && rmmod list_devices && dmesg -c | grep "found $RDMA_DEVICE"'

# The folders of Debian's modules that a small kernel for the lab would have.
TREE_FOLDERS = (
    *("crypto", "lib", "fs/9p", "fs/fscache", "fs/netfs", "fs/overlayfs", "fs/configfs"),
    *("net/9p", "net/tls", "net/psample", "net/ipv4", "net/ipv6", "drivers/pci", "drivers/virtio"),
    *("drivers/infiniband", "drivers/net/vmxnet3", "drivers/net/ethernet/mellanox"),
)


def _tracing(session: Session) -> None:
    session.run(2, TRACE)
    rping(session, "10.77.0.1")
    trace = session.run(2, STOP_TRACING)
    find(r" cm_send_req: .*dst=10\.77\.0\.1:7174", trace)
    find(r"rping-.* resolve: \(rdma_resolve_route\+", trace)
    find(r" ib_send_cm_rtu <-", trace)


def _module(session: Session) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in ("on-host", "in-guest"):
            shutil.copytree(MODULE, f"{folder}/{name}")
        build = "make -s -C /lib/modules/$(uname -r)/build M=$PWD/in-guest"
        command = f"{LOAD.format('on-host')} && {build} && {LOAD.format('in-guest')}"
        output = lab_run(session, 0, "--build-module=on-host", command, folder=folder)
        check(output.count("list_devices: found") == 2, f"both modules to load:\n{output}")

        Path(folder, "on-host/list_devices.c").write_text("#error a mistake\n")
        output = lab_run(session, 125, "--build-module=on-host", "true", folder=folder)
        find("#error a mistake", output)


def _lay_out_as_kbuild(kernel: Kernel, tree: Path, has_pvh: bool) -> None:
    """Building a kernel takes too long, so Debian's is put where a build would leave it."""
    modules = {
        path.relative_to(kernel.modules / "kernel"): path
        for folder in TREE_FOLDERS
        for path in sorted((kernel.modules / "kernel" / folder).rglob("*.ko*"))
    }
    config = (kernel.modules / "build/.config").read_text() + "CONFIG_INFINIBAND_VMWARE_PVRDMA=m\n"
    files = {
        ".config": (config if has_pvh else config.replace("CONFIG_PVH=y\n", "")).encode(),
        "include/config/kernel.release": f"{kernel.release}\n".encode(),
        "arch/x86/boot/bzImage": kernel.bzimage.read_bytes(),
        "modules.order": "".join(f"{str(name).split('.')[0]}.o\n" for name in modules).encode(),
    }
    if has_pvh:
        files["vmlinux"] = kernel.image.read_bytes()
    for name in ("modules.builtin", "modules.builtin.modinfo"):
        files[name] = (kernel.modules / name).read_bytes()
    for name, path in modules.items():
        code = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        files[str(name).removesuffix(".xz")] = code
    for name, data in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(data)


def _build_tree(session: Session) -> None:
    settings = session.setup.settings
    kernel = guest_kernel(settings.archive, settings.kernel, settings.drivers)
    pingpong = "ibv_rc_pingpong -g $GID_INDEX -e -c -n 10"
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        for has_pvh in (False, True):
            _lay_out_as_kbuild(kernel, tree, has_pvh)
            output = lab_run(
                session,
                0,
                f"--kernel={tree}",
                f"modprobe ib_umad && realpath $(modinfo -n ib_umad) && {pingpong}",
                f"lab wait-port guest1 18515 && {pingpong} guest1",
            )
            check(f"{tree}/drivers/infiniband/core/ib_umad.ko" in output, "the tree's own module")
            find(r"^guest1 traffic: sends=10 ", output)


TRACING = [Case("tracing", _tracing, is_quick=True)]
WITH_OWN_LABS = [Case("out-of-tree-module", _module), Case("build-tree", _build_tree)]
