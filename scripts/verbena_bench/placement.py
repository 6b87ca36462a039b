"""Compares like with like on a machine whose hypervisor moves its CPUs from core to core."""

from collections import defaultdict
from collections.abc import Callable

from .programs import BenchError, Programs
from .row import Row

# Between cores that share no cache, a line takes four to ten times as long.
NEAR_ENOUGH = 3
MOST_TRIES = 20

Figures = dict[str, float]


class Rounds:
    """Each round takes all its figures with the two CPUs equally far apart."""

    def __init__(self, programs: Programs, measures: list[Callable[[], Figures]]) -> None:
        self.samples: dict[str, list[float]] = defaultdict(list)
        self._programs = programs
        self._distances: list[float] = []
        for _ in range(programs.rounds):
            self._add_round(measures)

    def distance_row(self, group: str) -> Row:
        return Row(f"a cache line between the CPUs, in the {group} rows", "ns", self._distances, [])

    def _add_round(self, measures: list[Callable[[], Figures]]) -> None:
        # For each distance that was met, what the first few measures gave.
        taken: dict[float, list[Figures]] = {}

        def distance() -> float:
            now = self._programs.cache_line_ns()
            return next((ns for ns in taken if ns / NEAR_ENOUGH < now < ns * NEAR_ENOUGH), now)

        for _ in range(MOST_TRIES * len(measures)):
            before = distance()
            so_far = taken.setdefault(before, [])
            figures = measures[len(so_far)]()
            if distance() == before:
                so_far.append(figures)
            if len(so_far) == len(measures):
                self._distances.append(before)
                for name, figure in (item for each in so_far for item in each.items()):
                    self.samples[name].append(figure)
                return
        raise BenchError("the two CPUs keep moving to other cores; try a quieter machine")
