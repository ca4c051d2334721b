"""The image's own install and start commands, run natively: a standalone cluster on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
START = ROOT / "docker" / "start.sh"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def kill_family(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


class Cluster:
    """A master and two workers, which have no writable home and are not told of the checkout."""

    def __init__(self, prefix, folder):
        self.folder, self.ui, self.workers, self.started = folder, free_port(), [], []
        self.env = {
            k: v for k, v in os.environ.items() if k.startswith(("JAVA_HOME", "LANG", "OPENBLAS"))
        }
        self.env |= {
            "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "HOME": "/proc/no-home",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "MASTER_HOST": "127.0.0.1",
            "MASTER_PORT": free_port(),
            "WORKER_CORES": "1",
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",  # five JVMs share the test's cores
        }
        self.url = f"spark://127.0.0.1:{self.env['MASTER_PORT']}"

    def start(self, role, port):
        work = self.folder / f"{role}-{port}"
        with work.with_suffix(".log").open("w") as log:
            env = self.env | {"UI_PORT": port, "WORK_DIR": str(work)}
            process = psutil.Popen([START, role], env=env, cwd=self.folder, stdout=log, stderr=log)
        self.started.append(process)
        check = [START, "healthy", f"http://127.0.0.1:{port}"]
        self.wait_for(lambda: not subprocess.run(check, env=env, capture_output=True).returncode)
        return process

    def fill(self):
        while len(self.workers) < 2:
            self.workers.append(self.start("worker", free_port()))
        self.wait_for(lambda: self.state()["aliveworkers"] == 2)

    def kill_worker(self):
        kill_family(self.workers.pop())

    def state(self):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.ui}/json/", timeout=10) as response:
            return json.load(response)

    def wait_for(self, condition):
        for _ in range(120):
            if condition():
                return
            time.sleep(1)
        pytest.fail(f"the cluster did not come up; its logs are in {self.folder}")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("image") / "prefspark"
    subprocess.run([ROOT / "docker" / "install.sh", "prefspark", ROOT, prefix], check=True)
    return prefix


@pytest.fixture
def cluster(image, tmp_path):
    cluster = Cluster(image, tmp_path)
    try:
        cluster.start("master", cluster.ui)
        cluster.fill()
        yield cluster
    finally:
        for process in cluster.started:
            kill_family(process)
