"""The command line of lab/run."""

import argparse
import math
import os
import re
import tomllib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from .backends import BACKENDS
from .settings import HOST_NICS, MAX_DEVICES, MAX_GUESTS, MODELS, RXE_NICS, Settings, Table
from .setup import choice

DEFAULT_TIMEOUT_S = 600
# x86 Linux takes 2,048 bytes of command line, and the lab has arguments of its own.
MAX_APPENDED = 1600

USAGE = """\
%(prog)s [OPTION...] 'COMMAND' ['COMMAND'...]
       %(prog)s [OPTION...] --shell ['COMMAND'...]
       %(prog)s --attach [PID:]GUEST [COMMAND...]"""

EXAMPLE = """\
examples:
  %(prog)s 'ibv_rc_pingpong -g $GID_INDEX' \\
      'lab wait-port guest1 18515 && ibv_rc_pingpong -g $GID_INDEX guest1'
  %(prog)s --shell --guests 2
  %(prog)s --attach guest2 ibv_devinfo

In a guest, `lab help` lists the ways to wait for another guest, and to look into the devices.
Exit status: 0 if every command's is, 1 if one failed or the sanitizer found an error,
2 for a bad option, 124 after the timeout, 125 if the lab itself failed.
--attach gives its command's status.
"""


@dataclass(frozen=True)
class Options:
    settings: Settings
    # By the guest's name. One that has none, nor the shell, stands idle.
    commands: dict[str, str]
    has_shell: bool
    only_prepares: bool
    timeout_s: float


@dataclass(frozen=True)
class Attachment:
    target: str
    command: str


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, without the usage."""
        self.exit(2, f"lab: {message}\n")


def parse(arguments: list[str]) -> Options | Attachment:
    parser = _parser()
    # The words after the guest are its command, even those that look like options.
    match arguments[:1] and arguments[0].split("=", 1) + arguments[1:]:
        case ["--attach", target, *words] if not target.startswith("-"):
            return Attachment(target, " ".join(words[1:] if words[:1] == ["--"] else words))
    given = parser.parse_intermixed_args(arguments)
    if given.attach is not None:
        parser.error("--attach comes first, and takes no other option")
    first = 2 if given.shell else 1
    commands = {f"guest{n}": command for n, command in enumerate(given.commands, first)}
    busy = len(commands) + given.shell
    count = given.guests or busy
    if count == 0 and not given.prepare:
        parser.error("give one command for each guest, or --shell; --help lists the options")
    if count < busy:
        parser.error(f"--guests {count}: the {'shell and the ' * given.shell}commands need {busy}")
    if count > MAX_GUESTS:
        parser.error(f"a lab has at most {MAX_GUESTS} guests")
    for number in given.rxe:
        if number > count:
            parser.error(f"--rxe {number}: there is no guest{number}")

    chosen = {"model": given.model, "doorbells": given.doorbells, "sanitize": given.sanitize}
    tables: dict[str, Table] = {"": {key: value for key, value in chosen.items() if value}}
    for target, text in given.set:
        guest, _, key = target.rpartition(":")
        if guest and guest not in (f"guest{n + 1}" for n in range(count)):
            parser.error(f"--set {target}: there is no {guest}")
        tables.setdefault(guest, {})[key] = setting_value(text)

    settings = Settings(
        guests=count,
        backend=given.backend,
        host_nic=given.host_nic,
        shares_host=given.one_host,
        rxe=frozenset(given.rxe),
        rxe_nic=given.rxe_nic,
        mlx5_devices=given.devices,
        memory_mib=given.memory,
        cpus=given.cpus,
        accelerator=given.accel,
        is_pinned=given.pin,
        kernel=given.kernel,
        module_folders=tuple(given.build_module),
        archive=choice.archive_of(given),
        kernel_arguments=tuple(given.append),
        debugged=frozenset(given.gdb),
        share=given.share,
        logs=given.logs,
        pcap=given.pcap,
        verbena=given.verbena,
        packages=frozenset(given.package),
        environment=dict(given.env),
        daemon={key: setting_value(text) for key, text in given.set_daemon},
        device=tables.pop(""),
        device_of=tables,
    )
    if mistake := _mistake_in(settings, given.shell):
        parser.error(mistake)
    is_attended = given.shell or given.gdb or not commands
    timeout_s = given.timeout or (math.inf if is_attended else DEFAULT_TIMEOUT_S)
    return Options(settings, commands, given.shell, given.prepare, timeout_s)


def _mistake_in(settings: Settings, has_shell: bool) -> str | None:
    """Options that are good alone, but not together."""
    guests = settings.identities
    has_mlx5 = not all(guest.needs_nic for guest in guests)
    nested = {g.name for g in guests if settings.backend == "verbs" and not g.uses_rxe}
    if settings.is_pinned and settings.backend == "verbs":
        return "--pin does not work with --backend verbs, whose guests are nested"
    if settings.backend == "verbs" and has_mlx5:
        return "--backend verbs does not work with the mlx5 model"
    if settings.backend != "verbs" and (settings.shares_host or settings.host_nic != HOST_NICS[0]):
        return "--host-nic and --one-host need --backend verbs"
    if settings.shares_host and len(nested) > 2:
        return "--one-host takes two guests at most; give the others --rxe"
    if has_shell and "guest1" in nested:
        return "--shell does not work with --backend verbs, whose guests are nested"
    if settings.debugged & nested:
        return "--gdb does not work with --backend verbs, whose guests are nested"
    if settings.pcap and (nested or guests and all(guest.uses_rxe for guest in guests)):
        return "--pcap needs a Verbena device on the local or roce backend"
    for name in settings.debugged - {guest.name for guest in guests}:
        return f"--gdb {name}: there is no such guest"
    if settings.mlx5_devices > MAX_DEVICES:
        return f"--devices: a guest has at most {MAX_DEVICES}"
    if settings.mlx5_devices > 1 and guests and not has_mlx5:
        return "--devices needs --model mlx5: a PVRDMA or rxe guest has one device"
    if len(os.fsencode(" ".join(settings.kernel_arguments))) > MAX_APPENDED:
        return f"--append: the kernel's command line has room for {MAX_APPENDED} more bytes"
    return None


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        usage=USAGE,
        description="Boots a stock Debian guest with an RDMA device for each command, and runs\n"
        "the commands there at once. The guests are guest1, guest2, ... and see this\n"
        "machine's files under a private writable layer.",
        epilog=EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("commands", nargs="*", metavar="COMMAND", help="a bash command line")
    add("--shell", action="store_true", help="a terminal in guest1; the commands are for guest2 on")
    add("--attach", metavar="GUEST", help="a shell or a command in a lab that is running")
    add("--guests", type=_count, metavar="N", help="so many guests; those with no command are idle")
    add("--devices", type=_count, default=1, metavar="N", help="mlx5 devices of each guest (1)")
    add("--backend", choices=BACKENDS, default="local", help="the devices' backend (local)")
    add("--host-nic", choices=HOST_NICS, default=HOST_NICS[0], help="under --backend verbs (rxe)")
    add("--rxe-nic", choices=RXE_NICS, default=RXE_NICS[0], help="under Linux rxe (vmxnet3)")
    add("--one-host", action="store_true", help="two guests of --backend verbs share a NIC")
    add("--model", choices=MODELS, help="the card that the guests see (pvrdma)")
    add("--doorbells", choices=("trap", "poll"), help="how guests ring (trap; poll for mlx5)")
    add("--timeout", type=_seconds, metavar="S", help="time for the commands (600)")
    add("--memory", type=_mebibytes, default=1024, metavar="SIZE", help="as 512M or 2G (1G)")
    add("--cpus", type=_count, default=1, metavar="N", help="vCPUs of each guest (1)")
    add("--accel", choices=("tcg", "kvm"), default="tcg", help="QEMU's accelerator (tcg)")
    add("--pin", action="store_true", help="one CPU for each guest, so signals fail no verb")
    add("--sanitize", action="store_const", const="on", help="report misuse of RDMA")
    add("--pcap", type=_capture_file, metavar="FILE", help="write the RDMA packets, for Wireshark")
    add("--share", type=_path, metavar="DIR", help="a folder that guests can write: $LAB_SHARE")
    add("--logs", type=_path, metavar="DIR", help="keep the kernel, QEMU and daemon logs here")
    add("--verbena", type=_path, metavar="PATH", help="the verbena program to use")
    add("--prepare", action="store_true", help="only do the set-up of first use")
    choice.add_options(parser)
    repeatable = parser.add_argument_group("options that can be repeated")
    many = partial(repeatable.add_argument, action="append", default=[])
    many("--rxe", type=_count, metavar="N", help="guest N has Linux rxe in place of Verbena")
    many("--append", metavar="WORDS", help="more for the kernels' command line")
    many("--gdb", metavar="GUEST", help="open QEMU's gdb stub, to debug that guest's kernel")
    many("--package", metavar="NAME", help="a Debian package for the guests, not installed here")
    many("--env", type=_variable, metavar="NAME=VALUE", help="a variable for the commands")
    many("--set", type=assignment, metavar="[GUEST:]KEY=VALUE", help="a device setting")
    many("--set-daemon", type=assignment, metavar="KEY=VALUE", help="a setting of the daemon")
    return parser


def _path(text: str) -> Path:
    return Path(text).resolve()


def _capture_file(text: str) -> Path:
    if text == "-":
        raise argparse.ArgumentTypeError("stdout has the commands' output, so name a file")
    return _path(text)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")


def _mebibytes(text: str) -> int:
    match = re.fullmatch(r"([0-9]+)(?:([MG])(?:i?B)?)?", text, re.IGNORECASE)
    size = int(match[1]) * (1024 if match[2] in ("G", "g") else 1) if match else 0
    if size < 256:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size of 256M or more")
    return size


def assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE")
    return key, value


def _variable(text: str) -> tuple[str, str]:
    name, value = assignment(text)
    if not (name.isascii() and name.isidentifier()):
        raise argparse.ArgumentTypeError(f"{name!r} is not a variable's name")
    return name, value


def setting_value(text: str) -> object:
    """Reads a number, truth value or list as TOML does. Anything else is a string."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
    return value if isinstance(value, (bool, int, float, str, list)) else text
