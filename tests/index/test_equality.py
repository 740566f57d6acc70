"""Which values count as the same to `dedup`, `decontaminate`, `remove` and `split.group`."""

import json
import math
import unicodedata

import pytest

from shardwright.util.errors import BuildError
from support.chats import write_lines
from support.inputs import write, write_parquet
from support.planning import plan

PARQUET = {"format": "parquet"}
CHAT = [{"role": "user", "content": "Hi", "weight": 1}]
REORDERED = [{"weight": 1.0, "content": "Hi", "role": "user"}]
OTHER = [{"role": "user", "content": "Ho", "weight": 1}]
ODD = [{"role": "tool", "name": "add"}]
"""Beside the others, it makes the column free JSON."""


def jsonl(project, name, column, values, **settings):
    write_lines(project / f"{name}.jsonl", [{"n": n, column: one} for n, one in enumerate(values)])
    source = {"format": "jsonl", "files": f"{name}.jsonl"}
    return project.configure(name, source=source, output=PARQUET, **settings)


def left(project):
    return [row["n"] for row in project.rows()]


@pytest.mark.parametrize("more", [[], [ODD]], ids=["structs", "json"])
def test_the_order_of_fields_does_not_hide_a_duplicate(project, more):
    jsonl(
        project, "data", "chat", [CHAT, REORDERED, OTHER, *more], dedup={"column": "chat"}
    ).build()
    assert left(project) == [0, 2, *[3] * len(more)]


@pytest.mark.parametrize("ours", [[], [ODD]], ids=["structs", "json"])
@pytest.mark.parametrize("theirs", [[], [ODD * 2]], ids=["structs", "json"])
def test_a_chat_is_found_in_a_test_set_of_either_type(project, ours, theirs):
    jsonl(project, "exam", "chat", [REORDERED, *theirs]).build("exam")
    against = {"against": "exam", "column": "chat"}
    jsonl(project, "data", "chat", [CHAT, OTHER, *ours], decontaminate=against).build()
    assert left(project) == [1, *[2] * len(ours)]


@pytest.mark.parametrize(
    "exam", [[{"id": 1}], [{"id": "1"}], [{"id": 1.0}], [{"id": 1}, {"id": 9, "more": 0}]], ids=str
)
def test_a_nested_id_is_found_in_a_test_set_of_any_type(project, exam):
    jsonl(project, "exam", "meta", exam).build("exam")
    against = {"against": "exam", "column": "meta.id"}
    jsonl(project, "data", "meta", [{"id": n} for n in range(3)], decontaminate=against).build()
    assert left(project) == [0, 2]


def test_a_chat_is_not_compared_with_plain_text(project):
    jsonl(project, "exam", "chat", ["Hi"]).build("exam")
    jsonl(project, "data", "chat", [CHAT], decontaminate={"against": "exam", "column": "chat"})
    with pytest.raises(BuildError, match="no values would be equal"):
        project.build()


def test_nested_values_that_can_never_be_equal_are_refused(project):
    write_parquet(project / "a.parquet", {"meta": [{"id": b"1"}]})
    jsonl(project, "exam", "meta", [{"id": 1}]).build("exam")
    project.configure(
        source={"format": "parquet", "files": "a.parquet"},
        decontaminate={"against": "exam", "column": "meta.id"},
        output=PARQUET,
    )
    with pytest.raises(BuildError, match="no values would be equal"):
        project.build()


SPELLINGS = {
    "user": [unicodedata.normalize(form, f"José{n}") for form in ("NFC", "NFD") for n in range(30)],
    "user.id": [json.dumps({"id": kind(n)}) for kind in (int, float) for n in range(30)],
}


@pytest.mark.parametrize(
    ("column", "listed"),
    [("user", "Jose\u03017"), ("user", "Jos\u00e97"), ("user.id", "7"), ("user.id", "7.0")],
)
def test_two_spellings_of_an_id_are_one_user(tmp_path, column, listed):
    samples = [{"__key__": f"k{n}", "user": one} for n, one in enumerate(SPELLINGS[column])]
    made = plan(
        {"a": samples},
        split={"shares": {"test": 0.5}, "group": column},
        remove={"file": str(write(tmp_path / "out.txt", listed)), "column": column},
    )
    assert sorted(made.drops) == [7, 37]
    assert all(made.sides[n] == made.sides[n + 30] for n in range(30) if n != 7)
    assert set(made.sides.values()) == {"train", "test"}


@pytest.mark.parametrize(("blank", "known"), [("", "a"), (math.nan, 1.5), (None, "a")])
def test_a_missing_value_equals_nothing(blank, known):
    samples = [{"__key__": f"k{n}", "url": one} for n, one in enumerate([known] * 2 + [blank] * 40)]
    assert list(plan({"a": samples}, dedup={"column": "url"}).drops) == [1]
    grouped = plan({"a": samples}, split={"shares": {"test": 0.5}, "group": "url"}).sides
    by_key = plan({"a": samples}, split={"test": 0.5}).sides
    assert all(grouped[n] == by_key[n] for n in range(2, 42))


@pytest.mark.parametrize(
    ("users", "listed"), [([1, 2, None], "2"), ([1, 2, None], "2.0"), (["1", "2", ""], "2")]
)
@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_a_blank_cell_in_a_list_removes_nobody(tmp_path, users, listed, name):
    texts = {"out.csv": f"user,why\n{listed},asked\n,unknown\n", "out.jsonl": f'{listed}\n""\n'}
    file = write(tmp_path / name, texts[name])
    samples = [{"__key__": f"k{n}", "user": one} for n, one in enumerate(users)]
    made = plan({"a": samples}, remove={"file": str(file), "column": "user"})
    assert (list(made.drops), made.warnings) == ([1], [])
