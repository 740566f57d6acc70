"""The steps and outputs that `init` writes."""

import re

import pytest
import yaml

from shardwright.config.files import read_config
from shardwright.config.load import load_config
from support.inputs import sound, write_parquet
from support.layouts import init, lines


@pytest.mark.parametrize(
    ("row", "column"),
    [
        ({"messages": [{"role": "user", "content": "Hello"}]}, "messages"),
        ({"n": 1, "talk": [{"from": "human", "value": "Hello"}]}, "talk"),
        ({"instruction": "Greet.", "input": "", "output": "Hello"}, "instruction"),
    ],
)
def test_the_steps_for_chats_only_need_their_comment_marks_removed(project, row, column):
    init(project, {"a.jsonl": lines(row)})
    text = re.sub(
        r"# (?=steps:|  - |shuffle|dedup|split)", "", (project / "config.yaml").read_text()
    )
    (dataset,) = load_config(yaml.safe_load(text)).datasets.values()
    assert [step.name for step in dataset.steps] == ["tokenize", "pack"]
    assert f"chat: {column}}}" in text


def test_the_hubs_sound_gets_a_member_of_its_own(project):
    write_parquet(project / "raw/a.parquet", {"speech": [{"bytes": sound(0), "path": None}]})
    init(project, {})
    project.config = read_config(project / "config.yaml")
    project.build("project")
    assert project.samples("project")[0]["wav"] == sound(0)
