"""How Parquet files are read: huge pages through a mapping, and small batches joined."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardwright.core.samples.schemas import conform, plain_field
from shardwright.formats.parquet import batches
from shardwright.formats.parquet.reader import HUGE_PAGE, PAGE_ROWS, open_parquet
from shardwright.formats.parquet.schema import parquet_schema
from shardwright.util.errors import BadFile
from support.inputs import write

ROWS = PAGE_ROWS + 100
WIDTH = HUGE_PAGE // PAGE_ROWS + 8


def cell(number):
    return b"%*d" % (WIDTH, number)


@pytest.fixture
def path(project):
    table = pa.table({"number": range(ROWS), "cell": map(cell, range(ROWS))})
    pq.write_table(table, project / "wide.parquet", compression="zstd")
    return project / "wide.parquet"


def test_every_row_is_read_through_the_mapping(path):
    with open_parquet(str(path)) as file, open("/proc/self/maps") as maps:
        modes = [line.split()[1] for line in maps if str(path) in line]
        assert modes == ["r--p"]  # private, which FUSE allows on every mount
        cells = (c.as_py() for batch in file.iter_batches(64) for c in batch["cell"])
        assert [value == cell(number) for number, value in enumerate(cells)] == [True] * ROWS


@pytest.mark.parametrize(("rows", "mapped"), [(0, False), (7, False), (8, True)])
def test_a_few_rows_are_mapped_if_they_make_a_huge_page(tmp_path, rows, mapped):
    cells = [bytes([number]) * (HUGE_PAGE // 8) for number in range(rows)]
    pq.write_table(pa.table({"cell": pa.array(cells, pa.binary())}), path := tmp_path / "a")
    with open_parquet(str(path)) as file, open("/proc/self/maps") as maps:
        assert (str(path) in maps.read()) == mapped
        assert file.read()["cell"].to_pylist() == cells


def test_a_file_that_shrinks_under_the_job_is_named(project, path):
    write(
        project / "cut.py",
        "import os\n"
        "def cut(sample):\n"
        "    if sample['number'] == 500:\n"
        "        os.truncate('wide.parquet', 0)\n"
        "    return sample\n",
    )
    project.configure(
        source={"format": "parquet", "files": "wide.parquet"},
        steps=[{"python": {"function": "cut.py:cut"}}],
        output={"format": "webdataset"},
    )
    assert "wide.parquet changed while it was being read" in project.snakemake(fails=True).text
    assert not list(project.folder.glob("work/data/parts/wide*"))


def test_a_damaged_footer_is_a_bad_file_and_never_aborts(tmp_path):
    pq.write_table(pa.table({"n": [1.5, None], "text": ["a", "b"]}), path := tmp_path / "a")
    whole, refused = path.read_bytes(), 0
    for at in range(len(whole) - int.from_bytes(whole[-8:-4], "little") - 8, len(whole)):
        path.write_bytes(whole[:at] + b"\0" + whole[at + 1 :])
        try:
            with open_parquet(str(path)) as file:
                parquet_schema(file)
        except BadFile:
            refused += 1
    assert refused > 100


def test_int96_times_keep_their_nanoseconds_if_all_are_near(tmp_path):
    table = pa.table({"when": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns"))})
    pq.write_table(table, tmp_path / "a", use_deprecated_int96_timestamps=True, store_schema=False)
    with open_parquet(str(tmp_path / "a")) as file:
        assert file.read().equals(table)


def test_int96_times_that_no_unit_holds_are_refused(tmp_path):
    near = pa.array([1_700_000_000_123_456_789], pa.timestamp("ns"))
    table = pa.table({"from": near, "until": pa.array([253_402_214_400], pa.timestamp("s"))})
    pq.write_table(table, tmp_path / "a", use_deprecated_int96_timestamps=True, store_schema=False)
    with pytest.raises(BadFile, match="both nanoseconds and"), open_parquet(str(tmp_path / "a")):
        pass


def test_too_many_columns_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("shardwright.formats.parquet.reader.MOST_COLUMNS", 1)
    pq.write_table(pa.table({"a": [1], "b": [2]}), tmp_path / "a")
    with pytest.raises(BadFile, match="has 2 columns"), open_parquet(str(tmp_path / "a")):
        pass


def test_a_list_of_json_from_the_hub_is_one_json_value():
    items = pa.array(['{"a":1}', '{"b":[0.5]}'], pa.json_())
    batch = pa.record_batch({"messages": pa.ListArray.from_arrays([0, 2, 2], items)})
    [cells] = conform(batch, pa.schema([plain_field(batch.schema[0])]))
    assert cells.to_pylist() == ['[{"a":1},{"b":[0.5]}]', "[]"]


def test_small_row_groups_whose_dictionaries_do_not_fit_together(project):
    words = [[f"{group}-{n}" for n in range(100)] for group in range(3)]
    schema = pa.schema({"word": pa.dictionary(pa.int8(), pa.string())})
    with pq.ParquetWriter(project / "a.parquet", schema) as writer:
        for own in words:
            writer.write_table(pa.table({"word": own}, schema))
    project.configure(
        source={"format": "parquet", "files": "a.parquet"}, output={"format": "parquet"}
    )
    project.build()
    found = pq.read_table(project.shards()[0])["word"].to_pylist()
    assert found == [word for own in words for word in own]


def test_a_batch_ends_where_far_longer_rows_begin(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "MOST_BYTES", 1 << 20)
    cells = [{"bytes": b"%d" % n * (1 if n < 5000 else 25_000)} for n in range(5300)]
    table = pa.table({"n": range(len(cells)), "file": cells})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=100)
    file = pq.ParquetFile(tmp_path / "a.parquet")
    read = list(batches.read_batches(file, ["n", "file"]))
    assert pa.Table.from_batches(read).equals(table)
    assert max(batch.nbytes for batch in read) < 2 << 20


@pytest.mark.parametrize(("group_rows", "batch_rows"), [(50, 8), (200, 16), (800, 32)])
def test_batches_grow_with_the_pages_up_to_a_limit(tmp_path, monkeypatch, group_rows, batch_rows):
    monkeypatch.setattr(batches, "BATCH_BYTES", 150_000)
    monkeypatch.setattr(batches, "MOST_BYTES", 600_000)
    table = pa.table({"cell": [b"%04d" % n * 2500 for n in range(800)]})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=group_rows)
    read = list(batches.read_batches(pq.ParquetFile(tmp_path / "a.parquet"), ["cell"]))
    assert pa.Table.from_batches(read).equals(table)
    assert max(map(len, read)) == batch_rows
