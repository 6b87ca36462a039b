#!/usr/bin/env python3
"""command_test.py BUILD [--scale]: runs `verbena inspect` as a user does.

Python's JSON reader, Graphviz and Chromium judge the formats. --scale prints, in place of the
tests, how long a summary of 100,000 QPs takes beside one of 6.
"""

import contextlib
import html
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

BUILD = Path(sys.argv[1]).resolve()
NAME = '<img src=x onerror=alert(1)>"\\N &lt; é'

# Appended to the page: clicks a QP, and leaves in the title what the browser then has.
PROBE = """<script>
const faded = () => document.querySelectorAll('.node.faded').length, before = faded();
document.querySelector('#d0_qp2 rect').dispatchEvent(new MouseEvent('click', {bubbles: true}));
const all = selector => [...document.querySelectorAll(selector)];
document.title = JSON.stringify({
  before, lit: all('.node:not(.faded)').map(node => node.id),
  troubled: all('.node.troubled').map(node => node.id),
  drawn: all('.flow.requests path').filter(path => path.getTotalLength() > 0).length,
  name: document.querySelector('.cluster').textContent,
  outside: all('[src], [href]').length + performance.getEntriesByType('resource').length});
</script>"""


def inspect(*arguments, status=0, env=None):
    done = subprocess.run([BUILD / "verbena", "inspect", *arguments], capture_output=True,
                          text=True, timeout=120, env=env, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@contextlib.contextmanager
def running(command, env=None):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as child:
        try:
            assert b"ready" in child.stdout.readline()
            yield child
        finally:
            child.terminate()


@contextlib.contextmanager
def scene(qps=0):
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "control")
        with running([BUILD / "inspect_scene", socket, NAME, str(qps)]):
            yield socket


class Formats(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.socket = cls.enterClassContext(scene())

    def show(self, *arguments, status=0):
        return inspect(self.socket, "--timeout", "60", *arguments, status=status)

    def test_json_and_its_manual(self):
        text = self.show("--json")
        device = json.loads(text)["devices"][0]
        self.assertEqual(device["name"], NAME)
        busy, stuck, failed = device["qps"]
        self.assertGreaterEqual(busy["counters"]["sends"], 1000)
        self.assertEqual(busy["counters"]["sent_bytes"], 4096 * busy["counters"]["sends"])
        self.assertEqual(stuck["peer"]["device"], "storage")
        self.assertEqual([each["kind"] for each in stuck["problems"]], ["peer_has_no_receive"])
        self.assertEqual(failed["counters"]["errors"], {"remote_access": 1})
        manual = (Path(__file__).resolve().parents[2] / "docs/inspector.md").read_text()
        keys = set(re.findall(r'"(\w+)":', text)) - {"remote_access"}
        self.assertEqual([key for key in keys if f"`{key}`" not in manual], [])

    def test_filters(self):
        def qps(*flags):
            devices = json.loads(self.show("--json", *flags))["devices"]
            return [(each["name"], qp["number"]) for each in devices for qp in each["qps"]]

        self.assertEqual(qps("--errors", "--device", NAME), [(NAME, 3), (NAME, 4)])
        self.assertEqual(qps("--qp", "0x3"), [(NAME, 3), ("storage", 3)])
        self.assertIn("the devices are", self.show("--device", "c", status=1))
        self.assertIn("there is no QP 9", self.show("--qp", "9", status=1))
        for flags in (["--dot", "--json"], ["--watch", "--trace"], ["--interval", "nan"]):
            self.show(*flags, status=2)

    def test_watch_and_trace(self):
        frames = self.show("--watch", "--count", "2", "--interval", "0.05")
        self.assertEqual(frames.count("! no receive is posted"), 2)
        messages = []
        while not messages:
            text = self.show("--trace", "--json", "--qp", "3", "--interval", "0.05")
            messages = json.loads(text)["trace"]
        self.assertEqual({(each["actor"], each["id"]) for each in messages}, {("QP", 3)})
        self.assertRegex(self.show("--trace", "--qp", "3"), r"\d\d:\d\d:\d\d\.\d{6} .* QP 3 ")
        self.assertEqual(self.show("--trace-off"), "")

    def test_prometheus(self):
        lines = self.show("--prometheus", "--all").splitlines()
        label = json.dumps(NAME, ensure_ascii=False)
        self.assertIn(f"verbena_troubled_qps{{device={label}}} 2", lines)
        for line in lines:
            self.assertRegex(line, r'^(# (HELP|TYPE) .*|\w+\{(\w+="([^"\\]|\\["\\])*",?)+\} \d+)$')

    def test_dot(self):
        svg = subprocess.check_output(["dot", "-Tsvg"], input=self.show("--dot"), text=True)
        self.assertIn(NAME, html.unescape(svg))
        self.assertIn("d0_qp2->d1_qp2", html.unescape(svg))

    def test_page(self):
        page = self.socket.with_name("page.html")
        self.show("--html", page)
        page.write_text(page.read_text() + PROBE)
        dom = subprocess.check_output(
            [shutil.which("chromium") or "chromium-browser", "--headless", "--disable-gpu",
             "--disable-quic", "--no-first-run", "--disable-background-networking",
             "--disable-component-update", "--disable-sync", f"--user-data-dir={page}.profile",
             *(["--no-sandbox"] if os.geteuid() == 0 else []), "--dump-dom", page.as_uri()],
            text=True, stderr=subprocess.DEVNULL, timeout=300)
        self.assertEqual(json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1])), {
            "before": 0, "lit": ["d0_adapter0", "d0_cq0", "d0_qp2", "d1_qp2"],
            "troubled": ["d0_qp3", "d0_qp4", "d1_qp4"], "drawn": 6,
            "name": f"{NAME} (worker 0, local)", "outside": 0})


class Daemons(unittest.TestCase):
    def test_a_lone_daemon_is_found(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        env = {"TMPDIR": folder}

        def serve(name, *flags):
            return running([BUILD / "verbena", "serve", "--socket", f"{folder}/{name}", *flags], env)

        with serve("killed") as killed:
            killed.kill()
        with serve("hidden", "--control-socket", "off"):
            self.assertIn("no running daemon", inspect(status=1, env=env))
        with serve("a"):
            self.assertIn("device a ", inspect("--timeout", "60", env=env))
            with serve("b"):
                self.assertIn("several daemons", inspect(status=1, env=env))
        self.assertEqual(list(Path(folder).glob("*/*.control")), [])


def measure():
    for qps in (0, 100_000):
        with scene(qps) as socket:
            seconds = []
            for _ in range(5):
                start = time.monotonic()
                tree = inspect(socket)
                seconds.append(time.monotonic() - start)
                assert "did not answer" not in tree
            print(f"{qps + 6} QPs: {len(tree.splitlines())} lines in "
                  f"{statistics.median(seconds):.3f} s (slowest of 5: {max(seconds):.3f} s)")


if __name__ == "__main__":
    if sys.argv[2:] == ["--scale"]:
        measure()
    else:
        unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
