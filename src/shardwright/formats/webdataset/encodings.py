"""The bytes of a member, for each extension that has an encoding."""

import functools
import io
import json
import pickle
import zipfile
from collections.abc import Callable
from typing import Any

import numpy as np

from shardwright.core.sink import Bytes

JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=np.ndarray.tolist)


def encode_json(value: Any) -> list[Bytes]:
    return [JSON.encode(value).encode()]


def encode_npy(array: Any) -> list[Bytes]:
    head = io.BytesIO()
    np.lib.format.write_array_header_1_0(head, np.lib.format.header_data_from_array_1_0(array))
    return [head.getvalue(), _raw(array)]


def encode_npz(arrays: dict[str, Any]) -> list[Bytes]:
    """Encode as `numpy.savez` does, but with no clock in it."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), b"".join(encode_npy(array)))
    return [file.getvalue()]


def encode_pickle(value: Any) -> list[Bytes]:
    """Pickle in protocol 4, with arrays that load under NumPy 1 and 2 and are not copied.

    `pickle.Pickler` spells small arrays and dicts of one item otherwise, so it would change shards.
    """
    if isinstance(value, dict) and any(isinstance(item, np.ndarray) for item in value.values()):
        body: list[Bytes] = [pickle.EMPTY_DICT + pickle.MARK]
        for key, item in value.items():
            body += *_key_opcodes(key), *_opcodes(item)
        body.append(pickle.SETITEMS)
    else:
        body = _opcodes(value)
    return [pickle.PROTO + b"\4", *body, pickle.STOP]


def _opcodes(value: Any) -> list[Bytes]:
    """What puts `value` on the unpickler's stack."""
    if isinstance(value, np.ndarray):
        # ndarray(shape, dtype, bytearray(data)): NumPy 2's own pickles import `numpy._core`.
        head = _array_head(value.shape, value.dtype.str, value.nbytes)
        return [head, _raw(value), pickle.TUPLE1 + pickle.REDUCE + pickle.TUPLE3 + pickle.REDUCE]
    file = io.BytesIO()
    pickler = pickle.Pickler(file, protocol=3)  # the last without frames
    pickler.fast = True  # no memo, so pieces can be joined and shared objects change no byte
    pickler.dump(value)
    return [file.getvalue()[2:-1]]


_key_opcodes = functools.lru_cache(1024, typed=True)(_opcodes)


@functools.cache
def _array_head(shape: tuple[int, ...], dtype: str, size: int) -> bytes:
    parts = (piece for part in (np.ndarray, shape, dtype, bytearray) for piece in _opcodes(part))
    return b"".join([*parts, pickle.BINBYTES, size.to_bytes(4, "little")])


def _raw(array: Any) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


ENCODERS: dict[str, Callable[[Any], list[Bytes]]] = {
    "json": encode_json,
    "npy": encode_npy,
    "npz": encode_npz,
    "pickle": encode_pickle,
    "pkl": encode_pickle,
    "pyd": encode_pickle,
}
PICKLES = tuple(name for name, encoder in ENCODERS.items() if encoder is encode_pickle)
