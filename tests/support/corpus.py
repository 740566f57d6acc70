"""A small corpus, on its way to GPT-2 ids for Megatron."""

import json

from xopen import xopen

GPT2 = "openai-community/gpt2"
ODD = "Ann's  café\tПривет 東京 🙂 <|endoftext|>\n\n"
TEXTS = [f"Page {number}. {ODD}" + f"word{number % 7} " * (50 + number) for number in range(60)]


def pretraining(project):
    """Two files hold `TEXTS`, ten of them twice, and each a text that is too short."""
    (project / "raw/web").mkdir(parents=True)
    for number, texts in enumerate([TEXTS[:40], TEXTS[30:]]):
        with xopen(project / f"raw/web/{number}.jsonl.zst", "w", threads=0) as file:
            file.writelines(json.dumps({"text": t, "url": "u"}) + "\n" for t in [*texts, "Hi."])
    return project.configure(
        source={"format": "jsonl", "files": "raw/web/*.jsonl.zst"},
        steps=[
            {"min_words": {"column": "text", "count": 50}},
            {"tokenize": {"model": GPT2, "documents": True}},
        ],
        dedup={"column": "text"},
        split={"validation": 0.2},
        output={"format": "megatron"},
    )


def gpt2_ids():
    """Of each of `TEXTS`, by the tokenizer itself."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(GPT2)
    return [[*tokenizer.encode(text).ids, 50256] for text in TEXTS]


def stored_ids(project):
    return [row["input_ids"] for s in ("train", "validation") for row in project.rows(split=s)]
