"""Reads the types that TensorFlow Datasets records in `features.json`, in either of its layouts.

Class names come from `<feature>.labels.txt`. Columns keep the records' flat names, such as
`steps/action`, and nested sequences stay in `ragged_flat_values` and `ragged_row_lengths_<n>`.
Audio, translations and custom features get inferred types.
"""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from shardwright.formats.tfrecord.layout import read_names
from shardwright.formats.tfrecord.settings import NUMBERS, Feature
from shardwright.util.errors import BuildError

FILE = "features.json"
MOST_CLASSES = 1 << 20
"""Without a file of names, a label of more classes stays a plain number."""


def declared_features(folders: Iterable[Path]) -> dict[str, Feature]:
    declared: dict[str, tuple[Feature, Path]] = {}
    for folder in folders:
        path = folder / FILE
        if not path.is_file():
            continue
        for name, feature in _read(path):
            known, first = declared.setdefault(name, (feature, path))
            if known != feature:
                raise BuildError(
                    f"{first} and {path} disagree about '{name}', in its type or its class names. "
                    "Build these folders as separate datasets."
                )
    return {name: feature for name, (feature, _) in declared.items()}


def _read(path: Path) -> list[tuple[str, Feature]]:
    try:
        root = json.loads(path.read_bytes())
        if not isinstance(root, dict) or "tensorflow_datasets" not in json.dumps(root):
            return []  # some other program's file
        return list(_leaves(root, (), [], path.parent))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BuildError(
            f"Cannot read {path}: {type(error).__name__}: {error}. Mend it, or remove it to have "
            "the types inferred."
        ) from None


def _open(node: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Give a node's kind and content, spelt as in the newer layout."""
    if "jsonFeature" in node:
        node = {
            "type": node["pythonClassName"],
            "content": json.loads(node["jsonFeature"]["json"]),
        }
    if "type" not in node:
        kinds = node.keys() - {"pythonClassName", "description", "metadata"}
        return (min(kinds), node[min(kinds)]) if kinds else ("", {})
    content = node["content"]
    if isinstance(content, str):
        content = json.loads(content)
    name = node["type"].rpartition(".")[2]
    kind = {"Dataset": "sequence", "Scalar": "tensor", "BBoxFeature": "boundingBox"}.get(
        name, name[:1].lower() + name[1:]
    )
    if kind == "featuresDict":
        # With `proto_cls`, the older layout is only a wrapping of the newer.
        return kind, content if "proto_cls" in node else {"features": content}
    return kind, {re.sub("_(.)", lambda m: m[1].upper(), k): v for k, v in content.items()}


def _leaves(
    node: dict[str, Any], path: tuple[str, ...], outer: list[int], folder: Path
) -> Iterator[tuple[str, Feature]]:
    """Yield the features below a node. `outer` has the lengths of the sequences around it."""
    kind, content = _open(node)
    if kind == "featuresDict":
        for key, child in content.get("features", {}).items():
            yield from _leaves(child, (*path, key), outer, folder)
    elif kind == "sequence":
        length = _size(content.get("length"))
        yield from _leaves(content["feature"], path, [*outer, length], folder)
    elif leaf := _leaf(kind, content, path, folder):
        name, inner = "/".join(path), leaf.pop("shape", [])
        if len(outer) > 1:  # nested sequences are stored flat, beside the lengths of their rows
            for depth in range(len(outer) - 1):
                yield f"{name}/ragged_row_lengths_{depth}", Feature(dtype="int64", shape=[-1])
            name, outer = f"{name}/ragged_flat_values", [-1]
        is_raw = content.get("encoding", "none") != "none"
        # In a sequence each step is a raw array of its own, which only a free length allows.
        shape = [-1, *inner] if outer and is_raw else [*outer, *inner]
        if shape.count(-1) <= 1:
            yield name, Feature(shape=shape, **leaf)
        elif not is_raw:
            yield name, Feature(shape=[-1], **leaf)


def _leaf(
    kind: str, content: dict[str, Any], path: tuple[str, ...], folder: Path
) -> dict[str, Any] | None:
    """Give the settings for one value, or None to leave it to inference."""
    if kind == "classLabel":
        return _label(content, path, folder)
    if kind == "tensor":
        shape = content.get("shape", [])
        sizes = shape.get("dimensions", []) if isinstance(shape, dict) else shape
        dtype, encoding = content["dtype"], content.get("encoding", "none")
        if dtype not in NUMBERS and encoding != "none":
            return None
        return {
            "dtype": dtype if dtype in NUMBERS else None,  # TensorFlow's strings can be any bytes
            "shape": list(map(_size, sizes)),
            "compression": "zlib" if encoding == "zlib" else None,
        }
    if kind == "image" and content.get("dtype", "").startswith("float"):
        return {"dtype": "bytes"}  # floats dressed up as RGBA pixels, which are no picture
    simple: dict[str, dict[str, Any]] = {
        "text": {"dtype": "string"},
        "image": {"dtype": "image"},
        "video": {"dtype": "image", "shape": [-1]},
        "boundingBox": {"dtype": "float32", "shape": [4]},
    }
    return simple.get(kind)


def _label(content: dict[str, Any], path: tuple[str, ...], folder: Path) -> dict[str, Any]:
    file = folder / ("-".join(key.replace("/", ".") for key in path) + ".labels.txt")
    if file.is_file():
        return {"names": read_names(file)}
    count = int(content.get("numClasses") or 0)
    if 0 < count <= MOST_CLASSES:
        return {"names": list(map(str, range(count)))}
    return {"dtype": "int64"}


def _size(size: Any) -> int:
    """Give a length, or -1 if it is free. TFDS spells that as null, 0 or -1."""
    length = int(size or 0)
    return length if length > 0 else -1
