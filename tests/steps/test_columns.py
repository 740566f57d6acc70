"""The steps that reshape columns."""

import json
import pickle

import numpy as np
import pyarrow as pa
import pytest

from shardwright.util.errors import BuildError
from support.inputs import write_parquet


def build(project, columns, *steps, members=None):
    write_parquet(project / "a.parquet", columns)
    project.configure(
        source={"format": "parquet", "files": "*.parquet"},
        steps=list(steps),
        output={"format": "webdataset", "members": members or {"pickle": "*"}},
        max_rejected=1,
    ).build()
    return [pickle.loads(s["pickle"]) if "pickle" in s else s for s in project.samples()]


def reasons(project):
    return {row["position"]: f"{row['outcome']}: {row['reason']}" for row in project.dropped()}


def test_tensors_from_bytes(project):
    good = np.arange(6, dtype=np.float16)
    cells = [good.tobytes(), b"abc", None, (good + 1).tobytes()]
    rows = build(project, {"x": cells}, {"tensors": {"x": {"dtype": "float16", "shape": [2, 3]}}})
    for row, expected in zip(rows, [good, good + 1], strict=True):
        np.testing.assert_array_equal(row["x"], expected.reshape(2, 3), strict=True)
    assert reasons(project) == {
        1: "rejected: wrong length of 'x': 3 bytes, but float16[2, 3] takes 12",
        2: "rejected: null in column 'x'",
    }


def test_tensors_from_lists(project):
    columns = {
        "flat": [[1, 2, 3, 4], [1, 2, 3], [1, 2, None, 4], [1, 2, 3, 300], [1, 2, 3, 4]],
        "nested": [[[1.0, 2.0], [3.0, 4.0]]] * 4 + [[[1.0], [2.0, 3.0, 4.0]]],
    }
    spec = {
        "flat": {"dtype": "uint8", "shape": [2, 2]},
        "nested": {"dtype": "float32", "shape": [2, 2]},
    }
    (row,) = build(project, columns, {"tensors": spec})
    np.testing.assert_array_equal(row["flat"], np.uint8([[1, 2], [3, 4]]), strict=True)
    np.testing.assert_array_equal(row["nested"], np.float32([[1, 2], [3, 4]]), strict=True)
    assert [reason.split(": ")[1] for reason in reasons(project).values()] == [
        "wrong length of 'flat'",
        "null in column 'flat'",
        "'flat' does not fit uint8",
        "wrong length of 'nested'",
    ]


def test_min_words(project):
    texts = ["two words", "one", " padded ", "", None, "tab\tsplit", "ideographic\u3000space"]
    rows = build(project, {"t": texts}, {"min_words": {"column": "t", "count": 2}})
    assert [row["t"] for row in rows] == [texts[0], *texts[5:]]
    assert project.counts() == {"read": 7, "written": 3, "filtered": 3, "rejected": 1}


def test_select_and_rename(project):
    steps = [{"rename": {"a": "b", "b": "a"}}, {"select": ["c", "a"]}]
    (row,) = build(project, {"a": [1], "b": [2], "c": [3]}, *steps)
    assert list(row.items()) == [("c", 3), ("a", 2)]


@pytest.mark.parametrize(
    ("values", "kind", "kept"),
    [
        ([1, 2**32, -1, None], "uint32", [1, None]),
        ([0.5, 1e300], "float32", [0.5]),
        (["inf", "1e400"], "float32", [float("inf")]),
        ([0, 1_700_000_000_000], "timestamp[s]", ["1970-01-01 00:00:00"]),
        ([2.0, 2.5], "int64", [2]),
        (["12", "twelve"], "int16", [12]),
        ([0, 1, 2], "bool", [False, True]),
        ([b"ok", b"\xff"], "string", ["ok"]),
        (pa.array([10**6, 1], pa.timestamp("us", "UTC")), "timestamp[s]", ["1970-01-01 00:00:01"]),
    ],
)
def test_cast_rejects_what_does_not_fit(project, values, kind, kept):
    assert [row["x"] for row in build(project, {"x": values}, {"cast": {"x": kind}})] == kept
    assert len(reasons(project)) == len(values) - len(kept)
    assert all(f"'x' does not fit {kind}" in reason for reason in reasons(project).values())


def test_map_values(project):
    step = {"column": "x", "values": {1: "ddim", 2: "plms"}}
    columns = {"x": pa.array([2, None, 9, 1], pa.uint8())}
    assert [r["x"] for r in build(project, columns, {"map_values": step})] == ["plms", None, "ddim"]
    assert reasons(project) == {2: "rejected: no mapping for 'x': 9"}
    rows = build(project, columns, {"map_values": step | {"default": "others"}})
    assert [row["x"] for row in rows] == ["plms", None, "others", "ddim"]


def test_an_unused_column_is_not_read(project):
    write_parquet(project / "b.parquet", {"t": ["b"], "clash": [[1]]})
    columns = {"t": ["a"], "clash": ["text"]}
    rows = build(project, columns, {"rename": {"t": "u"}}, members={"json": ["u"]})
    assert sorted(json.loads(row["json"])["u"] for row in rows) == ["a", "b"]


@pytest.mark.parametrize(
    ("step", "members", "message"),
    [
        ({"min_words": {"column": "captoin", "count": 1}}, {"cls": "n"}, "Did you mean 'caption'"),
        ({"min_words": {"column": "n", "count": 1}}, None, r"steps\[0\].min_words: 'n' is int64"),
        ({"rename": {"n": "caption"}}, None, "two columns would be named 'caption'"),
        ({"tensors": {"n": {"dtype": "int8", "shape": [1]}}}, None, "not raw bytes or a list"),
        ({"map_values": {"column": "n", "values": {"a": 1}}}, None, "must be int64"),
        ({"map_values": {"column": "n", "values": {1: 1, 2: "b"}}}, None, "one type"),
        ({"select": "n"}, {"txt": "caption"}, "member 'txt': there is no column 'caption'"),
    ],
)
def test_settings_that_do_not_fit_the_columns_fail_before_converting(
    project, step, members, message
):
    with pytest.raises(BuildError, match=message) as error:
        build(project, {"caption": ["a"], "n": [1]}, step, members=members)
    assert "a.parquet" in str(error.value)
    assert not (project / "work/data/parts").exists()
