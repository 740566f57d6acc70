"""What Arrow's types cannot say about a column. It travels as the field's metadata."""

import json
from dataclasses import dataclass, fields
from typing import Any, Self

import pyarrow as pa


@dataclass(frozen=True, kw_only=True)
class Notes:
    """Read with `Notes.of(field)`, change with `dataclasses.replace`, write with `.on(field)`.

    On a column of lists, `audio`, `video`, `classes` and `within` speak of the innermost items.
    """

    image: str | None = None
    """Each cell is an encoded image. The value is their usual extension, or "" if unknown."""
    audio: str | None = None
    """As `image`, for sound files."""
    video: str | None = None
    """As `image`, for video files."""
    images: bool = False
    """Each cell is a list of encoded images, or a list of such lists."""
    shape: list[int] | None = None
    """Each cell is an array: flat in C order, or nested lists if an axis is -1 and so varies."""
    classes: list[str] | None = None
    """The names that the numbers index."""
    coco: str | None = None
    """The field of COCO's JSON that it holds, if that is measured in the image's pixels."""
    within: "dict[str, Notes] | None" = None
    """The notes on a struct's fields, by name."""
    member: str | None = None
    """The extension that it had in a tar, or should have in one."""
    alternatives: str | None = None
    """The extensions, parted by spaces, of which a tar's sample has one for this column."""
    feature: Any = None
    """The Hugging Face feature that its file declared, where nothing above says it."""
    extension: str | None = None
    """The usual extension of the files in the hub's `{bytes, path}`, if they are no images."""
    json_field: str | None = None
    """The field of the samples' .json files that it comes from."""
    free_json: bool = False
    """Each cell is the text of a JSON value. Steps and `json` members get the value itself."""
    tokenize: bool = False
    """The step `tokenize` turns it into ids, even where the config does not name it."""
    tokenizer: dict[str, str] | None = None
    """Each cell holds ids of a tokenizer: its `name`, and a digest of its `vocabulary`."""
    tfrecord: dict[str, Any] | None = None
    """How a TFRecord feature is laid out."""
    blank: bool = False
    """It has no value in its file, so its type yields to that of any other file."""

    @classmethod
    def of(cls, field: pa.Field) -> "Notes":
        if not field.metadata:
            return _NO_NOTES
        stored = field.metadata.items()
        return cls._from_texts(
            {key.decode(): text.decode() for key, text in stored if key in _KNOWN}
        )

    @property
    def item_feature(self) -> Any:
        """The `feature` of the innermost items."""
        feature = self.feature
        while feature and (isinstance(feature, list) or "feature" in feature):
            feature = feature[0] if isinstance(feature, list) else feature["feature"]
        return feature

    def on(self, field: pa.Field) -> pa.Field:
        """Return the field with these notes, and no others."""
        return pa.field(field.name, field.type, field.nullable, self._to_texts() or None)

    def field(self, name: str, kind: pa.DataType) -> pa.Field:
        return self.on(pa.field(name, kind))

    def child(self, field: pa.Field) -> pa.Field:
        """Return one field of the struct that these notes are on, with its own notes."""
        return (self.within or {}).get(field.name, Notes()).on(field)

    def _to_texts(self) -> dict[str, str]:
        texts = {}
        for note in fields(self):
            value = getattr(self, note.name)
            if value is note.default:
                continue
            if note.name == "within":
                value = {name: notes._to_texts() for name, notes in value.items()}
            if value is True:
                value = ""
            elif note.type != str | None:
                value = json.dumps(value)
            texts[_key(note.name)] = value
        return texts

    @classmethod
    def _from_texts(cls, texts: dict[str, str]) -> Self:
        values: dict[str, Any] = {}
        for key, text in texts.items():
            note = _KNOWN[key.encode()]
            if note.type is bool:
                values[note.name] = True
            else:
                values[note.name] = text if note.type == str | None else json.loads(text)
        if "within" in values:
            values["within"] = {
                name: cls._from_texts(inner) for name, inner in values["within"].items()
            }
        return cls(**values)


def _key(name: str) -> str:
    """Return a note's key in the metadata, which cached schemas and published tables hold."""
    return {"alternatives": "from", "json_field": "json"}.get(name, name)


_KNOWN = {_key(note.name).encode(): note for note in fields(Notes)}
_NO_NOTES = Notes()
