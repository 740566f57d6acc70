"""A project that a release built still opens, and its config still builds the same samples."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from kinds import all_kinds
from shardwright import open_result
from shardwright.cli.commands import app
from support.clip import save_clip
from support.project import BIN, Project

RELEASES = sorted(Path(__file__).parent.glob("*.tar.xz"))
EVERY_OUTPUT = ("zip_webdataset_curated", "jsonl_huggingface_curated", "zip_lance_curated")


@pytest.fixture(params=RELEASES, ids=lambda path: path.name.partition(".")[0])
def released(request, project):
    subprocess.run(["tar", "-xf", request.param], cwd=project.folder, check=True)
    project.config = yaml.safe_load((project / "config.yaml").read_text())
    save_clip(project / "clip")
    return project


def as_users_see(project, name):
    """The samples in each format's own reader, and the paths that programs name."""
    manifest = project.manifest(name)
    top = {path.name for path in project.result(name).iterdir()}
    seen = {"counts": manifest["counts"], "dropped": project.dropped(name), "top": top}
    for split, facts in manifest["splits"].items():
        seen[split] = project.rows(name, split)
        if "members" in facts:
            seen[f"{split} tars"] = project.shards(name, split)
    return seen


def test_its_results_verify(released):
    command = [BIN / "shardwright", "verify", "--deep", "results"]
    done = subprocess.run(command, cwd=released.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("is sound") == len(released.config["datasets"])


def test_its_published_versions_open_and_take_a_successor(released):
    name, place = "csv_webdataset", released / "published/csv_webdataset"
    if not place.exists():
        pytest.skip("this release could not publish")
    old = {folder.name for folder in place.glob("[0-9a-f]*")}
    all_kinds()[name].write(released, f"raw/{name}", 60, 0)
    released.build(name)
    latest = open_result(place)
    assert len(old) == 2
    assert latest.version not in old
    folders = [str(place / version) for version in (*old, latest.version)]
    assert CliRunner().invoke(app, ["verify", "--deep", *folders]).output.count("is sound") == 3
    log = CliRunner().invoke(app, ["log", str(place)]).output
    assert all(version in log for version in old)


@pytest.mark.slow
def test_its_config_builds_the_same_samples_at_the_same_paths(released):
    names = list(released.config["datasets"])
    before = {name: as_users_see(released, name) for name in names}
    keys = {name: released.manifest(name).keys() for name in names}
    for name in names:  # so that each is built again, from whatever its cache still offers
        released.configure(name, max_rejected=0.5)
    released.snakemake(*EVERY_OUTPUT)
    for name in names:
        released.build(name)
        now = as_users_see(released, name)
        assert now.pop("top") >= before[name].pop("top")
        assert now == before[name], name
        assert released.manifest(name).keys() >= keys[name]
    assert sorted(path.name for path in (released / "results").iterdir()) == sorted(names)


@pytest.mark.slow
def test_its_cache_is_never_misread(released):
    kinds = all_kinds()
    clean = Project(released.folder)
    clean.config = json.loads(json.dumps(released.config))
    clean.config.update(output_dir="clean/results", work_dir="clean/work")
    for name in kinds.keys() & released.config["datasets"].keys():
        kinds[name].write(released, f"raw/{name}", 25, 0)
        released.build(name)
        clean.build(name)
        assert kinds[name].content(released, name) == kinds[name].content(clean, name), name
