#!/usr/bin/python3
"""How the lab sets itself up: against a signed mirror on loopback, and from broken build trees."""

import functools
import hashlib
import http.server
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

LAB = Path(__file__).resolve().parents[2] / "lab"
sys.dont_write_bytecode = True
sys.path.insert(0, str(LAB))

from verbena_lab.setup.archive import default_suite
from verbena_lab.setup.build_tree import NEEDED, NEEDED_BY_DRIVER

# Prints the layer of the package `greeting`, and uses it until its input ends.
USE_LAYER = """
import platform, sys
from pathlib import Path
from verbena_lab.errors import LabError
from verbena_lab.setup import archive, packages
if "ubuntu" in sys.argv:
    platform.freedesktop_os_release = lambda: {"ID": "ubuntu", "VERSION_CODENAME": "noble"}
    archive.KEYRINGS = Path.cwd()
try:
    chosen = archive.Archive(refreshes="refresh" in sys.argv)
    print(packages.package_layer(chosen, frozenset({"greeting"})), flush=True)
except LabError as error:
    sys.exit(str(error))
sys.stdin.read()
"""


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def setUpModule():
    global KEYS
    KEYS = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    unittest.addModuleCleanup(run, "gpgconf", "--homedir", KEYS, "--kill", "gpg-agent")
    gpg("--passphrase=", "--quick-generate-key", "mirror", "ed25519", "sign", "never")
    (KEYS / "keyring.gpg").write_bytes(gpg("--export"))


def gpg(*arguments, **options):
    return run("gpg", "--batch", "--homedir", KEYS, *arguments, **options)


class Mirror(http.server.ThreadingHTTPServer):
    def __init__(self, folder):
        class Handler(http.server.SimpleHTTPRequestHandler):
            def log_message(self, *_):
                self.server.requests += 1

        super().__init__(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
        self.folder = folder
        self.requests = 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, version, suite=None, origin="Debian", is_signed=True):
        """Its one package has one file, which holds the version."""
        suite = suite or default_suite()
        shutil.rmtree(self.folder, ignore_errors=True)
        control = f"Package: greeting\nVersion: {version}\nArchitecture: all\nDescription: hello\n"
        self.write("tree/DEBIAN/control", control.encode()).parent.chmod(0o755)
        self.write("tree/greeting", version.encode())
        run("dpkg-deb", "--build", "tree", "greeting.deb", cwd=self.folder)
        deb = (self.folder / "greeting.deb").read_bytes()
        place = f"Filename: greeting.deb\nSize: {len(deb)}\nSHA256: {sha256(deb)}\n"
        index = (control + place).encode()
        self.write(f"dists/{suite}/main/binary-amd64/Packages", index)
        release = (
            f"Origin: {origin}\nSuite: {suite}\nCodename: {suite}\nComponents: main\n"
            "Architectures: amd64\nDate: Sat, 01 Jan 2000 00:00:00 UTC\n"
            f"SHA256:\n {sha256(index)} {len(index)} main/binary-amd64/Packages\n"
        ).encode()
        if is_signed:
            self.write(f"dists/{suite}/InRelease", gpg("--clearsign", input=release))
        else:
            self.write(f"dists/{suite}/Release", release)

    def write(self, name, data):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class SetupTest(unittest.TestCase):
    """Each test has an empty cache, and an apt that knows no mirror and checks no signature."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.mirror = self.enterContext(Mirror(self.folder / "mirror"))
        self.addCleanup(self.mirror.shutdown)
        self.mirror.publish("1")
        for name in ("none", "lists/partial"):
            (self.folder / name).mkdir(parents=True)
        (self.folder / "apt.conf").write_text(
            f'Dir::Etc::SourceList "{self.folder}/sources.list"; Dir::Cache "{self.folder}";\n'
            f'Dir::Etc::SourceParts "{self.folder}/none"; Dir::Etc::Parts "{self.folder}/none";\n'
            f'Dir::State::lists "{self.folder}/lists"; Acquire::Retries::Delay "false";\n'
            'Acquire::AllowInsecureRepositories "true"; APT::Get::AllowUnauthenticated "true";\n'
        )
        self.environment = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(LAB),
            "XDG_CACHE_HOME": str(self.folder / "cache"),
            "APT_CONFIG": str(self.folder / "apt.conf"),
            "VERBENA_MIRROR": self.mirror.url,
            "VERBENA_KEYRING": str(KEYS / "keyring.gpg"),
        }

    def start(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return self.enterContext(
            subprocess.Popen(command, env=self.environment, cwd=self.folder, text=True, **pipes)
        )

    def use_layer(self, *words):
        return self.start(sys.executable, "-B", "-c", USE_LAYER, *words)

    def layer(self, *words):
        process = self.use_layer(*words)
        output, errors = process.communicate()
        self.assertEqual(process.returncode, 0, errors)
        return Path(output.strip())

    def version(self, *words):
        return (self.layer(*words) / "greeting").read_text()

    def refusal(self, *options, status=125):
        """The one line with which lab/run gives up."""
        process = self.start(LAB / "run", "--prepare", *options)
        lines = [line for line in process.communicate()[1].splitlines() if line[:6] != "usage:"]
        self.assertEqual((process.returncode, len(lines)), (status, 1), lines)
        return lines[0]

    def closed_port(self):
        unheard = self.enterContext(socket.socket())
        unheard.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{unheard.getsockname()[1]}"


class Mirrors(SetupTest):
    def test_a_second_run_asks_the_mirror_nothing(self):
        self.assertEqual(self.version(), "1")
        self.mirror.publish("2")
        requests = self.mirror.requests
        self.assertEqual(self.version(), "1")
        self.assertEqual(self.mirror.requests, requests)

    def test_a_refresh_fetches_only_what_is_new(self):
        old = self.layer()
        (self.mirror.folder / "greeting.deb").unlink()
        self.assertEqual(self.layer("refresh"), old)
        self.mirror.publish("2")
        self.assertEqual(self.version("refresh"), "2")
        self.assertEqual(self.version(), "2")
        self.assertFalse(old.exists())

    def test_a_refresh_spares_what_a_running_lab_uses(self):
        running = self.use_layer()
        old = Path(running.stdout.readline().strip())
        self.mirror.publish("2")
        self.assertEqual(self.version("refresh"), "2")
        self.assertEqual((old / "greeting").read_text(), "1")
        running.communicate()
        self.mirror.publish("3")
        self.assertEqual(self.version("refresh"), "3")
        self.assertFalse(old.exists())

    def test_a_failed_refresh_leaves_the_cache_usable(self):
        self.layer()
        self.mirror.publish("2")
        deb = self.mirror.folder / "greeting.deb"
        deb.write_bytes(bytes(deb.stat().st_size))
        self.assertIn("Hash Sum mismatch", self.use_layer("refresh").communicate()[1])
        self.environment["VERBENA_MIRROR"] = self.closed_port()
        self.assertIn("Connection refused", self.use_layer("refresh").communicate()[1])
        self.assertEqual(self.version(), "1")

    def test_a_dead_mirror(self):
        url = self.closed_port()
        self.assertRegex(self.refusal("--mirror", url), f"{url}.*Connection refused")

    def test_a_mirror_without_the_kernel(self):
        self.assertIn("has no linux-image-amd64", self.refusal())
        self.assertRegex(self.refusal("--kernel=trixie-backports"), "trixie.* Release: 404")

    def test_signatures_are_checked(self):
        del self.environment["VERBENA_KEYRING"]
        self.assertRegex(self.refusal(), "NO_PUBKEY|Missing key")
        self.mirror.publish("1", is_signed=False)
        self.assertIn("is not signed", self.refusal())
        self.assertIn("not a URL", self.refusal("--mirror", f"[trusted=yes] {self.mirror.url}"))
        self.assertIn("/no/keys is missing", self.refusal("--keyring=/no/keys"))

    def test_a_host_with_no_mirror_is_told_the_option(self):
        del self.environment["VERBENA_MIRROR"]
        self.assertIn("--mirror", self.refusal())

    def test_packages_come_from_the_hosts_own_distribution(self):
        self.mirror.publish("1ubuntu1", "noble-updates", "Ubuntu")
        keyring = shutil.copy(KEYS / "keyring.gpg", self.folder / "ubuntu-archive-keyring.gpg")
        source = f"deb [signed-by={keyring}] {self.mirror.url} noble-updates main\n"
        (self.folder / "sources.list").write_text(source)
        run("apt-get", "update", env=self.environment)
        self.environment["VERBENA_MIRROR"] = self.closed_port()
        self.assertEqual(self.version("ubuntu"), "1ubuntu1")


class BuildTrees(SetupTest):
    def tree(self, **changes):
        options = dict.fromkeys([*NEEDED, *NEEDED_BY_DRIVER["mlx5_ib"]], "y") | changes
        lines = (
            f"CONFIG_{name}={value}\n" if value else f"# CONFIG_{name} is not set\n"
            for name, value in options.items()
        )
        self.mirror.write("linux/.config", "".join(lines).encode())
        return f"--kernel={self.mirror.folder}/linux"

    def test_no_such_kernel(self):
        self.assertIn("'buster' is not bookworm, trixie", self.refusal("--kernel=buster", status=2))
        self.assertIn("has no .config", self.refusal("--kernel=."))

    def test_each_option_that_is_lacking_is_named(self):
        tree = self.tree(OVERLAY_FS=None, BINFMT_SCRIPT="m")
        line = self.refusal("--model=mlx5", tree)
        self.assertIn("lacks CONFIG_BINFMT_SCRIPT, CONFIG_OVERLAY_FS, which", line)
        self.assertIn("CONFIG_VMXNET3, CONFIG_INFINIBAND_VMWARE_PVRDMA", self.refusal(self.tree()))

    def test_what_is_not_built_is_named(self):
        tree = self.tree(MLX5_INFINIBAND="m")
        self.assertIn("bzImage is missing: run make", self.refusal("--model=mlx5", tree))
        built = ("arch/x86/boot/bzImage", "include/config/kernel.release", "modules.builtin")
        for name in (*built, "modules.builtin.modinfo"):
            self.mirror.write(f"linux/{name}", b"")
        line = self.refusal("--model=mlx5", tree)
        self.assertIn("mlx5_ib.ko of CONFIG_MLX5_INFINIBAND is not built", line)


if __name__ == "__main__":
    unittest.main()
