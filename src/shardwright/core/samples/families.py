"""Makes keys for a family: the pieces or copies that were made from one sample.

Their keys are that sample's key with an ending such as `__piece3`. `split` ignores such endings,
so a family is never divided, not even in another dataset that reads this one.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Kind = Literal["piece", "copy"]

ENDINGS = r"(__(piece|copy)[0-9]+)+$"


def member_keys(
    keys: pa.Array, kind: Kind, numbers: Sequence[int | None] | NDArray[np.int64]
) -> pa.Array:
    """Return for each key that of its piece or copy with this number."""
    return pc.binary_join_element_wise(
        keys, pa.array(numbers, pa.int64()).cast(pa.string()), f"__{kind}"
    )


def copy_keys(keys: pa.Array, number: int) -> pa.Array:
    """Return the keys of copy `number`. Copy 0 keeps a key, unless it could be another's copy."""
    numbered = member_keys(keys, "copy", [number] * len(keys))
    if number:
        return numbered
    return pc.if_else(pc.match_substring_regex(keys, "__copy[0-9]+$"), numbered, keys)


def family_keys(keys: pa.Array) -> pa.Array:
    """Return the keys of the samples that these were made from: `keys` itself if none was."""
    if not pc.any(pc.match_substring(keys, "__")).as_py():
        return keys
    return pc.replace_substring_regex(keys, ENDINGS, "")
