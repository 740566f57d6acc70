"""A chunk's catalogue, which says where each file of its samples lies."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shardwright.core.recipes import spans
from shardwright.core.sink import Sink
from shardwright.formats.webdataset.sample_files import SampleFiles
from shardwright.formats.webdataset.ustar import NAME_BYTES
from shardwright.storage.cache.data_file import FileInfo
from shardwright.util.files import map_file

CATALOGUE = "catalogue"
RECORD = np.dtype(
    [
        ("offset", "<i8"),
        ("size", "<i8"),
        ("row", "<i4"),
        ("crc", "<u4"),
        ("deflated_length", "<i4"),
        ("name", f"S{NAME_BYTES}"),
        ("in_input", "?"),
    ],
    align=True,  # or NumPy would copy a whole column to search it
)
"""One for each file, in the order of the tar. `offset` is in the chunk, unless it is `in_input`."""
Records = NDArray[np.void]


def new_records(files: SampleFiles) -> Records:
    """Make the files' records, but for their places and CRCs."""
    records = np.zeros(len(files.names), RECORD)
    records["row"], records["name"], records["size"] = files.rows, files.names, files.sizes
    return records


class CatalogueWriter:
    def __init__(self, chunk: Path) -> None:
        self._sink, self._samples = Sink(chunk.with_suffix(f".{CATALOGUE}"), sha256=False), 0

    def append(self, records: Records, samples: int) -> None:
        """Add the records of so many further samples, whose rows count from 0."""
        records["row"] += self._samples
        self._sink.write(records.tobytes())
        self._samples += samples

    def finish(self) -> FileInfo:
        return self._sink.finish()


def look_up(descriptor: int, rows: NDArray[np.int64]) -> tuple[Records, NDArray[np.int64]]:
    """Read the records of these rows from an open catalogue, and say how many each row has."""
    records = np.frombuffer(map_file(descriptor), RECORD)
    wanted = rows.astype(RECORD["row"])  # or NumPy would widen the whole column
    starts = records["row"].searchsorted(wanted)
    counts = records["row"].searchsorted(wanted, "right") - starts
    return records.take(spans(starts, counts)), counts
