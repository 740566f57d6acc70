"""`dedup` with `minhash`: drops texts whose signatures are close to that of a kept one.

A signature is cut into bands, and samples with an equal band share a bucket. Queries find the
buckets. Then each sample in one is compared, in order of priority, with the kept ones in its own.
"""

import tempfile
from array import array
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.config.curation import Criterion, DedupColumn
from shardwright.core.database import Database
from shardwright.core.open_files import bytes_at
from shardwright.core.recipes import Samples
from shardwright.core.samples.columns import KEY, as_mask
from shardwright.core.samples.signatures import FACTORS, PLACES, as_signatures
from shardwright.index.selection import SampleIndex, Selection
from shardwright.index.selections.near import by_priority
from shardwright.index.selections.remove import remove_matches

SIZE = 2 * PLACES
BANDED = 128
"""So many places are cut into bands. All are compared."""
RECALL = 0.9
"""The least chance that two texts share a bucket, if they are just similar enough."""
MOST_KEPT = 16
"""How many kept samples of a bucket are compared with. Boilerplate would make that quadratic."""
AT_ONCE = 8192

# A bucket is a run of slots, for its kept samples and a gap after them.
BUCKETS = """
    CREATE OR REPLACE TABLE buckets AS
    SELECT band, size, {start} + sum(size) OVER (ORDER BY band) - size AS slot FROM (
        SELECT band{band} AS band, least(count(*), {most} + 1) AS size FROM bands
        GROUP BY band HAVING count(*) > 1
    )
"""
MEMBERS = "INSERT INTO members SELECT rank, slot FROM bands JOIN buckets ON band{band} = band"


class SimilarTexts(Selection):
    curates = True

    def apply(self, index: SampleIndex) -> None:
        settings, database = self.dataset.dedup, index.database
        assert isinstance(settings, DedupColumn) and settings.minhash
        ranked, width = by_priority(index), band_width(settings.minhash)
        with tempfile.TemporaryFile(dir=self.build.scratch) as file:
            bands = _bands(index, settings.compared, ranked, width, file)
            database.run("CREATE TABLE bands AS FROM signed", signed=bands)
            file.flush()
            slots = _fill_buckets(database, BANDED // width)
            twins = _twins(_members(database), slots, file.fileno(), ranked, settings.minhash)
        database.run("DROP TABLE members")
        if len(twins):
            samples, matches, equal = twins.T
            keys = index.columns.take(matches, key=KEY)["key"]
            figures = pa.array([f"{100 * n // PLACES / 100:.2f}" for n in range(PLACES + 1)])
            reason = "near duplicate: similarity ", figures.take(equal), " with ", keys
            index.drop(samples, "duplicate", *reason, **index.match_details(matches, keys))
            remove_matches(index, samples, matches)


def band_width(threshold: float) -> int:
    """Return the most places that a band can have. Wider bands give fewer false candidates."""
    widths = range(1, BANDED + 1)
    return max(
        (width for width in widths if 1 - (1 - threshold**width) ** (BANDED // width) >= RECALL),
        default=1,
    )


def _bands(
    index: SampleIndex, criterion: Criterion, ranked: Samples, width: int, file: IO[bytes]
) -> Iterator[pa.RecordBatch]:
    """Yield the rank and a hash of each band of the texts that are left.

    Every sample's signature goes into `file`, to be read at random.
    """
    count, rank_of = BANDED // width, np.full(len(index.columns), -1)
    rank_of[ranked] = np.arange(len(ranked))
    for whole in index.columns.scan({"signature": criterion}):
        for batch in (whole[start : start + AT_ONCE] for start in range(0, len(whole), AT_ONCE)):
            signatures = as_signatures(batch["signature"])
            file.write(signatures.data)
            scrambled = signatures[:, : count * width] * FACTORS[: count * width]
            hashes = scrambled.reshape(-1, count, width).sum(axis=2)
            ranks = rank_of[batch["sample"].to_numpy()]
            bands = {"rank": ranks} | {f"band{n}": hashes[:, n] for n in range(count)}
            yield pa.record_batch(bands).filter((ranks >= 0) & as_mask(batch[1].is_valid()))


def _fill_buckets(database: Database, bands: int) -> int:
    """List the `members` of each bucket that has several. Return the number of slots."""
    database.run("CREATE TABLE members (rank BIGINT, slot BIGINT)")
    slots = 0
    for band in range(bands):
        database.run(BUCKETS.format(band=band, start=slots, most=MOST_KEPT))
        database.run(MEMBERS.format(band=band))
        slots += database.run("SELECT coalesce(sum(size), 0) FROM buckets")[0][0]
    database.run("DROP TABLE bands; DROP TABLE buckets")
    return slots


def _members(database: Database) -> Iterator[tuple[int, list[int]]]:
    """Yield in order each rank that is in a bucket, with the first slot of each of its buckets."""
    batches = database.stream("SELECT rank, slot FROM members ORDER BY rank")
    pairs = (pair for batch in batches for pair in zip(*batch.to_pydict().values(), strict=True))
    for rank, own in groupby(pairs, itemgetter(0)):
        yield rank, [slot for _, slot in own]


def _twins(
    members: Iterator[tuple[int, list[int]]], count: int, file: int, ranked: Samples, least: float
) -> NDArray[np.int64]:
    """Return a row for each duplicate: itself, the closest kept sample, and their equal places."""
    slots = np.full(count, -1, np.min_scalar_type(-len(ranked) - 1)).data
    found, sample_of = array("q"), ranked.data
    for rank, buckets in members:
        kept, gaps = set(), []
        for first in buckets:
            slot = first
            while slots[slot] >= 0:
                kept.add(slots[slot])
                slot += 1
            if slot - first < MOST_KEPT:
                gaps.append(slot)
        samples = [sample_of[each] for each in (rank, *sorted(kept))]
        if kept:
            data = b"".join([bytes_at(file, SIZE * sample, SIZE) for sample in samples])
            signatures = np.frombuffer(data, np.uint16).reshape(-1, PLACES)
            equal = (signatures[1:] == signatures[0]).sum(axis=1).tolist()
            if max(equal) >= least * PLACES:
                found.extend([samples[0], samples[1 + equal.index(max(equal))], max(equal)])
                continue
        for slot in gaps:
            slots[slot] = rank
    return np.frombuffer(found, np.int64).reshape(-1, 3)
