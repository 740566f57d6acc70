"""Local jobs are forks of one server, and behave as processes of their own would."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from support import ROOT
from support.inputs import write

STEP = """
import json, os, time
import pyarrow, threadpoolctl

def step(sample):
    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    threads = [pyarrow.cpu_count(), pyarrow.io_thread_count(), *pools]
    with open("seen.draft", "w") as file:
        json.dump({"pid": os.getpid(), "threads": threads, "tmp": os.environ["TMPDIR"]}, file)
    os.rename("seen.draft", "seen.json")
    while os.path.exists("wait"):
        time.sleep(0.05)
    return sample
"""
LEAVES_OPEN = """
import colorsys

colorsys.SEEN = open("seen", "a")

def step(sample):
    print(sample["a"], file=colorsys.SEEN)
    return sample
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def stalled(project):
    """A build whose `convert` job waits: Snakemake's process, the job's, and what the job saw."""
    write(project / "a.jsonl", '{"a": 1}\n')
    write(project / "step.py", STEP)
    write(project / "wait", "")
    tmp = project / "tmp"
    tmp.mkdir()
    project.configure(
        source={"format": "jsonl", "files": "a.jsonl"},
        steps=[{"python": {"function": "step.py:step", "types": {"a": "int64"}}}],
        output={"format": "parquet"},
    )
    settings = ["--set-threads", "convert=2", "--set-resources", f"convert:tmpdir={tmp}"]
    with (project / "log").open("w") as log:
        driver = subprocess.Popen(project.command(*settings), cwd=project.folder, stderr=log)
    try:
        until(lambda: (project / "seen.json").exists() or driver.poll() is not None)
        assert driver.poll() is None, (project / "log").read_text()
        seen = json.loads((project / "seen.json").read_text())
        yield driver, psutil.Process(seen["pid"]), seen
    finally:
        (project / "wait").unlink(missing_ok=True)
        driver.wait()


def client_of(driver):
    children = psutil.Process(driver.pid).children(recursive=True)
    (client,) = (child for child in children if str(ROOT / "scripts/job.py") in child.cmdline())
    return client


def test_a_fork_has_its_job_s_settings_and_its_death_fails_the_job(project, stalled):
    driver, fork, seen = stalled
    assert "shardwright.workflow.fork_server" in " ".join(fork.cmdline())
    assert set(seen["threads"]) == {2}
    assert seen["tmp"] == str(project / "tmp")
    (folder,) = (project / ".snakemake/shardwright").glob("server-*")
    assert folder.stat().st_mode & 0o777 == 0o700
    client = client_of(driver)
    command, environment = client.cmdline(), client.environ()

    fork.kill()
    assert driver.wait() == 1
    assert "SIGKILL" in (project / "log").read_text()
    assert not folder.exists()

    (project / "wait").unlink()
    assert command[0] == sys.executable
    subprocess.run(command, cwd=project.folder, env=environment, check=True)  # as by hand
    assert not project.build().made["parts"]
    assert project.counts() == {"read": 1, "written": 1}


def test_nothing_outlives_the_driver_and_the_client(project, stalled):
    driver, fork, _ = stalled
    client, minder = client_of(driver), fork.parent()
    server = minder.parent()
    assert server.ppid() == driver.pid
    os.kill(driver.pid, signal.SIGKILL)
    client.kill()
    until(lambda: all(map(is_dead, (fork, minder, server))))
    assert not list((project / ".snakemake/shardwright").glob("server-*"))


def test_a_file_that_a_step_s_library_leaves_open_is_written(project):
    for number in range(4):
        write(project / f"{number}.jsonl", json.dumps({"a": number}))
    write(project / "step.py", LEAVES_OPEN)
    project.configure(
        source={"format": "jsonl", "files": "*.jsonl"},
        steps=[{"python": {"function": "step.py:step", "types": {"a": "int64"}}}],
        output={"format": "parquet"},
    )
    project.snakemake()
    assert sorted((project / "seen").read_text().split()) == ["0", "1", "2", "3"]
