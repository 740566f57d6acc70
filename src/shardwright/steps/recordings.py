"""What the steps `audio` and `video` share: files, or pieces of them, are converted one by one."""

import math
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any, ClassVar, TypeVar

import pyarrow as pa

from shardwright.config.step import Cut, RecordingSettings
from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.columns import Wanted
from shardwright.core.samples.containers import BadMedia, Data
from shardwright.core.samples.fields import with_fields
from shardwright.core.samples.nested import is_file, items_of, lists_of, reach, recast
from shardwright.core.samples.notes import Notes
from shardwright.core.step import Step
from shardwright.steps.clips import WHOLE, BadPiece, Clip, Result, Span, Task, attempt
from shardwright.util.errors import BuildError
from shardwright.util.media import NOUNS
from shardwright.util.threads import in_order

S = TypeVar("S", bound=RecordingSettings)


class RecordingStep(Step[S]):
    """Converts a column of sound or video files, or of lists of them, and adds their measures."""

    measures: ClassVar[pa.Schema]

    def __init__(self, settings: S, context: Context) -> None:
        super().__init__(settings, context)
        self.cut: Cut | None = settings.cut

    def extension(self, field: pa.Field) -> str | None:
        """Return the format of all files after the step, or None if each keeps its own."""
        raise NotImplementedError

    def convert(self, data: Data, span: Span, extension: str | None) -> Clip:
        """Convert one file, or raise `BadMedia`. Several threads call it at once."""
        raise NotImplementedError

    def results(self, tasks: Iterable[Task], rows: pa.RecordBatch) -> Iterator[Result]:
        """Do the tasks of these rows, several at once."""
        work = partial(attempt, self.convert, self.settings.medium)
        return in_order(work, tasks, self.context.threads)

    def files(self, field: pa.Field, items: pa.Array) -> Iterator[Data | BadMedia]:
        """Yield the file that each of a column's innermost items holds."""
        if items.type not in (pa.binary(), pa.null()) and not is_file(items.type):
            raise BuildError(
                f"'{field.name}' is {columns.describe(field)}, not the bytes of "
                f"{NOUNS[self.settings.medium]}s. `source.load` reads the files that a column "
                "names."
            )
        yield from columns.cells(recast(items, pa.binary()))

    def needs(self, wanted: Wanted) -> Wanted:
        read = {self.settings.column, *(self.cut.columns if self.cut else ())}
        return None if wanted is None else wanted - set(self.measures.names) | read

    def output_schema(
        self, schema: pa.Schema, sample: Iterator[tuple[str, pa.RecordBatch]]
    ) -> pa.Schema:
        return next(self.run(iter([columns.empty_batch(schema)]), Ledger())).schema

    def run(self, batches: Iterator[pa.RecordBatch], ledger: Ledger) -> Iterator[pa.RecordBatch]:
        name = self.settings.column
        for batch in batches:
            field = columns.field_of(batch.schema, name)
            batch = ledger.reject_nulls(batch, name)
            files = self.files(field, reach(batch[name], [])[0])
            for rows, clips in self._convert_all(batch, files, ledger):
                for number, measure in enumerate(self.measures):
                    values = pa.array([clip.measures[number] for clip in clips], measure.type)
                    rows = columns.put_column(rows, measure.name, _nest(values, rows[name]))
                yield rows

    def load(
        self, batch: pa.RecordBatch, open_file: Callable[[str], Data | BadMedia], ledger: Ledger
    ) -> Iterator[pa.RecordBatch]:
        """Replace the files' names in the column with pieces of them, and add no measures."""
        names = reach(batch[self.settings.column], [])[0].to_pylist()
        files = (None if name is None else open_file(name.decode()) for name in names)
        return (rows for rows, _ in self._convert_all(batch, files, ledger))

    def pieces(self, batch: pa.RecordBatch, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        """Replace the files in the column with pieces of them, and add no measures."""
        name = self.settings.column
        files = self.files(batch.schema.field(name), reach(batch[name], [])[0])
        return (rows for rows, _ in self._convert_all(batch, files, ledger))

    def _convert_all(
        self, batch: pa.RecordBatch, files: Iterator[Data | BadMedia | None], ledger: Ledger
    ) -> Iterator[tuple[pa.RecordBatch, list[Clip]]]:
        """Yield converted rows, a few MB at a time, with their clips. There is always one batch."""
        given = batch.schema.field(self.settings.column)
        extension, times = self.extension(given), self._times(batch)
        rows = reach(batch[given.name], [])[1].tolist()
        tasks = (
            self._task(data, times[row], extension) for data, row in zip(files, rows, strict=True)
        )
        results = self.results(tasks, batch)
        start, size, done = 0, 0, list[Result]()
        for number, (result, row) in enumerate(zip(results, rows, strict=True)):
            if size >= columns.BATCH_BYTES and row > rows[number - 1]:
                yield self._store(batch[start:row], done, extension, ledger)
                start, size, done = row, 0, []
            done.append(result)
            size += len(result.data) if isinstance(result, Clip) else 0
        yield self._store(batch[start:], done, extension, ledger)

    def _task(
        self, data: Data | BadMedia | None, times: tuple[Any, Any], extension: str | None
    ) -> Task:
        if not self.cut or data is None or isinstance(data, BadMedia):
            return Task(data, WHOLE, extension)
        try:
            return Task(data, _span(self.cut, *times), extension)
        except BadPiece as error:
            return Task(error.with_traceback(None), WHOLE, extension)

    def _store(
        self,
        batch: pa.RecordBatch,
        results: list[Result],
        extension: str | None,
        ledger: Ledger,
    ) -> tuple[pa.RecordBatch, list[Clip]]:
        name, medium = self.settings.column, self.settings.medium
        by_row = list(zip(reach(batch[name], [])[1].tolist(), results, strict=True))
        reasons = {row: one.reason(medium) for row, one in by_row if isinstance(one, BadMedia)}
        kept = [one for row, one in by_row if row not in reasons]
        batch = ledger.drop_rows(batch, reasons, "rejected")
        clips = [one for one in kept if isinstance(one, Clip)]
        for clip in clips:
            if clip.warning:
                ledger.warn(clip.warning)
        files = pa.array([one.data if isinstance(one, Clip) else None for one in kept], pa.binary())
        stored = _nest(files, batch[name])
        field = _notes(batch.schema.field(name), medium, extension).field(name, stored.type)
        return columns.replace_column(batch, field, stored), clips

    def _times(self, batch: pa.RecordBatch) -> list[tuple[Any, Any]]:
        """Return each row's values in the two columns of the cut."""
        values = []
        batch = with_fields(batch, self.cut.columns if self.cut else ())
        for name in (self.cut.start, self.cut.stop) if self.cut else (None, None):
            if name and pa.types.is_nested(columns.field_of(batch.schema, name).type):
                raise BuildError(
                    f"'{name}' is {columns.describe(batch.schema.field(name))}, not a number of "
                    "seconds. `explode` makes a sample of each item of a list."
                )
            values.append(batch[name].to_pylist() if name else [None] * len(batch))
        return list(zip(*values, strict=True))


def own_extension(field: pa.Field, medium: str) -> str:
    """Return the format that a column's files are known to have, or else ""."""
    notes = Notes.of(field)
    return getattr(notes, medium) or (notes.member or "").rpartition(".")[2]


def _notes(field: pa.Field, medium: str, extension: str | None) -> Notes:
    """Return the notes after the step, whose format also renames the member in a tar."""
    extension = extension or own_extension(field, medium)
    values: dict[str, Any] = {medium: extension}
    if member := Notes.of(field).member:
        values["member"] = "".join(member.rpartition(".")[:2]) + extension
    return Notes(**values)


def _nest(items: pa.Array, like: pa.Array) -> pa.Array:
    """Put items into lists as those of `like` are, if they are."""
    if not columns.is_list(like.type):
        return items
    lengths, inner = items_of(like)
    return lists_of(lengths, _nest(items, inner), like)


def _span(cut: Cut, first: Any, second: Any) -> Span:
    start, stop = _seconds(cut.start, first) or 0, _seconds(cut.stop, second)
    end = start + stop if stop is not None and cut.is_length else stop
    if end is not None and end <= start:
        raise BadPiece(f"it is empty, from {start:g} s to {end:g} s")
    return Span(start, end)


def _seconds(column: str | None, value: Any) -> float | None:
    if value is None:
        return None
    try:
        seconds = value.total_seconds() if isinstance(value, timedelta) else float(value)
    except (TypeError, ValueError):
        seconds = math.nan
    if not 0 <= seconds < 1e12:
        raise BadPiece(f"'{column}' is {value!r}, which is no number of seconds from 0 up")
    return seconds
