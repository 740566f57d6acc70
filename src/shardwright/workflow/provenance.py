"""What made a dataset besides its inputs and its config, by content."""

import os
from collections.abc import Iterable

from shardwright.storage.build import Build
from shardwright.storage.cache.step_code import StepCode
from shardwright.storage.result.manifest import Ingredient, Provenance
from shardwright.util.files import content_of


def provenance(build: Build) -> Provenance:
    tables = []
    for table in build.listing.tables:
        with table.unchanged():
            tables += [(file.name, content_of(file.path)) for file in table.files]
    files = {path: content_of(path) for path in build.context["sidecars"]}
    files |= StepCode(build.cache.root).files()
    return {
        "tables": _listed(tables),
        "files": _listed((os.path.basename(path), content) for path, content in files.items()),
        "datasets": build.context["upstream"],
    }


def _listed(found: Iterable[tuple[str, str | None]]) -> list[Ingredient]:
    present = {(name, content) for name, content in found if content}
    return [Ingredient(name=name, sha256=content) for name, content in sorted(present)]
