"""A tiny chat model's tokenizer, and chats to give it."""

import json
import random
from itertools import groupby

from shardwright.config.files import read_config
from support import ROOT
from support.inputs import write

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SPECIAL = ["<s>", "<|im_start|>", "<|im_end|>"]
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "add",
            "description": "Adds <one>.",
            "parameters": {
                "type": "object",
                "properties": {"x": {"type": "number", "description": "Any."}},
                "required": ["x"],
            },
        },
    }
]


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def calling(arguments):
    call = {
        "type": "function",
        "id": "abcdefghi",
        "function": {"name": "add", "arguments": arguments},
    }
    return assistant("", tool_calls=[call])


def write_chat_model(folder, template=CHATML, special=SPECIAL):
    """Its tokens are bytes, and it puts `<s>` before a text."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: n for n, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(list(special))
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A", special_tokens=[("<s>", 256)]
    )
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>"}
    write(folder / "tokenizer.json", tokenizer.to_str())
    write(folder / "tokenizer_config.json", json.dumps(config | {"eos_token": "<|im_end|>"}))
    if template:
        write(folder / "chat_template.jinja", template)
    return str(folder)


def write_lines(path, rows):
    return write(path, "".join(json.dumps(row) + "\n" for row in rows))


def trained(tokenizer, row):
    """The text of each run of labels."""
    runs = groupby(row["labels"], lambda label: label != -100)
    return [tokenizer.decode(list(run)) for counts, run in runs if counts]


def finetuning(project):
    """The example of that name, on 120 chats in two files, of which 20 are there twice."""
    chance = random.Random(0)
    chats = [[user(f"Question {n}"), assistant("yes " * chance.randint(1, 90))] for n in range(100)]
    for number, some in enumerate([chats[:60], chats[40:]]):
        write_lines(project / f"raw/chats/{number}.jsonl", ({"messages": chat} for chat in some))
    project.config = read_config(ROOT / "config/examples/finetuning.yaml")
    step = project.config["datasets"]["chats"]["steps"][0]["tokenize"]
    step["model"] = write_chat_model(project / "model")
    return project
