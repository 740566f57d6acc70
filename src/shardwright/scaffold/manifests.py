"""Drafts a dataset whose samples are rows that name files."""

from shardwright.base.media import medium_of, split_extension
from shardwright.base.templates import Template
from shardwright.scaffold.choice import Choice
from shardwright.scaffold.draft import Draft, one
from shardwright.scaffold.patterns import globs_for
from shardwright.scaffold.rows import format_settings
from shardwright.scaffold.split_column import split_by_column
from shardwright.scaffold.tree import Tree


def from_manifest(tree: Tree, table: Choice, medium: str, plain: bool) -> Draft | None:
    """Where a row has several files or none, or the rows alone tell the splits. `plain` says that
    the files' own paths tell nothing. Otherwise the files are the better samples: they are
    converted in parallel, and an edit costs little."""
    lead = table.lead
    keys = [key for key in lead.keys if key.is_path] or lead.keys[:1]
    keys = list({frozenset(key.found.values()): key for key in reversed(keys)}.values())[::-1]
    if len(keys) == 1 and not keys[0].needs_rows and not (plain and len(table.files) > 1):
        return None
    templates = {key.column: template for key in keys if (template := key.template())}
    if (
        len(templates) < len(keys)
        or not lead.sheet.format
        or any(map(tree.archive_of, table.paths))
    ):
        return None
    if len({tree.archive_of(path) for key in keys for path in key.found.values()}) > 1:
        return None

    files = {s: one(globs_for(paths, grow=False)) for s, paths in table.files.items()}
    source = format_settings(lead.sheet.format) | {
        "files": files if len(files) > 1 else files.popitem()[1]
    }
    draft = Draft(source | lead.sheet.settings, table.paths, doubts=list(table.doubts))
    draft.source["load"] = {}
    for key in sorted(keys, key=lambda key: list(lead.sheet.columns).index(key.column)):
        alone = (
            len(keys) == 1
            and medium not in lead.sheet.columns
            and not any(isinstance(c, list) for c in lead.sheet.columns[key.column])
        )
        column = medium if alone else key.column
        draft.source["load"][column] = template = templates[key.column]
        draft.facts.append(f"{column}: from {template}")
        draft.gaps.update([column] * key.needs_rows)
        kinds = {medium_of(split_extension(path)[1]) for path in key.found.values()}
        folder = Template(template).folder
        draft.also_reads.update(
            p
            for p in tree.paths
            if p.startswith(folder) and medium_of(split_extension(p)[1]) in kinds
        )
    if len(table.files) < 2:
        draft.counts = split_by_column(draft, lead.sheet, {path: path for path in draft.paths})
    return draft
