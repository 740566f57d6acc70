"""What people mean by the names of their folders. `init` goes by it, and a build only warns."""

import re
from collections.abc import Collection, Iterable, Sequence

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval", "evaluation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SPLIT_WORD = re.compile(
    rf"({'|'.join([*SPLITS, 'trainval'])})(?:set|list|data|dataset|images?|imgs?|files)?"
)
ROLES = re.compile(
    r"(mask|label|annotation|ann|seg|segmentation|gt|groundtruth|truth|trimap|matte|alpha|depth"
    r"|disparity|conditioning|condition|control|target|edge|sketch|lr|noisy|caption|transcript)s?"
)
"""Words for a file that goes with a sample, and is none itself."""


def words(text: str) -> list[str]:
    """The words of a name, in lower case. A capital starts a new one."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]


def _split_words(text: str) -> list[str]:
    """The words of a name that stand for splits, the last first."""
    parted = words(re.sub(r"(?<=[A-Z]{2})(?=train|test|val)", " ", text))
    return [found[1] for word in reversed(parted) if (found := SPLIT_WORD.fullmatch(word))]


def split_named(text: str) -> str | None:
    """The split that a name stands for, as in `train2017`, `dev-clean` or `VOCtest`."""
    return next(filter(None, map(SPLITS.get, _split_words(text))), None)


def splits_named(names: Collection[str]) -> dict[str, str]:
    """The split of each name that has one. `trainval` is `train` unless its parts are there."""
    named = {name: split for name in names if (split := split_named(name))}
    if {"train", "validation"}.isdisjoint(named.values()):
        named |= {name: "train" for name in names if _split_words(name)[:1] == ["trainval"]}
    return named


def role_named(text: str) -> str | None:
    """The last word of a name that is one of `ROLES`."""
    if not ROLES.search(text.lower()):
        return None
    for word in reversed(words(text)):
        if found := ROLES.fullmatch(word):
            return found[1]
    return None


def splits_among(names: Collection[str]) -> dict[str, str]:
    """The split of each name, if the names as a whole look like splits.

    `train` beside `bus` is none, and neither are `bullet_train` and `test_tube` among many others.
    """
    named = splits_named(names)
    return named if len(set(named.values())) > 1 and 2 * len(named) >= len(names) else {}


def split_level(paths: Iterable[str]) -> tuple[int, dict[str, str]] | None:
    """The first depth at which the paths' parts name splits, and the split of each such part."""
    parted = [path.split("/") for path in paths]
    for depth in range(max(map(len, parted), default=0)):
        if named := splits_among({parts[depth] for parts in parted if depth < len(parts)}):
            return depth, named
    return None


def mixed_splits(split: str, names: Sequence[str], setting: str) -> str:
    """A warning for names of several splits within one."""
    other = next(name for name in names if split_named(name) != split_named(names[0]))
    return (
        f"'{names[0]}' and '{other}' look like splits, but both are in `{split}`. To keep them "
        f"apart, write `{setting}: {{train: ..., test: ...}}`."
    )
