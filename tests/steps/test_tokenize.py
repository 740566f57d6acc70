"""The step `tokenize`, on the text-normalization corpus and on ordinary text."""

import hashlib
import json
import pickle
import pickletools
import shutil
import string
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from shardwright.cli.demo import normalization
from shardwright.steps.tokenize import batches as tokenize
from shardwright.steps.tokenize.padding import Padded
from shardwright.steps.tokenize.tokenizer import PROPERTIES, convert_tokenizer, load_tokenizer
from shardwright.util.errors import BuildError
from support import REAL_DATA, needs_real_data
from support.inputs import write, write_parquet
from support.language import END, EXAMPLES, PAD, batches, word_id, write_tokenizer
from support.project import Project

pytestmark = pytest.mark.xdist_group("tokenize")  # so that one worker imports transformers

T5 = "google-t5/t5-small"


def corpus_job(project, source=None, output=None, **step):
    return project.configure(
        source={"format": "google_tn", "files": "raw/tn/*", **(source or {})},
        steps=[{"tokenize": {"model": T5, **step}}],
        output={"format": "webdataset", "members": {"pkl": "*"}, **(output or {})},
    )


def text_job(project, table, before=(), output=None, **step):
    write_parquet(project / "raw/a.parquet", table)
    step = {"model": write_tokenizer(project / "tokenizer"), "batch_size": 2, **step}
    return project.configure(
        source={"format": "parquet", "files": "raw/*.parquet"},
        steps=[*before, {"tokenize": step}],
        output={"format": "webdataset", **(output or {})},
    )


def test_the_worked_batch_is_a_plain_dict(project):
    write(project / "raw/tn/c.1.tsv", EXAMPLES["C"])
    corpus_job(project, {"classes": ["MEASURE", "PUNCT"]}, batch_size=2).build()
    expected = {
        "input_ids": [
            [209, 32099, 586, 2280, 32098, 41, 3, 15731, 1337, 1, 0, 0],
            [209, 586, 2280, 41, 32099, 3, 15731, 1337, 32098, 3, 61, 1],
        ],
        "attention_mask": [[1] * 10 + [0, 0], [1] * 12],
        "input_center": [[586, 2280, 1, 0], [3, 15731, 1337, 1]],
        "direction": [[1], [1]],
        "semiotic_class_id": [[0], [0]],
        "decoder_input_ids": [[0, 13369, 20325, 1, 0], [0, 2391, 500, 874, 2286]],
        "labels": [[13369, 20325, 1, -100, -100], [2391, 500, 874, 2286, 1]],
    }
    assert [list(batch.items()) for batch in batches(project)] == [list(expected.items())]
    opcodes = {opcode.name for opcode, _, _ in pickletools.genops(project.samples()[0]["pkl"])}
    assert not opcodes & {"GLOBAL", "STACK_GLOBAL"}
    assert len(project.manifest()["models"][T5]) == 40


@needs_real_data
@pytest.mark.parametrize(
    ("mode", "count", "digest"),
    [
        ("tn", 6385, "e8aca41db821f45ba3946af937698a508a2fbe83f7b337f378b05c1250b1f1a1"),
        ("itn", 6371, "7cbe604f841dd79c3f0f400ac0f9e8a32429f189b34a66f51c724af2967afe93"),
    ],
)
def test_the_real_slice_gives_nemos_instances(project, mode, count, digest):
    corpus_job(project, {"files": f"{REAL_DATA}/google_tn/*", "mode": mode}, batch_size=1).build()
    lines = sorted(
        json.dumps(
            [b[name][0] for name in ("input_ids", "input_center", "labels")]
            + [b["direction"][0][0], b["semiotic_class_id"][0][0]],
            separators=(",", ":"),
        )
        for b in batches(project)
    )
    assert hashlib.sha256("\n".join(lines).encode()).hexdigest() == digest
    assert project.counts() == {"read": 6406, "written": count, "filtered": 6406 - count}


@pytest.mark.slow
def test_nemos_reader_gets_as_many_batches_on_each_of_8_ranks(project):

    import webdataset
    from braceexpand import braceexpand

    normalization.write(project / "raw")
    corpus_job(project, output={"samples_per_shard": 5, "factor": 8}).snakemake()
    folder = project.result() / "train"
    metadata = json.loads((folder / "metadata.json").read_text())
    pattern = str(folder / metadata["text_tar_filepaths"])
    tars = list(braceexpand(pattern.replace("_OP_", "{").replace("_CL_", "}")))
    each, steps = len(tars) // 8, []
    for rank in range(8):
        shards = webdataset.WebDataset(tars[rank * each :][:each], shardshuffle=False)
        loaded = [pickle.loads(data) for (data,) in shards.to_tuple("pkl")]
        assert {np.array(value).shape[0] for batch in loaded for value in batch.values()} == {16}
        steps.append(len(loaded))
    assert each > 1
    assert steps == [metadata["num_batches"] / 8] * 8
    counts = project.counts()
    assert counts["written"] == 16 * metadata["num_batches"]
    assert len(project.dropped()) == counts["filtered"] + counts["held_back"]


def test_pairs_are_padded_with_the_tokenizers_own_id(project):
    table = {"en": ["1", "2 3 4 5"], "de": ["6 7", "8"], "note": ["x", "y"], "score": [0.5, 1.0]}
    text_job(project, table, input="en", target="de").build()
    n = word_id
    assert batches(project) == [
        {
            "input_ids": [[n(1), END, PAD, PAD, PAD], [n(2), n(3), n(4), n(5), END]],
            "attention_mask": [[1, 1, 0, 0, 0], [1] * 5],
            "score": [[0.5], [1.0]],
            "decoder_input_ids": [[PAD, n(6), n(7)], [PAD, n(8), END]],
            "labels": [[n(6), n(7), END], [n(8), END, -100]],
        }
    ]
    output = {"members": {"pkl": ["decoder_input_ids"]}}
    text_job(project, table, output=output, input="en", target="de", decoder_start_id=9).build()
    assert batches(project) == [{"decoder_input_ids": [[9, n(6), n(7)], [9, n(8), END]]}]


def test_text_without_a_target_keeps_its_labels_and_tensors(project):
    table = {"text": ["1", "2"], "target": ["a", "b"], "labels": [0, 1], "v": [[1, 2], [3, 4]]}
    tensors = {"tensors": {"v": {"dtype": "int8", "shape": [2]}}}
    text_job(project, table, [tensors], input="text").build()
    [batch] = batches(project)
    assert list(batch) == ["input_ids", "attention_mask", "labels", "v"]
    assert (batch["labels"], batch["v"].tolist()) == ([[0], [1]], [[1, 2], [3, 4]])


def test_each_row_that_is_left_out_has_its_reason(project):
    inputs = ["1 2", "1 2 3 4", "", None, "1 2 3", "4", "5"]
    table = {"input": inputs, "target": ["1", "1", "1", "1", "1", "1 2 3 4", "1"]}
    text_job(project, table, max_length=4, min_length=2).configure(max_rejected=1).build()
    assert project.counts() == {"read": 7, "written": 2, "filtered": 4, "rejected": 1}
    assert [(drop["position"], drop["reason"]) for drop in project.dropped()] == [
        (1, "too long: 'input' has more than 4 ids"),
        (2, "too short: 'input' has fewer than 2 ids"),
        (3, "null in column 'input'"),
        (5, "too long: 'target' has more than 4 ids"),
        (6, "partial batch: too few rows at the input's end for a batch of 2"),
    ]


def test_batches_run_across_reads_and_shuffle_whole(project, monkeypatch):
    monkeypatch.setattr(tokenize, "ROWS_AT_ONCE", 5)
    text_job(project, {"input": list(map(str, range(42)))}, batch_size=3).build()
    in_order = batches(project)
    firsts = [row[0] for batch in in_order for row in batch["input_ids"]]
    assert firsts == list(map(word_id, range(42)))
    assert "parts" not in project.configure(shuffle=True).build().made
    assert in_order != batches(project)
    assert in_order == sorted(batches(project), key=lambda batch: batch["input_ids"])


@given(st.lists(st.lists(st.integers(0, 9), max_size=4), min_size=6, max_size=6))
def test_padding(rows):
    padded = Padded(pa.array([[7], *rows], pa.list_(pa.int32()))[1:], 3)
    groups = [(group, max(map(len, group))) for group in (rows[:3], rows[3:])]
    ids = [[(row + [-1] * width)[:width] for row in group] for group, width in groups]
    assert padded.ids(-1).to_pylist() == ids
    assert padded.mask().to_pylist() == [[[int(n >= 0) for n in row] for row in b] for b in ids]
    assert padded.shifted(-2, -1).to_pylist() == [[[-2, *row][:-1] for row in b] for b in ids]


def test_without_a_pad_token_the_end_token_pads_and_is_still_learnt(project):
    model = write_tokenizer(project / "no-pad", pad_token=None, eos_token="[END]")
    text_job(project, {"input": ["1", "2 3"], "target": ["1", "2 3"]}, model=model).build()
    [batch] = batches(project)
    assert batch["input_ids"][0] == [word_id(1), END, END]
    assert batch["attention_mask"][0] == [1, 1, 0]
    assert batch["labels"][0] == [word_id(1), END, -100]
    assert "no pad token" in project.manifest()["warnings"][0]


@pytest.mark.parametrize(
    "name",
    [T5, "distilbert/distilbert-base-uncased", "openai-community/gpt2", "FacebookAI/roberta-base"],
)
def test_the_quick_form_gives_autotokenizers_ids(tmp_path, monkeypatch, name):
    from huggingface_hub import snapshot_download
    from transformers import AutoTokenizer

    files = snapshot_download(name, allow_patterns=["*.json", "*.txt"], ignore_patterns="*/*")
    folder = Path(shutil.copytree(files, tmp_path / "model"))
    convert_tokenizer(folder, name)
    assert folder.with_name(PROPERTIES).exists()
    monkeypatch.setattr("shardwright.steps.tokenize.tokenizer.REMEMBERED_CHARACTERS", 200)
    quick, auto = load_tokenizer(folder, name), AutoTokenizer.from_pretrained(name)
    pieces = [
        " ",
        " ",
        "  ",
        "the",
        "<extra_id_0>",
        "<pad>",
        "<mask>",
        "[SEP]",
        "</s>",
        "\u0301",
        "é",
    ]
    text = st.lists(st.sampled_from(pieces) | st.characters(max_codepoint=127)).map("".join)

    @given(st.lists(text, min_size=5))
    @example([])
    @example([*normalization.corpus(0, 5).decode().splitlines(), string.printable[:95], "a " * 600])
    def same_ids(texts):
        ids = quick.encode(pa.array(texts, pa.string())).to_pylist()
        assert ids == [auto(text).input_ids for text in texts]

    same_ids()


def test_a_tokenizer_written_in_python(project):
    write(project / "byt5/tokenizer_config.json", '{"tokenizer_class": "ByT5Tokenizer"}')
    text_job(project, {"input": ["a", "bc"], "target": ["d", "e"]}, model="byt5").build()
    [batch] = batches(project)
    assert batch["input_ids"] == [[100, 1, 0], [101, 102, 1]]
    assert batch["labels"] == [[103, 1], [104, 1]]


def test_the_tokenizers_folder_changes_no_byte(project, tmp_path):
    other = Project(tmp_path / "other")
    for each in (project, other):
        text_job(each, {"input": ["1", "2"]}).build()
    assert project.checksums() == other.checksums()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"input": "txt"}, "no column 'txt'. Did you mean 'text'"),
        ({"input": "labels"}, "'labels' is int64. `cast` it"),
        ({"input": "text", "target": "text"}, "makes a column 'labels'. `rename`"),
        ({"min_length": 81}, "min_length: is above `max_length`"),
        ({"input": "text", "model": "raw"}, "no usable tokenizer"),
        ({"input": "text", "model": "config-only"}, "no usable tokenizer"),
    ],
)
def test_mistakes(project, step, message):
    write(project / "config-only/config.json", '{"model_type": "t5"}')
    with pytest.raises(BuildError, match=message):
        text_job(project, {"text": ["1", "2"], "labels": [0, 1]}, **step).build()


@pytest.mark.parametrize("setting", [{"dedup": "content"}, {"split": {"validation": 0.1}}])
def test_batches_cannot_give_up_rows(project, setting):
    with pytest.raises(BuildError, match="packs them into batches"):
        text_job(project, {"input": ["1", "2"]}).configure(**setting).build()
