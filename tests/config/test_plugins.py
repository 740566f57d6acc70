"""Packages that add a source, step or output. Each is installed as pip would, in a folder."""

import os
import subprocess

import pyarrow.parquet as pq
import pytest

from shardwright.testing import check_accounting
from support import ROOT
from support.inputs import write
from support.project import BIN

LINES = {"shardwright.sources": "lines = shardwright_lines.settings:Lines"}
SHOUT = """
from typing import Literal
import pyarrow.compute as pc
from shardwright.formats.parquet.settings import Parquet
from shardwright.plugin import Name, Step, StepSettings, field_of, replace_column

class Shout(StepSettings):
    "Puts text in upper case."
    code = "shout:ShoutStep"
    column: Name
    "The column to shout."

class ShoutStep(Step):
    def reads(self):
        return [self.settings.column]

    def apply(self, batch, ledger):
        field = field_of(batch.schema, self.settings.column)
        return replace_column(batch, field, pc.utf8_upper(batch[field.name]))

class Tiny(Parquet):
    format: Literal["tiny"]
    samples_per_shard: int = 1

class Unfinished(Shout):
    code = "no_such_module:Step"
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    site = tmp_path / "site"
    places = [site, ROOT / "examples/shardwright-lines", os.environ.get("PYTHONPATH", "")]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, places)))
    write(site / "shout.py", SHOUT)

    def install(name, points, version="1.0"):
        write(site / f"{name}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")
        groups = (f"[{group}]\n{entries}\n" for group, entries in points.items())
        write(site / f"{name}.dist-info/entry_points.txt", "".join(groups))

    return install


def shardwright(project, *arguments):
    project.save()
    command = [BIN / "shardwright", *arguments]
    return subprocess.run(command, cwd=project.folder, capture_output=True, text=True)


@pytest.mark.slow
def test_a_source_step_and_output_build_and_a_new_version_converts_again(project, install):
    points = {
        "shardwright.steps": "shout = shout:Shout",
        "shardwright.outputs": "tiny = shout:Tiny",
    }
    install("lines", LINES)
    install("shout", points)
    write(project / "a.txt", "één\r\ntwee".encode("utf-16"))
    source, steps = {"format": "lines", "files": "*.txt"}, [{"shout": {"column": "text"}}]
    project.configure(source=source, steps=steps, output={"format": "tiny"}).snakemake()
    assert [pq.read_table(shard)["text"].to_pylist() for shard in project.shards()] == [
        ["ÉÉN"],
        ["TWEE"],
    ]
    assert project.manifest()["config"]["steps"] == steps
    assert not project.snakemake().jobs
    install("shout", points, version="1.1")
    assert project.snakemake().made["parts"] == 1


def test_settings_are_checked_and_shown_like_ours(project, install):
    install("shout", {"shardwright.steps": "shout = shout:Shout"})
    source = {"format": "csv", "files": "a.csv"}
    project.configure(source=source, steps=[{"shout": {"colum": "a"}}], output={"format": "lance"})
    said = shardwright(project, "preview").stderr
    assert "datasets.data.steps[0].shout.colum: unknown key. Did you mean 'column'?" in said
    shown = shardwright(project, "reference", "shout").stdout
    assert "| `column` | text | required | The column to shout. |" in shown
    assert '"The column to shout."' in shardwright(project, "reference", "--schema").stdout


@pytest.mark.slow
def test_a_broken_plugin_stops_only_the_datasets_that_use_it(project, install):
    install("one", {"shardwright.steps": "twice = shout:Shout\nlate = shout:Unfinished"})
    install("two", {"shardwright.steps": "twice = shout:Shout"})
    install("broken", {"shardwright.sources": "gone = gone:Gone\ncsv = gone:Csv"})
    write(project / "a.csv", "text\nhello\n")
    plain = {"source": {"format": "csv", "files": "a.csv"}, "output": {"format": "parquet"}}
    project.configure("a", **plain | {"source": {"format": "gone"}})
    project.configure("b", **plain | {"source": {"dataset": "a"}})
    project.configure("c", **plain, steps=[{"twice": {"column": "text"}}])
    project.configure("d", **plain, steps=[{"late": {"column": "text"}}])
    done = shardwright(project.configure(**plain), "build")
    assert done.returncode == 1
    assert project.counts()["written"] == 1
    assert os.listdir(project / "results") == ["data"]
    for line in (
        "warning: the plugin broken 1.0 adds the source 'csv', but that name is taken.",
        "Error: a: the plugin broken 1.0 cannot be loaded (ModuleNotFoundError: No module named",
        "Error: b: it reads 'a', which cannot be built.",
        "both add the step 'twice'. Uninstall one.",
        "Error: d: the plugin one 1.0 cannot be loaded (ModuleNotFoundError",
    ):
        assert done.stderr.count(line) == 1, done.stderr
    assert shardwright(project, "build", "data").returncode == 0


def test_the_checks_for_plugins_can_fail(tmp_path):
    def miscounts(raw, number):
        write(raw / f"{number}.txt", "one line\n")
        return 2

    dataset = {"source": {"format": "csv", "files": "raw/*", "columns": "text"}}
    with pytest.raises(AssertionError, match="6 samples are in the inputs"):
        check_accounting(tmp_path, dataset | {"output": {"format": "parquet"}}, miscounts)
