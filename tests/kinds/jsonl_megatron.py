import json

from kinds import Kind
from support import inputs
from support.language import write_tokenizer


def dataset(project, folder):
    model = write_tokenizer(project / "tokenizer", eos_token="[END]")
    return {
        "source": {"format": "jsonl", "files": f"{folder}/*.jsonl"},
        "steps": [{"tokenize": {"model": model, "documents": True}}],
        "output": {"format": "megatron", "samples_per_shard": 9},
    }


def write(project, folder, number, version):
    texts = [f"{number} {version}" + f" {row}" * row for row in range(3 + number % 4)]
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    return inputs.write(project / f"{folder}/{number}.jsonl", lines)


KIND = Kind(dataset, write, golden="79c41fef782a833b")
