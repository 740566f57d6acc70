"""An installed Shardwright carries the workflow, and builds far from the checkout."""

import re
import subprocess
import sys
import zipfile

import pytest
import yaml

from kinds import zip_webdataset
from support import ROOT
from support.scenario import Scenario


def test_the_wheel_builds_a_dataset_with_the_core_dependencies_alone(project, tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name.removeprefix("shardwright/workflow/") for name in archive.namelist()}
    folders = ("rules/*.smk", "scripts/*.py", "envs/*.*", "profiles/*/*", "config/**/*.yaml")
    assert shipped >= {str(path.relative_to(ROOT)) for glob in folders for path in ROOT.glob(glob)}

    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "envs/constraints.txt", wheel)
    assert not re.search(r"^(torch|transformers|datasets|pylance)=", run(*pip, "freeze"), re.M)

    scenario = Scenario(project, zip_webdataset.KIND)
    project.save()
    run(tmp_path / "venv/bin/shardwright", "build")
    assert "is sound" in run(tmp_path / "venv/bin/shardwright", "verify", "results/data")
    scenario.assert_as_clean()

    project.configure(output={"format": "lance"}).save()
    with pytest.raises(AssertionError, match=r"pip install '\.\[lance\]'"):
        run(tmp_path / "venv/bin/shardwright", "build")


@pytest.mark.parametrize("name", ["cpu", "embed"])
def test_conda_environments_agree_with_the_constraints(name):
    pins = (ROOT / "envs/constraints.txt").read_text().lower().replace("_", "-").splitlines()
    environment = yaml.safe_load((ROOT / f"envs/{name}.yaml").read_text())
    assert environment["channels"] == ["conda-forge"]
    assert set(environment["dependencies"][-1]["pip"]) <= set(pins)


def test_snakemake_itself_needs_no_heavy_package():
    code = "import sys, shardwright.driver.driver; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"pyarrow", "numpy", "PIL", "fsspec", "xxhash", "isal", "typer"}


def test_the_generated_reference_is_current(tmp_path):
    subprocess.run([sys.executable, "-m", "shardwright.config.reference", tmp_path], check=True)
    for name in ("README.md", "schema.json"):
        assert (ROOT / "config" / name).read_text() == (tmp_path / name).read_text(), "make docs"
