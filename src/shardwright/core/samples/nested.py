"""Changes the values inside lists, structs and maps, and leaves the nesting as it is.

Arrow's own casts of nested columns go wrong where a list holds a field that is always null.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.samples.columns import as_mask, is_list, item_type
from shardwright.core.samples.leaf_casts import cast_leaf
from shardwright.core.samples.notes import Notes


def is_file(kind: pa.DataType) -> bool:
    """Whether it is the hub's way to store a file in a cell."""
    return pa.types.is_struct(kind) and sorted(child.name for child in kind) == ["bytes", "path"]


def items_of(column: pa.Array) -> tuple[NDArray[np.int64], pa.Array]:
    """Return the length of each list or map, and all their items. A null has none."""
    if pa.types.is_map(column.type):
        edges = column.offsets.to_numpy()
        lengths, items = np.diff(edges), column.values[edges[0] : edges[-1]]
        valid = as_mask(column.is_valid())
        pairs = pa.StructArray.from_arrays(items.flatten(), ["key", "value"])
        return lengths * valid, pairs.filter(np.repeat(valid, lengths))
    return column.value_lengths().fill_null(0).to_numpy(), column.flatten()


def lists_of(lengths: Any, items: pa.Array, like: pa.Array | None = None) -> pa.Array:
    """Make lists from what `items_of` returns. They are null where `like` is."""
    return pa.ListArray.from_arrays(_offsets(lengths), items, mask=nulls_of(like))


def struct_of(names: Sequence[str], children: Sequence[pa.Array], like: pa.Array) -> pa.Array:
    if not names:
        return like
    return pa.StructArray.from_arrays(children, names, mask=nulls_of(like))


def nulls_of(column: pa.Array | None) -> pa.Array | None:
    return column.is_null() if column is not None and column.null_count else None


def _offsets(lengths: Any) -> pa.Array:
    return pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int32())


def recast(column: pa.Array, target: pa.DataType) -> pa.Array:
    """Cast as `column.cast(target)` does. A struct gains the fields that it lacks, as nulls,
    and a file becomes its bytes, or the reverse."""
    kind = column.type
    if kind == target:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), target)
    if isinstance(kind, pa.FixedShapeTensorType):
        return recast(_in_c_order(column), target)
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.UuidType):
        return recast(column.storage, target)
    if is_file(kind) and target == pa.binary():
        return recast(pc.struct_field(column, "bytes"), target)
    if kind == pa.binary() and is_file(target):
        return recast(struct_of(["bytes"], [column], column), target)
    if pa.types.is_struct(kind) and pa.types.is_struct(target):
        found = dict(zip(kind.names, column.flatten(), strict=True))
        children = [recast(found.get(f.name, pa.nulls(len(column))), f.type) for f in target]
        return pa.StructArray.from_arrays(children, fields=list(target), mask=nulls_of(column))
    if pa.types.is_struct(kind) or not pa.types.is_nested(kind) or pa.types.is_union(kind):
        return cast_leaf(column, target)
    lengths, items = items_of(column)
    if pa.types.is_map(target):
        keys, values = map(recast, items.flatten(), (target.key_type, target.item_type))
        return pa.MapArray.from_arrays(
            _offsets(lengths), keys, values, target, mask=nulls_of(column)
        )
    if pa.types.is_list(target):
        items = recast(items, target.value_type)
        return pa.ListArray.from_arrays(_offsets(lengths), items, target, mask=nulls_of(column))
    if pa.types.is_fixed_size_list(kind) and pa.types.is_fixed_size_list(target):
        size = kind.list_size
        items = recast(
            column.values.slice(column.offset * size, len(column) * size), target.value_type
        )
        if size == target.list_size > 0:
            return pa.FixedSizeListArray.from_arrays(items, type=target, mask=nulls_of(column))
    elif pa.types.is_fixed_size_list(target):
        valid, size = as_mask(column.is_valid()), target.list_size
        if size and (lengths[valid] == size).all():
            items = recast(items, target.value_type)
            if column.null_count:
                present = np.repeat(valid, size)
                items = items.take(pa.array(np.cumsum(present) - 1, mask=~present))
            return pa.FixedSizeListArray.from_arrays(items, type=target, mask=nulls_of(column))
        return recast(column, pa.list_(target.value_type)).cast(target)
    return column.cast(target)


def _in_c_order(tensors: pa.Array) -> pa.Array:
    """Flatten each of Arrow's own tensors, whose axes may be stored in another order."""
    kind, lists = tensors.type, tensors.storage
    if not kind.permutation or kind.permutation == sorted(kind.permutation):
        return lists
    size = lists.type.list_size
    order = np.arange(size).reshape(kind.shape).transpose(kind.permutation).ravel()
    starts = (lists.offset + np.arange(len(lists))) * size
    items = lists.values.take(np.add.outer(starts, order).ravel())
    return pa.FixedSizeListArray.from_arrays(items, size, mask=nulls_of(lists))


def inner_types(kind: pa.DataType) -> list[pa.DataType]:
    """List the types of the fields and items at all depths."""
    children = (kind.field(number).type for number in range(kind.num_fields))
    return [inner for child in children for inner in (child, *inner_types(child))]


def with_leaves(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Return the type with each of its innermost types changed."""
    if pa.types.is_map(kind):
        return pa.map_(with_leaves(kind.key_type, change), with_leaves(kind.item_type, change))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(with_leaves(field.type, change)) for field in kind])
    if is_list(kind):
        item = with_leaves(kind.value_type, change)
        return kind if item == kind.value_type else pa.list_(item)
    return change(kind)


def leaves(
    column: pa.Array, rows: NDArray[np.int64] | None = None
) -> Iterator[tuple[pa.Array, NDArray[np.int64]]]:
    """Yield each innermost array, with the row of the column that each of its values lies in."""
    rows = np.arange(len(column)) if rows is None else rows
    if pa.types.is_struct(column.type):
        for child in column.flatten():
            yield from leaves(child, rows)
    elif is_list(column.type) or pa.types.is_map(column.type):
        lengths, items = items_of(column)
        yield from leaves(items, np.repeat(rows, lengths))
    else:
        yield column, rows


def noted(field: pa.Field) -> Iterator[tuple[list[str], pa.Field]]:
    """Yield the field, and each field within it that has notes, with the names that lead there."""
    yield [], field
    notes = Notes.of(field)
    for name in notes.within or ():
        for path, inner in noted(notes.child(item_type(field.type).field(name))):
            yield [name, *path], inner


def reach(column: pa.Array, path: Sequence[str]) -> tuple[pa.Array, NDArray[np.int64]]:
    """Follow a path of struct fields through any lists. Return the values and their rows."""
    rows, names = np.arange(len(column)), list(path)
    while True:
        if pa.types.is_struct(column.type):
            if not names:
                return column, rows
            number = column.type.get_field_index(names.pop(0))
            if number < 0:
                return pa.nulls(0), rows[:0]
            column = column.flatten()[number]
        elif pa.types.is_nested(column.type):
            lengths, column = items_of(column)
            rows = np.repeat(rows, lengths)
        else:
            return column, rows


def plain_values(column: pa.Array) -> list[Any]:
    """Convert to Python's built-in types: times become ISO 8601 text, and decimals text."""
    return recast(column, with_leaves(column.type, _builtin)).to_pylist()


def from_plain(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Reverse `plain_values`, also after JSON, in which a map's pairs became lists."""

    def paired(value: Any, kind: pa.DataType) -> Any:
        if value is None or "map<" not in str(kind):
            return value
        if pa.types.is_map(kind):
            return [(key, paired(item, kind.item_type)) for key, item in value]
        if pa.types.is_struct(kind):
            return {child.name: paired(value[child.name], child.type) for child in kind}
        return [paired(item, kind.value_type) for item in value]

    if "map<" in str(kind):
        values = [paired(value, kind) for value in values]
    return recast(pa.array(values, with_leaves(kind, _builtin)), kind)


def _builtin(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_duration(kind):
        return pa.int64()
    return pa.string() if pa.types.is_temporal(kind) or pa.types.is_decimal(kind) else kind
