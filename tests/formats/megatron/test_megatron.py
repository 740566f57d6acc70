"""Whole documents, and the `megatron` output."""

import random
import shlex
import subprocess

import pyarrow as pa
import pytest

from shardwright.config.load import load_config
from shardwright.index import layout
from shardwright.storage.result.summary import summarise
from shardwright.util.errors import BuildError
from support.corpus import gpt2_ids, pretraining, stored_ids
from support.inputs import write_parquet
from support.language import END, word_id, write_tokenizer

SOURCE = {"format": "parquet", "files": "raw/*.parquet"}


@pytest.mark.slow
def test_each_text_is_stored_once_with_the_tokenizers_own_ids(project):
    text = pretraining(project).snakemake().text
    assert project.counts() == {"read": 72, "written": 60, "filtered": 2, "duplicate": 10}
    assert sorted(stored_ids(project)) == sorted(gpt2_ids())
    for split, entry in project.manifest()["splits"].items():
        tokens = sum(len(row["input_ids"]) for row in project.rows(split=split))
        assert (entry["tokens"], entry["dtype"]) == (tokens, "uint16")
        assert f"{tokens:,} tokens\n    --data-path results/data/{split}/data-000000\n" in text


def test_documents_stay_whole_in_any_output(project):
    long = " ".join(["7"] * 5000)
    write_parquet(project / "raw/a.parquet", {"body": [long, "", None, "1 2"], "n": range(4)})
    step = {"model": write_tokenizer(project / "t"), "documents": True, "input": "body"}
    project.configure(source=SOURCE, steps=[{"tokenize": step}], output={"format": "parquet"})
    with pytest.raises(BuildError, match=r"names no end token. Set `end_token`"):
        project.build()
    step["end_token"] = "</s>"
    with pytest.raises(BuildError, match="has no token '</s>'"):
        project.build()
    step["end_token"] = "[END]"
    project.configure(max_rejected=0.5).build()
    assert project.rows() == [
        {"body": long, "n": 0, "input_ids": [word_id(7)] * 5000 + [END]},
        {"body": "", "n": 1, "input_ids": [END]},
        {"body": "1 2", "n": 3, "input_ids": [word_id(1), word_id(2), END]},
    ]
    assert [drop["reason"] for drop in project.dropped()] == ["null in column 'body'"]


def test_ids_of_ones_own_are_checked_and_shuffled_whole(project):
    chance = random.Random(0)
    good = [[chance.randrange(2**31) for _ in range(chance.randint(1, 30))] for _ in range(200)]
    for number in range(4):
        ids = [*good[number::4], [[], None, [1, -1], [None, 2**31]][number]]
        write_parquet(project / f"raw/{number}.parquet", {"ids": pa.array(ids)})
    output = {"format": "megatron", "column": "ids", "bytes_per_shard": 1000}
    project.config["output_dir"] = "my results"
    project.configure(source=SOURCE, output=output, shuffle=True, max_rejected=0.1).build()
    stored = [row["input_ids"] for row in project.rows()]
    assert stored != good and sorted(stored) == sorted(good)
    assert project.counts()["rejected"] == 4
    assert all(path.stat().st_size <= 1000 for path in project.shards())

    summary = summarise(project.result(), project.cache())
    value = summary.partition("--data-path ")[2].partition("\n")[0]
    expanded = subprocess.check_output(["bash", "-c", f"printf '%q ' {value}"], text=True)
    assert shlex.split(expanded) == [str(path.with_suffix("")) for path in project.shards()]


def test_a_tiny_input_joins_its_neighbours_or_is_warned_of(project, monkeypatch):
    monkeypatch.setattr(layout, "LARGE_BYTES", 1000)
    for number, tokens in enumerate([40_000, 3, 40_000]):
        write_parquet(project / f"raw/{number}.parquet", {"input_ids": [[number] * tokens]})
    project.configure(source=SOURCE, output={"format": "megatron"}).build()
    assert len(project.shards()) == 1 and not project.manifest()["warnings"]
    project.configure(output={"format": "megatron", "samples_per_shard": 1}).build()
    assert "train/data-000001.bin has only 3 tokens" in project.manifest()["warnings"][0]


@pytest.mark.parametrize("columns", [{"text": ["a"]}, {"input_ids": ["1 2"]}])
def test_without_ids_the_step_is_suggested(project, columns):
    write_parquet(project / "raw/a.parquet", columns)
    with pytest.raises(BuildError, match=r"Add the step `tokenize: \{documents: true\}`"):
        project.configure(source=SOURCE, output={"format": "megatron"}).build()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"documents": True, "max_length": 80}, "does nothing with `documents`"),
        ({"end_token": "</s>"}, "needs `documents: true`"),
        ({"documents": True}, "does not keep whole samples"),
    ],
)
def test_mistakes_in_the_config(project, step, message):
    project.configure(source=SOURCE, steps=[{"tokenize": step}], output={"format": "megatron"})
    project.configure("next", source={"dataset": "data"}, output={"format": "parquet"})
    with pytest.raises(BuildError, match=message):
        load_config(project.config)
