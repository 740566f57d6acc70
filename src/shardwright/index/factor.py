"""Decides how many of a split's shards are published."""

from shardwright.config.output import OutputSettings
from shardwright.util.errors import BuildError
from shardwright.util.words import plural


def shards_kept(split: str, full: int, rest: int, samples: int, output: OutputSettings) -> int:
    """Return how many shards to publish, from the front.

    There are `full` shards and then one of `rest` samples, if any. Together they hold `samples`.
    """
    factor, remainder = output.evenness()
    if split != "train" or remainder == "keep":
        return full + 1 if rest else full
    kept = full - full % factor
    if not kept:
        raise BuildError(_too_few(samples, factor, output))
    return kept


def _too_few(samples: int, factor: int, output: OutputSettings) -> str:
    per_shard, _ = output.limits()
    need = f"{factor} shards" if factor > 1 else "one shard"
    if output.evenness()[1] == "spread":
        return (
            f"`train` has {plural(samples, 'sample')}, too few to spread over a multiple of {need} "
            f"without an empty one. Set `output.factor: 1`, or add data."
        )
    if per_shard is not None:
        need += f" of {per_shard:,}"
        if factor > 1:
            need += f", which takes {factor * per_shard:,}"
    if factor == 1:
        hint = "`output.remainder: keep`"
    elif samples >= factor:
        hint = f"`output.samples_per_shard: {samples // factor}` or `output.remainder: spread`"
    else:
        hint = "`output.factor: 1` and `output.remainder: keep`"
    return (
        f"`train` has {plural(samples, 'sample')}, too few to fill {need}. Set {hint}, or add data."
    )
