"""Samples made of named files: an image, its `.txt` and `.json`, and the folder that it is in."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.base.errors import BuildError
from shardwright.base.media import image_format, split_extension
from shardwright.base.pairing import Pairing, pair
from shardwright.cache.loans import SMALLEST_LOAN
from shardwright.config.sources.members import ImageSourceSettings
from shardwright.inputs import Input
from shardwright.readers.text.shapes import to_array
from shardwright.records import columns
from shardwright.records.bounds import Bounds
from shardwright.records.ledger import Ledger
from shardwright.records.notes import Notes
from shardwright.sources import companions
from shardwright.sources.base import Source, Survey
from shardwright.sources.members import (
    MOST_ROWS,
    BadMember,
    Members,
    binary_array,
    count_kinds,
    too_large,
    warn_of_others,
)

S = TypeVar("S", bound=ImageSourceSettings)
Facts = Sequence[tuple[Input, dict[str, Any]]]


class ImageFileSource(Source[S]):
    @abstractmethod
    def open(self, item: Input) -> AbstractContextManager[Members]: ...

    @abstractmethod
    def auto_keys(self, item: Input, names: list[str]) -> list[str]: ...

    @abstractmethod
    def side_by_side(self, facts: Facts) -> bool:
        """Whether the class folders of all inputs, which each has in one place, belong together."""

    def table_paths(self, item: Input, names: list[str]) -> list[str]:
        """The images' paths, as a table's keys are matched against them."""
        return names

    def message_prefix(self, item: Input) -> str:
        """What a message puts before the name of one of the input's files."""
        return ""

    # ---- What there is

    def survey(self, item: Input) -> Survey:
        with self.open(item) as members:
            paired = self._pair(members)
            names = [members.names[image] for image in paired.images]
            extensions = {split_extension(name)[1] for name in names}
            facts: dict[str, Any] = {
                "images": len(names),
                "formats": sorted({image_format(extension) or "" for extension in extensions}),
                "companions": list(paired.companions),
                "others": count_kinds(members.names[other] for other in paired.others),
                **self._class_facts(names, bool(paired.companions or self.settings.table)),
            }
            if "json" in paired.companions and self.settings.json_files == "columns":
                facts["records"] = self._survey_records(members, paired.companions["json"])
        return Survey(facts, self.table_paths(item, names))

    def _pair(self, members: Members) -> Pairing:
        paired = pair(members.names, with_companions=self.settings.table is None)
        if self.settings.json_files == "ignore":
            paired.companions.pop("json", None)
        return paired

    def _class_facts(self, names: list[str], described: bool) -> dict[str, Any]:
        """`classes` and the folder that holds them, or nothing if there are plainly none."""
        forced = self.settings.class_folders is True
        if not forced and (described or self.settings.class_folders is False):
            return {}
        folders = {name.rpartition("/")[0] for name in names}
        parents = {folder.rpartition("/")[0] for folder in folders}
        if not forced and (len(parents) > 1 or "" in folders):
            return {}
        classes = {_class_of(f"{folder}/") for folder in folders} - {""}
        return {"classes": sorted(classes), "parent": min(parents, default="")}

    def _survey_records(self, members: Members, found: list[int | None]) -> list[Any]:
        survey = companions.RecordSurvey()
        files = sorted({member for member in found if member is not None})
        for start, stop in self._batches(self._sizes(members, files)):
            records = {}
            for member in files[start:stop]:
                with suppress(BadMember):  # `read` rejects its sample
                    text = self._text(members, member, Ledger())
                    records[members.names[member]] = companions.parse_record(text)
            survey.learn(records)
        return list(survey.columns.items())

    def settle(self, facts: Facts, wanted: columns.Wanted) -> pa.Schema:
        with_images = [(item, found) for item, found in facts if found["images"]]
        if not with_images:
            others: Counter[str] = sum((Counter(found["others"]) for _, found in facts), Counter())
            held = ", ".join(
                f"{count:,} {kind.replace('files', 'file', count == 1)}"
                for kind, count in others.most_common(3)
            )
            raise BuildError(
                f"No input holds an image{held and f', only {held}'}. The first is "
                f"{facts[0][0].origin}. Check `source.files` and `source.format`."
            )
        formats = {kind for _, found in facts for kind in found["formats"]}
        present = {extension for _, found in facts for extension in found["companions"]}
        fields = [columns.image_field("image", formats.pop() if len(formats) == 1 else "")]
        if "txt" in present:
            fields.append(pa.field("caption", pa.string()))
        if classes := self._classes(with_images):
            fields.append(columns.label_field("label", classes))
        if "json" in present and self.settings.json_files == "text":
            fields.append(Notes(member="json").field("json", pa.string()))
        records = [(self.message_prefix(i), f["records"]) for i, f in facts if "records" in f]
        taken, text = [field.name for field in fields], self.settings.text_columns or ()
        fields += companions.record_fields(records, taken, wanted, text)
        return pa.schema(fields)

    def _classes(self, facts: Facts) -> list[str]:
        if not all("classes" in found for _, found in facts):
            return []
        classes = sorted({name for _, found in facts for name in found["classes"]})
        if self.settings.class_folders is True:
            if not classes:
                raise BuildError(
                    "source.class_folders: no image lies in a sub-folder. Remove the setting, or "
                    "let `source.files` name the folder above the classes."
                )
            return classes
        images = sum(found["images"] for _, found in facts)
        return classes if 1 < len(classes) < images and self.side_by_side(facts) else []

    # ---- Reading

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        with self.open(item) as members:
            paired = self._pair(members)
            ledger.warnings += members.warnings
            warn_of_others((members.names[other] for other in paired.others), ledger)
            names = [members.names[image] for image in paired.images]
            if self.settings.key == "stem":
                keys = [split_extension(name)[0].rpartition("/")[2] for name in names]
            else:
                keys = self.auto_keys(item, names)

            # Only the files that some column comes from are read.
            files: dict[str, Sequence[int | None]] = {}
            sizes = np.zeros(len(names), np.int64)
            for kind in sorted({_kind_of_file(field) for field in schema} - {""}):
                absent = [None] * len(names)
                files[kind] = (
                    paired.images if kind == "image" else paired.companions.get(kind, absent)
                )
                sizes += self._sizes(members, files[kind])
                ledger.warn(
                    f"{{n}} <image has|images have> no .{kind} file.", files[kind].count(None)
                )

            for start, stop in self._batches(sizes):
                rows = _Rows(int(sizes[start:stop].sum()) if "image" in files else 0)
                for position in range(start, stop):
                    try:
                        self._read_sample(members, files, position, rows, ledger)
                    except BadMember as error:
                        ledger.reject_unread(position, keys[position], str(error))
                arrays = [rows.column(field, names, ledger) for field in schema]
                kept = rows.positions
                yield columns.make_batch(schema, arrays, [keys[p] for p in kept], kept)

    def _read_sample(
        self,
        members: Members,
        files: dict[str, Sequence[int | None]],
        at: int,
        rows: "_Rows",
        ledger: Ledger,
    ) -> None:
        """Add to `rows` only once nothing can fail."""
        caption = text = record = None
        if "txt" in files and (member := files["txt"][at]) is not None:
            caption = self._text(members, member, ledger)
        if "json" in files and (member := files["json"][at]) is not None:
            record = companions.parse_record(text := self._text(members, member, ledger))
        end = rows.offsets[-1]
        if "image" in files and (member := files["image"][at]) is not None:
            end += self._size(members, member)
            place = members.read_into(member, rows.view[rows.offsets[-1] : end])
            if place and place.length >= SMALLEST_LOAN:
                self.places[at] = place
        rows.offsets.append(end)
        rows.positions.append(at)
        rows.companions.append((caption, text, record))

    def _text(self, members: Members, member: int, ledger: Ledger) -> str:
        data = bytearray(self._size(members, member))
        try:
            members.read_into(member, memoryview(data))
            return companions.decode_text(bytes(data), self.settings.encoding, ledger)
        except BadMember as error:
            raise BadMember(f"{error} ('{members.names[member]}')") from None

    def _size(self, members: Members, member: int) -> int:
        if (size := members.sizes[member]) > (limit := self.settings.max_member_bytes):
            raise BadMember(too_large(members.names[member], size, limit))
        return size

    def _sizes(self, members: Members, found: Sequence[int | None]) -> NDArray[np.int64]:
        """The memory that each needs: none for a file that is absent or will be refused."""
        limit = self.settings.max_member_bytes
        sizes = (0 if member is None else members.sizes[member] for member in found)
        return np.array([size if size <= limit else 0 for size in sizes], np.int64)

    @staticmethod
    def _batches(sizes: NDArray[np.int64]) -> Iterator[tuple[int, int]]:
        return Bounds(MOST_ROWS, columns.BATCH_BYTES).ranges(sizes)


class _Rows:
    """A batch in the making. Images are read straight into their column's buffer."""

    def __init__(self, room: int) -> None:
        self._buffer = pa.allocate_buffer(room)
        self.view = memoryview(self._buffer).cast("B")
        self.offsets = [0]
        self.positions: list[int] = []
        self.companions: list[tuple[str | None, str | None, dict[str, Any] | None]] = []
        """Each sample's caption, and its `.json` file as text and parsed."""

    def column(self, field: pa.Field, names: list[str], ledger: Ledger) -> pa.Array:
        if (name := Notes.of(field).json_field) is not None:
            return to_array([(record or {}).get(name) for *_, record in self.companions], field)
        if field.name == "image":
            return binary_array(self._buffer, self.offsets)
        if field.name == "caption":
            return pa.array([caption for caption, *_ in self.companions], field.type)
        if field.name == "json":
            return pa.array([text for _, text, _ in self.companions], field.type)
        classes = pa.array([_class_of(names[at]) for at in self.positions], pa.string())
        labels = pc.index_in(classes, pa.array(columns.class_names(field))).cast(field.type)
        ledger.warn("{n} <image lies|images lie> in no class folder.", labels.null_count)
        return labels


def _kind_of_file(field: pa.Field) -> str:
    """Which of a sample's files the column comes from. A label comes from none."""
    if Notes.of(field).json_field is not None:
        return "json"
    return {"image": "image", "caption": "txt", "json": "json"}.get(field.name, "")


def _class_of(name: str) -> str:
    return normalize("NFC", name.rpartition("/")[0].rpartition("/")[2])
