"""`where`, the same text in `filter`, and nested fields wherever a column is named."""

import contextlib
import json
import math
import operator
import re

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwright.config.expression import references
from shardwright.config.load import load_config
from shardwright.core.condition import Condition
from shardwright.core.samples import columns
from shardwright.util.errors import BuildError
from shardwright.workflow.convert.preview import preview
from support.inputs import write, write_parquet
from support.planning import plan

ROWS = pa.record_batch(
    {
        "lang": ["en", "de", None],
        "Lang": ["x", "y", "z"],
        "score": pa.array([0.7, math.nan, 0.95], pa.float32()),
        "half": pa.array(np.float16([1, 2, 3])),
        "meta": [{"size": {"w": 3}}, {"size": None}, {"size": {"w": 9}}],
        "json": ['{"aes": 5.4, "b": 10, "ok": true, "id": 9007199254740993}', '{"aes": "6"}', "{"],
        "tags": [["a"], [], ["a", "bb"]],
        "größe é": [1, 2, 3],
        "label": [1, 0, 1],
        "small": pa.array([1, 200, 255], pa.uint8()),
        "more": [
            '{"nan": NaN, "w": 90, "h": 1000, "born": "1815-12-10", "died": "1852-11-27"}',
            '{"born": "1900-01-01", "died": "1800-01-01", "ok": "maybe"}',
            '{"born": "1900-01-01"}',
        ],
    }
)
ROWS = ROWS.cast(ROWS.schema.set(8, columns.label_field("label", ["cat", "dog"])))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("lang = 'en' OR (score > 0.9 AND length(Lang) = 1)", [0, 2]),
        ("NOT lang = 'en'", [1]),
        ("score >= 0.7", [0, 2]),
        ("score IS NULL -- NaN too", [1]),
        ("half BETWEEN 2 AND 3", [1, 2]),
        ("meta.size.w > 3", [2]),
        ("json.aes > 5", [0, 1]),
        ("json.aes = 5", []),
        ("json.aes < json.b", [0]),
        ("json.aes * 2 > half + 9", [0, 1]),
        ("coalesce(json.b, 0) < 1", [1, 2]),
        ("json.ok", [0]),
        ("NOT json.ok OR json.aes = '6'", [1]),
        ("json.id = 9007199254740992", []),
        ("len([tag FOR tag IN tags IF length(tag) > 1]) > 0", [2]),
        ("\"größe é\" > 1 AND 'é' = 'é' AND lang = 'de'", [1]),
        ("label IN ('dog') AND label = 1", [0, 2]),
        ("true", [0, 1, 2]),
        ("(half - 1) / (half - 1) > 5", []),
        ("small * small > 300", [1, 2]),
        ("more.nan > 0 OR more.nan > more.w", []),
        ("least(more.w, more.h) = 90", [0]),
        ("more.born < more.died", [0]),
        ("more.ok OR lang = 'de'", [1]),
    ],
)
def test_what_an_expression_keeps(text, rows):
    assert np.flatnonzero(Condition(text).holds(ROWS)).tolist() == rows


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("lang = 'en'; DROP TABLE x", "syntax error", ";"),
        ("true) FROM read_csv('a') WHERE (true", "more than one expression", "true)"),
        ("true) UNION SELECT (true", "more than one expression", "true)"),
        ("lang IN (SELECT * FROM read_text('a'))", "cannot hold a query", None),
        ("score > random()", "`random` can differ", "random"),
        ("year(current_date) > 1", "`current_date` can differ", "current"),
        ("now() > '2020-01-01'", "`now` can differ", "now"),
        ("row_number() OVER () < 3", "window function", "row_"),
        ("unnest(tags) = 'a'", "several rows", "unnest"),
        ("lang.upper() = 'EN'", r"write `upper\(lang\)`", "lang"),
        ("", "it is empty", None),
        ("score >", "ends too early", None),
        ("score > 1 AND lnag = 'en'", "Did you mean 'Lang'.*The columns are: lang, Lang", "lnag"),
        ('lang = "en"', "single quotes", '"en"'),
        ("score > 1 AND lenght(lang) > 1", 'Did you mean "length"', "lenght"),
        ("meta.size.w > 1 AND lang > 5", "Cannot compare", "lang > 5"),
        ("label = 'dgo'", "Did you mean 'dog'", "label"),
        ("score", "not true or false", "score"),
        ("score > avg(score)", "GROUP BY|aggregate", None),
        ("max(score) > 1", "not true or false", None),
    ],
)
def test_a_mistake_is_shown_at_its_place(text, message, place):
    with pytest.raises(BuildError, match=re.compile(message, re.S)) as error:
        Condition(text).holds(ROWS[:0])
    line, caret = error.value.args[1:3]
    assert line.strip() == text
    assert place is None or line[caret.index("^") :].startswith(place)


def test_no_macro_hides_the_clock_or_chance():
    query = "SELECT function_name, macro_definition FROM duckdb_functions() WHERE parameters != []"
    unstable = r"\b(now|today|random|uuid|current_\w+|get_current_\w+|sleep_ms)\b"
    hiding = [
        name for name, body in duckdb.sql(query).fetchall() if re.search(unstable, body or "")
    ]
    assert "ago" in hiding
    for name in hiding:
        with pytest.raises(BuildError):
            references(f"{name}(1)")


OPERATORS = {"<": operator.lt, ">=": operator.ge, "=": operator.eq, "!=": operator.ne}
comparisons = st.tuples(
    st.sampled_from(["a", "j.b"]), st.sampled_from([*OPERATORS]), st.integers(0, 3)
)
trees = st.recursive(
    comparisons, lambda tree: st.tuples(tree, st.sampled_from(["AND", "OR"]), tree)
)
numbers = st.sampled_from([None, 0, 1, 1.5, 3])


def spelt(tree):
    return "({} {} {})".format(*(spelt(part) if isinstance(part, tuple) else part for part in tree))


def holds(tree, row):
    left, op, right = tree
    if op in OPERATORS:
        return row[left] is not None and OPERATORS[op](row[left], right)
    return (all if op == "AND" else any)(holds(side, row) for side in (left, right))


@settings(max_examples=30)
@given(trees, st.lists(st.fixed_dictionaries({"a": numbers, "j.b": numbers}), min_size=1))
def test_where_equals_plain_python(tree, rows):
    samples = [
        {"__key__": str(n), "a": row["a"], "j": json.dumps({"b": row["j.b"]})}
        for n, row in enumerate(rows)
    ]
    made = plan({"one": samples[:2], "two": samples[2:]}, where=spelt(tree))
    assert sorted(made.sides) == [n for n, row in enumerate(rows) if holds(tree, row)]


@pytest.fixture
def texts(project):
    rows = [
        {"text": "word " * n, "meta": {"id": f"k{n}", "aes": n, "lang": ["en", "de"][n % 2]}}
        for n in range(1, 7)
    ]
    write(project / "a.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    source = {"format": "jsonl", "files": "a.jsonl", "key_column": "meta.id"}
    return project.configure(source=source, output={"format": "webdataset"})


def keys(project, split="train"):
    return [sample["__key__"] for sample in project.samples(split=split)]


def test_a_new_threshold_converts_nothing_and_the_step_takes_the_same_text(texts):
    texts.configure(where="meta.aes > 4 OR length(text) < 6").build()
    assert keys(texts) == ["k1", "k5", "k6"]
    assert texts.configure(where="meta.aes > 5 OR length(text) < 11").build().made["parts"] == 0
    assert keys(texts) == ["k1", "k2", "k6"]
    assert texts.counts() == {"read": 6, "written": 3, "filtered": 3}
    assert texts.dropped()[0]["reason"] == "fails `where`: meta.aes > 5 OR length(text) < 11"
    texts.configure(where=None, steps=[{"filter": "meta.aes > 5 OR length(text) < 11"}]).build()
    assert keys(texts) == ["k1", "k2", "k6"]


def test_a_preview_shows_what_passes(texts):
    with contextlib.chdir(texts.folder):
        shown = preview(load_config(texts.configure(where="meta.aes > 2").config), "data", 2)
    assert shown.rows["__key__"].to_pylist() == ["k3", "k4"]
    assert [drop["key"] for drop in shown.drops] == ["k1", "k2"]


def test_a_mistake_in_where_converts_nothing(texts):
    with pytest.raises(
        BuildError, match=r"datasets.data.where: `random`.*\n  0.5 > random\(\)\n +\^"
    ):
        texts.configure(where="0.5 > random()").build()
    with pytest.raises(BuildError, match="where: there is no column 'txt'"):
        texts.configure(where="txt = ''").build()
    assert not (texts / "work/data/parts").exists()


def test_steps_outputs_and_selections_take_nested_fields(texts):
    texts.config["datasets"]["data"]["source"]["split_by"] = {
        "column": "meta.lang",
        "values": {"train": "de", "test": "en"},
    }
    texts.configure(
        steps=[{"cast": {"meta.aes": "float32"}}, {"rename": {"meta.id": "id"}}],
        top={"column": "meta.aes", "count": 2},
        output={
            "format": "webdataset",
            "members": {"txt": "meta.lang", "json": ["id", "meta.aes"]},
        },
    ).build()
    assert (keys(texts), keys(texts, "test")) == (["k3", "k5"], ["k2", "k4", "k6"])
    sample = texts.samples()[0]
    assert (sample["txt"], json.loads(sample["json"])) == (b"de", {"id": "k3", "meta.aes": 3.0})


def test_fields_in_json_text_are_scores_and_name_files_and_a_misspelt_one_is_warned_of(project):
    write(project / "notes/a.txt", "note")
    cells = [json.dumps({"aes": aes, "file": "a"}) for aes in (5.5, "12", None, 7)]
    write_parquet(project / "a.parquet", {"json": cells})
    project.configure(
        source={
            "format": "parquet",
            "files": "a.parquet",
            "load": {"note": "notes/{json.file}.txt"},
        },
        top={"column": "json.aes", "count": 2},
        dedup={"column": "json.ulr"},
        output={"format": "parquet"},
    ).build()
    assert project.rows() == [{"json": cell, "note": "note"} for cell in cells[1::2]]
    assert project.manifest()["warnings"] == ["dedup.column: no sample has a value for 'json.ulr'."]


@pytest.mark.parametrize("sign", ["=", "!=", "<", ">="])
def test_json_numbers_compare_exactly_with_long_ids(sign):
    big = 1_234_567_890_123_456_789
    pairs = [
        (big + 1, big),
        (big, big),
        (-big - 1, -big),
        (2.5, 2),
        (2.5, 3),
        (1e-30, 0),
        (1e300, big),
    ]
    texts = [json.dumps({"parent": parent, "id": own}) for parent, own in pairs]
    batch = pa.record_batch({"json": texts, "id": [own for _, own in pairs]})
    test = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}[sign]
    for other in ("id", "json.id"):
        holds = Condition(f"json.parent {sign} {other}").holds(batch)
        assert holds.tolist() == [test(*pair) for pair in pairs]
