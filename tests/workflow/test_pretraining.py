"""The example `pretraining`: MinHash, decontamination and a budget, built step by step."""

import copy
import json
import random

import pytest
from xopen import xopen

from shardwright.config.files import read_config
from support import ROOT
from support.chats import write_chat_model, write_lines
from support.project import Project

NAMES = ("web", "code", "pretraining")
PASSAGE = "Which of these thirteen words, if any, doesn't belong in the training data of a model?"


def text(seed):
    chance = random.Random(seed)
    return " ".join(f"w{chance.randrange(999)}" for _ in range(chance.randint(60, 150)))


def write_texts(project, name, texts):
    path = project / f"raw/{name}.jsonl.zst"
    path.parent.mkdir(parents=True, exist_ok=True)
    with xopen(path, "w", threads=0) as file:
        file.writelines(json.dumps({"text": own}) + "\n" for own in texts)


@pytest.mark.slow
def test_the_example_grows_by_a_crawl_and_ends_as_a_clean_build(project):
    project.config = read_config(ROOT / "config/examples/pretraining.yaml")
    datasets = project.config["datasets"]
    for name in NAMES[:2]:
        datasets[name]["steps"][1]["tokenize"]["model"] = write_chat_model(project / "model")
    datasets["pretraining"]["source"]["budget"]["tokens"] = 100_000
    write_lines(project / "raw/benchmark/test.jsonl", [{"text": PASSAGE}])
    leak = f"{text(-1)} {PASSAGE.upper().replace(',', ' -')} {text(-2)}"
    write_texts(project, "web/0", [*map(text, range(3, 200)), leak])
    write_texts(project, "code/0", map(text, range(200, 230)))
    project.snakemake()

    write_texts(project, "web/1", [text(7) + " Share this page", *map(text, range(300, 330))])
    assert project.build("web").made["parts"] == 1
    project.build("pretraining")
    assert project.counts("web") == {"read": 229, "written": 227, "filtered": 1, "duplicate": 1}
    found = [(drop["reason"].split(":")[0], drop["match_key"]) for drop in project.dropped("web")]
    assert found == [
        ("contaminated", "test.jsonl/00000000"),
        ("near duplicate", "0.jsonl.zst/00000004"),
    ]
    mix = project.manifest("pretraining")["mix"]
    tokens = {name: share["tokens"] for name, share in mix.items()}
    assert tokens == pytest.approx({"web": 70_000, "code": 30_000}, rel=0.01)
    assert sum(len(row["input_ids"]) for row in project.rows("pretraining")) == sum(tokens.values())

    clean = Project(project.folder)
    clean.config = copy.deepcopy(project.config) | {"output_dir": "clean", "work_dir": "scratch"}
    clean.build("pretraining", threads=2)
    assert all(clean.checksums(name) == project.checksums(name) for name in NAMES)
