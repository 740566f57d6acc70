"""Tries the chosen reading on its first samples, with the code of `preview`."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from shardwright.cli.scaffold.reading import Reading
from shardwright.config.load import load_config
from shardwright.config.top import Config
from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.storage.inputs.listing import list_inputs
from shardwright.util.errors import explain
from shardwright.util.words import one_line, plural, size_text
from shardwright.workflow.convert.preview import QUICK_BYTES, Preview, preview

SAMPLES = 200
DAMAGE = (
    "bad image",
    "bad audio",
    "bad video",
    "bad CRC",
    "damaged member",
    "broken JSON",
    "unsupported image",
    "image too large",
)
"""Reasons that blame one sample. Any other may mean that the settings misread the files."""


@dataclass(frozen=True)
class Trial:
    shown: Preview | None
    splits: dict[str, str]
    """The size of each, in words."""
    problem: str | None
    """What the user has to put right before the dataset builds."""

    @property
    def rejected(self) -> list[dict[str, object]]:
        return [d for d in self.shown.drops if d["outcome"] == "rejected"] if self.shown else []

    @property
    def read(self) -> int:
        return len(self.shown.rows) + len(self.shown.drops) if self.shown else 0


def try_out(name: str, reading: Reading) -> Trial:
    try:
        dataset = {
            "source": reading.source,
            "steps": reading.steps,
            "output": {"format": "huggingface"},
        }
        config = load_config({"datasets": {name: dataset}})
        trial = Trial(preview(config, name, SAMPLES), _sizes(config, name, reading), None)
    except Exception as error:
        if (problem := explain(error)) is None:
            raise
        return Trial(None, {}, problem)
    suspect = [drop for drop in trial.rejected if not str(drop["reason"]).startswith(DAMAGE)]
    if len(suspect) > trial.read / 100 or 2 * len(trial.rejected) > trial.read:
        example = (suspect or trial.rejected)[0]
        problem = (
            f"{len(trial.rejected)} of the first {plural(trial.read, 'sample')} would be rejected, "
            f"like {example['key']}: {example['reason']}. If the settings are right and the data "
            "is at fault, raise `max_rejected`."
        )
        return Trial(trial.shown, trial.splits, one_line(problem))
    return trial


def _sizes(config: Config, name: str, reading: Reading) -> dict[str, str]:
    """Rows are counted only where that is quick."""
    if reading.counts:
        return {split: f"{count:,}" for split, count in reading.counts.items()}
    with tempfile.TemporaryDirectory() as folder:
        inputs = list_inputs(config, name, Path(folder)).inputs
    settings = config.datasets[name].source
    by_split = {split: [i for i in inputs if i.split == split] for split in settings.splits}
    if sum(item.size for item in inputs) > QUICK_BYTES:
        return {
            split: f"{plural(len(own), 'file')} ({size_text(sum(item.size for item in own))})"
            for split, own in by_split.items()
        }
    source, rows = settings.implementation()(settings, Context()), Counter[str]()
    schema = source.unify_schemas(
        [(item, source.infer_schema(item).types) for item in inputs], None
    )
    for item in inputs:
        rows[item.split] += sum(map(len, source.read(item, schema, Ledger())))
    return {split: f"{rows[split]:,}" for split in by_split}
