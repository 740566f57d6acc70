"""An installed Shardwright carries the workflow, and builds far from the checkout."""

import re
import subprocess
import sys
import tomllib
import zipfile

import pytest
import yaml

from kinds import all_kinds
from support import ROOT
from support.inputs import write

CORE_KINDS = ("zip_webdataset", "csv_webdataset", "jsonl_huggingface", "tfrecord_huggingface")
OWN_WORKFLOW = """
import shardwright
configfile: "config.yaml"
module sw:
    snakefile: shardwright.snakefile()
    config: config
use rule * from sw as sw_*
"""


@pytest.mark.slow
def test_the_wheel_builds_with_the_lowest_core_dependencies_alone(project, tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name.removeprefix("shardwright/shipped/") for name in archive.namelist()}
    folders = ("rules/*.smk", "scripts/*.py", "envs/*.*", "profiles/*/*", "config/**/*.yaml")
    assert shipped >= {str(path.relative_to(ROOT)) for glob in folders for path in ROOT.glob(glob)}

    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    run(*pip, "install", wheel, *(requirement.replace(">=", "==") for requirement in needed))
    assert not re.search(r"^(torch|transformers|datasets|pylance)=", run(*pip, "freeze"), re.M)

    for name in CORE_KINDS:
        for number in (1, 2):
            all_kinds()[name].write(project, f"raw/{name}", number, 0)
        project.configure(name, **all_kinds()[name].dataset(project, f"raw/{name}"))
    photos = {"dataset": "zip_webdataset"}
    project.configure(source=photos, steps=[{"images": {"resize": 4}}], publish={"to": "store"})
    project.configure(output={"format": "parquet"}).save()
    write(project / "Snakefile", OWN_WORKFLOW)
    run(tmp_path / "venv/bin/snakemake", "--cores", "2", "sw_all")
    assert "is sound" in run(tmp_path / "venv/bin/shardwright", "verify", "results", "store")
    assert "latest" in run(tmp_path / "venv/bin/shardwright", "log", "data")
    assert run(tmp_path / "venv/bin/shardwright", "preview", "csv_webdataset")
    question = ["query", "data", "SELECT count(*) FROM samples", "--csv"]
    answer = run(tmp_path / "venv/bin/shardwright", *question)
    assert answer.split()[-1] == str(project.counts()["written"])
    lowest = {name: project.rows(name) for name in CORE_KINDS}
    project.config.update(output_dir="again", work_dir="work-again")
    for name in CORE_KINDS:
        project.build(name)
        assert project.rows(name) == lowest[name]

    project.config.update(output_dir="results", work_dir="work")
    project.configure(output={"format": "lance"}).save()
    with pytest.raises(AssertionError, match=r"pip install '\.\[lance\]'"):
        run(tmp_path / "venv/bin/shardwright", "build", "data")


@pytest.mark.parametrize("name", ["cpu", "embed"])
def test_conda_environments_agree_with_the_constraints(name):
    pins = (ROOT / "envs/constraints.txt").read_text().lower().replace("_", "-").splitlines()
    environment = yaml.safe_load((ROOT / f"envs/{name}.yaml").read_text())
    assert environment["channels"] == ["conda-forge"]
    assert set(environment["dependencies"][-1]["pip"]) <= set(pins)


def test_snakemake_itself_needs_no_heavy_package():
    code = "import sys, shardwright.workflow.driver.driver; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"pyarrow", "numpy", "PIL", "fsspec", "xxhash", "isal", "typer"}


def test_the_generated_reference_is_current(tmp_path):
    subprocess.run([sys.executable, "-m", "shardwright.config.reference", tmp_path], check=True)
    for name in ("README.md", "schema.json"):
        assert (ROOT / "config" / name).read_text() == (tmp_path / name).read_text(), "make docs"
