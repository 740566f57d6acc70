"""Two machines whose `flock` holds on each alone, and syncing on macOS."""

import fcntl
import os
import subprocess
import sys

import pytest

from shardwright.util.errors import BuildError
from shardwright.util.files import sync
from shardwright.workflow.driver import lock

OTHER_NODE = """
import fcntl, pathlib, socket, sys
from shardwright.workflow.driver import lock
fcntl.flock = lambda *_: None
socket.gethostname = lambda: "node7"
lock.BEAT_SECONDS = 0.05
with lock.acquire(pathlib.Path(sys.argv[1])):
    print("held", flush=True)
    input()
"""


def test_a_build_on_another_node_is_seen_until_it_dies(tmp_path, monkeypatch):
    command = [sys.executable, "-c", OTHER_NODE, tmp_path / "lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline() == b"held\n"
        with pytest.raises(BuildError, match="running on node7"), lock.acquire(tmp_path / "lock"):
            pass
        other.kill()
    monkeypatch.setattr(lock, "DEAD_SECONDS", 0.3)
    with lock.acquire(tmp_path / "lock"):
        assert not list(tmp_path.glob("*node7*"))
    assert os.listdir(tmp_path) == ["lock"]


def test_macos_flushes_the_drive(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: calls.append(command))
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    sync(tmp_path)
    assert calls == [51]
