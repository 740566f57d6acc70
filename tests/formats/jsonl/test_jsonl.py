"""The source `jsonl`."""

import gzip
import json
import re
from unittest import mock

import pyarrow as pa
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from shardwright.core import text_stream as stream
from shardwright.formats.jsonl import file as jsonl
from shardwright.util.errors import BadFile, BuildError
from support.inputs import write
from support.text import read_text


def lines(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def read_jsonl(*contents, **settings):
    return read_text(*contents, suffix="jsonl", **settings)


ROWS = [{"text": "café\u2028au lait", "n": 1}, {"text": "2024-05-01", "n": 2}]
CLEAN = lines(*ROWS)


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(CLEAN.encode()),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n \n\ufeff"),
        CLEAN[:-1],
    ],
)
def test_a_file_reads_as_the_clean_one(content):
    read = read_jsonl(content)
    assert (read.rows, read.rejected) == (ROWS, [])


def test_files_get_one_schema_in_any_order():
    early = lines({"n": 1, "meta": {"ok": None, "tags": []}, "never": None})
    late = lines({"N": 2.5, "meta": {"tags": [{"w": 1}, {"w": 0.5}], "ok": True}, "late": "x"})
    expected = [
        {"n": 1.0, "meta": {"tags": [], "ok": None}, "never": None, "late": None},
        {
            "n": 2.5,
            "meta": {"tags": [{"w": 1.0}, {"w": 0.5}], "ok": True},
            "never": None,
            "late": "x",
        },
    ]
    assert read_jsonl(early, late).rows == expected
    assert read_jsonl(late, "", early).rows == expected[::-1]


def test_a_field_may_appear_after_the_first_block():
    read = read_jsonl(lines({"a": "x" * 1000}) * 2500 + lines({"a": "y", "b": 1}))
    assert (read.rows[0]["b"], read.rows[-1]) == (None, {"a": "y", "b": 1})


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([2**53 + 1, 1], [2**53 + 1, 1]),
        ([2**53 + 1, 0.5], [str(2**53 + 1), "0.5"]),
        ([2**64, 1], [str(2**64), "1"]),
        ([[2**64], None], [f"[{2**64}]", None]),
        ([{}, {}], ["{}", "{}"]),
    ],
)
def test_values_that_no_type_holds_become_text(values, expected):
    assert read_jsonl(*(lines({"v": value}) for value in values)).column("v") == expected


def test_a_map_with_endless_names_is_json_text():
    rows = [{"counts": {f"w{n}": n}} for n in range(1200)]
    for files in ([lines(*rows)], [lines(*rows[:600]), lines(*rows[600:])]):
        assert read_jsonl(*files).column("counts")[-1] == '{"w1199":1199}'


def test_a_conflict_names_both_files_and_lines():
    files = lines({"m": None}, {"m": {"v": [1]}}), "\n\n" + lines({"m": "x", "k": 1})
    message = r"'m' is an object in line 2 of .*0.jsonl but text in line 3 of .*1.jsonl"
    with pytest.raises(BuildError, match=message + r'.*text_columns: \["m"\]'):
        read_jsonl(*files)
    assert read_jsonl(*files, text_columns="m").column("m") == [None, '{"v":[1]}', "x"]
    assert read_jsonl(*files, wanted={"k"}).column("k") == [None, None, 1]


def test_one_cure_ends_all_conflicts():
    rows = {"no": 1, "fine": 1, "a, b": [1]}, {"no": "x", "fine": 2, "a, b": True}
    with pytest.raises(BuildError, match="Other fields are mixed too") as error:
        read_jsonl(lines(*rows))
    read = read_jsonl(lines(*rows), **yaml.safe_load(re.search("`(.+)`", str(error.value))[1]))
    assert [*map(read.column, rows[0])] == [["1", "x"], [1, 2], ["[1]", "true"]]


CALLS = [
    [{"name": "weather", "arguments": {"city": "Tromsø", "days": 2}}],
    [{"name": "wait", "arguments": {"days": 0.5}}, {"name": "now", "arguments": {}}],
    [{"name": "echo", "arguments": {"days": ["two", None]}}],
]


@pytest.mark.parametrize("output", ["webdataset", "huggingface", "lance"])
def test_free_form_json_reaches_a_step_and_the_result_as_it_was_written(project, output):
    import datasets
    import lance

    write(project / "raw/a.jsonl", lines(*({"calls": calls} for calls in CALLS)))
    write(
        project / "step.py", "def see(sample):\n    return sample | {'saw': repr(sample['calls'])}"
    )
    project.configure(
        source={"format": "jsonl", "files": "raw/*"},
        steps=[{"python": {"function": "step.py:see"}}],
        output={"format": output},
    ).build()
    if output == "webdataset":
        rows = [json.loads(sample["json"]) for sample in project.samples()]
    elif output == "huggingface":
        rows = list(datasets.load_from_disk(project.result())["train"])
    else:
        rows = lance.dataset(project.result() / "train.lance").to_table().to_pylist()
        rows = [row | {"calls": json.loads(row["calls"])} for row in rows]
    assert [(repr(row["calls"]), row["saw"]) for row in rows] == [(repr(c),) * 2 for c in CALLS]
    assert project.manifest()["columns"]["calls"] == "json"


def test_the_key_stays_as_it_was_written():
    read = read_jsonl('{"id": 7}\n{"id": "007"}\n{"id": 1.10}\n', key_column="id")
    assert read.column("id") == ["7", "007", "1.10"]


def test_a_broken_line_is_rejected_with_its_number():
    text = '{"a": "é"}\n{"a": \n\n[1]\n{"a": "\\ud800"}\n'.encode() + b'{"a": "\xe9"}\n{"a": "z"}'
    read = read_jsonl(text)
    assert read.column("a") == ["é", "z"]
    starts = ["broken JSON: line 2,", "not a JSON object: line 4", "broken JSON: line 5,"]
    for reason, start in zip(read.rejected, [*starts, "not UTF-8: line 6"], strict=True):
        assert reason.startswith(start)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(ROWS), "jq"),
        (json.dumps(ROWS[0], indent=2), "jq"),
        ("a,b\n1,2\n", "no line can be read as a JSON object"),
    ],
)
def test_another_kind_of_file_is_refused(content, message):
    with pytest.raises(BadFile, match=message):
        read_jsonl(content)


RECORD = st.fixed_dictionaries(
    {
        "text": st.none() | st.text(),
        "n": st.none() | st.integers(-(2**63), 2**63 - 1),
        "deep": st.lists(st.fixed_dictionaries({"x": st.lists(st.floats(allow_nan=False))})),
    }
)


@given(st.lists(RECORD, max_size=5))
def test_records_come_back(rows):
    assert read_jsonl(lines(*rows)).rows == rows


SPELLINGS = [
    "1", "-0", "-0.0", "2.50", "1e400", "NaN", "Inf", "null", "true", '"7"', '"2024-05-01"', "[1]",
    '"\\udc00"', '"é\\n"', "0.30000000000000004", str(2**53 + 1), str(2**64), "1} {", '1, "b": 2',
    '1, "a": 2', "1}\n\n{", "01", '"\t"', '": null"', '"x\\": null"',
]  # fmt: skip


def lists_of(value):
    items = st.lists(value | st.just("null"), max_size=3)
    return items.map(lambda own: f"[{', '.join(own)}]") | st.just("null")


def objects_of(value):
    forms = ['{"x": @}'] * 4 + ["null", "{}", '{"x": @, "y": 1}', '{"y": 1, "x": @}']
    return st.builds(str.replace, st.sampled_from(forms), st.just("@"), value | st.just("null"))


@pytest.mark.parametrize("nesting", ["", "[", "[[", "{", "{{", "[{", "{["])
@given(st.lists(st.sampled_from(SPELLINGS), min_size=1, max_size=3), st.integers(1, 90), st.data())
def test_arrow_is_used_only_where_it_gives_the_careful_result(nesting, spellings, block, data):
    value = st.sampled_from(spellings)
    for bracket in reversed(nesting):
        value = lists_of(value) if bracket == "[" else objects_of(value)
    values = data.draw(st.lists(value, max_size=8))
    text = "".join(f'{{"a": {value}}}\n' for value in values)

    def outcome(threads):
        try:
            return repr(read_jsonl(text, threads=threads))
        except BuildError as error:
            return re.sub(r"/\S+", "", str(error))

    with mock.patch.object(jsonl, "_quick_table", return_value=None):
        careful = outcome(1)
    with (
        mock.patch.object(jsonl, "GUIDING_LINES", 1),
        mock.patch.object(stream, "BLOCK_BYTES", block),
    ):
        assert outcome(2) == careful


def quick_table(text):
    return jsonl._quick_table(text.encode(), pa.schema([]))


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [{"ids": [1, None], "grid": [[-0.0, 2.0], []]}, {"ids": None, "grid": [None]}],
        [{"chat": [{"role": "user", "content": "Hi"}, None]}, {"chat": []}],
        [{"meta": {"url": "a", "lang": {"p": 0.5}}}, {"meta": None}],
        [{"meta": {f"k{number}": number for number in range(900)}}, {"meta": None}],
        [{"meta": {"url": "a", "n": None}}, {"meta": {"url": None, "n": 1}}, {"meta": None}],
    ],
)
def test_plain_lines_take_the_quick_way(rows):
    assert quick_table(lines(*rows)).to_pylist() == rows


@pytest.mark.parametrize("later", [str(2**53 + 1), "-0", "true", '"1"', "[1]", "{}"])
def test_a_list_that_arrow_would_change_is_left_to_the_careful_way(monkeypatch, later):
    monkeypatch.setattr(jsonl, "GUIDING_LINES", 1)
    assert quick_table(f'{{"a": [0.5]}}\n{{"a": [1.5, {later}]}}\n') is None


@pytest.mark.parametrize(
    "later", ["{}", '{"x": -0}', f'{{"x": {2**53 + 1}}}', '{"x": 1, "x": 2}', '{"x": 1, "y": 2}']
)
def test_an_object_that_arrow_would_change_is_left_to_the_careful_way(monkeypatch, later):
    monkeypatch.setattr(jsonl, "GUIDING_LINES", 1)
    assert quick_table(f'{{"a": [{{"x": 0.5}}]}}\n{{"a": [null, {later}]}}\n') is None


@pytest.mark.parametrize("text", [": null", 'y": null', None])
def test_no_text_hides_that_an_object_lacks_a_field(monkeypatch, text):
    monkeypatch.setattr(jsonl, "GUIDING_LINES", 1)
    rows = {"t": "", "a": {"x": "", "y": 1}}, {"t": text, "a": {"x": ""}}
    assert quick_table(lines(*rows)) is None


WIDE = {f"k{number}": number for number in range(900)}


@pytest.mark.parametrize(
    "rows",
    [
        [WIDE, *[{"k0": 1}] * 5000],
        [{"m": WIDE}, *[{"m": None}] * 5000],
        [{"m": [WIDE]}, {"m": [None] * 5000}],
    ],
)
def test_memory_follows_the_text_where_wide_objects_are_mostly_absent(monkeypatch, rows):
    monkeypatch.setattr(jsonl, "GUIDING_LINES", 1)
    assert quick_table(lines(*rows)) is None


def test_a_line_of_too_many_values_is_rejected_unparsed(monkeypatch):
    monkeypatch.setattr(jsonl, "MOST_VALUES", 100)
    read = read_jsonl(lines({"t": "," * 200}, {"t": [0] * 200}))
    assert (read.rows, read.rejected) == (
        [{"t": "," * 200}],
        ["too many values: line 2 has over 100"],
    )


def test_snakemake_builds_a_dataset_from_jsonl(project):
    import datasets

    write(project / "raw/a.jsonl.gz", gzip.compress(lines({"text": "a", "m": {"n": 1}}).encode()))
    write(project / "raw/b.jsonl", lines({"text": "b", "m": {"n": 0.5}}))
    source = {"format": "jsonl", "files": "raw/*"}
    project.configure(source=source, output={"format": "huggingface"}).snakemake()
    assert datasets.load_from_disk(project.result())["train"].to_list() == [
        {"text": "a", "m": {"n": 1.0}},
        {"text": "b", "m": {"n": 0.5}},
    ]
