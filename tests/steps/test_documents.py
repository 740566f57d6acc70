"""The ids of `tokenize` with `documents` are the model's own."""

import json

import pytest

from shardwright.util.errors import BuildError
from support.chats import SPECIAL, write_chat_model, write_lines
from support.inputs import write

pytestmark = pytest.mark.xdist_group("chats")

TEXT = "a <think>  b<pad> <extra><|im_start|>"
THINK = {"content": "<think>", "special": False, "rstrip": True, "normalized": False}


def documents(project, name, model, **step):
    write_lines(project / "a.jsonl", [{"text": TEXT}])
    steps = [{"tokenize": {"model": model, "documents": True, **step}}]
    source = {"format": "jsonl", "files": "a.jsonl"}
    project.configure(name, source=source, steps=steps, output={"format": "parquet"}).build(name)
    return project.rows(name)[0]["input_ids"]


@pytest.mark.parametrize(
    ("file", "added"),
    [
        ("tokenizer_config.json", {"added_tokens_decoder": {"259": THINK}, "pad_token": "<pad>"}),
        ("tokenizer_config.json", {"additional_special_tokens": ["<extra>"]}),
        ("tokenizer_config.json", {"split_special_tokens": True}),
        ("special_tokens_map.json", {"pad_token": {"content": "<pad>"}}),
        ("added_tokens.json", {"<think>": 259}),
    ],
)
def test_ids_are_those_of_transformers(project, file, added):
    from transformers import AutoTokenizer

    model, path = write_chat_model(project / "model"), project / "model" / file
    plain = AutoTokenizer.from_pretrained(model)(TEXT)["input_ids"]
    write(path, json.dumps((json.loads(path.read_text()) if path.exists() else {}) | added))
    auto = AutoTokenizer.from_pretrained(model)
    ids = auto(TEXT)["input_ids"]
    assert ids != plain and ids[0] == auto.bos_token_id
    assert documents(project, "data", model) == [*ids, auto.eos_token_id]
    assert documents(project, "data", model, start_token=False) == [*ids[1:], auto.eos_token_id]


def test_a_mix_needs_one_vocabulary_under_whatever_name(project):
    for name, special in {"one": SPECIAL, "copy": SPECIAL, "other": [*SPECIAL[::2], "<x>"]}.items():
        documents(project, name, write_chat_model(project / f"{name}-model", special=special))
    project.configure(source={"mix": {"one": 1, "copy": 1}}, output={"format": "megatron"}).build()
    assert project.counts()["written"] == 2
    with pytest.raises(
        BuildError, match=r"'one-model' in the dataset 'one' but of another, 'other-"
    ):
        project.configure(source={"mix": {"one": 1, "other": 1}}).build()
