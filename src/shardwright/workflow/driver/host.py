"""Where a build runs."""

from dataclasses import dataclass
from importlib import metadata

from shardwright.steps.embed.settings import Embed
from shardwright.workflow.local_gpus import local_gpus

JOBS_ON_CLUSTER = 16


def _torch_is_cpu_only() -> bool:
    try:
        return metadata.version("torch").endswith("+cpu")
    except metadata.PackageNotFoundError:  # the jobs may have it, in a conda environment
        return False


@dataclass(frozen=True)
class Host:
    cores: int
    cluster: bool
    gpu_limit: int | None
    """Snakemake's `--resources gpu=N`."""

    @property
    def jobs(self) -> int:
        """How many jobs a stage is shared among."""
        return JOBS_ON_CLUSTER if self.cluster else self.cores

    @property
    def gpus(self) -> int:
        """How many GPUs jobs may use.

        On a cluster the profile says what there is, because the login node cannot.
        """
        if self.cluster:
            return self.gpu_limit or 0
        present = len(local_gpus())
        return present if self.gpu_limit is None else min(present, self.gpu_limit)

    def device(self, embed: Embed) -> str:
        if embed.device != "auto":
            return embed.device
        return "cuda" if self.gpus and (self.cluster or not _torch_is_cpu_only()) else "cpu"

    def embed_jobs(self, embed: Embed) -> int:
        """How many jobs share the embedding.

        Each loads the model, so there are only as many as can run at once.
        """
        if self.device(embed) == "cuda":
            return max(self.gpus, 1)
        return self.jobs if self.cluster else 1
