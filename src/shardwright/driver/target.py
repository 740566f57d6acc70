"""One requested dataset, as it is found before any job runs."""

from functools import cached_property
from pathlib import Path
from typing import Any

from shardwright.base import libraries
from shardwright.base.errors import BuildError
from shardwright.base.files import digest
from shardwright.base.locations import PACKAGE
from shardwright.base.words import plural
from shardwright.cache import loaded
from shardwright.config import Config
from shardwright.driver.host import Host
from shardwright.inputs import list_inputs
from shardwright.inputs.cached import remote_files
from shardwright.jobs.build import Build, remove_runs
from shardwright.jobs.contracts import Orders
from shardwright.result import last_build as receipt
from shardwright.result.guards import check_ours
from shardwright.result.swap import tidy


class Target:
    def __init__(self, config: Config, name: str) -> None:
        self.name = name
        self.dataset = config.datasets[name]
        self.cache = config.cache_of(name)
        self.result = config.result_of(name)
        self.listing = list_inputs(config, name, self.cache)
        self.fingerprint = receipt.fingerprint(name, self.dataset, self.listing)
        self._receipt = receipt.read_receipt(self.cache)
        check_ours(self.result.resolve(), self.cache)

    @cached_property
    def _intact(self) -> bool:
        return self._receipt.get("files") == receipt.published_files(self.result.resolve())

    @property
    def up_to_date(self) -> bool:
        return (
            self._receipt.get("fingerprint") == self.fingerprint
            and self._same_code
            and self._intact
        )

    @cached_property
    def _same_code(self) -> bool:
        return "watched" in self._receipt and loaded.unchanged(self._receipt["watched"])

    def check_independent_of(self, other: "Target") -> None:
        """Inputs are listed before any job runs, so they cannot be another target's result."""
        result = other.result.resolve()
        if any(folder.is_relative_to(result) for folder in self._input_folders):
            raise BuildError(
                f"{self.name} reads from {other.result}, which this build would replace. Driver "
                f"that first, by naming it alone: `snakemake --cores all {other.name}`."
            )

    @cached_property
    def _input_folders(self) -> set[Path]:
        tables = (str(Path(table.path).parent) for table in self.listing.tables)
        return {Path(folder).resolve() for folder in (*self.listing.folders(), *tables)}

    def input_trouble(self) -> str:
        """Names an input that is no longer as it was listed, if there is one."""
        try:
            for item in (*self.listing.inputs, *self.listing.tables):
                item.check_unchanged()
        except BuildError as error:
            return f"{self.name}: {error}"
        return ""

    def changes(self) -> str:
        """A dry run cannot see behind checkpoints, so this says what a build has to do."""
        before, now = self._receipt.get("inputs", {}), receipt.identities(self.listing)
        changed = sum(before[name] != now[name] for name in before.keys() & now.keys())
        new, gone = len(now.keys() - before.keys()), len(before.keys() - now.keys())
        line = (
            f"{self.name}: {plural(len(now), 'input')}: {new} new, {changed} changed, {gone} gone"
        )
        if self.up_to_date:
            return f"{line}; {self.result} is up to date"
        if not self._receipt:
            return line
        if not self._intact:
            return f"{line}; files in {self.result} are missing or altered"
        if self._receipt["config"] != digest(self.dataset.shaping()):
            return f"{line}; the config changed"
        return (
            line
            if new or changed or gone
            else f"{line}; a table, model, step, library or limit changed"
        )

    def orders(self, raw: dict[str, Any], host: Host) -> Orders:
        embed, inputs = self.dataset.embed, self.listing.inputs
        return {
            "name": self.name,
            "config": raw | {"datasets": {self.name: raw["datasets"][self.name]}},
            "fingerprint": self.fingerprint,
            "companions": receipt.companion_stamps(self.dataset, self.listing),
            "libraries": libraries.versions(),
            "shaping": digest(self.dataset.shaping()),
            "needs_inventory": bool(
                self.dataset.source.slow_survey
                or self.dataset.models()
                or remote_files(self.listing)
            ),
            "inputs": len(inputs),
            "input_bytes": sum(item.size for item in inputs),
            "table_bytes": sum(table.size for table in self.listing.tables),
            "cores": host.cores,
            "cluster": host.cluster,
            "jobs": host.jobs,
            "device": host.device(embed) if embed else None,
            "embed_jobs": host.embed_jobs(embed) if embed else None,
        }

    def start(self, build: Build, orders: Orders) -> None:
        """Clear away what earlier builds left, and set up this one's folder."""
        remove_runs(self.cache)
        tidy(self.result.resolve())
        build.start(orders, self.listing)
        # A conda environment gets the package from here, without the rest of site-packages.
        (build.folder / "code").mkdir()
        (build.folder / "code" / PACKAGE.name).symlink_to(PACKAGE)
