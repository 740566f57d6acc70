"""The step `audio`."""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import soundfile
import soxr

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.columns import Wanted
from shardwright.core.samples.images import Bytes
from shardwright.core.samples.nested import is_file, recast
from shardwright.core.samples.notes import Notes
from shardwright.core.step import Step
from shardwright.steps.audio.settings import Audio
from shardwright.steps.rowwise import Dropped, drop_each, in_pieces
from shardwright.util.errors import BuildError

DURATION = pa.field("duration", pa.float64())
ROWS_AT_ONCE = 32
"""Re-encoded sound can be far larger than what was read."""
BLOCK_VALUES = 1 << 18
LARGEST_FILE = 1 << 30
DEEP = ("PCM_24", "PCM_32", "FLOAT", "DOUBLE")
"""These are re-encoded with 24 bits, and all others with 16."""
SILENT = Dropped("rejected", "bad audio: it has a header, but no sound")


class KeptSound(NamedTuple):
    data: Bytes
    duration: float


class AudioStep(Step[Audio]):
    def needs(self, wanted: Wanted) -> Wanted:
        return None if wanted is None else wanted - {DURATION.name} | {self.settings.column}

    def run(self, batches: Iterator[pa.RecordBatch], ledger: Ledger) -> Iterator[pa.RecordBatch]:
        return super().run(in_pieces(batches, ROWS_AT_ONCE), ledger)

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        given = columns.field_of(batch.schema, self.settings.column)
        if given.type not in (pa.binary(), pa.null()) and not is_file(given.type):
            raise BuildError(
                f"'{given.name}' is {columns.describe(given)}, not the bytes of sound files. "
                "`source.load` reads the files that a column names."
            )
        extension = self._format(given)
        field = _audio_field(given, extension)
        batch = columns.replace_column(batch, field, recast(batch[field.name], field.type))
        batch = ledger.reject_nulls(batch, field.name)
        with ThreadPoolExecutor(self.context.threads) as pool:  # both libraries free the GIL
            process = partial(self._process, extension=extension)
            results = list(pool.map(process, columns.cells(batch[field.name])))
        kept = [result for result in results if isinstance(result, KeptSound)]
        drops = {row: result for row, result in enumerate(results) if isinstance(result, Dropped)}
        batch = drop_each(batch, drops, ledger)
        batch = columns.replace_column(batch, field, pa.array([k.data for k in kept], field.type))
        if DURATION.name in batch.schema.names:
            batch = batch.drop_columns(DURATION.name)
        durations = pa.array([sound.duration for sound in kept], DURATION.type)
        return batch.add_column(batch.schema.get_field_index(columns.KEY), DURATION, durations)

    def _format(self, field: pa.Field) -> str | None:
        """Return the format of all files after the step, or None if each stays as it is."""
        if self.settings.format or not (self.settings.sample_rate or self.settings.mono):
            return self.settings.format
        return "wav" if _extension(field) == "wav" else "flac"

    def _process(self, data: Bytes, extension: str | None) -> KeptSound | Dropped:
        try:
            with soundfile.SoundFile(io.BytesIO(data)) as sound:
                rate = self.settings.sample_rate or sound.samplerate
                channels = 1 if self.settings.mono else sound.channels
                own = (sound.samplerate, sound.channels, sound.format.lower())
                if extension and own != (rate, channels, extension):
                    return _encode(sound, rate, channels, extension)
                frames = sum(map(len, _blocks(sound)))
                return KeptSound(data, frames / rate) if frames else SILENT
        except soundfile.LibsndfileError as error:
            cause = error.error_string.rstrip(".")
            return Dropped("rejected", f"bad audio: {cause}, starting {bytes(data[:16])!r}")


def _blocks(sound: Any) -> Iterator[np.ndarray]:
    """Read blocks until the sound ends, as the length in a header may be a guess."""
    while len(block := sound.read(BLOCK_VALUES // sound.channels, "float32", always_2d=True)):
        yield block


def _encode(sound: Any, rate: int, channels: int, extension: str) -> KeptSound | Dropped:
    bits = 24 if sound.subtype in DEEP else 16
    file, frames, peak = io.BytesIO(), 0, 1 << (bits - 1)
    with soundfile.SoundFile(file, "w", rate, channels, f"PCM_{bits}", format=extension) as out:
        for block in _converted(sound, rate, channels):
            # Rounded here: libsndfile scales by one less when it writes than when it reads.
            levels = np.rint(np.nan_to_num(block) * peak).clip(-peak, peak - 1).astype(np.int32)
            out.write(levels << (32 - bits))
            frames += len(block)
            if file.tell() > LARGEST_FILE:
                return Dropped(
                    "rejected", f"audio too long: over {LARGEST_FILE:,} bytes as {extension}"
                )
    return KeptSound(file.getvalue(), frames / rate) if frames else SILENT


def _converted(sound: Any, rate: int, channels: int) -> Iterator[np.ndarray]:
    blocks = (
        block if channels == sound.channels else block.mean(axis=1, keepdims=True)
        for block in _blocks(sound)
    )
    if rate == sound.samplerate:
        yield from blocks
        return
    stream = soxr.ResampleStream(sound.samplerate, rate, channels)
    yield from map(stream.resample_chunk, blocks)
    yield stream.resample_chunk(np.empty((0, channels), np.float32), last=True)


def _extension(field: pa.Field) -> str:
    notes = Notes.of(field)
    return notes.audio or (notes.member or "").rpartition(".")[2]


def _audio_field(field: pa.Field, extension: str | None) -> pa.Field:
    """Return the field after the step, whose format also renames its member in a tar."""
    notes = Notes(audio=extension or _extension(field))
    if member := Notes.of(field).member:
        notes = replace(notes, member="".join(member.rpartition(".")[:2]) + (notes.audio or ""))
    return notes.field(field.name, pa.binary())
