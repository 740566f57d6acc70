"""Parquet's and Arrow's rarer types keep their values."""

import io
import json
from datetime import UTC, datetime
from decimal import Decimal
from itertools import permutations
from uuid import UUID

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from shardwright.core.samples.nested import recast
from shardwright.core.samples.schemas import plain_type
from shardwright.util.errors import BuildError
from support.inputs import write_parquet

SOURCE = {"format": "parquet", "files": "raw/*.parquet"}
ID = "550e8400-e29b-41d4-a716-446655440000"


def build(project, *columns, output="webdataset", **dataset):
    for number, column in enumerate(columns):
        write_parquet(project / f"raw/{number}.parquet", {"x": column})
    project.configure(source=SOURCE, output={"format": output}, **dataset).build()


def stored(project):
    samples = sorted(project.samples(), key=lambda sample: sample["__key__"])
    return [json.loads(sample["json"])["x"] for sample in samples]


def tensors(arrays, order):
    """Store arrays as Arrow's tensors, which readers are to transpose by `order`."""
    kind = pa.fixed_shape_tensor(pa.int16(), arrays.shape[1:], permutation=order)
    lists = pa.FixedSizeListArray.from_arrays(arrays.ravel(), arrays[0].size)
    return pa.ExtensionArray.from_storage(kind, lists)


@pytest.mark.parametrize("order", [None, *permutations(range(3))], ids=str)
def test_arrows_tensors_keep_their_shape_and_order(project, order):
    arrays = np.arange(72, dtype="int16").reshape(3, 2, 3, 4)
    column = tensors(arrays, order)
    expected = [array.transpose(order or range(3)) for array in arrays]
    build(project, column)
    for sample, array in zip(project.samples(), expected, strict=True):
        np.testing.assert_array_equal(np.load(io.BytesIO(sample["x.npy"])), array, strict=True)
    inner = pa.ListArray.from_arrays([0, 1, 3], column)[1:]
    flat = [array.ravel().tolist() for array in expected[1:]]
    assert recast(inner, plain_type(inner.type)).to_pylist() == [flat]


def test_tensors_of_two_shapes_are_a_conflict(project):
    arrays = np.arange(6, dtype="int16")
    with pytest.raises(BuildError, match=r"int16\[2, 3\] in .* but int16\[3, 2\] in"):
        build(project, *(tensors(arrays.reshape(1, *shape), None) for shape in [(2, 3), (3, 2)]))


def test_duckdbs_uuids_are_text_and_can_be_keys(project):
    (project / "raw").mkdir()
    rows = f"select '{ID}'::uuid as id, [id, null] as x"
    duckdb.sql(rows).write_parquet(str(project / "raw/a.parquet"))
    project.configure(source=SOURCE | {"key_column": "id"}, output={"format": "lance"}).build()
    assert project.rows() == [{"__key__": ID, "id": ID, "x": [ID, None]}]


def test_uuids_may_join_a_json_column(project):
    ids = pa.ListArray.from_arrays([0, 1], pa.array([UUID(ID).bytes], pa.uuid()))
    build(project, ids, pa.array(["{}"], pa.json_()))
    assert stored(project) == [[ID], {}]


@pytest.mark.parametrize("view", [pa.list_view, pa.large_list_view])
def test_list_views_are_lists(project, view):
    cells = [[1], None, [2, 3]]
    build(project, pa.array(cells, view(pa.int8())), output="lance")
    assert [row["x"] for row in project.rows()] == cells


def test_decimals_take_in_integers(project):
    build(project, [Decimal("1.5")], [10**17])
    assert stored(project) == ["1.5", f"{10**17}.0"]


@pytest.mark.parametrize("integer", [35 * 10**17, -(10**18)])
def test_an_integer_that_is_too_long_for_the_decimals_is_refused(project, integer):
    with pytest.raises(BuildError, match=r"1\.parquet.*too many digits"):
        build(project, pa.array([Decimal("1.5")], pa.decimal128(38, 20)), [integer])


def test_a_decimal_is_cast_to_the_nearest_float(project):
    build(project, [Decimal("19.99")], steps=[{"cast": {"x": "float64"}}])
    assert stored(project) == [19.99]


def test_decimals_become_floats_only_with_all_their_digits(project):
    decimals = pa.array([Decimal("1234567.89"), Decimal("0.1"), None], pa.decimal128(38, 18))
    with pytest.raises(BuildError, match=r"0\.parquet.*float32.*rounded"):
        build(project, decimals, pa.array([0.5], pa.float32()))
    build(project, decimals, [0.5])
    assert stored(project) == [1234567.89, 0.1, None, 0.5]


@pytest.mark.parametrize("steps", [[], [{"cast": {"x": "string"}}]])
def test_a_time_is_the_same_instant_as_text(project, steps):
    times = [datetime(year, 1, 1, tzinfo=UTC) for year in (1880, 2020)]
    build(project, pa.array(times, pa.timestamp("ms", "Asia/Tokyo")), steps=steps)
    assert stored(project) == ["1880-01-01 00:00:00.000Z", "2020-01-01 09:00:00.000+0900"]
