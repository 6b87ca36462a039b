"""Cases, and the groups of them that share one boot."""

from collections.abc import Callable
from dataclasses import dataclass

from verbena_lab.settings import HOST_NICS, MODELS, Settings

from .session import Session

PVRDMA = ("pvrdma",)
MLX5 = ("mlx5",)


@dataclass(frozen=True)
class Case:
    name: str
    run: Callable[[Session], None]
    # Whether it runs without --full.
    is_quick: bool = False
    # A pattern for the kernel warnings that the case provokes on purpose.
    expected_warnings: str | None = None
    # The kinds of object that the guest's kernel may keep for itself afterwards.
    kept_objects: tuple[str, ...] = ()
    # PVRDMA's polled CQs count as always armed, so such a case does not apply to them.
    needs_exact_arming: bool = False
    # The models that it is for.
    models: tuple[str, ...] = MODELS


@dataclass(frozen=True)
class Group:
    name: str
    # The lab that the cases run in; None if they start their own.
    settings: Settings | None
    cases: list[Case]
    # The lab backends on which the group runs.
    backends: tuple[str, ...] = ("local", "roce")
    host_nics: tuple[str, ...] = HOST_NICS
    # Its guest 1 plays the host of the verbs backend, so its own device needs the roce backend.
    plays_host: bool = False
