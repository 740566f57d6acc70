"""Row hashes decide what is a duplicate and what is converted again, so they must be exact."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.core.samples.hashing import hash_rows

small = st.none() | st.integers(0, 2)
text = st.none() | st.sampled_from(["", "a", "b", "ab", "a" * 200])
ends = st.lists(small, max_size=2)
CASES = {
    "integers": (pa.int8(), small),
    "booleans": (pa.bool_(), st.none() | st.booleans()),
    "times": (pa.timestamp("s"), small),
    "decimals": (pa.decimal128(5, 0), small),
    "text": (pa.string(), text),
    "lists": (
        pa.list_(pa.list_(pa.int64())),
        st.none() | st.lists(st.lists(small, max_size=2), max_size=2),
    ),
    "long lists": (
        pa.list_(pa.uint16()),
        st.none() | st.builds(lambda n, end: [0] * n + end, st.sampled_from([0, 63, 99]), ends),
    ),
    "tensors": (pa.list_(pa.int32(), 2), st.none() | st.lists(small, min_size=2, max_size=2)),
    "structs": (
        pa.struct({"a": pa.string(), "b": pa.string()}),
        st.none() | st.fixed_dictionaries({"a": text, "b": text}),
    ),
    "maps": (
        pa.map_(pa.string(), pa.int8()),
        st.none() | st.lists(st.tuples(st.sampled_from("ab"), small), max_size=2),
    ),
}


@pytest.mark.parametrize("case", CASES)
@given(data=st.data())
def test_hashes_are_equal_exactly_when_values_are(case, data):
    kind, values = CASES[case]
    rows = data.draw(st.lists(st.tuples(values, values), min_size=2, max_size=12))
    columns = [pa.array(column, kind) for column in zip(*rows, strict=True)]
    hashes = [row.tobytes() for row in hash_rows(columns, len(rows))]
    assert [hashes.index(h) for h in hashes] == [rows.index(row) for row in rows]
    for number, row in enumerate(rows):  # whatever surrounds the row in memory
        assert hash_rows([pa.array([v], kind) for v in row], 1).tobytes() == hashes[number]
        assert hash_rows([c[number : number + 1] for c in columns], 1).tobytes() == hashes[number]
