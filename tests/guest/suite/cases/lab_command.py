"""lab/run itself, as a user calls it."""

import subprocess
import tempfile
from pathlib import Path

from ..case import Case
from ..session import ROOT, Session, check, find

# QP1, and with mlx5 the QP by which the driver changes keys.
KERNEL_QPS = {"pvrdma": 1, "mlx5": 2}


def _lab_command(session: Session, *arguments: str) -> list[str]:
    settings = session.setup.settings
    return [
        *(str(ROOT / "lab/run"), "--backend", settings.backend, "--verbena", str(settings.verbena)),
        *(f"--accel={settings.accelerator}", f"--cpus={settings.cpus}"),
        *([f"--kernel={settings.kernel}"] if settings.kernel else []),
        *(f"--rxe={number}" for number in settings.rxe),
        *(f"--set={key}={value}" for key, value in settings.device.items()),
        *arguments,
    ]


def lab_run(session: Session, status: int, *arguments: str, folder: str | None = None) -> str:
    done = subprocess.run(
        _lab_command(session, *arguments),
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    check(done.returncode == status, f"status {status}, not {done.returncode}:\n{done.stdout}")
    return done.stdout


def _three_guests(session: Session) -> None:
    """Each guest serves one neighbour while it is the client of the other."""
    pingpong = "ibv_rc_pingpong -g $GID_INDEX -e -c -n 100"
    commands = [
        f"{pingpong} & lab wait-port guest{peer} 18515 && lab barrier listening &&"
        f" {pingpong} guest{peer} && wait $!"
        for peer in (2, 3, 1)
    ]
    output = lab_run(session, 0, *commands)
    for name in ("guest1", "guest2", "guest3"):
        check(output.count(f"[{name}] 100 iters") == 2, f"two results of {name}:\n{output}")
        find(rf"^{name} traffic: sends=200 .*receives=200 bytes_sent=819200 ", output)
        find(rf"^{name} live objects: contexts=0 .* qps={KERNEL_QPS[session.model]} ", output)
    check("lab:" not in output, f"no warning:\n{output}")


def _files_and_statuses(session: Session) -> None:
    with tempfile.TemporaryDirectory(prefix="lab test, ") as folder:
        Path(folder, "input").write_text("from the host\n")
        output = lab_run(
            session,
            1,
            *("--share=results", "--memory=512M", "--cpus=2", "--env=WORD=it's"),
            "cat input; echo changed >input; echo $WORD $(nproc) >results/out; lab signal go;"
            " printf 'no end of line' >/dev/stderr; exit 7",
            "lab wait go; lab wait guest1; echo status $?; cat input; lab exec guest1 cat input;"
            " lab stats live.qps; lab wait never; echo gave up $?",
            folder=folder,
        )
        check(Path(folder, "input").read_text() == "from the host\n", "the host's file unchanged")
        check(Path(folder, "results/out").read_text() == "it's 2\n", "the result on the host")
    find(r"^\[guest1\] no end of line$", output)
    lines = ("status 7", "from the host", "changed", KERNEL_QPS[session.model])
    seen = "".join(f"[guest2] {line}\n" for line in lines)
    check(seen in output, f"guest2 to print:\n{seen}")
    find(r"^\[guest2\] gave up 1$", output)
    find(r"^lab: guest1's command ended with status 7$", output)
    find(r"^lab: warning: no RDMA traffic flowed$", output)


def _timeout(session: Session) -> None:
    find("guest1's command was still running", lab_run(session, 124, "--timeout=1", "sleep 999"))


def _bad_input(session: Session) -> None:
    find("--rxe 2: there is no guest2", lab_run(session, 2, "--rxe=2", "true"))
    find("--memory: 'lots'", lab_run(session, 2, "--memory=lots", "true"))
    find("no-such-key", lab_run(session, 125, "--set=no-such-key=1", "true"))
    find("/no/such is not a program", lab_run(session, 125, "--verbena=/no/such", "true"))


def _leaves_no_process(session: Session) -> None:
    command = _lab_command(session, "echo up; sleep 999")
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
        ["env", f"TMPDIR={folder}", *command], stdout=subprocess.PIPE, text=True
    ) as lab:
        check(lab.stdout and lab.stdout.readline() == "[guest1] up\n", "the guest to come up")
        children = Path(f"/proc/{lab.pid}/task/{lab.pid}/children").read_text().split()
        lab.kill()
        check(len(children) >= 2, "a daemon and a QEMU")
        session.lab.wait_until(lambda: not any(map(_is_alive, children)), 60, "their end")


def _is_alive(pid: str) -> bool:
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


CASES = [
    Case("three-guests", _three_guests, is_quick=True),
    Case("lab-bad-input", _bad_input, is_quick=True),
    Case("lab-files-and-statuses", _files_and_statuses),
    Case("lab-timeout", _timeout),
    Case("lab-leaves-no-process", _leaves_no_process),
]
