"""Gives a draft the settings for the classes that were found, and says what it did."""

from collections import Counter

from shardwright.cli.scaffold.choice import Choice
from shardwright.cli.scaffold.classes import Classes
from shardwright.cli.scaffold.draft import DatasetDraft, per_split, some
from shardwright.cli.scaffold.layout import Selection, SplitLayout
from shardwright.cli.scaffold.pairs import stem_of
from shardwright.util.words import counted


def add_labels(
    draft: DatasetDraft,
    found: dict[str, Classes],
    layout: SplitLayout,
    selections: dict[str, Selection],
    table: Choice | None,
) -> None:
    patterns = {split: own.pattern(selections[split].skipped) for split, own in found.items()}
    draft.source["from_path"] = per_split(patterns, layout.splits)
    names = sorted({name for classes in found.values() for name in classes.names})
    (split, first), *others = found.items()
    from_table = table.files if table and table.label else {}
    lacking = [name for name in layout.splits if name not in found and name not in from_table]
    draft.notes.append(
        counted("labels: {n} <class|classes>", len(names))
        + f" ({some(names)}), from the {'file names' if first.depth is None else 'folders'}"
        + (f", or the table's `{table.label}`" if table and table.label else "")
        + (f"; none in {some(lacking)}" if lacking else "")
    )
    if sum(classes.names.total() for classes in found.values()) < len(draft.paths):
        draft.nullable.add("label")

    if all(map(str.isdecimal, names)) and len(set(map(int, names))) == len(names):
        draft.source["classes"] = "numeric"
        draft.warnings.append(
            "Each label is its folder's number. `classes: sorted` counts in order of name, as "
            "torchvision does."
        )
    if first.depth is None or any(not own.names.keys() & first.names for _, own in others):
        why = "start the files' names" if first.depth is None else "differ from split to split"
        draft.warnings.append(f"{some(names)} {why}. If those are no classes, remove `from_path`.")
    elif len(names) < 5 and {len(names)} == set(
        Counter(map(stem_of, layout.splits[split])).values()
    ):
        draft.warnings.append(
            f"{some(names)} hold files of the same names. If those are pairs and not classes, let "
            '`files` name one folder, and add `load: {other: "FOLDER/{name}"}`.'
        )
