"""The step `audio`."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial

import pyarrow as pa

from shardwright.core.context import Context
from shardwright.core.samples import columns
from shardwright.core.samples.containers import BadMedia, Data
from shardwright.steps.audio.arrays import as_wav, is_array
from shardwright.steps.audio.convert import Converter
from shardwright.steps.audio.settings import Audio
from shardwright.steps.clips import Clip, Result, Span, Task, attempt
from shardwright.steps.recordings import RecordingStep, own_extension
from shardwright.util.processes import Workers

BYTES_WORTH_PROCESSES = 2 << 20
"""Less sound than this is converted before they have started."""
CHUNK_FILES, CHUNK_BYTES = 8, 1 << 19


class AudioStep(RecordingStep[Audio]):
    measures = pa.schema({"duration": pa.float64()})

    def __init__(self, settings: Audio, context: Context) -> None:
        super().__init__(settings, context)
        self._converter = Converter(settings.sample_rate, settings.mono)
        self._bytes_seen = 0

    @cached_property
    def _workers(self) -> Workers[Task, Result]:
        work = partial(attempt, self._converter, self.settings.medium)
        return Workers(self.context.threads, work, "the step `audio`")

    def results(self, tasks: Iterable[Task], rows: pa.RecordBatch) -> Iterator[Result]:
        """Whole files go to processes: PyAV takes the GIL for each frame, and frames of sound are
        short. Pieces stay with threads, which share the decoding of a recording."""
        size = rows[self.settings.column].nbytes
        self._bytes_seen += size
        is_little = len(rows) < 2 or self._bytes_seen < BYTES_WORTH_PROCESSES
        if self.cut or is_little or self.context.threads == 1:
            return super().results(tasks, rows)
        files_at_once = max(1, CHUNK_BYTES * len(rows) // max(size, 1))
        return self._workers.map(map(_picklable, tasks), min(files_at_once, CHUNK_FILES))

    def extension(self, field: pa.Field) -> str | None:
        changes = self.cut or self.settings.sample_rate or self.settings.mono
        if self.settings.format or not (changes or is_array(columns.item_type(field.type))):
            return self.settings.format
        return "wav" if own_extension(field, "audio") == "wav" else "flac"

    def files(self, field: pa.Field, items: pa.Array) -> Iterator[Data | BadMedia]:
        return map(as_wav, items) if is_array(items.type) else super().files(field, items)

    def convert(self, data: Data, span: Span, extension: str | None) -> Clip:
        return self._converter(data, span, extension)


def _picklable(task: Task) -> Task:
    return task._replace(data=bytes(task.data)) if isinstance(task.data, memoryview) else task
