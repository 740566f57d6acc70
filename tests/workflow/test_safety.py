"""Whatever goes wrong, the last dataset stays whole and the same command finishes the job."""

import errno
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from kinds import all_kinds
from shardwright.formats.parquet.read import ParquetSource
from shardwright.storage.result import swap
from shardwright.storage.result.last_build import read_last_build
from shardwright.storage.result.manifest import version_of
from shardwright.util.errors import BuildError
from shardwright.workflow.driver import goals, install
from support.inputs import write, write_parquet
from support.project import BIN, Project
from support.scenario import Scenario, entries

KINDS = all_kinds()


@pytest.fixture
def scenario(project):
    """A published dataset (`old`) whose inputs have changed since (`new`)."""
    scenario = Scenario(project, KINDS["parquet_webdataset"])
    project.build()
    scenario.old = scenario.content()
    scenario.write(20)
    scenario.write(25)
    scenario.remove(40)
    scenario.new = scenario.clean_build().checksums()
    return scenario


class Snapshots:
    """Copies a folder before changes to the disk. Each copy is what a death there would leave."""

    CHANGES = (
        "os.rename",
        "os.link",
        "os.remove",
        "os.rmdir",
        "os.mkdir",
        "os.chmod",
        "os.symlink",
    )
    active = None

    def __init__(self, folder, every):
        self.folder, self.every = folder, every
        self.changes, self.copies = 0, []

    @classmethod
    def hook(cls, event, arguments):
        if cls.active is None or "lock@" in str(arguments[:1]):  # a lock keeps time on a thread
            return
        if event in cls.CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            cls.active.take()

    def take(self):
        self.changes += 1
        if self.changes % self.every == 0:
            self.copies.append(self.folder.with_name(f"death-{self.changes}"))
            subprocess.run(["cp", "-a", self.folder, self.copies[-1]], check=True)

    def during(self, function):
        def watched(*arguments):
            Snapshots.active = self
            try:
                function(*arguments)
            finally:
                Snapshots.active = None

        return watched


sys.addaudithook(Snapshots.hook)


@pytest.mark.parametrize("atomic", [True, False], ids=["exchange", "two renames"])
@pytest.mark.slow
def test_death_before_each_change_to_the_disk(scenario, tmp_path, monkeypatch, atomic):
    shutil.rmtree(scenario.project / "clean")
    project = Project(tmp_path / "copy")
    subprocess.run(["cp", "-a", f"{scenario.project.folder}/.", project.folder], check=True)
    shutil.rmtree(project / "raw")  # a copy of an input counts as a change
    (project / "raw").symlink_to(scenario.project / "raw")
    project.config = scenario.project.config
    snapshots = Snapshots(project.folder, every=2 if atomic else 1)
    if atomic:
        snapshots.during(project.build)()
    else:  # only the swap differs
        monkeypatch.setattr(swap, "_exchange", lambda one, other: False)
        with monkeypatch.context() as patch:
            patch.setattr(goals, "install", snapshots.during(goals.install))
            project.build()

    seen = set()
    for copy in snapshots.copies:
        shutil.rmtree(project.folder)
        copy.rename(project.folder)
        state = project.checksums() or (not atomic and project.checksums(".data~previous"))
        assert state in (scenario.old, scenario.new)
        seen.add((project.result().exists(), state == scenario.new))
        finished = {
            entry
            for entry in entries(project) - entries(scenario.project)
            if re.fullmatch(r"parts/[^.].*-\w+", entry)
        }
        assert project.build().made["parts"] == 2 - len(finished)
        assert project.checksums() == scenario.new
        assert os.listdir(project / "results") == ["data"]
    assert len(seen) == (2 if atomic else 3)


def start(project, *arguments):
    return subprocess.Popen(
        project.command(*arguments),
        cwd=project.folder,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def wait_for(build, rule):
    assert any(line.endswith(f" {rule}:\n") for line in build.stderr), f"{rule} never started"


@pytest.mark.slow
def test_kill_9_in_each_rule_needs_no_unlock(project):
    scenario = Scenario(project, KINDS["parquet_webdataset"])
    project.configure(publish={"to": "published", "keep": 1}).build()
    old, before, versions = project.checksums(), entries(project), project / "published/data"
    first = (versions / "LATEST").read_text().strip()
    scenario.write(20)
    scenario.write(25)
    project.configure(publish=None)
    new = scenario.clean_build().checksums()
    project.configure(publish={"to": "published", "keep": 1})

    def made(kind):
        return [entry for entry in entries(project) - before if entry.startswith(f"{kind}/")]

    def left(name):
        return list(project.folder.glob(f"work/data/build-*/**/{name}"))

    project.kill("scan", r"/scan\.json$")
    assert left("schemas.json") and not left("scan.json")
    project.kill("convert", "/parts/")
    assert left("entry.json") and not made("parts")  # only a part's draft
    project.kill("drop_to_factor", r"/plan\.json$")
    assert len(made("parts")) == 2
    assert left("recipes.bin") and not left("plan.json")
    project.kill("merge_remainders", "/shards/")
    assert left("shard.tar") and not made("shards")
    project.kill("write_indexes", r"~next-\w+/manifest\.json$")
    assert list(project.folder.glob("results/.data~next-*/train/*.tar"))
    assert project.checksums() == old

    receipt = (project / "work/data/receipt.json").read_text()
    project.kill("driver", r"/receipt\.json$")
    assert project.checksums() == new != old
    assert json.loads(receipt)["files"] == read_last_build(project / "work/data")["files"]

    second = version_of(project.manifest())
    project.kill("publish_version", rf"/{second}/manifest\.json$")
    assert list((versions / second).rglob("*.tar"))
    assert not (versions / second / "manifest.json").exists()
    assert (versions / "LATEST").read_text().strip() == first
    assert project.checksums(f"../published/data/{first}") == old

    assert project.build().jobs == {"publish_version": 1}
    assert (versions / "LATEST").read_text().strip() == second
    assert project.checksums(f"../published/data/{second}") == new
    assert not (versions / first).exists()
    project.configure(publish=None)
    scenario.assert_as_clean()


def test_a_second_build_is_refused_at_once(scenario):
    with start(scenario.project) as first:
        wait_for(first, "scan")
        first.send_signal(signal.SIGSTOP)
        try:
            second = scenario.project.snakemake(fails=True)
        finally:
            first.send_signal(signal.SIGCONT)
        first.communicate()
    assert "Another build is running" in second.text
    assert not second.jobs
    assert first.returncode == 0
    assert scenario.content() == scenario.new


def test_a_write_that_fails_as_on_a_full_disk(project):
    write_parquet(project / "1.parquet", {"cell": [b"small"]})
    project.configure(source={"format": "parquet", "files": "*.parquet"})
    project.configure(output={"format": "webdataset"}).build()
    old = project.checksums()
    write_parquet(project / "2.parquet", {"cell": [bytes(500_000)]})
    outcome = project.snakemake(
        fails=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000,) * 2)
    )
    assert os.strerror(errno.EFBIG) in outcome.text
    assert project.checksums() == old
    assert project.build().made["parts"] == 1
    assert project.counts() == {"read": 2, "written": 2}


def test_an_input_that_changes_while_it_is_read_is_not_cached(scenario, monkeypatch):
    read = ParquetSource.read

    def read_while_copying(self, item, *rest):
        yield from read(self, item, *rest)
        if item.name == "25.parquet":
            scenario.write(25)

    with monkeypatch.context() as patch:
        patch.setattr(ParquetSource, "read", read_while_copying)
        with pytest.raises(BuildError, match=r"raw/25\.parquet changed while it was being read"):
            scenario.project.configure(on_bad_file="skip").build()
    assert not list((scenario.project / "work/data/parts").glob("25.parquet*"))
    assert scenario.content() == scenario.old
    scenario.project.build()
    scenario.assert_as_clean()


def test_a_folder_that_it_did_not_make_is_never_replaced(project):
    Scenario(project, KINDS["parquet_webdataset"])
    thesis = write(project / "results/data/manifest.json", '{"mine": true}')
    outcome = project.snakemake(fails=True)
    assert "Shardwright did not make it" in outcome.text
    assert not outcome.jobs
    assert thesis.read_text() == '{"mine": true}'


def test_inputs_are_never_written_to(project):
    scenario = Scenario(project, KINDS["parquet_webdataset"])
    before = {
        path: path.stat().st_ctime_ns for path in [project / "raw", *scenario.inputs.values()]
    }
    project.build()
    assert {path: path.stat().st_ctime_ns for path in before} == before
    shutil.copy(scenario.inputs[10], project.result())
    scenario.dataset["source"]["files"] = "results/data/*.parquet"
    with pytest.raises(BuildError, match="which this dataset writes"):
        project.build()


def test_the_cache_may_be_on_another_file_system(scenario):
    shared_memory = Path("/dev/shm")
    if (
        not shared_memory.is_dir()
        or shared_memory.stat().st_dev == (scenario.project / ".").stat().st_dev
    ):
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir=shared_memory) as elsewhere:
        scenario.project.config["work_dir"] = elsewhere
        scenario.project.snakemake()
        assert scenario.content() == scenario.new
        assert not scenario.project.build().jobs


def test_awkward_names_everywhere(tmp_path):
    odd = "a b'c\"$HOME`id`{x}[1],é.d"
    project = Project(tmp_path / f"project {odd}")
    project.config.update(work_dir=f"work {odd}", output_dir=f"out {odd}")
    folders = [f"one/{odd}", f"two/{odd}"]
    for number, folder in enumerate(folders):
        for name in (odd, "{x}", "-rf", "line\nbreak"):
            write_parquet(project / f"{folder}/{name}.parquet", {"s": [f"{number} {name}"]})
    project.configure(
        source={"format": "parquet", "files": [f"{folder}/*.parquet" for folder in folders]},
        output={"format": "webdataset", "members": {"txt": "s"}},
    )
    project.snakemake()
    samples = project.samples()
    assert len({s["__key__"] for s in samples}) == len({s["txt"] for s in samples}) == 8
    assert not project.snakemake().jobs


@pytest.mark.parametrize("failing", ["tidy", "write_last_build"])
def test_a_failure_after_the_swap_never_brings_the_old_dataset_back(scenario, monkeypatch, failing):
    def fail(*arguments):
        raise OSError(errno.EIO, "once")

    with monkeypatch.context() as patch, pytest.raises(BuildError, match="once"):
        patch.setattr(install, failing, fail)
        scenario.project.build()
    assert scenario.content() == scenario.new
    scenario.project.build()
    scenario.assert_as_clean()


def test_files_that_a_user_left_in_the_result_are_set_aside(scenario):
    project = scenario.project
    for name in ("README.md", ".git/HEAD", "train/notes.txt"):
        write(project.result() / name, name)
    project.build()
    assert scenario.content() == scenario.new
    (aside,) = (project / "results").glob("data~yours-*")
    kept = {str(path.relative_to(aside)) for path in aside.rglob("*") if path.is_file()}
    assert kept == {"README.md", ".git/HEAD", "train/notes.txt"}


def test_a_scratch_folder_that_is_still_busy_is_removed_at_the_end(project, monkeypatch):
    """FUSE and NFS keep a deleted file under a hidden name until it is closed."""
    busy, rmdir = set(), os.rmdir

    def busy_at_first(path, **keywords):
        if "/scratch/tmp" in str(path) and path not in busy:
            busy.add(path)
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY), path)
        rmdir(path, **keywords)

    (project / "a.jsonl").write_text('{"text": "one"}\n')
    project.configure(
        source={"format": "jsonl", "files": "a.jsonl"}, output={"format": "webdataset"}
    )
    monkeypatch.setattr(os, "rmdir", busy_at_first)
    project.build()
    assert busy
    assert not any(map(os.path.exists, busy))


def test_sigterm_while_the_result_is_swapped_in_ends_the_build(project):
    scenario = Scenario(project, all_kinds()["zip_webdataset"])
    project.save()
    done = project.signal(
        signal.SIGTERM, "driver", r"/receipt\.json$", [BIN / "shardwright", "build"]
    )
    assert done.returncode == 128 + signal.SIGTERM
    assert "Stopped. The same command goes on" in done.stderr
    scenario.assert_as_clean()
