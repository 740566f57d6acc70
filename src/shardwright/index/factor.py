"""Decides how many of a split's shards are published."""

from shardwright.config.output import OutputSettings
from shardwright.util.words import plural


def shards_kept(split: str, full: int, total: int, output: OutputSettings) -> int:
    """Return how many of a group's shards to publish, from the front. The first are `full`."""
    factor, remainder = output.evenness()
    return total if split != "train" or remainder == "keep" else full - full % factor


def too_few(samples: int, output: OutputSettings) -> str:
    """Explain why no shard of `train` can be published. `samples` are its largest group's."""
    (per_shard, _), (factor, _) = output.limits(), output.evenness()
    has = f"`train` has {plural(samples, 'sample')}"
    if output.group_by:
        has += " in its largest group"
    need = f"{factor} shards" if factor > 1 else "one shard"
    if output.evenness()[1] == "spread":
        return (
            f"{has}, too few to spread over a multiple of {need} "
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
    return f"{has}, too few to fill {need}. Set {hint}, or add data."
