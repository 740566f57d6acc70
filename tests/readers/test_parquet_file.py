"""Parquet files with huge pages, which are mapped into memory."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardwright.readers.parquet_file import HUGE_PAGE, PAGE_ROWS, open_parquet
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
        assert str(path) in maps.read()
        cells = (c.as_py() for batch in file.iter_batches(64) for c in batch["cell"])
        assert [value == cell(number) for number, value in enumerate(cells)] == [True] * ROWS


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
