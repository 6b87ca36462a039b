#!/usr/bin/env python3
"""Holds device/mlx5/fields.hpp and the commands' numbers against Debian's kernel headers."""

import re
import subprocess
import sys
from pathlib import Path

MODEL = Path(__file__).resolve().parents[2] / "device/mlx5"
FIELD = re.compile(r"constexpr Field \w+\{(\w+), (\d+)\}; +// (\w+)\.(\w+)")
# Linux gives these names that cannot begin a C++ one.
SPELT = {"to_error_qp": "2ERR_QP", "to_reset_qp": "2RST_QP"}
# Later kernels give these more bits at the top, which they use only if a card offers that.
WIDENED = {"mkc.log_page_size"}
# Linux 6.1 does not have these yet.
LATER = {"req_rnr_retries_exceeded", "req_transport_retries_exceeded"}


def assertions(header: str) -> list[str]:
    text = (MODEL / "fields.hpp").read_text()
    fields = FIELD.findall(text)
    if len(fields) != text.count("constexpr Field"):
        sys.exit("a field does not name its counterpart")
    checks = []
    for first_bit, width, owner, name in fields:
        if name in LATER and name not in header:
            continue
        struct = f"struct mlx5_ifc_{owner}_bits"  # which has a byte for each bit
        start, size = f"__builtin_offsetof({struct}, {name})", f"sizeof((({struct} *)0)->{name})"
        if width == "0":  # a list
            checks.append(f"{start} == {first_bit}")
        elif f"{owner}.{name}" in WIDENED:
            checks.append(f"{start} + {size} == {first_bit} + {width} && {size} >= {width}")
        else:
            checks.append(f"{start} == {first_bit} && {size} == {width}")
    commands = (MODEL / "abi.hpp").read_text().split("enum class Command ")[1].split("};")[0]
    for name, number in re.findall(r"(\w+) = (0x\w+)", commands):
        checks.append(f"MLX5_CMD_OP_{SPELT.get(name, name.upper())} == {number}")
    return checks


def main() -> int:
    headers = sorted(Path("/usr/src").glob("linux-headers-*/include/linux/mlx5/mlx5_ifc.h"))
    if not headers:
        sys.exit("could not run: no mlx5_ifc.h; scripts/setup host-tests installs it")
    for header in headers:
        checks = assertions(header.read_text())
        source = (
            "typedef unsigned char u8;\n#define BIT(n) (1UL << (n))\n#define BIT_ULL(n) (1ULL << (n))\n"
            "#define DECLARE_FLEX_ARRAY(type, name) type name[0]\n"
            f'#include "{header}"\n' + "".join(f'_Static_assert({c}, "{c}");\n' for c in checks)
        )
        command = [sys.argv[1], "-fsyntax-only", "-xc", "-"]
        if subprocess.run(command, input=source, text=True, check=False).returncode != 0:
            return 1
        print(f"{len(checks)} places, widths and numbers agree with {header}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
