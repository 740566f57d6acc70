"""The step `filter`."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.steps.filter.settings import Filter
from shardwright.steps.filter.step import FilterStep
from shardwright.util.errors import BuildError
from support.inputs import write_parquet

TABLE = {
    "width": pa.array([100, 256, 300, None], pa.int16()),
    "height": pa.array([200, 256, 2**64 - 1, 1], pa.uint64()),
    "score": pa.array([0.7, 0.0005, float("nan"), None], pa.float32()),
    "half": pa.array(np.float16([0.1, 1, 2, 3])),
    "price": [Decimal("1.10"), Decimal("2.50"), None, None],
    "text": ["a cat", "007", "Dog. ", None],
    "safe": [True, False, None, True],
    "day": [date(2024, 5, 30), date(2024, 5, 31), None, None],
    "at": [datetime(2024, 5, 30, 23, tzinfo=UTC), datetime(2024, 5, 31, tzinfo=UTC), None, None],
    "empty": pa.nulls(4),
}


def build(project, comparisons):
    write_parquet(project / "raw/a.parquet", TABLE | {"row": range(4)})
    project.configure(
        source={"format": "parquet", "files": "raw/*.parquet"},
        steps=[{"filter": comparisons}],
        output={"format": "webdataset", "members": {"json": "row"}},
    ).build()
    return [json.loads(sample["json"]) for sample in project.samples()]


def passing(**comparison):
    table = pa.record_batch(TABLE | {"label": [1, 0, 1, 0]})
    schema = table.schema.set(len(TABLE), columns.label_field("label", ["cat", "dog"]))
    batch = columns.make_batch(schema, table.columns, list("abcd"), range(4))
    step = FilterStep(Filter(columns=comparison), Context())
    step.output_schema(batch.schema, iter(()))
    return step.apply(batch, Ledger())[columns.POSITION].to_pylist()


@pytest.mark.parametrize(
    ("column", "op", "value", "rows"),
    [
        ("width", ">=", 256, [1, 2]),
        ("width", "!=", 256, [0, 2]),
        ("width", "<", 256.5, [0, 1]),
        ("width", "<", 100_000, [0, 1, 2]),
        ("width", "in", [100, 300], [0, 2]),
        ("width", "not in", [100], [1, 2]),
        ("width", "is null", None, [3]),
        ("height", "==", 2**64 - 1, [2]),
        ("height", ">", -1, [0, 1, 2, 3]),
        ("score", ">=", 0.7, [0]),
        ("score", "<=", "1e-3", [1]),
        ("half", "==", 0.1, [0]),
        ("price", ">", 1.1, [1]),
        ("price", ">", 1.105, [1]),
        ("text", "==", "007", [1]),
        ("text", "contains", ".", [2]),
        ("text", "not matches", "(?i)^dog", [0, 1]),
        ("text", "is not null", None, [0, 1, 2]),
        ("safe", "==", False, [1]),
        ("day", "<", "2024-05-31", [0]),
        ("at", ">=", "2024-05-31", [1]),
        ("at", ">=", "2024-05-31T01:00:00+02:00", [0, 1]),
        ("label", "==", "dog", [0, 2]),
        ("label", "in", ["cat"], [1, 3]),
        ("empty", "!=", 1, []),
        ("__key__", "!=", "b", [0, 2, 3]),
    ],
)
def test_comparisons(column, op, value, rows):
    assert passing(column=column, op=op, value=value) == rows


def test_two_columns():
    assert passing(column="width", op="<", other_column="height") == [0, 2]


def test_one_comparison_or_a_list_with_a_reason_for_each(project):
    wide = {"column": "width", "op": ">=", "value": 256}
    assert build(project, wide) == [1, 2]
    assert build(project, [wide, {"column": "text", "op": "!=", "value": "007"}]) == [2]
    assert project.counts() == {"read": 4, "written": 1, "filtered": 3}
    assert {reason["kind"]: reason["count"] for reason in project.manifest()["reasons"]} == {
        "fails the filter width >= 256": 2,
        "fails the filter text != '007'": 1,
    }


@pytest.mark.parametrize(
    ("column", "op", "value", "message"),
    [
        ("widht", ">", 1, "Did you mean 'width'"),
        ("width", "=>", 1, r"steps\[0\].filter.op: '=>' is not allowed"),
        ("width", ">", None, "filter.value: is required"),
        ("width", "in", 1, "takes a list"),
        ("width", ">", "wide", "int16, which cannot be compared with 'wide'"),
        ("width", "contains", "1", "needs text"),
        ("text", ">", 5, "`cast` the column"),
        ("text", "==", False, "Put the value in quotes"),
        ("text", "matches", "(", "cannot be searched for"),
    ],
)
def test_mistakes_are_found_before_any_conversion(project, column, op, value, message):
    with pytest.raises(BuildError, match=message):
        build(project, {"column": column, "op": op, "value": value})
    assert not list(project.folder.glob("work/*/parts/*"))


def kept(batch, **comparison):
    """The rows that pass, and the reasons of those that are rejected."""
    batch = columns.make_batch(batch.schema, batch.columns, ["k"] * len(batch), range(len(batch)))
    step, ledger = FilterStep(Filter(columns=comparison), Context()), Ledger()
    step.output_schema(batch.schema, iter(()))
    rows = step.apply(batch, ledger)[columns.POSITION].to_pylist()
    return rows, [d["reason"] for d in ledger.drops().to_pylist() if d["outcome"] == "rejected"]


NESTED = pa.record_batch(
    {
        "meta": [{"at": {"x.y": 1}, "lang": "en"}, {"at": None, "lang": "de"}, None],
        "tags": pa.array([[("a", 1)], [("a", 2)], []], pa.map_(pa.string(), pa.int8())),
        "meta.size": [1, 2, 3],
        "json": ['{"w": 2, "h": 1.5, "id": 7}', '{"w": 1.5, "h": 2, "id": "8"}', "{}"],
    }
)


@pytest.mark.parametrize(
    ("column", "op", "operand", "rows"),
    [
        ("meta.lang", "==", {"value": "de"}, [1]),
        ("meta.at.x.y", "is not null", {}, [0]),
        ("meta.size", ">", {"value": 2}, [2]),
        ("tags.a", "!=", {"value": 1}, [1]),
        ("json.w", ">=", {"value": 2}, [0]),
        ("json.w", "<", {"value": "19e-1"}, [1]),
        ("json.w", "in", {"value": [1.5, 3]}, [1]),
        ("json.w", "<", {"other_column": "json.h"}, [1]),
        ("json.w", "is null", {}, [2]),
    ],
)
def test_nested_fields(column, op, operand, rows):
    assert kept(NESTED, column=column, op=op, **operand) == (rows, [])


def test_a_nested_field_that_cannot_be_compared():
    reasons = ["'json.id' cannot be compared: it is text"]
    assert kept(NESTED, column="json.id", op="==", value=7) == ([0], reasons)
    with pytest.raises(BuildError, match=r"no field 'lnag'\. Did you mean 'lang'"):
        kept(NESTED, column="meta.lnag", op="is null")


def test_values_from_each_kind_of_file(tmp_path):
    uid = f"{1:016x}{2**63:016x}"
    batch = pa.record_batch({"id": [7, 8, None], "uid": ["007", uid, None], "json": NESTED["json"]})
    (tmp_path / "ids.txt").write_bytes(b"\xef\xbb\xbf8 \r\n\r\n9")
    np.save(tmp_path / "ids.npy", np.array([8, 9], ">u2"))
    np.save(tmp_path / "text.npy", np.array([uid, "7"]))
    np.save(tmp_path / "halves.npy", np.array([(1, 2**63)], "u8,u8"))
    write_parquet(tmp_path / "ids.parquet", {"uid": [uid, None], "id": [8, 8]})
    for column, names in {
        "id": ["ids.txt", "ids.npy", "ids.parquet"],
        "json.id": ["ids.txt", "ids.npy", "ids.parquet"],
        "uid": ["text.npy", "halves.npy", "ids.parquet"],
    }.items():
        for path in (str(tmp_path / name) for name in names):
            assert kept(batch, column=column, op="in", values_file=path) == ([1], [])
            assert kept(batch, column=column, op="not in", values_file=path) == ([0], [])
    np.save(tmp_path / "pickled.npy", np.array([8, None]))
    (tmp_path / "header.txt").write_text("id\n8\n")
    for name, message in {"pickled.npy": "Python objects", "header.txt": "a header"}.items():
        with pytest.raises(BuildError, match=message):
            kept(batch, column="id", op="in", values_file=str(tmp_path / name))


def test_the_advice_on_a_file_works_and_the_file_is_tracked(project):
    with pytest.raises(BuildError, match=r"write `values_file: subset\.txt`"):
        build(project, {"column": "width", "op": "in", "value": "subset.txt"})
    for text, rows in {"100\n300": [0, 2], "256": [1]}.items():
        (project / "subset.txt").write_text(text)
        assert build(project, {"column": "width", "op": "in", "values_file": "subset.txt"}) == rows
