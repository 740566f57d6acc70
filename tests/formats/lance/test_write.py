"""The `lance` output, without embedding."""

import datetime
import decimal
import hashlib
from unittest import mock

import lancedb
import numpy as np
import pyarrow as pa
import pytest
from lance.file import LanceFileReader

from shardwright.core import gather
from shardwright.core.samples.notes import Notes
from shardwright.formats.lance import datafiles
from shardwright.formats.lance.schema import file_schema
from shardwright.formats.lance.settings import Lance
from shardwright.formats.lance.write import LanceOutput
from shardwright.util.errors import BuildError
from support.archives import write_tar
from support.inputs import image, write_parquet, write_zip
from support.project import Project
from support.tables import open_table, read_table


def configure(project, source=None, **dataset):
    source = {"format": "parquet", "files": "raw/*.parquet"} | (source or {})
    project.configure(source=source, output={"format": "lance"}, **dataset)


def write_numbers(project, name, numbers):
    columns = {"n": list(numbers), "text": [f"row {n}" * (n % 7) for n in numbers]}
    write_parquet(project / f"raw/{name}.parquet", columns)


def numbers(project, split="train"):
    return read_table(project, split=split)["n"].to_pylist()


def test_values_of_every_type_come_back(project):
    columns = {
        "seed": pa.array([4_231_506_957, None, 0], pa.uint32()),
        "when": pa.array([datetime.datetime(2022, 8, 7), None, None], pa.timestamp("ms", "UTC")),
        "price": [decimal.Decimal("1.50"), None, decimal.Decimal("-2.25")],
        "flag": [True, None, False],
        "nothing": pa.nulls(3),
        "blob": [b"\0\xff", b"", None],
        'odd "näme"': ["é", "", None],
        "nested": [[{"a": [1, None], "b": "x"}], [], None],
        "map": pa.array([[("a", 1)], None, []], pa.map_(pa.string(), pa.int8())),
        "pair": pa.array([[1, 2], [3, 4], [5, None]], pa.list_(pa.int8(), 2)),
        "words": pa.array([["a", "b"], ["c", None], ["", "d"]], pa.list_(pa.string(), 2)),
    }
    write_parquet(project / "raw/a.parquet", columns)
    configure(project)
    project.build()
    table = read_table(project)
    assert table.column_names == ["__key__", *columns]
    assert table.drop_columns("__key__").to_pylist() == pa.table(columns).to_pylist()
    assert table.schema.field("seed").type == pa.uint32()


@pytest.mark.parametrize("name", ["a.b", "a`b", "_rowid", "_distance"])
def test_a_name_that_lance_refuses_fails_before_any_conversion(project, name):
    write_parquet(project / "raw/a.parquet", {name: [1]})
    configure(project)
    with pytest.raises(BuildError, match=f"'{name}'.*`rename`"):
        project.build()
    assert not (project / "work/data/parts").exists()


def test_image_bytes_are_stored_once_and_lancedb_opens_the_table(tmp_path):
    project = Project(tmp_path / "a b%20#{c}")
    images = {f"{n}.png": image(n, "PNG") for n in range(3)}
    write_zip(project / "raw/a.zip", images)
    configure(project, {"format": "zip", "files": "raw/*.zip"})
    project.build()
    (cached,) = project.folder.glob("work/data/parts/*/*.lance")
    assert [shard.samefile(cached) for shard in project.shards()] == [True]
    table = lancedb.connect(project.result()).open_table("train")
    assert table.to_arrow()["image"].to_pylist() == list(images.values())


def test_duplicates_are_copied_out(project):
    write_numbers(project, 1, range(10))
    write_numbers(project, 2, [3, *range(10, 15), 12, 15])
    write_numbers(project, 3, [0, 1, 2, 16])
    write_numbers(project, 4, [5])
    configure(project, dedup="content")
    assert project.build().made["shards"] == 1
    assert numbers(project) == list(range(17))
    shards = project.manifest()["splits"]["train"]["shards"]
    assert [shard["samples"] for shard in shards] == [17]
    assert LanceOutput.count_with_reader(project.result(), project.manifest(), "train") == 17


@pytest.mark.parametrize("shuffle", [False, True])
def test_merged_rows_stay_whole_across_windows_and_files(project, monkeypatch, shuffle):
    monkeypatch.setattr(gather, "WINDOW_BYTES", 300)
    monkeypatch.setattr(Lance, "limits", lambda self: (40, None))
    write_numbers(project, 1, range(100))
    write_numbers(project, 2, range(100, 150))
    configure(project, {"key_column": "n"}, split={"validation": 0.4}, shuffle=shuffle)
    project.build()
    train = numbers(project)
    assert sorted(train + numbers(project, "validation")) == list(range(150))
    assert (train != sorted(train)) == shuffle
    for split in ("train", "validation"):
        for row in read_table(project, split=split).to_pylist():
            assert (row["__key__"], row["text"]) == (str(n := row["n"]), f"row {n}" * (n % 7))


def test_a_file_is_read_back_in_the_batches_that_were_written(tmp_path):
    table = pa.record_batch({"n": np.arange(20)})
    file = datafiles.LanceFile(tmp_path / "a.lance", table.schema)
    for rows in (table[:3], table[3:4], table[4:15], table[15:]):
        file.append(rows)
    file.close()
    batches = datafiles.read_range(tmp_path / "a.lance", 1, 17)
    assert [b["n"].to_pylist() for b in batches] == [[1, 2], [3], [*range(4, 15)], [15, 16]]


@pytest.mark.parametrize(
    ("notes", "compressed"),
    [
        (Notes(image="jpg"), False),
        (Notes(video="mp4"), False),
        (Notes(image=""), True),
        (Notes(audio="wav"), True),
        (Notes(), True),
    ],
)
def test_media_are_not_compressed_again(tmp_path, notes, compressed):
    cells = [bytes([n]) * 100_000 for n in range(8)]
    rows = pa.record_batch([cells], pa.schema([notes.field("file", pa.binary())]))
    file = datafiles.LanceFile(tmp_path / "a.lance", file_schema(rows.schema))
    file.append(rows)
    assert (file.close()["bytes"] < rows.nbytes) == compressed
    (back,) = datafiles.read_range(tmp_path / "a.lance", 0, 8)
    assert back["file"].to_pylist() == cells
    merged = datafiles.write_batches(tmp_path / "merged.lance", back.to_batches())
    assert (merged["bytes"] < rows.nbytes) == compressed


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_column_with_several_notes_keeps_them_and_its_bytes(tmp_path, shuffle):
    kinds = ["png", "jpeg", "webp", "gif", "bmp", "tiff"]
    members = {f"{n}.{kind}": image(n, kind.upper()) for n in range(2) for kind in kinds}
    projects = Project(tmp_path / "one"), Project(tmp_path / "other")
    for project in projects:
        write_tar(project / "raw/a.tar", members)
        configure(project, {"format": "tar", "files": "raw/*.tar"}, shuffle=shuffle)
        project.build()
        assert Notes.of(read_table(project).field("png")) == Notes(image="png", member="png")
    assert projects[0].manifest()["splits"] == projects[1].manifest()["splits"]


@pytest.mark.parametrize("batches", [1, 2])
def test_a_batch_that_cannot_be_written_fails_the_file(tmp_path, monkeypatch, batches):
    full = OSError("No space left on device (os error 28)")
    monkeypatch.setattr(
        datafiles.LanceFileWriter, "write_batch", mock.Mock(side_effect=[full, None])
    )
    with pytest.raises(OSError, match=r"No space left on device: .*a\.lance"):
        datafiles.write_batches(tmp_path / "a.lance", [pa.record_batch({"n": [1]})] * batches)


def test_a_table_holds_no_bytes_of_another_split_or_of_a_duplicate(project):
    texts = [hashlib.sha256(bytes([n])).digest() * 2000 for n in range(40)]
    write_parquet(project / "raw/a.parquet", {"k": [*range(39), 0], "blob": texts})
    configure(project, {"key_column": "k"}, split={"test": 0.2})
    project.build()
    for split in ("train", "test"):
        own = read_table(project, split=split)["blob"].to_pylist()
        files = [
            path for path in (project.result() / f"{split}.lance").rglob("*") if path.is_file()
        ]
        stored = [
            LanceFileReader(str(path)).read_all().to_table()
            for path in files
            if path.parent.name == "data"
        ]
        assert pa.concat_tables(stored)["blob"].to_pylist() == own
        assert own
        assert texts[-1] not in own
        assert len(open_table(project, split=split).versions()) == 1


def test_an_empty_split_is_an_empty_table(project):
    write_numbers(project, 1, range(3))
    configure(project, split={"validation": 1e-9})
    project.build()
    empty = lancedb.connect(project.result()).open_table("validation")
    assert (empty.count_rows(), empty.schema) == (0, open_table(project).schema)


@pytest.mark.slow
def test_rebuilds_leave_no_pile_of_versions_or_files(project):
    write_numbers(project, 1, range(5))
    configure(project, dedup="content")
    piles = set()
    for n in range(10, 30):
        write_numbers(project, 2, [0, n, n + 100])
        assert project.build().made["parts"] == 1 + (n == 10)
        files = [*project.result().rglob("*"), *project.folder.glob("work/data/parts/*")]
        piles.add((len(open_table(project).versions()), len(files)))
        assert numbers(project) == [*range(5), n, n + 100]
    assert [versions for versions, _ in piles] == [1]
