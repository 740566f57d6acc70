"""The batch decoder against the `protobuf` library, on valid records and on mutated ones.

A longer fuzzing run: FUZZ_RECORDS=1000000 pytest tests/test_tfrecord_decoder.py -k mutated
"""

import os
import random

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwright.formats.tfrecord import spans
from shardwright.formats.tfrecord.decoder import decode
from shardwright.formats.tfrecord.framing import Block, frame
from shardwright.formats.tfrecord.wire import KIND_NAMES
from support.tfrecords import example, messages


def cell(kind, values):
    return kind, [repr(value) if kind == "float_list" else value for value in values]  # NaN, -0.0


def ours(payloads):
    """For each payload None if it is rejected, or a map from (name, is a list) to its cells."""
    edges = np.cumsum([0, *map(len, payloads)])
    decoded = decode(Block(b"".join([*payloads, bytes(4)]), edges[:-1], edges[1:], 0, []))
    records = [None if row in decoded.rejected else {} for row in range(len(payloads))]
    for name, column in decoded.columns.items():
        owners = column.row_of_each_cell()
        cells = [None] * len(owners)
        for kind, own in column.kinds.items():
            values = iter(own.values.to_pylist())
            for number, count in zip(own.numbers, own.counts, strict=True):
                cells[number] = cell(KIND_NAMES[kind], [next(values) for _ in range(count)])
        for row in column.rows:
            records[row][name] = []
        for row, value in zip(owners, cells, strict=True):
            records[row][name].append(value)
    return records


def theirs(payload):
    # Not as maps: this library sets aside an entry with an unknown field, which C++ would keep.
    try:
        message = messages(maps=False)[1].FromString(payload)
    except DecodeError:
        return None
    features = {(entry.key, False): [entry.value] for entry in message.context.feature}
    features |= {(e.key, True): e.value.feature for e in message.feature_lists.feature_list}
    record = {}
    for name, steps in features.items():
        kinds = [step.WhichOneof("kind") for step in steps]
        if len(set(kinds) - {None}) > 1:  # TensorFlow refuses these too
            return None
        pairs = zip(kinds, steps, strict=True)
        record[name] = [kind and cell(kind, getattr(step, kind).value) for kind, step in pairs]
    return record


CELLS = [
    st.none() | st.tuples(st.just(kind), st.lists(values, max_size=5))
    for kind, values in {
        "bytes_list": st.binary(max_size=6) | st.integers(120, 20_000).map(bytes),
        "float_list": st.floats(width=32),
        "int64_list": st.integers(-(2**63), 2**63 - 1),
    }.items()
]
NAMES = st.sampled_from(["a", "b", "", "é", "long" * 40])
PAYLOADS = st.builds(
    example,
    st.dictionaries(NAMES, st.one_of(CELLS)),
    st.dictionaries(NAMES, st.one_of([st.lists(kind, max_size=4) for kind in CELLS]), max_size=2),
    st.booleans(),
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(PAYLOADS, max_size=2).map(b"".join), min_size=1, max_size=5))
def test_valid_records_and_their_concatenations_decode_as_protobuf_does(payloads):
    expected = list(map(theirs, payloads))
    assert None not in expected
    assert ours(payloads) == expected
    assert ours(payloads * spans.FEW) == expected * spans.FEW


def mutate(payload, chance):
    data = bytearray(payload)
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        at = chance.randrange(len(data) + 1)
        byte = chance.choice([chance.randrange(256), chance.randrange(32), 0x0A, 0x12, 0x80, 0xFF])
        action = chance.randrange(10)
        if action < 6:
            data[at : at + 1] = [byte]
        elif action == 6:
            data[at:at] = [byte] * chance.choice([1, 2, 11])
        elif action == 7:
            del data[at : at + chance.choice([1, 3, 1000])]
        else:
            source = chance.randrange(len(data) + 1)
            piece = data[source : source + chance.randrange(16)]
            data[at : at + len(piece)] = piece
    return bytes(data)


def test_mutated_records_are_rejected_or_read_exactly_as_protobuf_does():
    features = {"a": [1, -1, 300], "b": [0.5, 2.0], "c": [b"x" * 130, b""], "d": None}
    lists = {"t": [[1], [2, 3], None], "u": ["hi", "you"]}
    seeds = [example(features, own, packed) for own in (None, lists) for packed in (True, False)]
    seeds += [example({"a": 7, "b": "text"}), example({}, lists)]
    chance, accepted, total = random.Random(0), 0, 0
    while total < int(os.environ.get("FUZZ_RECORDS", 10_000)):
        count = chance.choice([3, 30, 300])
        payloads = [mutate(chance.choice(seeds), chance) for _ in range(count)] + seeds
        for payload, record in zip(payloads, ours(payloads), strict=True):
            assert record == theirs(payload), payload.hex()
            accepted += record is not None
        total += count
    assert 0.2 < accepted / total < 0.8


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        ("0a0e0a0c0a016112071a05080108ac02", ("int64_list", [1, 300])),
        ("0a130a110a0161120c120a0d0000803f0d0000003f", ("float_list", ["1.0", "0.5"])),
        ("0a070a050a01611200", None),
        ("0a0c0a0a12051a030a01070a0161", ("int64_list", [7])),  # the value before the key
    ],
)
def test_known_payloads(payload, expected):
    assert ours([bytes.fromhex(payload)]) == [{("a", False): [expected]}]


def test_known_framing():
    assert frame(b"").hex() == "000000000000000029039807d8ea82a2"
    assert frame(b"123456789")[-4:].hex() == "e5b08ac7"
