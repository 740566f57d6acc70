"""Samples made of named files: an image or the like, its `.txt` and `.json`, and its path."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from shardwright.core.bounds import Bounds
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.notes import Notes
from shardwright.core.source import InputSchema, Source
from shardwright.formats.files import sidecars
from shardwright.formats.files.batch import FileBatch, Found, memory_for, read_text
from shardwright.formats.files.labels import (
    InputSummary,
    Labels,
    Summaries,
    own_folder,
    path_values,
)
from shardwright.formats.files.members import (
    MOST_ROWS,
    BadMember,
    Members,
    count_kinds,
    warn_of_others,
)
from shardwright.formats.files.settings import SampleFileSettings
from shardwright.storage.inputs.input import Input
from shardwright.util.errors import BuildError
from shardwright.util.media import image_format, other_media
from shardwright.util.naming import mixed_splits
from shardwright.util.pairing import Pairing, pair

BATCH = Bounds(MOST_ROWS, 30 << 20)
"""More bytes than for other sources, as whole files need no parsing. From 32 MiB, glibc would take
fresh memory for each batch."""
REPEATED = "{n} <file was|files were> passed over: the archive repeats <its name|their names>."
S = TypeVar("S", bound=SampleFileSettings)
Files = dict[str, Found]
"""For `media`, `text`, `caption` or `json`: the member of each sample."""


class SampleFileSource(Source[S, InputSummary]):
    @abstractmethod
    def open(self, item: Input) -> AbstractContextManager[Members]: ...

    @abstractmethod
    def auto_keys(self, item: Input, names: list[str]) -> list[str]: ...

    @abstractmethod
    def side_by_side(self, inferred: Summaries) -> bool:
        """Whether the class folders of all inputs, which each has in one place, belong together."""

    def chosen(self, item: Input, names: list[str]) -> list[str]:
        """The names, with an empty one for each file that the settings leave out."""
        return names

    def table_paths(self, item: Input, names: list[str]) -> list[str]:
        """The samples' paths, as a table's keys are matched against them."""
        return names

    def message_prefix(self, item: Input) -> str:
        """What a message puts before the name of one of the input's files."""
        return ""

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self.settings)

    # ---- What there is

    def infer_schema(self, item: Input) -> InputSchema[InputSummary]:
        with self.open(item) as members:
            paired = self._pair(item, members)
            names = [members.names[sample] for sample in paired.samples]
            values = self._path_values(item, names)
            examples = [*self.auto_keys(item, names[:1]), *filter(None, members.names), ""]
            described = bool(paired.sidecars or self.settings.describes_members)
            records = []
            if "json" in paired.sidecars and self.settings.json_files == "columns":
                records = self._infer_records(members, paired.sidecars["json"])
            summary: InputSummary = {
                "samples": len(names),
                "example": examples[0],
                "matched": any(values),
                "formats": sorted({image_format(one) or one for one in paired.extensions}),
                "sidecars": list(paired.sidecars),
                "others": count_kinds(members.names[other] for other in paired.others),
                "records": records,
                **self._labels.summarise(names, values, described),
            }
        return InputSchema(summary, self.table_paths(item, names))

    def _path_values(self, item: Input, names: list[str]) -> list[dict[str, str]]:
        if pattern := item.detail.get("from_path"):
            return path_values(pattern, self.auto_keys(item, names))
        return [{}] * len(names)

    def _pair(self, item: Input, members: Members) -> Pairing:
        paired = pair(self.chosen(item, members.names), self.settings.roles)
        if self.settings.json_files == "ignore":
            paired.sidecars.pop("json", None)
        return paired

    def _infer_records(self, members: Members, found: list[int | None]) -> list[Any]:
        types = sidecars.SidecarTypes()
        files = sorted({member for member in found if member is not None})
        for start, stop in BATCH.ranges(memory_for(members, files, self.settings)):
            records = {}
            for member in files[start:stop]:
                with suppress(BadMember):  # `read` rejects its sample
                    text = read_text(members, member, self.settings, Ledger())
                    records[members.names[member]] = sidecars.parse_record(text)
            types.learn(records)
        return list(types.columns.items())

    def unify_schemas(self, inferred: Summaries, wanted: columns.Wanted) -> pa.Schema:
        self._check_found(inferred)
        media = self.settings.media
        formats = {kind for _, found in inferred for kind in found["formats"]}
        present = {extension for _, found in inferred for extension in found["sidecars"]}
        if media == "text":
            fields = [pa.field(media, pa.string())]
        else:
            fields = [columns.media_field(media, media, formats.pop() if len(formats) == 1 else "")]
        if self.settings.caption_extension in present:
            fields.append(pa.field("caption", pa.string()))
        if classes := self._classes(inferred):
            fields.append(columns.label_field("label", self._labels.numbered(classes)))
        fields += [
            pa.field(name, pa.string()) for name in self.settings.path_columns if name != "label"
        ]
        if "json" in present and self.settings.json_files == "text":
            fields.append(Notes(member="json").field("json", pa.string()))
        records = [(self.message_prefix(item), found["records"]) for item, found in inferred]
        taken, text = [field.name for field in fields], self.settings.text_columns or ()
        fields += sidecars.record_fields(records, taken, wanted, text)
        return pa.schema(fields)

    def _check_found(self, inferred: Summaries) -> None:
        """Raise if a setting matches nothing, or no input holds a sample."""
        noun = self.settings.noun
        for split in dict.fromkeys(item.split for item, _ in inferred):
            own = [(item, found) for item, found in inferred if item.split == split]
            first, found = next((pair for pair in own if pair[1]["samples"]), own[0])
            detail = first.detail
            if "inside" in detail and not any(f["samples"] or f["others"] for _, f in own):
                raise BuildError(
                    f"source.inside: '{detail['inside'][0]}' matches no {noun} in {first.origin}, "
                    f"whose names start like '{found['example']}'."
                )
            if (
                detail.get("from_path")
                and found["samples"]
                and not any(f["matched"] for _, f in own)
            ):
                raise BuildError(
                    f"source.from_path: '{detail['from_path']}' matches no key of `{split}`, such "
                    f"as '{found['example']}'. It must match the whole key; `**/` is any folders."
                )
        if not any(found["samples"] for _, found in inferred):
            others: Counter[str] = Counter()
            for _, found in inferred:
                others.update(found["others"])
            held = ", ".join(
                f"1 {kind.replace('files', 'file', 1)}" if count == 1 else f"{count:,} {kind}"
                for kind, count in others.most_common(3)
            )
            article = "an" if noun == "image" else "a"
            only = f", only {held}" if held else ""
            hint = other_media(kind[1:].partition(" ")[0] for kind in others)
            first, _ = inferred[0]
            raise BuildError(
                f"No input holds {article} {noun}{only}. The first is {first.origin}. {hint}"
            )

    def _classes(self, inferred: Summaries) -> list[str]:
        inferred = [(item, found) for item, found in inferred if found["samples"]]
        names = self._labels.found(inferred)
        return names if names and (self._labels.asked_for or self.side_by_side(inferred)) else []

    def schema_warnings(self, inferred: Summaries) -> Iterator[str]:
        for item, found in inferred:
            if found["splits"] and not item.loose:
                yield mixed_splits(item.split, found["splits"], "inside")
                break
        yield from self._labels.warnings(self._classes(inferred), inferred)

    # ---- Reading

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        with self.open(item) as members:
            paired = self._pair(item, members)
            ledger.warnings += members.warnings
            warn_of_others((members.names[other] for other in paired.others), self.settings, ledger)
            ledger.warn(REPEATED, paired.repeated)
            names = [members.names[sample] for sample in paired.samples]
            keys, values = self._keys(item, names, paired), self._path_values(item, names)
            if "label" in schema.names and not self._labels.from_path:
                values = [v | {"label": own_folder(n)} for v, n in zip(values, names, strict=True)]

            files = self._files(paired, schema, ledger)
            sizes = np.zeros(len(names), np.int64)
            for found in files.values():
                sizes += memory_for(members, found, self.settings)
            for start, stop in BATCH.ranges(sizes):
                rows = FileBatch(members, range(start, stop), self.settings)
                for kind in sorted(files.keys() - {"media"}):
                    rows.read_texts(kind, files[kind], ledger)
                if "media" in files:
                    rows.read_media(paired.samples, self.byte_ranges)
                for position, reason in sorted(rows.reasons.items()):
                    ledger.reject_unread(position, keys[position], reason)
                arrays = [rows.column(field, self._kind_of_file(field), values) for field in schema]
                kept = rows.positions
                batch = columns.make_batch(schema, arrays, [keys[p] for p in kept], kept)
                self._warn_of_paths(item, batch, ledger)
                yield batch

    def _keys(self, item: Input, names: list[str], paired: Pairing) -> list[str]:
        if self.settings.key == "stem":
            return [stem.rpartition("/")[2] for stem in paired.stems]
        return self.auto_keys(item, names)

    def _kind_of_file(self, field: pa.Field) -> str:
        """Which of a sample's files the column comes from. Those of its path come from none."""
        if Notes.of(field).json_field is not None:
            return "json"
        if field.name == self.settings.media:
            return "text" if field.name == "text" else "media"
        return field.name if field.name in ("caption", "json") else ""

    def _files(self, paired: Pairing, schema: pa.Schema, ledger: Ledger) -> Files:
        """The files of each sample that some column comes from."""
        files: Files = {}
        noun = self.settings.noun
        extensions = {"caption": self.settings.caption_extension, "json": "json"}
        for kind in sorted(set(map(self._kind_of_file, schema)) - {""}):
            files[kind] = paired.samples
            if extension := extensions.get(kind):
                files[kind] = paired.sidecars.get(extension, [None] * len(paired.samples))
                ledger.warn(
                    f"{{n}} <{noun} has|{noun}s have> no .{extension} file.",
                    files[kind].count(None),
                )
        return files

    def _warn_of_paths(self, item: Input, batch: pa.RecordBatch, ledger: Ledger) -> None:
        noun = self.settings.noun
        nulls = {
            f.name: batch[f.name].null_count for f in batch.schema if not self._kind_of_file(f)
        }
        if not self._labels.from_path:
            ledger.warn(
                f"{{n}} <{noun} lies|{noun}s lie> in no class folder.", nulls.pop("label", 0)
            )
        if item.detail.get("from_path"):
            ledger.warn(
                "{n} <key does|keys do> not match `from_path`.", max(nulls.values(), default=0)
            )
