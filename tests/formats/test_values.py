"""What goes in comes out, at any nesting, in every output."""

import decimal
import json
import pickle
import random

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardwright.core import gather, sink
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.formats.huggingface import stream
from shardwright.formats.webdataset.members import resolve_members
from support.inputs import image, write_parquet
from support.tables import read_table

OUTPUTS = {
    "webdataset": {"format": "webdataset", "members": {"pickle": "*"}, "samples_per_shard": 7},
    "huggingface": {"format": "huggingface"},
    "lance": {"format": "lance"},
}
YEAR_1, YEAR_9999 = -62_135_596_800, 253_402_300_799
LEAVES = {
    pa.null(): [None],
    pa.bool_(): [True, False],
    pa.int8(): [-128, 127],
    pa.uint64(): [0, 2**64 - 1],
    pa.float16(): [0.333251953125, -65504.0, float("inf")],
    pa.float32(): [0.10000000149011612, -0.0],
    pa.float64(): [0.1, 5e-324],
    pa.string(): ["", "größe\n\0", "x" * 300],
    pa.binary(): [b"", b"\xff\0"],
    pa.timestamp("ns"): [1_704_141_296_123_456_789, -1],
    pa.timestamp("us", "UTC"): [YEAR_1 * 10**6, YEAR_9999 * 10**6 + 999_999],
    pa.date32(): [-719_162, 2_932_896],
    pa.time64("ns"): [1, 86_399_999_999_999],
    pa.duration("ns"): [1, -(2**62)],
    pa.decimal128(38, 9): [decimal.Decimal("9" * 29 + ".000000001"), decimal.Decimal("-1.5")],
    pa.decimal256(50, 2): [decimal.Decimal("1" * 48 + ".25")],
}


def some_type(chance, depth):
    shape = chance.choice(["leaf", "list", "list", "fixed", "struct", "struct", "map"])
    if not depth or shape == "leaf":
        return chance.choice(list(LEAVES))
    if shape == "struct":
        return pa.struct({name: some_type(chance, depth - 1) for name in "ab"})
    inner = some_type(chance, depth - 1)
    if shape == "map":
        return pa.map_(pa.string(), inner)
    return pa.list_(inner, 2 if shape == "fixed" else -1)


def some_value(chance, kind):
    if chance.random() < 0.15:
        return None
    if pa.types.is_struct(kind):
        return {field.name: some_value(chance, field.type) for field in kind}
    if pa.types.is_map(kind):
        return [(key, some_value(chance, kind.item_type)) for key in "kl"[: chance.randrange(3)]]
    if pa.types.is_nested(kind):
        size = getattr(kind, "list_size", chance.randrange(4))
        return [some_value(chance, kind.value_type) for _ in range(size)]
    return chance.choice(LEAVES[kind])


def from_scalar(scalar):
    """In the terms of `LEAVES`, with a map's entries as pairs."""
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_struct(kind):
        fields = {name: from_scalar(scalar[name]) for name in kind.names}
        return tuple(fields.values()) if kind.names == ["key", "value"] else fields
    if pa.types.is_nested(kind):
        return [from_scalar(item) for item in scalar.values]
    return scalar.value if pa.types.is_temporal(kind) else scalar.as_py()


def from_member(value, kind):
    """The same, from a member, where times and decimals are text."""
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return {field.name: from_member(value[field.name], field.type) for field in kind}
    if pa.types.is_map(kind):
        return [(key, from_member(item, kind.item_type)) for key, item in value]
    if pa.types.is_nested(kind):
        return [from_member(item, kind.value_type) for item in value]
    if pa.types.is_time(kind):
        return int(np.datetime64(f"1970-01-01T{value}", "ns").astype(np.int64))
    return from_scalar(pa.scalar(value).cast(kind)) if isinstance(value, str) else value


def read_back(project, name, schema):
    if name == "webdataset":
        rows = [pickle.loads(sample["pickle"]) for sample in project.samples(name)]
        return [{f.name: from_member(row[f.name], f.type) for f in schema} for row in rows]
    if name == "lance":
        table = read_table(project, name)
    else:
        table = datasets.load_from_disk(str(project.result(name)))["train"].data.table
    return [{f.name: from_scalar(table[f.name][row]) for f in schema} for row in range(len(table))]


def write_generated(project, seed, width=8):
    chance = random.Random(seed)
    kinds = {f"c{number}": some_type(chance, 3) for number in range(width)}
    schema = pa.schema({"n": pa.int64(), **kinds})
    rows = [{"n": n} | {name: some_value(chance, kinds[name]) for name in kinds} for n in range(24)]
    for number, own in enumerate([rows[:1], rows[1:9], rows[9:]]):
        write_parquet(project / f"raw/{number}.parquet", pa.Table.from_pylist(own, schema))
    return schema, rows


def configure(project, name, **options):
    source = {"format": "parquet", "files": "raw/*.parquet"}
    return project.configure(name, **{"source": source, "output": OUTPUTS[name]} | options)


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("seed", range(12))
def test_generated_schemas_come_back_whatever_the_block_sizes(project, monkeypatch, name, seed):
    monkeypatch.setattr(sink, "BLOCK_BYTES", 512 * (1 + seed))
    monkeypatch.setattr(stream, "BATCH_BYTES", 900)
    monkeypatch.setattr(gather, "WINDOW_BYTES", 1500)
    schema, rows = write_generated(project, seed)
    configure(project, name, shuffle=bool(seed % 2)).build(name)
    assert sorted(read_back(project, name, schema), key=lambda row: row["n"]) == rows


@pytest.mark.slow
def test_they_come_back_through_the_real_command(project):
    """Its jobs run without pandas, which Arrow needs to give nanoseconds to Python."""
    kinds = {f"c{n}": pa.list_(pa.struct({"a": k, "b": pa.null()})) for n, k in enumerate(LEAVES)}
    schema = pa.schema(kinds | {f"d{number}": kind for number, kind in enumerate(LEAVES)})
    chance = random.Random(0)
    rows = [{field.name: some_value(chance, field.type) for field in schema} for _ in range(9)]
    write_parquet(project / "raw/a.parquet", pa.Table.from_pylist(rows, schema))
    for name in OUTPUTS:
        configure(project, name)
    project.snakemake()
    for name in OUTPUTS:
        assert read_back(project, name, schema) == rows


def test_a_time_past_the_calendar_is_kept_by_arrow_and_rejected_as_text(project):
    kind = pa.list_(pa.struct({"at": pa.timestamp("ms")}))
    rows = [{"events": [{"at": 0}, {"at": at}]} for at in (1, 2**60)]
    table = pa.Table.from_pylist(rows, pa.schema({"events": kind}))
    write_parquet(project / "raw/a.parquet", table)
    for name in OUTPUTS:
        configure(project, name, max_rejected=1).build(name)
        assert read_back(project, name, table.schema) == rows[: 1 if name == "webdataset" else 2]
    assert project.dropped("webdataset")[0]["reason"] == f"'events' is no real date: {2**60}"


LABEL = {"_type": "ClassLabel", "names": ["cat", "dog"]}


def write_declared(project, second_image):
    features = {
        "objects": {"_type": "Sequence", "feature": {"category": LABEL}, "length": -1},
        "pages": [{"scan": {"_type": "Image"}, "tags": {"_type": "List", "feature": LABEL}}],
    }
    extra = {"size": 1.5, "more": [{"day": np.datetime64("2020-01-02").item()}]}
    scans = [{"bytes": image(1), "path": "a.jpg"}, {"bytes": second_image, "path": "b.jpg"}]
    table = pa.table(
        {
            "objects": [{"category": [1, 0]}, None],
            "pages": [[{"scan": scan, "tags": [1]} | extra, None] for scan in scans],
        }
    )
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    (project / "raw").mkdir()
    pq.write_table(table.replace_schema_metadata(metadata), project / "raw/a.parquet")


def test_images_and_labels_keep_their_meaning_inside_structs(project):
    write_declared(project, image(2))
    for name in OUTPUTS:
        configure(project, name).build(name)
        classes = project.manifest(name)["classes"]
        assert classes == dict.fromkeys(["objects.category", "pages.tags"], LABEL["names"])
    train = datasets.load_from_disk(str(project.result("huggingface")))["train"]
    labels = datasets.List(datasets.ClassLabel(names=LABEL["names"]))
    assert train.features["objects"] == {"category": labels}
    page = train.features["pages"].feature
    assert (page["scan"], page["tags"]) == (datasets.Image(), labels)
    assert train[1]["pages"][0]["scan"].format == "JPEG"
    assert project.rows("lance")[1]["pages"][0]["scan"] == image(2)
    assert pickle.loads(project.samples("webdataset")[1]["pickle"])["pages"][0]["scan"] == image(2)


def test_a_nested_image_that_is_only_a_path_is_rejected(project):
    write_declared(project, None)
    configure(project, "lance", max_rejected=1).build("lance")
    (dropped,) = project.dropped("lance")
    assert dropped["reason"] == "image not in the file: 'pages.scan' has only a path, to 'b.jpg'"


def test_arrays_of_varying_shape_stay_arrays_of_their_dtype():
    field = columns.tensor_field("boxes", pa.float16(), [-1, 4])
    arrays = [np.ones((rows, 4), np.float16) / 3 for rows in (2, 0, 1)]
    batch = pa.record_batch(
        [pa.array([a.tolist() for a in arrays], field.type)], pa.schema([field])
    )
    assert [member.extension for member in resolve_members(None, batch.schema)] == ["boxes.npy"]
    (member,) = resolve_members({"pickle": "boxes"}, batch.schema)
    files = member.files(batch, np.array([b"a", b"b", b"c"]), Ledger())
    for array, pieces in zip(arrays, files.contents, strict=True):
        stored = pickle.loads(b"".join(pieces))
        np.testing.assert_array_equal(stored, array, strict=True)


@pytest.mark.parametrize("seed", range(8))
def test_generated_schemas_come_back_to_a_dataset_that_reads_any_output(project, seed):
    schema, rows = write_generated(project, seed)
    plain = [field.name for field in schema if "binary" not in str(field.type)]
    members = {"json": plain}
    configure(project, "webdataset", output={"format": "webdataset", "members": members})
    for name in OUTPUTS:
        if name != "webdataset":
            configure(project, name)
        project.configure("reader", source={"dataset": name}, output=OUTPUTS["huggingface"])
        project.build("reader")
        held = pa.schema(map(schema.field, plain)) if name == "webdataset" else schema
        expected = [{column: row[column] for column in held.names} for row in rows]
        assert sorted(read_back(project, "reader", held), key=lambda row: row["n"]) == expected
        assert (
            project.manifest("reader")["columns"].items()
            <= project.manifest(name)["columns"].items()
        )
