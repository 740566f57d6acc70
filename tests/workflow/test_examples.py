"""The demo, the example configs and the lines that load their results, all run for real."""

import base64
import contextlib
import json
import re
import shutil

import jsonschema
import pytest
import yaml

from shardwright.cli import demo
from shardwright.config.files import read_config
from shardwright.storage.result.loading import loading_lines
from support import ROOT
from support.clip import use_tiny_clip
from support.project import Project

pytestmark = pytest.mark.xdist_group("examples")

JOBS = list(read_config(demo.CONFIG)["datasets"])
SCHEMA = json.loads((ROOT / "config/schema.json").read_text())
TOY_SIZE = {"sdxl": 8, "normalization": 5}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The examples on the demo's inputs, with smaller shards and a small model."""
    project = Project(tmp_path_factory.mktemp("examples"))
    demo.write_inputs(project / "raw")
    shutil.copytree(demo.EXAMPLES, project / "config/examples")
    for job in demo.JOBS:
        project.config["datasets"] |= read_config(demo.EXAMPLES / f"{job}.yaml")["datasets"]
    for name, samples in TOY_SIZE.items():
        project.config["datasets"][name]["output"]["samples_per_shard"] = samples
    use_tiny_clip(project.config)
    project.outcome = project.snakemake()
    return project


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.slow
def test_each_loading_line_gives_every_sample(built, name, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setenv("WIDS_CACHE", str(tmp_path))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
    manifest = built.manifest(name)
    lines = loading_lines(f"results/{name}", manifest)
    assert f"load it: {next(iter(lines.values()))}\n" in built.outcome.text
    for reader, line in lines.items():
        with contextlib.chdir(built.folder):
            if "megatron" in line:  # see tests/trainers/
                continue
            if line.startswith("import "):
                exec(line, names := {})
                data = names["data"]
                count = data.count_rows() if "lance" in reader else _length(data)
                assert count == manifest["splits"]["train"]["samples"], reader
            elif not line.startswith("--"):
                yaml.safe_load(line)
                assert all((built / path).exists() for path in re.findall(r'"(results/.*?)"', line))


def _length(data):
    if type(data).__name__ == "ShardListDataset":
        return len([data[number] for number in range(len(data))])
    return sum(1 for _ in data)


@pytest.mark.slow
def test_the_snakemake_report_includes_each_dataset(built):
    built.snakemake("--report", "all.html")
    text = (built / "all.html").read_text()
    for name in JOBS:
        assert base64.b64encode((built.result(name) / "report.html").read_bytes()).decode() in text


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/**/*.yaml")), ids=lambda path: path.name)
def test_the_schema_accepts_the_shipped_configs(path):
    jsonschema.validate(json.loads(json.dumps(read_config(path))), SCHEMA)
