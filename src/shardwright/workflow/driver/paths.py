"""The files that the rules declare. All but the manifest are Snakemake's bookkeeping.

Rules reach `work_dir` through a link, because Snakemake takes braces in a path for wildcards.
"""

import re
import uuid
from contextlib import suppress
from pathlib import Path

from snakemake.io import ancient, flag

from shardwright.config.top import Config
from shardwright.storage.build import build_folder
from shardwright.storage.result.manifest import FILE
from shardwright.util.files import digest
from shardwright.util.locations import WORK_LINKS

MARKERS = Path(".snakemake/shardwright")


def local(path: str | Path) -> str:
    """Mark a path so that neither a module's prefix nor a storage provider changes it."""
    return flag(str(path), "local")


class Paths:
    def __init__(self, config: Config, build_id: str) -> None:
        self._config, self._id = config, build_id
        self._work = config.cache_of("").resolve()
        self.link = Path(WORK_LINKS.replace("*", digest(str(self._work))[:8]))

    def make_link(self) -> None:
        MARKERS.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            self.link.symlink_to(self._work)

    def build(self, dataset: str = "{dataset}") -> Path:
        return build_folder(self.link / dataset, self._id)

    def done(self, job: str, dataset: str = "{dataset}") -> str:
        """The stamp of a job: a stage, or `stage/label` for one of several."""
        return local(self.build(dataset) / "done" / job)

    def log(self, job: str) -> str:
        return local(self.build() / "logs" / f"{job}.log")

    def benchmark(self, job: str, dataset: str) -> Path:
        return self.link / dataset / "benchmarks" / f"{job}.tsv"

    def needs_met(self, dataset: str = "{dataset}") -> str:
        """The stamp of the rule `needs`.

        It outlives the build, so that Snakemake can tell when the needs change.
        """
        return local(self.link / dataset / "needs-met")

    def refusal(self, dataset: str = "{dataset}") -> str:
        """The output of the job that fails for a dataset which cannot be built."""
        return local(MARKERS / f"{self.link.name}-{dataset}.refused")

    def of_result(self, dataset: str, file: str = FILE) -> list[str]:
        """A file of the result, in a list that is empty if Snakemake would misread its path.

        It takes braces for a wildcard, and `<name>` for a variable.
        """
        if re.search(r"[{}]|<\w+>", str(self._config.result_of(""))):
            return []
        return [local(self._config.result_of(dataset) / file)]

    def marker(self, name: str, fresh: bool) -> str:
        """An input that makes its job run if it is fresh, and otherwise has no effect.

        Snakemake does not remake a missing file while those made from it exist and are newer
        than all its inputs. It also compares contents, so a fresh marker's is new.
        """
        # A folder each: Snakemake lists a folder once, and would miss a marker that comes later.
        path = MARKERS / f"{self.link.name}-{name}.marker" / "content"
        path.parent.mkdir(exist_ok=True)
        if fresh:
            path.write_text(uuid.uuid4().hex)
            return local(path)
        if not path.exists():
            path.touch()
        return ancient(local(path))
