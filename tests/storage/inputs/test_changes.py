"""An edit is noticed even if it keeps the file's size and modification time."""

import os

import pytest

from support.inputs import write

PARQUET = {"format": "parquet"}


def write_dated(path, text):
    write(path, text)
    os.utime(path, ns=(10**18, 10**18))


FILES = {
    "raw/a.jsonl": '{"id": "x", "n": "old"}\n',
    "texts/x.txt": "old",
    "step.py": "def add(sample):\n    return sample | {'step': 'old'}\n",
}


@pytest.mark.parametrize(
    ("file", "column"), [("raw/a.jsonl", "n"), ("texts/x.txt", "text"), ("step.py", "step")]
)
def test_an_edit_in_place(project, file, column):
    for name, text in FILES.items():
        write_dated(project / name, text)
    source = {"format": "jsonl", "files": "raw/*.jsonl", "load": {"text": "texts/{id}.txt"}}
    project.configure(
        source=source, steps=[{"python": {"function": "step.py:add"}}], output=PARQUET
    )
    project.build()
    assert not project.build().jobs
    write_dated(project / file, FILES[file].replace("old", "new"))
    project.build()
    assert project.rows()[0][column] == "new"


def test_a_link_that_moves_to_another_export(project):
    project.configure(source={"format": "jsonl", "files": "raw/*.jsonl"}, output=PARQUET)
    for n in (1, 2):
        write_dated(project / f"v{n}/a.jsonl", f'{{"n": {n}}}\n')
    for n in (1, 2):
        (project / "raw").unlink(missing_ok=True)
        (project / "raw").symlink_to(f"v{n}")
        project.build()
        assert project.rows()[0]["n"] == n


def test_another_link_to_a_shard_is_no_change(project):
    write(project / "raw/a.jsonl", '{"n": 1}\n')
    project.configure(
        source={"format": "jsonl", "files": "raw/*.jsonl"}, output={"format": "webdataset"}
    )
    source = {"format": "tar", "files": "results/data/train/*.tar"}
    project.configure("second", source=source, output=PARQUET)
    project.build()
    project.build("second")
    os.link(project.shards()[0], project / "backup.tar")
    assert not project.build("second").jobs


def test_an_edit_to_a_read_only_file_that_has_a_snapshot(project):
    project.configure(source={"format": "jsonl", "files": "a.jsonl"}, output=PARQUET)
    (project / "a.jsonl").touch()
    os.link(project / "a.jsonl", project / "snapshot")
    for n in (1, 2):
        (project / "a.jsonl").chmod(0o644)
        write_dated(project / "a.jsonl", f'{{"n": {n}}}\n')
        (project / "a.jsonl").chmod(0o444)
        project.build()
        assert project.rows()[0]["n"] == n
