"""Rows of typed files that belie their columns are rejected, whatever reads or stores them."""

import json
import pickle

import lance
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.core.samples.arrays import misshapen, to_numpy
from shardwright.util.errors import BuildError
from support.inputs import write_parquet

TEXTS = ['{"a":1}', '{"a": cut', None, '"half an emoji \\ud83d"', "1,2", "[2]"]
GOOD, BAD = [0, 2, 5], [1, 3, 4]


def json_cells(listed):
    cells = pa.array(TEXTS, pa.json_())
    return pa.ListArray.from_arrays(range(len(TEXTS) + 1), cells) if listed else cells


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("output", ["webdataset", "huggingface"])
@pytest.mark.parametrize(
    "source", [{"format": "parquet"}, {"format": "datasets", "builder": "parquet"}], ids=str
)
def test_broken_json_is_rejected(project, source, output, listed):
    write_parquet(project / "raw/a.parquet", {"n": range(6), "m": json_cells(listed)})
    project.configure(source=source | {"files": "raw/*"}, output={"format": output}, max_rejected=1)
    project.build()
    assert project.counts() == {"read": 6, "written": 3, "rejected": 3}
    assert [row["position"] for row in project.dropped()] == BAD
    assert all(row["reason"].startswith("broken JSON in column 'm'") for row in project.dropped())
    if output == "webdataset":
        values = [json.loads(sample["json"])["m"] for sample in project.samples()]
        assert values == [[value] if listed else value for value in ({"a": 1}, None, [2])]


@pytest.mark.parametrize("listed", [False, True])
def test_broken_json_in_a_table_is_a_bad_row(project, listed):
    write_parquet(project / "raw/a.parquet", {"n": GOOD})
    write_parquet(project / "table.parquet", {"n": range(6), "m": json_cells(listed)})
    table = {"files": "table.parquet", "key": "n", "match": "n"}
    source = {"format": "parquet", "files": "raw/*", "table": table}
    project.configure(source=source, output={"format": "webdataset"})
    with pytest.raises(BuildError, match=r"table\.parquet: broken JSON.*row 2.*on_bad_row: skip"):
        project.build()
    project.configure(source=source | {"table": table | {"on_bad_row": "skip"}}).build()
    assert [json.loads(sample["json"])["n"] for sample in project.samples()] == GOOD
    assert any("3 bad rows were skipped" in line for line in project.manifest()["warnings"])


def test_broken_json_in_string_views(project):
    cells = pa.array(TEXTS, pa.string_view())
    table = {"n": range(6), "m": pa.ExtensionArray.from_storage(pa.json_(cells.type), cells)}
    write_parquet(project / "raw/a.parquet", table)
    write_parquet(project / "table.parquet", {"n": table["n"], "more": table["m"]})
    side = {"files": "table.parquet", "key": "n", "on_bad_row": "skip"}
    source = {"format": "parquet", "files": "raw/*", "table": side}
    project.configure(source=source, output={"format": "lance"}, max_rejected=1).build()
    assert [(row["m"], row["more"]) for row in project.rows()] == [(TEXTS[n],) * 2 for n in GOOD]


def test_rows_added_to_a_lance_result_must_be_tensors_too(project):
    cells = [[[1, 2], [3, 4]], [[1], [2, 3, 4]], [[1, None]], [None], [[5], [6]]]
    kind = pa.list_(pa.list_(pa.int8()))
    schema = pa.schema([pa.field("x", kind, metadata={"shape": "[-1, -1]"})])
    lance.write_dataset(pa.table({"x": cells}, schema), project / "raw/a.lance")
    output = {"format": "webdataset", "members": {"pickle": "x"}}
    project.configure(source={"format": "lance", "files": "raw"}, output=output, max_rejected=1)
    project.build()
    stored = [pickle.loads(sample["pickle"]) for sample in project.samples()]
    assert [array.tolist() for array in stored] == [cells[0], cells[4]]
    assert project.counts() == {"read": 5, "written": 2, "rejected": 3}


def nested(depth):
    inner = nested(depth - 1) if depth > 1 else st.integers(0, 9)
    return st.lists(st.one_of(inner, inner, inner, st.none()), max_size=2)


@given(st.lists(nested(3) | st.none(), max_size=6), st.sampled_from([-1, 2]))
def test_lists_are_an_array_if_numpy_takes_them_for_one(cells, size):
    column = pa.array([None, *cells], pa.list_(pa.list_(pa.list_(pa.int64()))))[1:]
    reasons = misshapen("x", column, [-1, size, -1])
    for row, cell in enumerate(cells):
        try:
            array = np.array([] if cell is None else cell, np.int64)
        except (TypeError, ValueError):
            assert row in reasons
            continue
        assert (row in reasons) == (array.ndim > 1 and size not in (-1, array.shape[1]))
        if row not in reasons and cell is not None:
            assert to_numpy(column[row : row + 1], [-1, size, -1])[0].tolist() == cell
