"""Latency and bandwidth by size, drawn by gnuplot."""

from pathlib import Path
from tempfile import TemporaryDirectory

from .programs import Programs, run

SIZES = [8, 64, 512, 4096, 16384, 65536, 262144, 1048576]

SCRIPT = """
set terminal svg size 960,400 font "sans,12" background "white"
set multiplot layout 1,2
set logscale xy
set xrange [6:1400000]
set xtics ("8 B" 8, "128 B" 128, "4 KiB" 4096, "64 KiB" 65536, "1 MiB" 1048576)
set grid
set style data linespoints
set key top left Left reverse
set title "Latency, one way (µs, median)"
plot $data using 1:2 title "Verbena send" lc 3 pt 7, \\
     $data using 1:3 title "UCX tag\\\\_lat" lc 4 pt 5
set key bottom right
set title "Bandwidth (GB/s)"
plot $data using 1:4 title "Verbena send" lc 3 pt 7, \\
     $data using 1:5 title "Verbena send, scattered pages" lc 2 pt 6, \\
     $data using 1:6 title "UCX tag\\\\_bw" lc 4 pt 5, \\
     $data using 1:7 title "memcpy" lc 8 pt 1 dt 2
"""


def _figures_at(programs: Programs, size: int) -> list[float]:
    flags = {"operations": "send", "sizes": size}
    [latency] = programs.verbena("latency", 0.05, 3, **flags)
    flags["layouts"] = "contiguous,scattered"
    whole, scattered = programs.verbena("bandwidth", 0.05, 3, **flags)
    return [
        size,
        latency["median_us"],
        programs.ucx_latency_us(size),
        whole["gb_per_s"],
        scattered["gb_per_s"],
        programs.ucx_messages_per_s(size) * size / 1e9,
        whole["memcpy_gb_per_s"],
    ]


def draw(programs: Programs, picture: Path) -> None:
    data = "\n".join(" ".join(map(str, _figures_at(programs, size))) for size in SIZES)
    with TemporaryDirectory() as folder:
        script = Path(folder, "plot")
        script.write_text(f"$data << END\n{data}\nEND\n{SCRIPT}", encoding="utf-8")
        picture.write_text(run(["gnuplot", script]).stdout, encoding="utf-8")
