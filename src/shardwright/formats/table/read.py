"""Streams the files of a side table as batches of one schema."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from shardwright.config.table import Table
from shardwright.core.errors import about
from shardwright.core.parts.writer import TableFile, read_batches
from shardwright.core.samples.columns import BOOKKEEPING, Wanted, describe
from shardwright.core.samples.fields import all_possible_columns, schema_with_fields, with_fields
from shardwright.core.samples.names import agree, configured, fold, respell
from shardwright.core.samples.notes import Notes
from shardwright.core.samples.schemas import conform, unify
from shardwright.core.samples.typed_rows import broken_cells
from shardwright.core.text_stream import TextStream
from shardwright.formats.csv.file import DelimitedFile, holds_json
from shardwright.formats.csv.template import open_delimited
from shardwright.formats.jsonl.file import WHOLE_DOCUMENT, JsonlFile
from shardwright.formats.table.documents import COCO_GEOMETRY, read_document, rows_of
from shardwright.formats.text.file import Rows
from shardwright.storage.inputs.input import File, Input
from shardwright.util.compression import open_unpacked, unpacked_name
from shardwright.util.errors import BadFile, BuildError, suggest
from shardwright.util.magic import kind_of
from shardwright.util.words import counted

CLASH_PREFIX = "table_"

Loaded = tuple[str, pa.Schema, Iterable[pa.RecordBatch]]
"""A file's path, all its columns, and the rows of those that are needed."""
FormatReader = Callable[[list[Input]], Iterator[Loaded]]


@dataclass(frozen=True)
class Contents:
    key: str
    schema: pa.Schema
    """All the columns there are."""
    kept: pa.Schema
    """The key column and the wanted ones."""
    batches: Iterator[tuple[int, pa.RecordBatch]]
    """The rows of `kept`, each batch with the number of its file."""


class TableReader:
    def __init__(
        self, settings: Table, wanted: Wanted, scratch: Path, setting: str = "source.table"
    ) -> None:
        """It keeps temporary files in `scratch`, which is its own, until the batches are read."""
        self._setting = setting
        self.settings, self.key, self._scratch = settings, settings.key, scratch
        self.needed = None if wanted is None else wanted | all_possible_columns([self.key])
        self._folded = {fold(name) for name in self.needed or ()}
        self._warnings: Counter[str] = Counter()
        self._first_skipped = ""

    def read(self, files: Sequence[Input]) -> Contents:
        """Read the files. The schemas of one format are unified first, and then the formats'."""
        by_format: dict[FormatReader, list[Input]] = {}
        for file in files:
            with _reading(file):
                by_format.setdefault(self._format(file), []).append(file)
        loaded: dict[str, Loaded] = {}
        for read, group in by_format.items():
            loaded |= {entry[0]: entry for entry in read(group)}
        return self._join([self._with_key(*loaded[file.origin]) for file in files])

    def warnings(self) -> list[str]:
        """What was noticed in the batches so far."""
        return ["Table: " + counted(message, count) for message, count in self._warnings.items()]

    def _format(self, file: Input) -> FormatReader:
        with open(file.path, "rb") as raw:
            if kind_of(raw.read(16)) == "parquet":
                return self._parquet
        if self.settings.line:
            return self._delimited
        if self.settings.coco or self.settings.field or self._is_document(file):
            return self._documents
        head = TextStream(file.path, self.settings.encoding).head()
        named = unpacked_name(file.name).lower().endswith((".jsonl", ".ndjson", ".json"))
        return self._jsonl if named or holds_json(head) else self._delimited

    def _is_document(self, file: Input) -> bool:
        """Whether it is one JSON document. So is a `.json` file of one line, which may be longer
        than any row."""
        with open_unpacked(file.path) as stream:
            start = stream.read(1 << 20).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
        one_line = start.lstrip().startswith((b"{", b"[")) and b"\n" not in start.strip()
        named = unpacked_name(file.name).lower().endswith(".json")
        return bool(WHOLE_DOCUMENT.match(start)) or (named and one_line)

    def _documents(self, files: list[Input]) -> Iterator[Loaded]:
        """Read JSON documents by way of JSONL, so that their values get the same types."""
        copies = []
        for number, file in enumerate(files):
            path = f"{self._scratch}/{number}.jsonl"
            with _reading(file), open(path, "w", encoding="ascii") as lines:
                rows = rows_of(read_document(file.path, self.settings.encoding), self.settings)
                lines.writelines(json.dumps(row) + "\n" for row in rows)
            copy = file.files[0]._replace(path=path, url=file.origin)
            copies.append(replace(file, files=(copy,)))
        return self._jsonl(copies, self.settings.model_copy(update={"encoding": None}))

    def _needs(self, name: str) -> bool:
        return self.needed is None or fold(name) in self._folded

    def _parquet(self, files: list[Input]) -> Iterator[Loaded]:
        from shardwright.formats.parquet.reader import open_parquet
        from shardwright.formats.parquet.schema import counted_index, parquet_schema

        def batches(file: Input, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
            names = list(filter(self._needs, schema.names))
            with _reading(file), open_parquet(file.path) as parquet:
                index = {n: v for n, v in counted_index(parquet).items() if n in names}
                stored, start = [name for name in names if name not in index], 0
                for batch in parquet.iter_batches(columns=stored, use_threads=False):
                    for name, values in index.items():
                        own = pa.array(values[start : start + len(batch)], pa.int64())
                        batch = batch.append_column(name, own)
                    yield self._readable(file, batch, schema, start)
                    start += len(batch)

        for file in files:
            with _reading(file), open_parquet(file.path) as parquet:
                schema = parquet_schema(parquet)
            yield file.origin, schema, batches(file, schema)

    def _readable(
        self, file: Input, batch: pa.RecordBatch, schema: pa.Schema, start: int
    ) -> pa.RecordBatch:
        """Return the batch, which begins at the row `start`, without its broken rows."""
        if not (bad := broken_cells(batch, schema)):
            return batch
        self._skip(file, {start + n: f"{bad[n]} in row {start + n + 1:,}" for n in sorted(bad)})
        gaps = pairwise([-1, *sorted(bad), len(batch)])  # Arrow cannot filter its string views
        return pa.concat_batches([batch[last + 1 : row] for last, row in gaps])

    def _jsonl(self, files: list[Input], settings: Table | None = None) -> Iterator[Loaded]:
        opened = [JsonlFile(f.path, f.name, settings or self.settings, self.key) for f in files]
        inferred = []
        for file, text in zip(files, opened, strict=True):
            with _reading(file):
                inferred.append((file.origin, text.infer_schema()))
        schema = JsonlFile.unify_schemas(inferred, self.needed, self.key)

        def batches(file: Input, text: JsonlFile, kept: pa.Schema) -> Iterator[pa.RecordBatch]:
            with _reading(file):
                for rows in self._good(file, text.read(kept)):
                    yield pa.RecordBatch.from_arrays(rows.arrays, schema=kept)
            self._warnings += text.warnings

        for file, text, (_, fields) in zip(files, opened, inferred, strict=True):
            own = _fields_among(schema, [name for name, _ in fields])
            yield (
                file.origin,
                own,
                batches(file, text, pa.schema(f for f in own if self._needs(f.name))),
            )

    def _delimited(self, files: list[Input]) -> Iterator[Loaded]:
        """Parse CSV once: the needed columns wait as text until all files have been seen."""
        held = []
        for number, file in enumerate(files):
            waiting = TableFile(self._scratch / f"{number}.arrow", compress=False)
            with _reading(file):
                text = open_delimited(file.path, file.name, self.settings, self.key)
                self._check_key(file.origin, text.names)
                names = list(filter(self._needs, text.names))
                for rows in self._good(file, text.read_text(names)):
                    text.learn(names, rows)
                    waiting.write(pa.record_batch(rows.arrays, names))
            held.append((file.origin, text, read_batches(waiting.path) if waiting.finish() else ()))
        inferred = [(path, text.learnt()) for path, text, _ in held]
        schema = DelimitedFile.unify_schemas(inferred, self.needed, self.key)

        def batches(
            text: DelimitedFile, waiting: Iterable[pa.RecordBatch], own: pa.Schema
        ) -> Iterator[pa.RecordBatch]:
            spelt = respell(text.names, schema.names)
            for batch in waiting:
                cells = {spelt[name]: batch[name] for name in batch.schema.names}
                kept = pa.schema(field for field in own if field.name in cells)
                yield pa.RecordBatch.from_arrays(text.typed(cells, len(batch), kept), schema=kept)
            self._warnings += text.warnings

        for path, text, waiting_batches in held:
            own = _fields_among(schema, list(text.learnt()))
            yield path, own, batches(text, waiting_batches, own)

    def _good(self, file: Input, stream: Iterable[Rows]) -> Iterator[Rows]:
        for rows in stream:
            if rows.bad:
                self._skip(file, rows.bad)
            yield rows

    def _skip(self, file: Input, bad: dict[int, str]) -> None:
        """Count the rows that cannot be read, given by position, or raise if none may be."""
        position, reason = next(iter(bad.items()))
        if self.settings.on_bad_row == "fail":
            raise BadFile(f"{reason}. Mend the row, or set `on_bad_row: skip` for the table")
        kind = reason.partition(": ")[0]  # the rest quotes the row
        self._first_skipped = self._first_skipped or f"{file.name} at {position}: {kind}"
        message = f"{{n}} bad <row was|rows were> skipped, the first in {self._first_skipped}"
        self._warnings[message] += len(bad)

    def _with_key(self, path: str, own: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Loaded:
        """Give the key a column, if it is a nested field."""
        with about(f"{self._setting}.key, in {path}"):
            own = schema_with_fields(own, [self.key])
        return path, own, (with_fields(batch, [self.key]) for batch in batches)

    def _check_key(self, path: str, names: list[str]) -> None:
        """Raise if the key column is missing. An empty file has no columns, and needs none."""
        roots = all_possible_columns([self.key])
        if names and roots.isdisjoint(respell(names, [self.key]).values()):
            problem = f"{path} has no column '{self.key}'. {suggest(self.key, names)}"
            raise BuildError(f"{self._setting}.key: {problem}")

    def _join(self, loaded: list[Loaded]) -> Contents:
        spellings = agree((own.names for _, own, _ in loaded), configured(self.needed, self.key))
        spelt = [
            {name: _unreserved(new) for name, new in respell(own.names, spellings).items()}
            for _, own, _ in loaded
        ]
        needed = None if self.needed is None else set(map(_unreserved, self.needed))
        schemas = []
        for (path, own, _), names in zip(loaded, spelt, strict=True):
            self._check_key(path, own.names)
            fields = (self._key_as_text(path, f.with_name(names[f.name])) for f in own)
            schemas.append((path, pa.schema(fields)))
        whole = unify(schemas, needed)
        if self.settings.coco:
            whole = pa.schema(map(_with_coco_note, whole))
        if not whole.names:
            raise BuildError(f"The table {loaded[0][0]} is empty: it has not even a header.")
        kept = pa.schema(f for f in whole if needed is None or f.name in needed)
        return Contents(_unreserved(self.key), whole, kept, self._conformed(loaded, spelt, kept))

    def _conformed(
        self, loaded: list[Loaded], spelt: list[dict[str, str]], kept: pa.Schema
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        for number, ((path, own, batches), names) in enumerate(zip(loaded, spelt, strict=True)):
            for name in kept.names:
                if own.names and name not in names.values():
                    self._warnings[
                        f"{{n}} <file has|files have> no column '{name}', so it is null there."
                    ] += 1
            for batch in batches:
                batch = batch.rename_columns([names[name] for name in batch.schema.names])
                try:
                    arrays = conform(batch, kept)
                except BadFile as error:
                    raise BuildError(f"Cannot read the table {path}: {error}.") from None
                yield number, pa.record_batch(arrays, schema=kept)

    def _key_as_text(self, path: str, field: pa.Field) -> pa.Field:
        if field.name != _unreserved(self.key):
            return field
        fits = field.type in (pa.string(), pa.null()) or pa.types.is_integer(field.type)
        if not fits and not Notes.of(field).blank:
            raise BuildError(
                f"{self._setting}.key: '{self.key}' is {describe(field)} in {path}. "
                "Name a column of text or integers that names the samples. pandas keeps integers "
                "beside nulls with `astype('Int64')`."
            )
        return pa.field(field.name, pa.string())


def _with_coco_note(field: pa.Field) -> pa.Field:
    if field.name not in COCO_GEOMETRY:
        return field
    return replace(Notes.of(field), coco=field.name).on(field)


def read_column(path: Path, name: str) -> Iterator[pa.Array]:
    """Read one column of one file as text."""
    file = Input(path.name, "", (File(path.name, str(path), 0, None, str(path)),))
    with tempfile.TemporaryDirectory() as scratch:
        table = Table.model_validate({"files": str(path), "key": name, "header": True})
        reader = TableReader(table, set(), Path(scratch))
        yield from (batch[0] for _, batch in reader.read([file]).batches)


def _unreserved(name: str) -> str:
    return CLASH_PREFIX + name if name in BOOKKEEPING else name


@contextmanager
def _reading(file: Input) -> Iterator[None]:
    try:
        with file.unchanged():
            yield
    except BadFile as error:
        raise BuildError(f"Cannot read the table {file.origin}: {error}.") from None


def _fields_among(schema: pa.Schema, names: list[str]) -> pa.Schema:
    own = set(respell(names, schema.names).values())
    return pa.schema(field for field in schema if field.name in own)
