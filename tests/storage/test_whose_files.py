"""Only what Shardwright can prove that it made is deleted, and only that is passed over."""

import os
import shutil
import subprocess

import pytest

from kinds import all_kinds
from support.inputs import image, write
from support.project import BIN
from support.scenario import Scenario

KIND = all_kinds()["parquet_webdataset"]


@pytest.fixture
def scenario(project):
    scenario = Scenario(project, KIND, numbers=(1, 2))
    project.build()
    return scenario


def test_a_users_folders_that_are_named_like_ours_survive_a_build_and_clean(scenario):
    project = scenario.project
    names = [
        "work/data/runs/20240115/model.ckpt",
        "work/data/runs/deadbeef/settings.json",
        "work/data/loaded/2024-01/rows.csv",
        "work/data/models/resnet-0123456789abcdef/weights",
        "work/data/build-20240115/log",
        "work/other/parts/a-0123456789abcdef/entry.json",
        "results/.data~backup/old.tar",
    ]
    for name in names:
        write(project / name, "{}")
    scenario.write(3)
    for command in ("build", "clean"):
        subprocess.run([BIN / "shardwright", command], cwd=project.folder, check=True)
        assert [name for name in names if not (project / name).exists()] == []
    assert project.counts()["read"] == 18


@pytest.mark.parametrize("lists_lost", [False, True])
def test_whatever_a_user_put_in_the_result_is_set_aside(scenario, lists_lost):
    project = scenario.project
    theirs = {"train/labels.csv", "train/cache-1f.arrow", "train/data-000099.tar"}
    for name in theirs:
        write(project.result() / name, name)
    (project.result() / "photos").symlink_to(project / "raw")
    if lists_lost:
        shutil.rmtree(project / "work")
        (project.result() / "manifest.json").unlink()
    project.build()
    (aside,) = (project / "results").glob("data~yours-*")
    found = {str(path.relative_to(aside)) for path in aside.rglob("*")}
    assert found == {*theirs, "train", "photos"}


def test_a_write_protected_result_leaves_nothing_behind(scenario, monkeypatch):
    """Root may delete anything, so this stands in for the check that others meet."""
    project, unlink = scenario.project, os.unlink

    def unlink_as_a_user(path, *, dir_fd=None):
        if not os.stat(os.path.dirname(path) or ".", dir_fd=dir_fd).st_mode & 0o200:
            raise PermissionError(path)
        unlink(path, dir_fd=dir_fd)

    subprocess.run(["chmod", "-R", "a-w", project.result()], check=True)
    monkeypatch.setattr(os, "unlink", unlink_as_a_user)
    scenario.write(3)
    project.build()
    assert os.listdir(project / "results") == ["data"]


def test_every_file_is_on_the_disk_before_the_swap(scenario, monkeypatch):
    project, old, synced = scenario.project, scenario.project.result().stat().st_ino, set()

    kept = {path.stat().st_ino for path in project.result().rglob("*")}  # synced by the last build

    def note(descriptor):
        if project.result().stat().st_ino == old:
            synced.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", note)
    scenario.write(3)
    project.build()
    paths = [project.result(), *project.result().rglob("*")]
    assert {path.stat().st_ino for path in paths} - kept <= synced


def test_a_users_folders_named_work_and_results_are_read(project):
    for folder in ("home", "work", "results"):
        for number in (1, 2):
            write(project / f"{folder}/{number}.jpg", image((folder, number)))
    project.configure(source={"format": "folder", "files": "."}, output={"format": "webdataset"})
    project.build()
    assert project.manifest()["classes"] == {"label": ["home", "results", "work"]}
    assert not project.build().jobs


def test_a_file_system_without_locks_builds(project):
    Scenario(project, KIND, numbers=(1,))
    refuse = "def flock(*_):\n    raise OSError(38, 'Function not implemented')\n"
    write(project / "mock/sitecustomize.py", f"import fcntl\n{refuse}fcntl.flock = flock\n")
    path = os.pathsep.join([str(project / "mock"), os.environ.get("PYTHONPATH", "")])
    project.snakemake(env=os.environ | {"PYTHONPATH": path})
    assert project.counts()["written"] == 4
    assert not list((project / "work/data").glob("lock@*"))
