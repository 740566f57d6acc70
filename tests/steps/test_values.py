"""Any Arrow value passes through the steps unchanged, and can be shown."""

import subprocess

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.config.step import Tensor
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.values import tick_type
from shardwright.report.display import brief
from shardwright.steps.columns.settings import Tensors
from shardwright.steps.columns.tensors import TensorsStep
from shardwright.steps.python.inference import guess_field
from shardwright.steps.python.values import to_arrow, to_python
from support.inputs import image, write, write_parquet
from support.project import BIN

UNITS = ("s", "ms", "us", "ns")
ANY_TICKS = st.integers(-(2**63) + 1, 2**63 - 1) | st.integers(0, 10**6).map(lambda n: n * 10**9)
LEAVES = [
    (pa.null(), st.none()),
    (pa.bool_(), st.booleans()),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.float16(), st.floats(width=16, allow_nan=False).map(np.float16)),
    (pa.float32(), st.floats(width=32, allow_nan=False)),
    (pa.string(), st.text(max_size=3)),
    (pa.binary(), st.binary(max_size=3)),
    (pa.decimal128(38, 3), st.decimals(-(10**20), 10**20, places=3)),
    (pa.date32(), st.integers(-(2**31), 2**31 - 1)),
    (pa.time64("ns"), st.integers(0, 86_400 * 10**9 - 1)),
    *((pa.timestamp(unit, zone), ANY_TICKS) for unit in UNITS for zone in (None, "Europe/Paris")),
    *((pa.duration(unit), ANY_TICKS) for unit in UNITS),
]


@st.composite
def arrays(draw, rows, depth=2):
    form = draw(st.sampled_from(["leaf", "list", "fixed", "struct", "map"] if depth else ["leaf"]))
    nulls = pa.array(draw(st.lists(st.booleans(), min_size=rows, max_size=rows)), pa.bool_())
    if form == "leaf":
        kind, values = draw(st.sampled_from(LEAVES))
        cells = draw(st.lists(values | st.none(), min_size=rows, max_size=rows))
        is_time = pa.types.is_temporal(kind)
        return pa.array(cells, tick_type(kind)).view(kind) if is_time else pa.array(cells, kind)
    if form == "struct":
        children = [draw(arrays(rows, depth - 1)) for _ in "ab"]
        return pa.StructArray.from_arrays(children, names=["a", "b"], mask=nulls)
    if form == "fixed":
        return pa.FixedSizeListArray.from_arrays(draw(arrays(2 * rows, depth - 1)), 2, mask=nulls)
    ends = np.cumsum([0, *(0 if null else draw(st.integers(0, 2)) for null in nulls.to_pylist())])
    offsets, items = pa.array(ends, pa.int32()), draw(arrays(int(ends[-1]), depth - 1))
    if form == "list":
        return pa.ListArray.from_arrays(offsets, items, mask=nulls)
    keys = pa.array(["k"] * len(items), pa.string())
    return pa.MapArray.from_arrays(offsets, keys, items, mask=nulls)


@given(arrays(5))
def test_any_column_comes_back_from_python_as_it_was(column):
    field, column = pa.field("x", column.type), column[1:]
    values = to_python(field, column)
    assert guess_field("x", values, {"x": field}) == field
    assert to_arrow(field, values).equals(column)
    assert all(brief(value) or value in ("", b"") for value in values)


@pytest.mark.parametrize("shapes", [[(2, 3), (0, 3)], [(3, 1, 2), (3, 4, 2)], [(1, 2), (2, 1)]])
def test_arrays_that_vary_keep_their_dtype(shapes):
    values = [None, *(np.arange(np.prod(s), dtype="float16").reshape(s) for s in shapes)]
    field = guess_field("x", values, {})
    assert columns.describe(field).startswith("float16[")
    back = to_python(field, to_arrow(field, values))
    assert back[0] is None
    for one, other in zip(back[1:], values[1:], strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


@pytest.mark.parametrize(
    "cells",
    [
        [bytes([1, 2, 3, 4]), bytes(3), bytes([5, 6])],
        [[1, 2, 3, 4], [0, 0, 0], [5, 6]],
        [[[1, 2], [3, 4]], [[0, 0], [0]], [[5, 6]]],
    ],
)
def test_tensors_takes_an_axis_that_varies(cells):
    column = pa.array(cells)
    batch = columns.make_batch(pa.schema({"x": column.type}), [column], list("abc"), range(3))
    settings = Tensors(columns={"x": Tensor(dtype="uint8", shape=[-1, 2])})
    batch = TensorsStep(settings, context=None).apply(batch, Ledger())
    assert columns.describe(batch.schema.field("x")) == "uint8[-1, 2]"
    assert batch["x"].to_pylist() == [[[1, 2], [3, 4]], [[5, 6]]]


@pytest.mark.slow
def test_odd_values_and_names_through_the_real_commands(project):
    ticks = pa.array([1_704_141_296_123_456_789, None])
    table = {
        "nano": ticks.view(pa.timestamp("ns")),
        "far": pa.array([10**15, 0], pa.timestamp("ms")),
        "deep": pa.array(
            [[{"at": 1, "no": None}], None],
            pa.list_(pa.struct({"at": pa.duration("ns"), "no": pa.string()})),
        ),
        "png": [image(1, "PNG"), image(2, "PNG")],
        "text": ["\x1b]0;title\x07", "\x1b[31m"],
    }
    write_parquet(project / "raw/\x1b[2J.parquet", table)
    code = """
import numpy as np
from shardwright import Drop
def f(s):
    if not s["nano"]:
        return Drop(s["text"])
    return s | {"v": np.ones((3, 2), "float16"), "crops": [s["png"]] * 2}
"""
    write(project / "step.py", code)
    types = {"v": {"dtype": "float16", "shape": [-1, 2]}, "crops": ["image"]}
    for output in ("huggingface", "lance"):
        project.configure(
            output,
            source={"format": "parquet", "files": "raw/*.parquet"},
            steps=[{"python": {"function": "step.py:f", "types": types}}],
            output={"format": output},
        )
    said = project.snakemake().text
    command = [BIN / "shardwright", "preview", "lance"]
    shown = subprocess.run(command, cwd=project.folder, capture_output=True, text=True).stdout
    assert "\\x1b[2J" in said
    assert "\x1b" not in said + shown
    reports = [(project.result(n) / "report.html").read_text() for n in ("huggingface", "lance")]
    for text in (shown, *reports):
        assert "20:34:56.123456789" in text
        assert "33658-09-27" in text

    import datasets

    rows = datasets.load_from_disk(str(project.result("huggingface")))["train"]
    assert rows.data["nano"].cast(pa.int64()).to_pylist() == ticks[:1].to_pylist()
    assert columns.item_type(rows.data["v"].type) == pa.float16()
    assert [crop.format for crop in rows.select_columns("crops")[0]["crops"]] == ["PNG", "PNG"]
