"""One comparison, and the table of them."""

import operator
from dataclasses import dataclass
from statistics import median
from typing import Literal

TESTS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Row:
    """The ratio is Verbena's median over its peer's, or with no peer the median itself."""

    name: str
    unit: str
    ours: list[float]
    theirs: list[float]
    test: Literal[">=", ">", "<=", "<"] | None = None
    bar: float | None = None

    @property
    def ratio(self) -> float:
        return median(self.ours) / (median(self.theirs) if self.theirs else 1)

    @property
    def met(self) -> bool | None:
        return None if self.test is None else bool(TESTS[self.test](self.ratio, self.bar or 0))

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "ratio": self.ratio,
            "test": self.test,
            "bar": self.bar,
            "met": self.met,
            "unit": self.unit,
            "samples": self.ours,
            "peer_samples": self.theirs,
        }


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _with_spread(samples: list[float], unit: str) -> str:
    if not samples:
        return ""
    text = f"{_number(median(samples))} {unit}"
    if min(samples) == max(samples):
        return text
    return f"{text} ({_number(min(samples))} to {_number(max(samples))})"


def table(rows: list[Row]) -> str:
    """In Markdown, padded so that a terminal shows it well too."""
    cells = [["work", "Verbena", "peer", "ratio", "bar", "met"]]
    for row in rows:
        cells.append(
            [
                row.name,
                _with_spread(row.ours, row.unit),
                _with_spread(row.theirs, row.unit),
                _number(row.ratio) if row.theirs else "",
                f"{row.test} {row.bar:g}" if row.test else "",
                {True: "yes", False: "NO", None: ""}[row.met],
            ]
        )
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)
