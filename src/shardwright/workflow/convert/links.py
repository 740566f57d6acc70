"""Finds the files that `source.load` names for each input, so that they can name its part."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import repeat
from typing import Any

import pyarrow as pa

from shardwright.config.splits import for_split
from shardwright.core.parts.writer import read_arrow, write_arrow
from shardwright.core.samples import columns, fields
from shardwright.core.samples.notes import Notes
from shardwright.formats.files.load import NAMES, STAMPS
from shardwright.index.join.slices import slice_digest
from shardwright.storage.cache.entries import Cache, entry_name
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BadFile, BuildError, suggest
from shardwright.util.media import TEXT_EXTENSIONS, image_format, medium_of, split_extension
from shardwright.util.templates import OF_A_NAME, Template
from shardwright.workflow.convert.pipeline import Pipeline
from shardwright.workflow.convert.positions import by_position

FILE = "links.arrow"
PLAIN_NAMES = ("image", "audio", "video", "caption", "text")
"""These get a WebDataset member without a prefix."""
MOST_EXTENSIONS = 50


class Links:
    def __init__(self, pipeline: Pipeline, cache: Cache) -> None:
        self._pipeline, self._cache = pipeline, cache
        wanted = pipeline.wanted()
        self._templates = {
            column: by_split
            for column, by_split in pipeline.dataset.source.templates.items()
            if wanted is None or column in wanted
        }
        self.asks_for = {name for column in self._templates for name in self._columns_of(column)}
        """The columns in the templates."""
        self.entries: dict[tuple[str, str], str] = {}
        self._own = self._offered = pa.schema([])

    def _columns_of(self, column: str) -> list[str]:
        return [
            name for text in self._templates[column].values() for name in Template(text).columns
        ]

    def check(self, own: pa.Schema, joined: pa.Schema) -> None:
        """Check the templates against the columns of the source and of its tables."""
        self._own, offered = own, pa.schema([*own, *joined])
        self._offered = offered = fields.schema_with_fields(offered, sorted(self.asks_for))
        known = [*offered.names, *(OF_A_NAME if self._pipeline.dataset.source.has_members else ())]
        for column in self._templates:
            for name in self._columns_of(column):
                if name not in known:
                    raise BuildError(
                        f"source.load.{column}: there is no column '{name}'. {suggest(name, known)}"
                    )
                if name in offered.names and not _names_files(field := offered.field(name)):
                    raise BuildError(
                        f"source.load.{column}: '{name}' is {columns.describe(field)}, not text, "
                        "integers or a list of those."
                    )
            if len(self._lists_of(column)) > 1:
                raise BuildError(f"source.load.{column}: only one of its columns may be a list.")

    def _lists_of(self, column: str) -> set[str]:
        own = self._columns_of(column)
        return {f.name for f in self._offered if f.name in own and columns.is_list(f.type)}

    def find(
        self, item: Input, schema_entry: str, members: Sequence[str], rows: pa.RecordBatch | None
    ) -> None:
        """Cache the names of the files that an input's samples load, which means reading it."""
        if not self._templates:
            return
        texts = {column: for_split(own, item.split) for column, own in self._templates.items()}
        asked = pa.schema(field for field in self._offered if field.name in self.asks_for)
        rows = None if rows is None else fields.with_fields(rows, asked.names)
        joined = [name for name in asked.names if rows is not None and name in rows.schema.names]
        table = rows.select(joined) if rows is not None and joined else None
        shape = columns.schema_to_text(asked), table and slice_digest(table)
        entry = self.entries[item.split, item.identity] = entry_name(
            "schemas", item.name, schema_entry, texts, shape
        )
        if self._cache.lookup(entry) is not None:
            return
        values = self._values(item, [n for n in asked.names if n not in joined], members)
        values |= table.to_pydict() if table is not None else {}
        length = max(map(len, values.values()), default=len(members))
        names = {
            c: list(self._names(c, text, values) if text else repeat(None, length))
            for c, text in texts.items()
        }
        with self._cache.create(entry) as draft:
            arrays = {column: pa.array(own, pa.list_(pa.string())) for column, own in names.items()}
            write_arrow(draft.folder / FILE, pa.table(arrays))
            for column, own in names.items():
                found = {split_extension(name)[1] for files in own for name in files or ()}
                draft.meta[column] = sorted(found)[:MOST_EXTENSIONS]

    def _values(
        self, item: Input, names: list[str], members: Sequence[str]
    ) -> dict[str, list[Any]]:
        """Read the source's columns that the templates name, by position."""
        parts = self.asks_for.difference(self._offered.names)
        values: dict[str, list[Any]] = {part: list(map(OF_A_NAME[part], members)) for part in parts}
        values |= {name: [None] * len(members) for name in names}
        if names:
            with suppress(BadFile), item.unchanged():  # the conversion will tell
                found = by_position(self._pipeline.source, item, self._own, names, len(members))
                values |= found.to_pydict()
        return values

    def _names(
        self, column: str, text: str, values: dict[str, list[Any]]
    ) -> Iterator[list[str] | None]:
        template = Template(text)
        listed = next(iter(self._lists_of(column).intersection(template.columns)), None)
        real = [name for name in template.columns if name in self._offered.names]
        for cells in zip(*map(values.__getitem__, template.columns), strict=True):
            row = dict(zip(template.columns, cells, strict=True))
            if any(row[name] in (None, "") for name in real):
                yield None
            elif listed:
                yield [
                    template.fill(row | {listed: one})
                    for one in row[listed]
                    if one not in (None, "")
                ]
            else:
                yield [template.fill(row)]

    def fields(self) -> list[pa.Field]:
        """The loaded columns, whose types follow from their files' extensions."""
        metas = [self._cache.meta(entry) for entry in self.entries.values()]
        return [
            _field(
                column, {e for meta in metas for e in meta[column]}, bool(self._lists_of(column))
            )
            for column in self._templates
        ]

    def of(self, item: Input) -> dict[str, pa.Array]:
        """The names and stamps of an input's files to load, by position. An edit to one changes
        them.
        """
        arrays = {}
        if self._templates:
            table = read_arrow(self._cache.root / self.entries[item.split, item.identity] / FILE)
            for column in table.column_names:
                root = self._pipeline.loader.root(column, item.split)
                arrays[NAMES + column] = names = table[column].combine_chunks()
                stamps = (root.stamps(own or ()) for own in names.to_pylist())
                arrays[STAMPS + column] = pa.array(stamps, pa.uint64())
        return arrays


def _names_files(field: pa.Field) -> bool:
    kind = field.type.value_type if columns.is_list(field.type) else field.type
    plain = kind in (pa.string(), pa.null()) or pa.types.is_integer(kind)
    return plain and not Notes.of(field).free_json and not columns.class_names(field)


def _field(name: str, extensions: set[str], is_list: bool) -> pa.Field:
    """Type a loaded column by its files' extensions.

    Names with no known extension have no say, as a broken row may have one.
    """
    known = {image_format(e) or e for e in extensions if medium_of(e) or e in TEXT_EXTENSIONS}
    kinds, found = {medium_of(extension) or "text" for extension in known}, known or extensions
    extension = min(found) if len(found) == 1 else ""
    if kinds == {"text"}:
        field = pa.field(name, pa.string())
    elif len(kinds) == 1:
        field = columns.media_field(name, min(kinds), extension)
    else:
        field = pa.field(name, pa.binary())
    extension = columns.usual_extension(field) or extension
    if re.fullmatch(r"[a-z0-9]{1,8}", extension) and not (is_list and kinds == {"text"}):
        prefix = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[:32]
        if is_list or name not in PLAIN_NAMES:
            member = extension if name in PLAIN_NAMES else f"{prefix}.{extension}"
            field = replace(Notes.of(field), member=member).on(field)
    return columns.list_field(field) if is_list else field
