"""A build that redoes work says what changed."""

import contextlib
import json

import pytest

from shardwright.config.load import load_config
from shardwright.util import libraries
from shardwright.workflow.driver.target import Target
from support.inputs import write

SOURCE = {"format": "jsonl", "files": "raw/*.jsonl", "table": {"files": "t.csv", "key": "id"}}
CODE = "import yaml\n\ndef same(sample):\n    return sample\n"


def steps(least):
    return [
        {"filter": {"column": "id", "op": ">", "value": least}},
        {"python": {"function": "own.py:same"}},
    ]


@pytest.fixture
def built(project):
    write(project / "raw/a.jsonl", '{"id": 1}\n{"id": 2}\n')
    write(project / "t.csv", "id,n\n1,x\n2,y\n")
    write(project / "gone.txt", "a/1\n")
    write(project / "own.py", CODE)
    project.configure(
        source=SOURCE, steps=steps(0), remove="gone.txt", output={"format": "parquet"}
    ).build()
    return project


def causes(project):
    with contextlib.chdir(project.folder):
        return Target(load_config(project.config), "data").changes().partition("; ")[2]


def test_each_setting_file_and_library_is_named(built, monkeypatch):
    assert causes(built) == "results/data is up to date"
    built.configure(steps=steps(1), max_rejected=0.5)
    settings = "changed: `steps[0].filter.value`, `max_rejected`"
    assert causes(built) == settings

    write(built / "t.csv", "id,n\n1,x\n2,other\n")
    write(built / "gone.txt", "a/22\n")
    write(built / "own.py", CODE + "# edited\n")
    upgraded = libraries.versions() | {"pyyaml": "99"}
    monkeypatch.setattr(libraries, "versions", lambda: upgraded)
    (built.result() / "report.html").unlink()
    assert causes(built) == (
        f"{settings}, the table t.csv, the file own.py, the file gone.txt, the library pyyaml; "
        "files in results/data are missing or altered"
    )


def test_an_upgrade_is_not_taken_for_damage(built):
    path = built.cache() / "receipt.json"
    record = json.loads(path.read_text())
    del record["made_from"]
    record["files"]["manifest.json"] = [2542, 1]  # the first release kept its size and time
    path.write_text(json.dumps(record))
    assert causes(built) == "it was last built by another release of Shardwright"
