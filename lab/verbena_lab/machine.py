"""A guest's virtual hardware, as QEMU's arguments."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from .settings import Identity
from .site import Site

# The id that a backend gives to the netdev behind the guest's vmxnet3.
NETDEV = "ethernet"

# QEMU drops the device for good when a reply takes longer than this; its own limit is 5 s.
REPLY_TIMEOUT_MS = 120_000

KERNEL_ARGUMENTS = (
    # Warnings and worse reach the console, each with its level. A panic ends QEMU.
    "console=ttyS0 loglevel=5 console_msg_format=syslog panic=-1",
    # An emulated CPU on a busy host fails the checks of its timers.
    "no_timer_check tsc=reliable nowatchdog rcupdate.rcu_cpu_stall_suppress=1",
    # These cost emulated time, and do nothing for a throwaway guest.
    "mitigations=off cryptomgr.notests init_on_alloc=0 audit=0 lsm=capability",
)


@dataclass(frozen=True)
class Wiring:
    """How a backend connects one guest."""

    # QEMU arguments that define NETDEV, and the descriptors that they name.
    network: list[str]
    descriptors: list[int] = field(default_factory=list)
    # The vfio-user socket of the guest's device; None for a guest with rxe.
    device_socket: Path | None = None
    # Words before QEMU's command, such as those that enter a namespace.
    launcher: list[str] = field(default_factory=list)


def qemu_arguments(
    site: Site, guest: Identity, wiring: Wiring, exchange: Path, console: Path
) -> list[str]:
    """All but the second serial port, on which the guest takes its orders."""
    settings, files = site.settings, site.boot_files
    arguments = [
        *("-name", guest.name, "-nodefaults", "-no-user-config", "-no-reboot"),
        *("-display", "none", "-accel", settings.accelerator, "-smp", str(settings.cpus)),
        *("-cpu", "host" if settings.accelerator == "kvm" else "max,la57=off"),
        *("-machine", "q35,memory-backend=ram,sata=off,smbus=off,i8042=off,smm=off"),
        *("-object", f"memory-backend-memfd,id=ram,size={settings.memory_mib}M,share=on"),
        *("-kernel", str(files.kernel.image), "-initrd", str(files.initramfs)),
        *("-append", " ".join(KERNEL_ARGUMENTS)),
        *("-chardev", f"file,id=console,path={_escaped(console)}", "-serial", "chardev:console"),
        *shared_folder("root", Path("/"), "readonly=on"),
        *(shared_folder("packages", files.packages, "readonly=on") if files.packages else []),
        *shared_folder("exchange", exchange),
        *(shared_folder("share", settings.share) if settings.share else []),
        *wiring.network,
    ]
    if guest.needs_vmxnet3:
        # PVRDMA's driver wants it as function 0 of the device's slot.
        nic = f"vmxnet3,netdev={NETDEV},mac={guest.mac},addr=10.0,multifunction=on,romfile="
        arguments += ["-device", nic]
    if wiring.device_socket:
        arguments += _device_arguments(guest, wiring.device_socket)
    return arguments


def _device_arguments(guest: Identity, socket: Path) -> list[str]:
    """As `verbena serve --print` gives them."""
    device: dict[str, object] = {
        "driver": "vfio-user-pci",
        "socket": {"type": "unix", "path": str(socket)},
        "addr": "10.0",
        "x-msg-timeout": REPLY_TIMEOUT_MS,
    }
    if guest.needs_vmxnet3:
        device |= {"addr": "10.1", "x-no-posted-writes": True}
    # With this second device, QEMU refuses to save or migrate the guest.
    blocker = "10.2" if guest.needs_vmxnet3 else "11.0"
    return [
        *("-device", json.dumps(device)),
        *("-object", "memory-backend-ram,id=no-migration,size=4K"),
        *("-device", f"ivshmem-plain,memdev=no-migration,master=off,addr={blocker}"),
    ]


def shared_folder(tag: str, path: Path, *options: str) -> list[str]:
    export = f"local,id={tag},path={_escaped(path)},security_model=none,multidevs=remap"
    return [
        *("-fsdev", ",".join((export, *options))),
        *("-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"),
    ]


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")
