"""Every case, grouped by the lab that it needs."""

from verbena_lab.settings import Settings

from ..case import Group
from . import (
    addresses,
    connections,
    daemon_as_root,
    differential,
    embedding,
    ethernet,
    failover,
    kernel_work,
    lab_command,
    libraries,
    live_faults,
    perftest,
    pingpong,
    python_suite,
    recovery,
    sanitizer,
    scenarios,
    scsi,
    storage,
    stress,
    upgrade,
    verbs_backend,
    vmm,
    wire,
)

GROUPS = [
    Group(
        "two-guests",
        Settings(guests=2, packages=connections.PACKAGES),
        [
            *pingpong.CASES,
            *perftest.CASES,
            *connections.CASES,
            *kernel_work.TRACING,
            *scenarios.CASES,
            *stress.ON_VERBENA,
            *addresses.CASES,
            *ethernet.CASES,
            *vmm.CASES,
            *recovery.CASES,
        ],
    ),
    Group("only-local", Settings(guests=2, cpus=2), ethernet.ONLY_LOCAL, ("local",)),
    Group(
        "two-models",
        Settings(guests=2, device_of={"guest2": {"model": "pvrdma"}}),
        ethernet.BESIDE_PVRDMA,
    ),
    Group("storage", Settings(guests=2, packages=storage.PACKAGES), storage.CASES),
    Group("reconnect", Settings(guests=2, packages=storage.PACKAGES), failover.RECONNECT),
    Group("upgrade", Settings(guests=2, packages=storage.PACKAGES), upgrade.CASES),
    Group(
        "multipath",
        Settings(guests=2, mlx5_devices=2, packages=storage.PACKAGES),
        failover.MULTIPATH,
    ),
    # An iSER target has a signal pending at logout, which fails a PVRDMA verb in an unpinned guest.
    Group("scsi", Settings(guests=2, is_pinned=True, packages=scsi.PACKAGES), scsi.CASES),
    Group("mpich", Settings(guests=2, packages=libraries.MPICH_PACKAGES), libraries.MPICH),
    Group("libraries", Settings(guests=2, packages=libraries.PACKAGES), libraries.CASES),
    Group(
        "beside-rxe",
        Settings(guests=2, rxe=frozenset({2}), packages=python_suite.PACKAGES),
        [*differential.CASES, *python_suite.CASES],
    ),
    Group("small-limits", Settings(guests=1, device=scenarios.SMALL_LIMITS), scenarios.AT_LIMITS),
    Group("sanitizer", Settings(guests=2, device=sanitizer.DEVICE), sanitizer.CASES),
    Group("live-faults", Settings(guests=2, packages=storage.PACKAGES), live_faults.CASES),
    Group("large-guest", Settings(guests=1, memory_mib=2048), scenarios.IN_LARGE_GUEST),
    Group("as-root", Settings(guests=1), daemon_as_root.CASES, ("local",)),
    Group("pinned", Settings(guests=1, is_pinned=True), scenarios.PINNED),
    Group("kexec", Settings(guests=2, packages=vmm.KEXEC_PACKAGES), vmm.ACROSS_KEXEC),
    Group("wire", Settings(guests=2, packages=storage.PACKAGES), wire.CASES, ("roce",)),
    *(
        Group(
            f"rxe-{role}",
            Settings(guests=2, rxe=frozenset({number}), packages=storage.PACKAGES),
            wire.against_rxe(role),
            ("roce",),
        )
        for number, role in ((1, "server"), (2, "client"))
    ),
    Group(
        "on-rxe",
        Settings(guests=2, rxe=frozenset({1, 2})),
        [*verbs_backend.ON_RXE, *stress.ON_RXE],
        ("verbs",),
        ("rxe",),
    ),
    Group(
        "on-mlx5",
        Settings(guests=2, rxe=frozenset({2}), device={"model": "mlx5"}),
        verbs_backend.ON_MLX5,
        ("verbs",),
        ("mlx5",),
        plays_host=True,
    ),
    Group(
        "nested",
        Settings(guests=2, rxe=frozenset({2}), memory_mib=512, packages=storage.PACKAGES),
        [*verbs_backend.NESTED, *upgrade.ON_VERBS, *verbs_backend.storage_cases("target")],
        ("verbs",),
    ),
    Group(
        "nested-initiator",
        Settings(
            guests=2,
            rxe=frozenset({1}),
            memory_mib=512,
            packages=storage.PACKAGES,
            device={"dev-caps-fast-registration": True},
        ),
        verbs_backend.storage_cases("initiator"),
        ("verbs",),
    ),
    Group(
        "one-host",
        Settings(guests=3, rxe=frozenset({3}), shares_host=True, memory_mib=512),
        verbs_backend.ON_ONE_HOST,
        ("verbs",),
        ("rxe",),
    ),
    Group(
        "embedding",
        Settings(guests=1, memory_mib=2048, packages=embedding.PACKAGES),
        embedding.CASES,
        ("local",),
    ),
    Group("recipes", None, vmm.RECIPES, ("local",)),
    Group("lab-command", None, lab_command.CASES),
    Group("kernel-work", None, kernel_work.WITH_OWN_LABS, ("local",)),
]
