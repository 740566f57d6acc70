"""Megatron's own datasets, and version 1 of `tokenizers`."""

from shardwright.core.verify import verify
from shardwright.storage.result.loading import loading_lines
from shardwright.storage.versions.location import open_location
from support.corpus import gpt2_ids, pretraining, stored_ids

REWRITE = """
    import numpy, torch
    builder = indexed.IndexedDatasetBuilder("theirs.bin", numpy.uint16)
    for ids in data.datasets[0]:
        builder.add_document(torch.tensor(ids.astype(int)), [len(ids)])
    builder.finalize("theirs.idx")
    found = {"documents": [ids.tolist() for ids in data]}
"""
TRAIN = """
    import argparse, types
    from megatron.core.datasets import blended_megatron_dataset_builder as blended
    from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
    from megatron.core.datasets.utils import get_blend_from_list

    parser = argparse.ArgumentParser()
    for split in ("train", "valid", "test"):
        parser.add_argument(f"--{split}-data-path", nargs="*")
    paths = vars(parser.parse_args(flags.split())).values()
    config = GPTDatasetConfig(
        random_seed=0,
        sequence_length=32,
        blend_per_split=[get_blend_from_list(own) for own in paths],
        tokenizer=types.SimpleNamespace(eod=50256, vocab_size=50257, unique_identifiers={}),
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
    )
    builder = blended.BlendedMegatronDatasetBuilder(GPTDataset, [None] * 3, lambda: True, config)
    splits = builder.build()
    found["windows"] = [[own[n]["tokens"].tolist() for n in range(len(own))] for own in splits[:2]]
"""


def test_megatron_reads_the_documents_and_cuts_its_windows(project, run):
    pretraining(project).configure(output={"format": "megatron", "samples_per_shard": 25}).build()
    lines = loading_lines("results/data", project.manifest())
    flags = f"flags = {lines['Megatron-LM']!r}"
    found = run("megatron", lines["IndexedDataset"], REWRITE, flags, TRAIN)
    assert len(project.shards()) > 1
    assert found["documents"] == [row["input_ids"] for row in project.rows()]
    for suffix in (".bin", ".idx"):
        ours = project.shards()[0].with_suffix(suffix)
        assert (project / f"theirs{suffix}").read_bytes() == ours.read_bytes()
    for windows, split in zip(found["windows"], project.manifest()["splits"].values(), strict=True):
        assert len(windows) == sum((shard["tokens"] - 1) // 32 for shard in split["shards"])

    assert list(project.result().glob("train/*/cache/*/*.npy"))
    assert not project.build().jobs
    assert verify(open_location(str(project.result())), deep=True, threads=1) == []


def test_megatron_reads_a_version_from_a_store(project, run, bucket):
    pretraining(project).configure(publish={"to": bucket.url}).build()
    url = f"{bucket.url}/data/{project.manifest()['sha256'][:12]}"
    line = loading_lines(url, project.manifest())["IndexedDataset"]
    found = run("megatron", line, "found = [ids.tolist() for ids in data]")
    assert found == [row["input_ids"] for row in project.rows()]


def test_tokenizers_1_gives_the_same_ids_without_transformers(project, run, beside):
    assert run("tokenizers", "from tokenizers import __version__ as found").startswith("1.")
    pretraining(project).snakemake(env=beside("tokenizers"))
    assert sorted(stored_ids(project)) == sorted(gpt2_ids())
