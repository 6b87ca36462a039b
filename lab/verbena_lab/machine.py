"""A guest's virtual hardware, as QEMU's arguments."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from .settings import Identity
from .site import Site

# The id that a backend gives to the netdev behind a guest's NIC from QEMU.
NETDEV = "ethernet"

# QEMU drops the device for good when a reply takes longer than this; its own limit is 5 s.
REPLY_TIMEOUT_MS = 120_000

# QEMU emulates AMD's virtualisation and not Intel's, so this CPU lets a guest load kvm_amd.
EMULATED_CPU = "max,la57=off,vendor=AuthenticAMD"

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
    # Words before QEMU's command, such as those that enter a namespace.
    launcher: list[str] = field(default_factory=list)


def qemu_arguments(
    site: Site, guest: Identity, wiring: Wiring, exchange: Path, console: Path
) -> list[str]:
    """All but the RDMA devices, and the ways in for orders, sessions and gdb."""
    settings, files = site.settings, site.boot_files
    # With the kernel at a random address, gdb could not match it to its symbols.
    debugging = ["nokaslr"] if guest.name in settings.debugged else []
    arguments = [
        *("-name", guest.name, "-nodefaults", "-no-user-config", "-no-reboot"),
        *("-display", "none", "-accel", settings.accelerator, "-smp", str(settings.cpus)),
        *("-cpu", "host" if settings.accelerator == "kvm" else EMULATED_CPU),
        *("-machine", "q35,memory-backend=ram,sata=off,smbus=off,i8042=off,smm=off"),
        *("-object", f"memory-backend-memfd,id=ram,size={settings.memory_mib}M,share=on"),
        *("-kernel", str(files.kernel.image), "-initrd", str(files.initramfs)),
        *("-append", " ".join((*KERNEL_ARGUMENTS, *debugging, *settings.kernel_arguments))),
        *("-chardev", f"file,id=console,path={_escaped(console)}", "-serial", "chardev:console"),
        *shared_folder("root", Path("/"), "readonly=on"),
        *(shared_folder("packages", files.packages, "readonly=on") if files.packages else []),
        *shared_folder("exchange", exchange),
        *(shared_folder("share", settings.share) if settings.share else []),
        *wiring.network,
    ]
    if guest.needs_nic:
        # PVRDMA's driver wants it as function 0 of the device's slot.
        nic = "virtio-net-pci" if settings.nic_driver(guest) == "virtio_net" else "vmxnet3"
        place = "addr=10.0,multifunction=on,romfile="
        arguments += ["-device", f"{nic},netdev={NETDEV},mac={guest.cards[0].mac},{place}"]
    return arguments


def device_arguments(guest: Identity, sockets: list[Path], is_sanitized: bool) -> list[str]:
    """As `verbena serve --print` gives them."""
    arguments = []
    for slot, socket in enumerate(sockets, 0x10):
        device: dict[str, object] = {
            "driver": "vfio-user-pci",
            "socket": {"type": "unix", "path": str(socket)},
            "addr": f"{slot:x}.0",
            "x-msg-timeout": REPLY_TIMEOUT_MS,
        }
        if guest.needs_nic:
            device |= {"addr": "10.1", "x-no-posted-writes": True}
        if is_sanitized:
            device["x-no-posted-writes"] = True
        arguments += ["-device", json.dumps(device)]
    # With this other device, QEMU refuses to save or migrate the guest.
    blocker = "10.2" if guest.needs_nic else f"{0x10 + len(sockets):x}.0"
    return [
        *arguments,
        *("-object", "memory-backend-ram,id=no-migration,size=4K"),
        *("-device", f"ivshmem-plain,memdev=no-migration,master=off,addr={blocker}"),
    ]


def port_arguments(ports: dict[int, Path]) -> list[str]:
    """Virtio serial ports by their numbers, from 1, each of which QEMU serves on a socket."""
    arguments = ["-device", f"virtio-serial-pci,max_ports={len(ports) + 1},vectors=2"]
    for number, path in ports.items():
        arguments += _listener(f"session{number}", path)
        arguments += ["-device", f"virtserialport,nr={number},chardev=session{number}"]
    return arguments


def gdb_arguments(socket: Path) -> list[str]:
    return [*_listener("gdb", socket), "-gdb", "chardev:gdb"]


def _listener(name: str, path: Path) -> list[str]:
    return ["-chardev", f"socket,id={name},path={_escaped(path)},server=on,wait=off"]


def shared_folder(tag: str, path: Path, *options: str) -> list[str]:
    export = f"local,id={tag},path={_escaped(path)},security_model=none,multidevs=remap"
    return [
        *("-fsdev", ",".join((export, *options))),
        *("-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"),
    ]


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")
