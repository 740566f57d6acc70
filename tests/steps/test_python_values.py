"""The values that a `python` step is given and returns: each is kept as it is, or refused."""

import io
import pickle
import re
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from shardwright.steps.python.values import Misfit, to_arrow, to_python
from shardwright.util.errors import BuildError
from support.inputs import image, write_parquet, write_zip
from support.python_step import configure, stored


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (pa.int64(), 1.0),
        (pa.int64(), True),
        (pa.int8(), 300),
        (pa.float64(), True),
        (pa.float64(), 2**53 + 1),
        (pa.float32(), 1e300),
        (pa.string(), b"a"),
        (pa.string(), "\ud800"),
        (pa.binary(), "a"),
        (pa.list_(pa.string()), "abc"),
        (pa.list_(pa.int64()), np.array([0.5])),
        (pa.struct({"a": pa.int64()}), {"a": 1, "b": 2}),
        (pa.timestamp("s"), datetime(2024, 1, 1, microsecond=1)),
        (pa.timestamp("s"), datetime(2024, 1, 1, tzinfo=UTC)),
        (pa.date32(), datetime(2024, 1, 1, 12)),
    ],
)
def test_nothing_is_coerced(kind, value):
    with pytest.raises(Misfit):
        to_arrow(pa.field("x", kind), [None, value])


@pytest.mark.parametrize(
    "column",
    [
        pa.array([2**64 - 1, None], pa.uint64()),
        pa.array(np.float16([0.1, np.inf])),
        pa.array([[np.float16(0.5)], None], pa.list_(pa.float16())),
        pa.array([Decimal("1.10"), None]),
        pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Europe/Paris")),
        pa.array([{"a": [1, None], "b": b"x"}, None]),
        pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())),
        pa.array([[1, 2], None], pa.list_(pa.int8(), 2)),
        pa.nulls(2),
    ],
    ids=lambda column: str(column.type),
)
def test_untouched_values_come_back_as_they_were(column):
    field = pa.field("x", column.type)
    assert to_arrow(field, to_python(field, column)).equals(column)


def test_a_column_that_is_left_alone_keeps_what_python_cannot_hold(project):
    write_parquet(project / "raw/a.parquet", {"at": pa.array([1_001], pa.time64("ns"))})
    configure(project, "return sample").build()
    assert stored(project) == [{"at": "00:00:00.000001001"}]


def test_json_is_edited_in_place_or_else_keeps_its_text(project):
    exact = '{"a": 0.12345678901234567890123, "b": 1e400}'
    texts = [exact, '{"a": 1}', None, '{"a": 1}', exact]
    write_parquet(project / "raw/a.parquet", {"n": range(5), "m": pa.array(texts, pa.json_())})
    body = """
        if sample["n"] == 1:
            sample["m"]["a"] = True
        return Drop("three") if sample["n"] == 3 else sample
    """
    configure(project, body).configure(output={"format": "parquet"}).build()
    table = pq.read_table(project.result() / "train")
    assert table["m"].to_pylist() == [exact, '{"a":true}', None, exact]


def test_tensors_are_arrays(project):
    write_parquet(project / "raw/a.parquet", {"v": [[1, 2, 3, 4]]})
    tensors = {"tensors": {"v": {"dtype": "float16", "shape": [2, 2]}}}
    body = "sample['v'] *= 2; return sample | {'sums': sample['v'].sum(0).astype('int8')}"
    configure(project, body, before=[tensors], members={"pickle": "*"}).build()
    assert project.manifest()["columns"] == {"v": "float16[2, 2]", "sums": "int8[2]"}
    [sample] = (pickle.loads(sample["pickle"]) for sample in project.samples())
    assert (sample["v"].tolist(), sample["sums"].tolist()) == ([[2, 4], [6, 8]], [8, 12])


REUSED = {
    "array": ("np.zeros(1, 'i8')", "OUT[0] = n", "OUT"),
    "view": ("np.zeros((2, 1), 'i8')", "OUT[1] = n", "OUT[1]"),
    "list": ("[0]", "OUT[0] = n", "OUT"),
    "dict": ("{}", "OUT['n'] = n", "OUT"),
    "nested": ("[0]", "OUT[0] = n", "{'inner': (OUT,)}"),
    "objects": ("np.array([{}])", "OUT[0]['n'] = n", "OUT"),
    "bytearray": ("bytearray(1)", "OUT[0] = n", "OUT"),
    "memoryview": ("bytearray(1)", "OUT[0] = n", "memoryview(OUT)"),
}
CALLED = {
    "plainly": ("n = sample['n']; {fill}\nreturn {{'x': {value}}}", {}),
    "in batches": ("n = sample[0]['n']; {fill}\nreturn [{{'x': {value}}}]", {"batch_size": 1}),
    "as a generator": (
        "for n in 2 * sample['n'], 2 * sample['n'] + 1:\n    {fill}\n    yield {{'x': {value}}}",
        {},
    ),
}


@pytest.mark.parametrize(
    ("reused", "called"),
    [*((kind, "plainly") for kind in REUSED), ("array", "in batches"), ("array", "as a generator")],
)
def test_a_function_may_fill_the_same_memory_again(project, reused, called):
    (empty, fill, value), (body, step) = REUSED[reused], CALLED[called]
    head, body = f"import numpy as np; OUT = {empty}", body.format(fill=fill, value=value)
    configure(project, body, head, members={"pickle": ["x"]}, **step).build()

    def number(stored):
        if isinstance(stored, dict):
            return number(*stored.values())
        return stored if np.isscalar(stored) and not isinstance(stored, bytes) else number(*stored)

    numbers = [number(pickle.loads(sample["pickle"])) for sample in project.samples()]
    assert numbers == list(range(8 if called == "as a generator" else 4))


@pytest.mark.parametrize("step", [{}, {"types": {"x": {"dtype": "float64", "shape": [2]}}}])
def test_an_array_does_not_lose_its_mask(project, step):
    body = "return sample | {'x': np.ma.array([1.0, 2.0], mask=[False, sample['n'] == 2])}"
    with pytest.raises(BuildError, match=r"position 2.*masked.*filled"):
        configure(project, body, "import numpy as np", **step).build()
    configure(project, body[:-1] + ".filled(-1)}", "import numpy as np", **step).build()
    assert [row["x"][1] for row in stored(project)] == [2, 2, -1, 2]


def test_images_that_it_returns_are_checked_and_name_their_member(project):
    body = """
        file = io.BytesIO()
        Image.open(io.BytesIO(sample["image"])).save(file, "PNG")
        return {"image": file.getvalue()[: 99 if "bad" in sample["__key__"] else None]}
    """
    write_zip(project / "raw/a.zip", {"good.jpg": image(1), "bad.jpg": image(2)})
    configure(project, body, "import io; from PIL import Image")
    project.configure(source={"format": "zip", "files": "raw/*"}, output={"format": "webdataset"})
    project.build()
    assert [Image.open(io.BytesIO(sample["png"])).format for sample in project.samples()] == ["PNG"]
    assert project.counts() == {"read": 2, "written": 1, "rejected": 1}


@pytest.mark.parametrize("step", [{}, {"types": {"x": "json"}}])
@pytest.mark.parametrize("value", ["text", "{'in': [text]}"])
def test_half_a_character_is_named_with_a_cure(project, value, step):
    body = f"return sample | {{'x': {value}}}"
    with pytest.raises(BuildError, match="half of a character") as error:
        configure(project, body, r"text = 'cut \ud83d'", **step).build()
    cure = re.search("`(text.+)`", str(error.value))[1]
    configure(project, body.replace("text", cure), r"text = 'cut \ud83d'", **step).build()
    assert "cut ?" in str(stored(project)[0]["x"])
