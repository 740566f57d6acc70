"""A folder in which tests build datasets, as a user would."""

import contextlib
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
import yaml

from shardwright.storage.cache.journal import Journal
from support import ROOT
from support.language import documents
from support.scheduler import Scheduler
from support.tables import INEXACT, read_table

BIN = Path(sys.executable).parent


@dataclass
class Outcome:
    code: int
    text: str
    jobs: Counter
    """How many jobs of each rule ran."""
    made: Counter
    """How many cache entries of each kind (parts, shards, vectors, ...) were made."""


def journal_entries(cache):
    return {entry for kind in cache.glob("*/") for entry in Journal(kind).entries}


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config = {"datasets": {}}

    def __truediv__(self, name):
        return self.folder / name

    def configure(self, name="data", **dataset):
        """Add a dataset, or replace some of its keys."""
        self.config["datasets"].setdefault(name, {}).update(dataset)
        return self

    def save(self):
        (self / "config.yaml").write_text(yaml.safe_dump(self.config, sort_keys=False))

    def command(self, *arguments, cores=2):
        self.save()
        limit = ["--cores", str(cores)] if cores else []
        return [BIN / "snakemake", *limit, "-s", ROOT / "Snakefile", *arguments]

    def snakemake(self, *arguments, cores=2, fails=False, timeout=900, **options):
        """Run the real `snakemake`."""
        with self._watch() as made:
            done = subprocess.run(
                self.command(*arguments, cores=cores),
                cwd=self.folder,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=timeout,
                **options,
            )
        assert bool(done.returncode) == fails, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        jobs = Counter(re.findall(r"^(?:local)?(?:rule|checkpoint) (\S+):$", done.stdout, re.M))
        return Outcome(done.returncode, done.stdout, jobs, made)

    def kill(self, rule, target, *arguments):
        """Run the real `snakemake`, and kill all of it as a job of the rule is about to make
        a file whose path matches `target`."""
        done = self.signal(signal.SIGKILL, rule, target, self.command(*arguments))
        assert done.returncode == -signal.SIGKILL, done.stderr
        assert "killed in" in done.stderr

    def signal(self, number, rule, target, command):
        """Run a command, and send all of it the signal at the moment that `kill` names."""
        paths = filter(None, [str(ROOT / "tests/support/killer"), os.environ.get("PYTHONPATH")])
        added = {"PYTHONPATH": os.pathsep.join(paths), "KILL": json.dumps([rule, target, number])}
        return subprocess.run(
            command,
            cwd=self.folder,
            env=os.environ | added,
            capture_output=True,
            text=True,
            start_new_session=True,
            timeout=300,
        )

    def build(self, name="data", threads=1, gpus=0):
        """Run the driver and its jobs in this process: the same result without the start-up costs.

        A failure raises `BuildError`.
        """
        self.save()
        with contextlib.chdir(self.folder), self._watch() as made:
            scheduler = Scheduler(threads, gpus)
            scheduler.build(name)
        return Outcome(0, "", scheduler.ran, made)

    @contextlib.contextmanager
    def _watch(self):
        def entries():
            work = self / self.config.get("work_dir", "work")
            listings = work.glob("*/*/*/entry.json")
            folders = {(path.parent, path.stat().st_mtime_ns) for path in listings}
            return folders | {(c / e, 0) for c in work.glob("*") for e in journal_entries(c)}

        made, before = Counter(), entries()
        yield made
        made.update(path.parent.name for path, _ in entries() - before)

    def result(self, name="data"):
        return self / self.config.get("output_dir", "results") / name

    def manifest(self, name="data"):
        return json.loads((self.result(name) / "manifest.json").read_text())

    def counts(self, name="data"):
        """The manifest's counts that are not zero."""
        return {key: count for key, count in self.manifest(name)["counts"].items() if count}

    def dropped(self, name="data"):
        """The rows of `dropped.parquet`, with the whole reasons from the cache."""

        def read(path):
            with path.open("rb") as file:
                return pq.read_table(file).to_pylist()

        def place(row):
            return row["input"], row["split"], row["position"], row["key"]

        full = self.cache(name) / "full-reasons.parquet"
        whole = {place(row): row for row in read(full)} if full.exists() else {}
        return [whole.get(place(row), row) for row in read(self.result(name) / "dropped.parquet")]

    def cache(self, name="data"):
        return self / self.config.get("work_dir", "work") / name

    def shards(self, name="data", split="train"):
        shards = self.manifest(name)["splits"][split]["shards"]
        return [self.result(name) / shard["file"] for shard in shards]

    def samples(self, name="data", split="train"):
        """A WebDataset split, undecoded, as the `webdataset` library groups it."""
        from webdataset import tariterators

        samples = []
        for shard in self.shards(name, split):
            with shard.open("rb") as file:
                members = tariterators.tar_file_expander([{"url": "", "stream": file}])
                samples += tariterators.group_by_keys(members)
        return [{k: v for k, v in s.items() if k == "__key__" or k[:2] != "__"} for s in samples]

    def rows(self, name="data", split="train"):
        """A split of any output, by the format's own reader. Vectors are left out: they may
        differ in their last digits."""
        kind = self.manifest(name)["config"]["output"]["format"]
        if kind == "huggingface":
            import datasets

            return datasets.load_from_disk(str(self.result(name)))[split].data.to_pylist()
        if kind == "parquet":
            return [row for f in self.shards(name, split) for row in pq.read_table(f).to_pylist()]
        if kind == "megatron":
            return [{"input_ids": ids} for f in self.shards(name, split) for ids in documents(f)]
        if kind == "lance":
            table = read_table(self, name, split)
            return table.drop_columns([n for n in INEXACT if n in table.column_names]).to_pylist()
        return self.samples(name, split)

    def checksums(self, name="data"):
        folder = self.result(name)
        return {
            str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in sorted(folder.rglob("*"))
            if path.is_file()
        }
