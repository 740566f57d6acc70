"""Table files that lie in an archive. They are copied into the cache once."""

from collections.abc import Sequence

from shardwright.formats.files.archives import open_archive
from shardwright.formats.files.members import BadMember, read_member
from shardwright.storage.cache.entries import Cache, Draft, entry_name
from shardwright.storage.inputs.input import File, Input
from shardwright.util.errors import BadFile, BuildError
from shardwright.util.globs import selector
from shardwright.util.media import is_junk

LARGEST = 1 << 31


def unpack_tables(tables: Sequence[Input], cache: Cache) -> tuple[list[Input], list[str]]:
    """The tables with each archive replaced by the members that it is asked for, and the entries
    that hold those."""
    files, entries = [], []
    for table in tables:
        if "inside" not in table.detail:
            files.append(table)
            continue
        entry = entry_name("schemas", table.name, table.identity, "tables")
        entries.append(entry)
        if cache.lookup(entry) is None:
            with cache.create(entry) as draft, table.unchanged():
                _copy(table, draft)
        for number, name in sorted(enumerate(cache.meta(entry)["names"]), key=lambda one: one[1]):
            copy = File(name, f"{cache.root}/{entry}/{number}", 0, None, f"{table.origin}/{name}")
            files.append(Input(name, table.split, (copy,), detail=table.detail))
    for table in tables:
        if not any((file.split, file.detail) == (table.split, table.detail) for file in files):
            raise BuildError(
                f"source.table.inside: '{table.detail['inside'][0]}' matches nothing in "
                f"{table.origin}. A glob starts at the archive's top; `**/` is any folders."
            )
    return files, entries


def _copy(table: Input, draft: Draft) -> None:
    wanted, names = selector(table.detail["inside"]), list[str]()
    try:
        with open_archive(table.path) as archive:
            for member, name in enumerate(archive.names):
                if wanted(name) and not is_junk(name):
                    if archive.sizes[member] > LARGEST:
                        raise BadFile(f"'{name}' has over {LARGEST:,} bytes; unpack it")
                    (draft.folder / str(len(names))).write_bytes(read_member(archive, member))
                    names.append(name)
    except (BadFile, BadMember) as error:
        raise BuildError(f"Cannot read the tables in {table.origin}: {error}.") from None
    draft.meta["names"] = names
