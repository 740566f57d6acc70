"""The demo's curation, with real SigLIP on real photographs."""

import io
from pathlib import Path

import numpy as np
import pytest

from shardwright.cli import demo
from shardwright.cli.demo import datacomp, photos
from shardwright.config.files import read_config

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("siglip")]


def test_wrong_captions_copies_and_test_images_go_and_the_rest_is_encoded(project, siglip):
    datacomp.write(project / "raw")
    project.config = read_config(demo.CONFIG)
    project.build("latents")
    dropped = {row["key"]: row for row in project.dropped("clip")}
    assert {key: (row["outcome"], row["match_key"]) for key, row in dropped.items()} == {
        "rocket": ("filtered", "rocket.png"),
        "thumbnail": ("duplicate", "chelsea"),
        **{Path(name).stem: ("filtered", None) for name in datacomp.WRONG_CAPTIONS},
    }
    latents = {s["__key__"]: np.load(io.BytesIO(s["npy"])) for s in project.samples("latents")}
    assert set(latents) == {Path(name).stem for name in photos.CAPTIONS} - {"rocket"}
    assert {(str(array.dtype), array.shape) for array in latents.values()} == {
        ("float16", (4, 32, 32))
    }

    # The dataset that embeds can choose too, and loses neither its parts nor its vectors by it.
    choices = {
        key: project.config["datasets"]["clip"][key] for key in ("decontaminate", "dedup", "top")
    }
    made = project.configure("pool", **choices).build("pool").made
    assert made["parts"] == made["vectors"] == 0
    assert [(row["key"], row["reason"]) for row in project.dropped("pool")] == [
        (key, row["reason"]) for key, row in dropped.items()
    ]
