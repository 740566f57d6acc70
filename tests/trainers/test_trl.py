"""TRL's `SFTTrainer`, and the chat templates of real models that TRL comes with."""

import re
from datetime import datetime

import pytest

from shardwright.storage.result.summary import summarise
from support import ROOT
from support.chats import (
    SPECIAL,
    TOOLS,
    assistant,
    calling,
    finetuning,
    trained,
    user,
    write_chat_model,
    write_lines,
)

TEMPLATES = ROOT / ".venv-trainers/trl/trl/chat_templates"
MODEL = """
    import torch, transformers
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=259, hidden_size=16, intermediate_size=16, num_hidden_layers=1,
        num_attention_heads=1, initializer_range=0.5,
    )
    transformers.LlamaForCausalLM(config).save_pretrained("model")
    model = "model"
"""
STEP = """
    trainer.args.max_steps = 1
    trainer.args.train_sampling_strategy = "sequential"
    before = {name: weight.clone() for name, weight in trainer.model.state_dict().items()}
    total = count = 0
    with torch.no_grad():
        for row in data.select(range(8)):
            ids, labels = (torch.tensor(row[name]) for name in ("input_ids", "labels"))
            for own, wanted in zip(ids.split(row["seq_lengths"]), labels.split(row["seq_lengths"])):
                logits = trainer.model(own[None].to(trainer.model.device)).logits[0, :-1].cpu()
                total += torch.nn.CrossEntropyLoss(reduction="sum")(logits, wanted[1:]).item()
                count += (wanted != -100).sum().item()
    loss = trainer.train().training_loss
    after = trainer.model.state_dict()
    found = {
        "loss": loss,
        "apart": total / count,
        "moved": any(not torch.equal(before[name], after[name]) for name in before),
    }
"""


def test_the_printed_line_trains_on_packed_chats_as_if_they_stood_apart(project, run):
    finetuning(project).build("chats")
    project.build("finetuning")
    summary = summarise(project.result("finetuning"), project.cache("finetuning"))
    line = summary.partition("train your `model` on it: ")[2]
    found = run("trl", MODEL, line, STEP)
    assert found["moved"] and found["loss"] == pytest.approx(found["apart"], rel=1e-3)


TALK = [
    user("Q1 é東"),
    assistant("A1", reasoning_content="R1"),
    user("Q2"),
    assistant("A2 🙂", reasoning_content="R2"),
]
RESULT = {"role": "tool", "name": "add", "tool_call_id": "abcdefghi", "content": "T1"}
USE = [user("Q1"), calling({"x": 1}), RESULT, assistant("A2")]
WITH_TOOLS = ["llama3_1", "llama3_2", "qwen2_5", "qwen3", "gptoss", "glm4moe", "mistral_nemo"]


@pytest.mark.parametrize("name", [*WITH_TOOLS, "gemma3", "phi3", "deepseekv3", "qwen3_training"])
def test_real_templates_give_the_ids_of_transformers(project, monkeypatch, name):
    from transformers import AutoTokenizer
    from transformers.utils import chat_template_utils

    class Clock(datetime):
        now = classmethod(lambda cls: cls(2024, 7, 26))

    monkeypatch.setattr(chat_template_utils, "datetime", Clock)
    source = (TEMPLATES / f"{name}.jinja").read_text()
    special = dict.fromkeys([*SPECIAL, *re.findall(r"<[|｜][^<>\s]*>|<\w+_of_turn>", source)])
    model = write_chat_model(project / "model", source, special)
    chats = [{"messages": TALK}, *[{"messages": USE, "tools": TOOLS}] * (name in WITH_TOOLS)]
    write_lines(project / "a.jsonl", chats)
    project.configure(
        source={"format": "jsonl", "files": "a.jsonl"},
        steps=[{"tokenize": {"model": model, "chat": "messages"}}],
        output={"format": "parquet"},
    ).build()
    auto = AutoTokenizer.from_pretrained(model)
    for chat, row in zip(chats, project.rows(), strict=True):
        theirs = auto.apply_chat_template(
            chat["messages"], tools=chat.get("tools"), return_assistant_tokens_mask=True
        )
        assert row["input_ids"] == theirs["input_ids"]
        first, second = trained(auto, row)
        assert ("add" if "tools" in chat else "A1") in first and "A2" in second
        assert first.rstrip().endswith(tuple(special))
        assert not re.search("Q1|Q2|T1", first + second)
        if name.endswith("_training"):
            assert [int(label != -100) for label in row["labels"]] == theirs["assistant_masks"]
