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


def test_few_large_rows_are_decoded_at_once(tmp_path):
    lance.write_dataset(pa.table({"v": [b"short"] * 100}), tmp_path)
    assert read._rows_at_once(lance.dataset(tmp_path)) == read.ROWS_AT_ONCE
    large = [random.Random(n).randbytes(3 << 20) for n in range(2)]
    assert (
        read._rows_at_once(lance.write_dataset(pa.table({"v": large}), tmp_path, mode="append"))
        == 10
    )
