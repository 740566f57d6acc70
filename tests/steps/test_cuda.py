"""`python: {gpu: true}` on a real device. Without one, this is skipped."""

import shutil

import numpy as np
import pytest

from shardwright.steps.embed.settings import Embed
from shardwright.workflow.driver.host import Host
from support import ROOT
from support.inputs import image, write, write_parquet
from support.project import Project
from support.tables import read_table

pytestmark = pytest.mark.skipif(
    Host(1, False, None).device(Embed()) != "cuda", reason="needs a GPU"
)

CODE = """
import torch
from vae import Encoder

class Seeded(Encoder):
    def __init__(self):
        torch.manual_seed(0)
        super().__init__(side=32)

    def __call__(self, samples):
        return [sample | {"device": self.device} for sample in super().__call__(samples)]
"""
STEP = {"function": "seeded.py:Seeded", "batch_size": 16, "gpu": True}
TYPES = {"latents": {"dtype": "float16", "shape": [4, 4, 4]}, "device": "string"}


def latents(folder, step, *flags):
    project = Project(folder)
    shutil.copy(ROOT / "config/examples/vae.py", folder)
    write(project / "seeded.py", CODE)
    for number in range(3):
        images = [image((number, row)) for row in range(40)]
        write_parquet(project / f"{number}.parquet", {"jpg": images})
    project.configure(
        source={"format": "parquet", "files": "*.parquet"},
        steps=[{"python": step}],
        output={"format": "lance"},
    ).snakemake(*flags)
    table = read_table(project)
    return set(table["device"].to_pylist()), np.array(table["latents"].to_pylist(), float)


@pytest.mark.parametrize("step", [STEP, STEP | {"types": TYPES}], ids=["tried", "typed"])
def test_the_step_runs_on_the_gpu_unless_none_is_offered(tmp_path, step):
    devices, found = latents(tmp_path / "gpu", step)
    without, expected = latents(tmp_path / "cpu", step, "--resources", "gpu=0")
    assert (devices, without) == ({"cuda"}, {"cpu"})
    assert found.size == 120 * 64
    np.testing.assert_allclose(found, expected, atol=5e-3)
