"""The processes that decode for a GPU. The model itself stays on the CPU here."""

import multiprocessing
import os
import signal
import subprocess
import sys

import pytest

from shardwright.steps.embed import processes
from shardwright.util.errors import BuildError
from support.clip import tiny_clip
from support.inputs import image, write_zip
from support.project import Project

pytestmark = pytest.mark.xdist_group("clip")


def with_images(project):
    for number in range(2):
        files = {f"{n}.png": image((number, n), "PNG") for n in range(90)}
        files["7.png"] = files["7.png"][:60] + bytes(200) + files["7.png"][260:]
        write_zip(project / f"{number}.zip", files)
    return project.configure(
        source={"format": "zip", "files": "*.zip"},
        embed={"model": tiny_clip()},
        output={"format": "lance"},
        max_rejected=0.1,
    )


def feed_as_for_a_gpu(monkeypatch):
    from shardwright.steps.embed.stream import Embedder

    monkeypatch.setattr(Embedder, "stream", Embedder._feed_gpu)


def test_processes_give_the_vectors_that_threads_do(project, tmp_path, monkeypatch):
    with_images(project).build()
    assert project.counts() == {"read": 180, "written": 178, "rejected": 2}
    feed_as_for_a_gpu(monkeypatch)
    for count in (1, 3):
        fed = with_images(Project(tmp_path / str(count)))
        fed.build(threads=count)
        assert (fed.rows(), fed.dropped()) == (project.rows(), project.dropped())
    assert not multiprocessing.active_children()


def test_a_process_that_dies_fails_the_job_and_leaves_no_other(project, monkeypatch):
    from shardwright.steps.embed.pixels import Preprocessor

    feed_as_for_a_gpu(monkeypatch)
    monkeypatch.setattr(Preprocessor, "decode", lambda *_: os._exit(1))
    with pytest.raises(BuildError, match="decodes images for `embed` died"):
        with_images(project).build(threads=2)
    assert not multiprocessing.active_children()
    assert not list(project.folder.glob("work/data/vectors/*"))


def test_values_of_any_size_come_in_order():
    items = [bytes([n]) * (n * 7919 % 130_000) for n in range(100)]
    with processes.in_processes(lambda item: item * 2, items, 2) as results:
        assert list(results) == [item * 2 for item in items]


KILLED = """
import time
from shardwright.steps.embed.processes import in_processes

with in_processes(time.sleep, [60] * 9, 3) as results:
    print(flush=True)
    list(results)
"""


def test_the_processes_end_with_a_job_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", KILLED], stdout=subprocess.PIPE) as job:
        assert job.stdout.readline() == b"\n"
        job.send_signal(signal.SIGKILL)
        assert job.communicate(timeout=20)[0] == b""  # each process holds the pipe open
