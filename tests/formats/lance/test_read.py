"""The source `lance`, on tables that Lance itself wrote."""

import random

import lance
import pyarrow as pa
import pytest

from shardwright.formats.lance import read
from shardwright.util.errors import BuildError
from support.inputs import image


def write_table(path, numbers, **options):
    blob = pa.field("photo", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    schema = pa.schema([("n", pa.int32()), blob, ("vector", pa.list_(pa.float32(), 2))])
    rows = [{"n": n, "photo": image(n), "vector": [n, 0.5]} for n in numbers]
    table = pa.Table.from_pylist(rows, schema)
    return lance.write_dataset(table, path, data_storage_version="2.1", **options)


@pytest.mark.parametrize("files", ["db/*.lance", "db", "db/photos.lance"])
def test_the_latest_version_is_read_without_its_deleted_rows(project, files):
    path = project / "db/photos.lance"
    write_table(path, range(4))
    project.configure(source={"format": "lance", "files": files}, output={"format": "lance"})
    project.build()
    assert not project.build().jobs
    write_table(path, range(4, 6), mode="append").delete("n = 1")
    project.build()
    assert [(row["n"], row["photo"]) for row in project.rows()] == [
        (n, image(n)) for n in (0, 2, 3, 4, 5)
    ]
    assert project.manifest()["columns"]["photo"] == "image"
    assert [item["path"] for item in project.manifest()["inputs"]] == ["photos.lance"]


def test_a_damaged_table_is_a_named_bad_file(project):
    write_table(project / "db/photos.lance", range(4))
    next(project.folder.glob("db/*/data/*")).write_bytes(b"damaged")
    project.configure(source={"format": "lance", "files": "db"}, output={"format": "lance"})
    with pytest.raises(BuildError, match=r"db/photos\.lance: not a readable Lance table"):
        project.build()


@pytest.mark.parametrize("files", ["tree/*.lance", "tree"])
def test_branches_are_not_more_tables(project, files):
    table = write_table(project / "tree/photos.lance", range(3))
    for name in ("trial", "ann/trial"):
        table.create_branch(name).delete("n = 1")
    project.configure(source={"format": "lance", "files": files}, output={"format": "lance"})
    project.build()
    assert [row["n"] for row in project.rows()] == [0, 1, 2]
    table.create_branch("later")
    assert not project.build().jobs


def test_few_large_rows_are_read_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(read, "RANGE_BYTES", 1 << 20)
    lance.write_dataset(pa.table({"v": [b"short"] * 100}), tmp_path)
    large = [random.Random(n).randbytes(300_000) for n in range(7)]
    table = lance.write_dataset(pa.table({"v": large}), tmp_path, mode="append")
    assert [*map(len, read._batches(table, None))] == [16, 84, 3, 3, 1]


def test_few_blobs_are_read_at_once_though_they_lie_beside_the_data_files(tmp_path, monkeypatch):
    monkeypatch.setattr(read, "RANGE_BYTES", 1 << 20)
    blobs = [random.Random(n).randbytes(300_000) for n in range(23)]
    rows = pa.table([lance.blob_array(blobs)], schema=pa.schema([lance.blob_field("v")]))
    table = lance.write_dataset(rows, tmp_path, data_storage_version="2.2")
    batches = list(read._batches(table, None))
    assert [*map(len, batches)] == [16, 3, 3, 1]
    assert pa.Table.from_batches(batches)["v"].to_pylist() == blobs


@pytest.mark.parametrize("version", ["2.0", "2.1", "2.2"])
@pytest.mark.parametrize("names", [None, ["n"], []])
def test_ranges_of_an_edited_table_are_what_one_scan_gives(
    tmp_path, monkeypatch, capfd, version, names
):
    monkeypatch.setattr(read, "RANGE_BYTES", 1000)
    monkeypatch.setattr(read, "ROWS_AT_ONCE", 4)
    rows = pa.table({"n": range(300), "v": [random.Random(n).randbytes(50) for n in range(300)]})
    table = lance.write_dataset(rows, tmp_path, data_storage_version=version, max_rows_per_file=100)
    table.delete("n % 7 = 0 OR n BETWEEN 80 AND 210")
    table.update({"n": "-n"}, where="n % 5 = 0")
    table.add_columns({"twice": "2 * n"})
    table.add_columns(pa.field("empty", pa.string()))
    batches = list(read._batches(table, names))
    assert sum(map(len, batches)) == table.count_rows()
    if names != []:
        assert pa.Table.from_batches(batches).equals(table.to_table(columns=names))
    assert "ignored" not in capfd.readouterr().err
