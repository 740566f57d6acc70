"""Energon and open_clip, on WebDataset results."""

import subprocess
import sys

import pytest

from shardwright.core.verify import verify
from shardwright.storage.result.loading import loading_lines
from shardwright.storage.versions.location import open_location
from support.inputs import image, write_parquet
from support.ranks import keys_by_rank

KEYS = [f"k{number:02}" for number in range(16)]
MEMBERS = {
    "CaptioningSample": {"jpg": "image", "txt": "id"},
    "ImageClassificationSample": {"jpg": "image", "cls": "n"},
    "ImageSample": {"jpg": "image"},
    "TextSample": {"txt": "id"},
}


def build(project, name="CaptioningSample", members=None, **output):
    for split, keys in {"train": KEYS, "validation": ["v0", "v1"]}.items():
        columns = {"id": keys, "image": [*map(image, keys)], "n": range(len(keys))}
        write_parquet(project / f"raw/{split}.parquet", columns)
    files = {split: f"raw/{split}.parquet" for split in ("train", "validation")}
    output |= {"format": "webdataset", "members": members or MEMBERS[name], "samples_per_shard": 4}
    source = {"format": "parquet", "files": files, "key_column": "id"}
    project.configure(name, source=source, output=output).build(name)
    return loading_lines(f"results/{name}", project.manifest(name))


def test_energon_gives_two_ranks_each_sample_once(project, beside):
    lines = {name: build(project, name, shard_names="content")["Energon"] for name in MEMBERS}
    for name, (first, second) in keys_by_rank(project.folder, lines, beside("megatron")).items():
        assert first and second and sorted(first + second) == KEYS, name


def test_energon_finds_validation_and_any_members(project, run):
    build(project)
    build(project, "crude", {"n.npy": "n", "mask.jpg": "image"})
    code = """
        from megatron import energon
        config = energon.WorkerConfig.default_worker_config(0)
        typed = energon.get_val_dataset(
            "results/CaptioningSample", batch_size=2, worker_config=config
        )
        (batch,) = energon.get_loader(typed)

        class Encoder(energon.DefaultTaskEncoder):
            cookers = [energon.Cooker(energon.stateless(lambda sample: energon.TextSample(
                **energon.basic_sample_keys(sample), text=str(sample["n.npy"])
            )))]

        crude = energon.get_val_dataset(
            "results/crude", batch_size=2, worker_config=config, task_encoder=Encoder()
        )
        found = [batch.caption, batch.image.shape, *(one.text for one in energon.get_loader(crude))]
    """
    assert run("megatron", code) == [["v0", "v1"], [2, 3, 16, 24], ["0", "1"]]


def test_energon_prepare_writes_the_same_offsets_and_causes_no_build(project, beside):
    build(project, name := "CaptioningSample")
    folder = project.result(name)
    ours = {path: (path.read_bytes(), path.stat().st_ino) for path in folder.glob("*/*.tar.idx")}
    subprocess.run(["chmod", "-R", "u+w", folder / ".nv-meta"], check=True)
    flags = "--non-interactive --force-overwrite --skip-dataset-yaml --split-parts train:train/.*"
    command = [sys.executable, "-m", "megatron.energon.cli.main", "prepare", folder, *flags.split()]
    subprocess.run([*command, "--num-workers=1"], env=beside("megatron"), check=True)
    assert (folder / ".nv-meta/index.sqlite").exists() and len(ours) == 5
    for path, (content, inode) in ours.items():
        assert path.read_bytes() == content and path.stat().st_ino != inode
    assert not project.build(name).jobs
    assert verify(open_location(str(folder)), deep=True, threads=1) == []


@pytest.mark.parametrize("names", ["numbered", "content"])
def test_open_clip_trains_on_every_sample(project, run, names):
    flags = build(project, shard_names=names)["open_clip"]
    code = """
        import shlex, sys, types, unittest.mock
        # Its data module uses nothing of torchvision that tars need.
        sys.modules["torchvision"] = sys.modules["torchvision.datasets"] = unittest.mock.Mock()
        from open_clip_train.data import get_wds_dataset
        args = types.SimpleNamespace(
            train_data=shlex.split(flags)[-1], train_num_samples=None, seed=0, batch_size=2,
            train_data_upsampling_factors=None, workers=2, world_size=1,
        )
        loader = get_wds_dataset(args, lambda image: 0, True, tokenizer=lambda t: [t]).dataloader
        found = [loader.num_samples, sorted(text for _, texts in loader for text in texts)]
    """
    assert run("open_clip", f"flags = {flags!r}", code) == [16, KEYS]
