"""A disk that fills while DuckDB spills. A limit on the size of files stands in for it."""

import errno
import resource

import numpy as np
import pytest

from shardwright.core import database
from shardwright.util.errors import explain
from support.inputs import write_parquet

ROWS = 1_500_000


@pytest.mark.parametrize("stage", ["drop_to_factor", "scan"])
def test_a_spill_that_fails_is_explained_and_the_last_result_stays(project, monkeypatch, stage):
    rows = np.arange(ROWS if stage == "drop_to_factor" else 2)
    write_parquet(project / "a.parquet", {"id": rows})
    source = {"format": "parquet", "files": "a.parquet"}
    project.configure(source=source, output={"format": "parquet"}).build()
    old = project.checksums()
    if stage == "scan":
        write_parquet(project / "t.parquet", {"id": np.arange(ROWS), "score": np.arange(ROWS)})
        project.configure(source=source | {"table": {"files": "t.parquet", "key": "id"}})
    else:
        project.configure(shuffle=True)

    monkeypatch.setattr(database, "MEMORY_SHARE", 0)
    monkeypatch.setattr(database, "LEAST_MB", 30)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(OSError) as failure:
            project.build()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {f"{stage}.py", "database.py"} <= {entry.path.name for entry in failure.traceback}
    assert failure.value.errno == errno.EFBIG
    assert str(project.cache()) in explain(failure.value)
    assert project.checksums() == old
