"""The plain form of an `Example`, which writers produce and the batch decoder reads.

In it numbers are packed, nothing is given twice, and no field is unknown. The rare other records
are rewritten into it by the `protobuf` library.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

SIZED = 2
NO_KIND, BYTES, FLOATS, INTS = range(4)
"""A feature's kinds, which are also their field numbers."""
KIND_NAMES = {BYTES: "bytes_list", FLOATS: "float_list", INTS: "int64_list"}
MESSAGES = {
    "Bytes": ["repeated bytes value"],
    "Floats": ["repeated float value"],
    "Ints": ["repeated int64 value"],
    "Feature": ["oneof Bytes bytes_list", "oneof Floats float_list", "oneof Ints int64_list"],
    "Steps": ["repeated Feature step"],
    "Entry": ["optional string key", "optional Feature value"],
    "ListEntry": ["optional string key", "optional Steps value"],
    "Features": ["repeated Entry entry"],
    "Lists": ["repeated ListEntry entry"],
    "Record": ["optional Features features", "optional Lists lists"],
}
"""TensorFlow's messages, with their fields in the order of their numbers."""


class Malformed(Exception):
    """The message says why a payload is no `Example` or `SequenceExample`."""


def varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def sized(field: int, content: bytes) -> bytes:
    """Encode a length-prefixed field."""
    return bytes([field << 3 | SIZED]) + varint(len(content)) + content


def plain_map(entries: Iterable[tuple[bytes, bytes]]) -> bytes:
    return b"".join(sized(1, sized(1, key) + sized(2, value)) for key, value in entries)


def plain_form(payload: bytes) -> bytes:
    """Rewrite a payload into the plain form, or raise `Malformed`."""
    from google.protobuf.message import DecodeError

    try:
        record = _record_class().FromString(payload)
    except DecodeError:
        raise Malformed("it is not valid protobuf") from None
    record.DiscardUnknownFields()
    # Of equal keys, only the last one counts.
    maps = [{e.key: e.value for e in part.entry} for part in (record.features, record.lists)]
    for key, steps in maps[1].items():
        if len({step.WhichOneof("kind") for step in steps.step} - {None}) > 1:
            raise Malformed(f"the steps of '{key}' differ in kind")
    fields = []
    for number, features in enumerate(maps, 1):
        entries = [(key.encode(), value.SerializeToString()) for key, value in features.items()]
        fields.append(sized(number, plain_map(entries)))
    return b"".join(fields)


@cache
def _record_class() -> Any:
    from google.protobuf import descriptor_pb2, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="record", syntax="proto3")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (rule, kind, field) in enumerate(map(str.split, fields), 1):
            typed = {"type": f"TYPE_{kind.upper()}"} if kind.islower() else {"type_name": kind}
            label = "LABEL_REPEATED" if rule == "repeated" else "LABEL_OPTIONAL"
            own = {"oneof_index": 0} if rule == "oneof" else {}
            message.field.add(name=field, number=number, label=label, **typed, **own)
        if name == "Feature":
            message.oneof_decl.add(name="kind")
    return message_factory.GetMessages([file])["Record"]
