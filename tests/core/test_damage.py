"""A cached file that is corrupted, keeping its size and time, never reaches a new result."""

import os
import shutil

import pytest

from kinds import all_kinds
from shardwright.core.parts import damage
from shardwright.index import layout
from shardwright.util.errors import BuildError
from support.inputs import write
from support.scenario import Scenario

KINDS = all_kinds()


def corrupt(*paths, at=None):
    assert paths
    for path in paths:
        status, data = path.stat(), bytearray(path.read_bytes())
        data[at or len(data) // 3] ^= 1
        path.chmod(0o644)
        path.write_bytes(data)
        path.chmod(status.st_mode)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def assert_refused_and_then_mended(scenario):
    before = scenario.project.manifest()
    with pytest.raises(BuildError, match=r"cached file .* is damaged.*makes it anew"):
        scenario.project.build()
    assert scenario.project.manifest() == before
    outcome = scenario.project.build()
    scenario.assert_as_clean()
    return outcome


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("zip_webdataset", "parts/*/000000.contents"),
        ("zip_webdataset", "parts/*/000000.catalogue"),
        ("jsonl_huggingface", "parts/*/000000.arrow"),
        ("zip_lance", "parts/*/000000.lance"),
        ("zip_lance", "vectors/*/000000.lance"),
    ],
)
def test_what_a_merge_copies_is_checked(project, kind, files):
    scenario = Scenario(project, KINDS[kind])
    project.build()
    corrupt(*sorted(project.folder.glob(f"work/data/{files}"))[1:3])
    project.configure(shuffle=True)
    assert assert_refused_and_then_mended(scenario).made[files.partition("/")[0]] == 2


def test_a_merge_checks_the_files_that_it_takes_from_a_tar(project):
    write(project / "raw/a.csv", "text\n" + f"{'word ' * 900}\n" * 4)
    output = {"format": "webdataset", "samples_per_shard": 2}
    project.configure(source={"format": "csv", "files": "raw/*.csv"}, output=output)
    project.configure(shuffle=True).build()
    corrupt(*project.folder.glob("work/data/parts/*/000001.tar"))
    with pytest.raises(BuildError, match=r"cached file .*000001\.tar is damaged"):
        project.configure(shuffle=False, split={"validation": 0.5}).build()
    assert project.build().made["parts"] == 1


@pytest.mark.parametrize(
    ("output", "file", "text"),
    [("webdataset", "catalogue", b".txt"), ("huggingface", "arrow", b"word")],
)
def test_what_only_the_report_reads_is_checked(project, output, file, text):
    for name in "ab":
        write(project / f"raw/{name}.csv", f"text\nword {name}\n")
    source = {"format": "csv", "files": "raw/*.csv"}
    project.configure(source=source, output={"format": output}).build()
    report = (project.result() / "report.html").read_bytes()
    path = min(project.folder.glob(f"work/data/parts/*/000000.{file}"))
    corrupt(path, at=path.read_bytes().index(text) + 1)
    shutil.rmtree(project.result())
    with pytest.raises(BuildError, match=rf"000000\.{file} is damaged"):
        project.build()
    project.build()
    assert (project.result() / "report.html").read_bytes() == report


def test_a_part_index_is_checked(project):
    scenario = Scenario(project, KINDS["jsonl_huggingface"])
    project.build()
    corrupt(*sorted(project.folder.glob("work/data/parts/*/index.arrow"))[1:3])
    project.configure(shuffle=True)
    assert assert_refused_and_then_mended(scenario).made["parts"] == 2


@pytest.mark.parametrize(
    ("kind", "files"),
    [("parquet_webdataset", "*.tar"), ("parquet_webdataset", "*.idx"), ("jsonl_huggingface", "0*")],
)
def test_a_file_that_is_linked_for_the_first_time_is_checked(project, monkeypatch, kind, files):
    monkeypatch.setattr(layout, "LARGE_BYTES", 0)
    monkeypatch.setattr(damage, "QUICK_TO_READ", 0)
    scenario = Scenario(project, KINDS[kind])
    project.configure(shuffle=True).build()
    corrupt(*project.folder.glob(f"work/data/parts/*/{files}"))
    project.configure(shuffle=False)
    assert_refused_and_then_mended(scenario)


@pytest.mark.parametrize(("files", "quick"), [("*.idx", 0), ("*.tar", damage.QUICK_TO_READ)])
def test_a_published_file_that_is_corrupted_is_not_published_again(
    project, monkeypatch, files, quick
):
    monkeypatch.setattr(damage, "QUICK_TO_READ", quick)
    scenario = Scenario(project, KINDS["parquet_webdataset"])
    project.build()
    corrupt(*project.result().glob(f"train/{files}"))
    scenario.write(25)
    assert_refused_and_then_mended(scenario)


def test_a_damaged_image_is_never_embedded(project):
    scenario = Scenario(project, KINDS["zip_lance"])
    embed = scenario.dataset["embed"]
    project.configure(embed=None).build()
    corrupt(min(project.folder.glob("work/data/parts/*/*.lance")))
    project.configure(embed=embed)
    assert_refused_and_then_mended(scenario)


def test_a_sound_index_does_not_vouch_for_its_damaged_twin(project, monkeypatch):
    monkeypatch.setattr(damage, "QUICK_TO_READ", 0)
    write(project / "raw/a.csv", "text\n" + "word\n" * 4)
    output = {"format": "webdataset", "samples_per_shard": 2}
    project.configure(source={"format": "csv", "files": "raw/*.csv"}, output=output).build()
    path, twin = project.result().glob("train/*.tar.idx")
    status, data = path.stat(), path.read_bytes()
    assert data == twin.read_bytes()
    path.chmod(0o644)
    path.write_bytes(b"\1" + data[1:])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    write(project / "raw/b.csv", "text\nanother\n")
    with pytest.raises(BuildError, match=r"\.tar\.idx is damaged"):
        project.build()


@pytest.mark.parametrize(
    ("files", "after"),
    [
        ("shards/*/entry.json", b'"samples": '),
        ("parts/*/entry.json", b'"read": '),
        ("parts/*/entry.json", b'"file'),
    ],
)
def test_an_entry_whose_record_is_damaged_is_made_again(project, files, after):
    scenario = Scenario(project, KINDS["zip_webdataset"])
    project.build()
    path = min(project.cache().glob(files))
    corrupt(path, at=path.read_bytes().index(after) + len(after))
    shutil.rmtree(project.result())
    damaged = path.read_bytes()
    project.build()
    assert path.read_bytes() != damaged
    scenario.assert_as_clean()
