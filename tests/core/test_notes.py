import pyarrow as pa

from shardwright.core.samples import columns
from shardwright.core.samples.notes import Notes


def test_notes_survive_a_stored_schema_at_any_depth():
    inner = Notes(within={"photo": Notes(image=""), "tags": Notes(classes=["a", "b"])})
    notes = Notes(within={"pages": inner}, shape=[], blank=True, json_field="", feature={"a": 1})
    text = columns.schema_to_text(pa.schema([notes.field("x", pa.null())]))
    assert Notes.of(columns.schema_from_text(text).field("x")) == notes


def test_notes_keep_their_stored_spelling():
    field = Notes(image="", alternatives="jpg png", json_field="a", blank=True).field(
        "x", pa.null()
    )
    assert field.metadata == {b"image": b"", b"from": b"jpg png", b"json": b"a", b"blank": b""}
    assert Notes.of(pa.field("x", pa.null(), metadata={b"\xff": b"\xff"})) == Notes()


def test_arrays_that_vary_are_nested_lists():
    field = columns.tensor_field("boxes", pa.float16(), [-1, 4])
    assert field.type == pa.list_(pa.list_(pa.float16(), 4))
    assert (columns.describe(field), columns.tensor_shape(field)) == ("float16[-1, 4]", None)
