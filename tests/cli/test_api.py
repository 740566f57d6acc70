"""Building and opening from Python."""

import asyncio

import pytest

import shardwright
from support.inputs import write

CONFIG = {
    "datasets": {
        "words": {
            "source": {"format": "jsonl", "files": "raw/*.jsonl"},
            "steps": [{"min_words": {"column": "text", "count": 2}}],
            "output": {"format": "webdataset"},
        },
        "again": {"source": {"dataset": "words"}, "output": {"format": "huggingface"}},
    }
}


@pytest.mark.slow
def test_a_dict_builds_inside_an_event_loop_as_in_a_notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "raw/a.jsonl", '{"text": "two words 🙂"}\n{"text": "one"}\n')

    async def cell():
        return shardwright.build(CONFIG, "again", cores=2)

    assert asyncio.run(cell())["again"].splits == {"train": 1}
    words = shardwright.open_result("results/words")
    assert (words.counts["read"], words.counts["filtered"]) == (2, 1)
    assert words.shards() == [tmp_path / "results/words/train/words-000000.tar"]
    assert words.dropped()["key"].to_pylist() == ["a.jsonl/00000001"]


def test_a_failure_raises_with_its_cause(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.config = CONFIG
    project.save()
    with pytest.raises(
        shardwright.BuildError, match=r"^words: source.files: 'raw/\*.jsonl' matches no"
    ):
        shardwright.build("config.yaml")
    with pytest.raises(shardwright.BuildError, match="Did you mean 'words'"):
        shardwright.build(CONFIG, "word")


@pytest.mark.parametrize("flags", [["--config", "output_dir=x"], ["--configfile=x"], ["-d", "x"]])
def test_flags_that_would_move_the_results_are_refused(flags):
    with pytest.raises(shardwright.BuildError, match="Put settings in `config`"):
        shardwright.build(CONFIG, flags=flags)
