"""Finds and reads config files, and merges them with what a command line sets."""

import difflib
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from shardwright.config.load import Raw, as_json
from shardwright.config.top import Config
from shardwright.util.errors import BuildError
from shardwright.util.locations import say

DEFAULT_FILES = ("config.yaml", "config/config.yaml")
MOST_VALUES, DEEPEST = 1_000_000, 100
TWICE = "the key '{}' appears twice; remove or rename one"


def find_config() -> Path | None:
    """The config that is used when no `--configfile` is given."""
    return next((Path(name) for name in DEFAULT_FILES if Path(name).is_file()), None)


def default_config() -> Path:
    if (path := find_config()) is None:
        raise BuildError(
            "There is no config.yaml here. Write one with `shardwright init PATH`, or name one "
            "with --configfile."
        )
    return path


class _StrictLoader(yaml.SafeLoader):
    """Reads YAML with its keys as they are written, and each only once.

    YAML would turn `no` into false and `010` into 8. It would also keep the last of two equal keys,
    and so lose a dataset silently.
    """

    def construct_document(self, node: yaml.Node) -> Any:
        """Refuse a document that is too large or too deep.

        Aliases let a few lines stand for any number of values, or for themselves.
        """
        pending, count = [(node, 0)], 0
        while pending:
            one, depth = pending.pop()
            count += 1
            if count > MOST_VALUES or depth > DEEPEST:
                problem = (
                    f"with its aliases spelt out, it has over {MOST_VALUES:,} values or "
                    f"{DEEPEST} levels. Does an alias refer to itself?"
                )
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=one.start_mark)
            if isinstance(one, yaml.MappingNode):
                pending += [(part, depth + 1) for pair in one.value for part in pair]
            elif isinstance(one, yaml.SequenceNode):
                pending += [(item, depth + 1) for item in one.value]
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = TWICE.format(key.value)
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)


def _yaml(file: BinaryIO) -> Any:
    return yaml.load(file, _StrictLoader)


def _unique(pairs: list[tuple[str, Any]]) -> Raw:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise yaml.YAMLError(TWICE.format(key))
    return dict(pairs)


def _json_first(file: BinaryIO) -> Any:
    """Read JSON, or else YAML.

    YAML would misread some JSON: `1e-06` as text, and an escaped emoji as two halves.
    """
    with suppress(ValueError):
        return json.load(file, object_pairs_hook=_unique)
    file.seek(0)
    return _yaml(file)


def read_config(path: Path) -> Raw:
    """A config file's content, not yet validated."""
    try:
        with path.open("rb") as file:
            content = _json_first(file) if path.suffix == ".json" else _yaml(file)
    except OSError as error:
        raise BuildError(f"Cannot read the config {path}: {error.strerror}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise BuildError(*str(error).split("\n")).prefixed(f"{path} is not valid YAML: ") from None
    if not isinstance(content, dict):
        raise BuildError(f"{path} must be a map with the key `datasets`.")
    return content


def merged_config(files: Sequence[Path], overrides: Raw) -> Raw:
    """Lay the `--config` values over the `--configfile`s or, without any, over the folder's own."""
    if not files and ("datasets" not in overrides or find_config()):
        files = [default_config()]
    return as_json(reduce(_merged, [*map(read_config, map(Path, files)), overrides]))


def embedded_config(given: Raw, overrides: Raw) -> Raw:
    """Take our keys from the config of a user's own workflow, with what a command line may set."""
    if "datasets" not in given:
        if not find_config():
            raise BuildError(
                "Shardwright's config has no `datasets`. Give the module `config:`, or put "
                "`configfile:` above `include:`."
            )
        given = _merged(read_config(default_config()), given)
    for_this_run = ("allow_shrink", "inputs_per_job")
    return our_keys(given) | {key: overrides[key] for key in for_this_run if key in overrides}


def our_keys(raw: Raw) -> Raw:
    for key in raw.keys() - Config.model_fields.keys():
        for close in difflib.get_close_matches(str(key), Config.model_fields.keys() - raw, 1, 0.88):
            say(f"warning: Shardwright leaves the key '{key}' to you. Did you mean '{close}'?")
    return as_json({key: value for key, value in raw.items() if key in Config.model_fields})


def _merged(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merged(base.get(key), value) for key, value in over.items()}
    return over
