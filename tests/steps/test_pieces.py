"""One sample becomes many: the step `explode`, and a `python` step that returns a list."""

import json
import shutil
from collections import defaultdict

import pyarrow as pa
import pytest

from shardwright.core.samples.families import family_keys, member_keys
from shardwright.util.errors import BuildError
from support.inputs import image, write, write_parquet, write_zip

WORDS = "f = lambda s: [s | {'word': word} for word in s['words']]"


def configure(project, table, *steps, **dataset):
    write_parquet(project / "raw/a.parquet", table)
    write(project / "step.py", WORDS)
    return project.configure(
        source={"format": "parquet", "files": "raw/*.parquet", "key_column": "id"},
        steps=list(steps),
        output={"format": "webdataset", "members": {"json": "*"}},
        max_rejected=1,
        **dataset,
    )


def stored(project, split="train"):
    return {s["__key__"]: json.loads(s["json"]) for s in project.samples(split=split)}


def test_explode(project):
    table = {"id": list("abcd"), "x": [[1, 2], [], None, [1, 2, 3]], "y": [[1, 2, 3, 4]] * 4}
    tensors = {"tensors": {"y": {"dtype": "int8", "shape": [2, 2]}}}
    configure(project, table, {"explode": "x"}).build()
    assert [(key, row["x"]) for key, row in stored(project).items()][:3] == [
        ("a__piece0", 1),
        ("a__piece1", 2),
        ("d__piece0", 1),
    ]
    assert project.counts() == {"read": 7, "written": 5, "filtered": 2}
    shutil.rmtree(project.result())
    configure(project, table, tensors, {"explode": ["x", "y"]}).build()
    assert [(row["x"], row["y"]) for row in stored(project).values()] == [(1, [1, 2]), (2, [3, 4])]
    assert project.counts() == {"read": 5, "written": 2, "rejected": 3}
    with pytest.raises(BuildError, match="'id' is string, not a list"):
        configure(project, table, {"explode": "id"}).build()


def test_explode_takes_free_form_json(project):
    write(project / "a.jsonl", '{"m": [{"a": 1}, {"b": [2]}, {}]}\n{"m": [{"a": "x"}]}\n')
    project.configure(
        source={"format": "jsonl", "files": "a.jsonl"},
        steps=[{"explode": "m"}, {"filter": {"column": "m.b", "op": "is null"}}],
        output={"format": "webdataset", "members": {"json": "m"}},
    ).build()
    assert list(stored(project).values()) == [{"a": 1}, {}, {"a": "x"}]


def test_a_list_from_python_is_accounted_for(project):
    configure(project, {"id": list("abc")}, {"python": {"function": "step.py:f"}})
    answers = "{'a': [s, Drop('no'), s], 'b': [], 'c': s}[s['id']]"
    write(project / "step.py", f"from shardwright import Drop\nf = lambda s: {answers}")
    project.build()
    assert list(stored(project)) == ["a__piece0", "a__piece2", "c"]
    assert [drop["key"] for drop in project.dropped()] == ["a__piece1", "b"]
    assert project.counts() == {"read": 5, "written": 3, "filtered": 2}


def test_pieces_of_a_zip_keep_their_own_bytes(project):
    images = {f"{n}.jpg": image(n) for n in range(3)}
    write_zip(project / "a.zip", images)
    write(project / "step.py", "def f(s):\n    yield s\n    yield s")
    project.configure(
        source={"format": "zip", "files": "a.zip"},
        steps=[{"python": {"function": "step.py:f"}}],
        output={"format": "webdataset"},
    ).build()
    assert [s["jpg"] for s in project.samples()] == [data for data in images.values() for _ in "12"]


@pytest.mark.parametrize("step", [{"explode": "words"}, {"python": {"function": "step.py:f"}}])
def test_pieces_go_to_the_split_of_their_sample(project, step):
    table = {"id": range(40), "words": [list("xyz")] * 40}
    splits_of = []
    for steps in ([], [step]):
        configure(project, table, *steps, split={"test": 0.5}).build()
        splits_of.append(defaultdict(set))
        for split in ("train", "test"):
            for row in stored(project, split).values():
                splits_of[-1][row["id"]].add(split)
    assert project.counts() == {"read": 120, "written": 120}
    assert splits_of[0] == splits_of[1]


def test_a_family_outlasts_any_chain_of_pieces_and_copies():
    keys = pa.array(["a", "b__piece", "c__1", "__copy1/d"])
    members = member_keys(member_keys(keys, "piece", range(4)), "copy", [10] * 4)
    assert family_keys(members) == family_keys(keys) == keys
