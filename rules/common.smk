"""What all rules share. The logic behind it is in `shardwright.driver`."""

import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

# Last on the path, for a checkout that is run with `--sdm conda` and never installed.
sys.path.append(str(Path(workflow.basedir, "src")))

from shardwright.driver import Driver, Host


def host():
    gpus = workflow.global_resources.get("gpu")
    return Host(
        cores=workflow._cores or 1,
        cluster=workflow.non_local_exec,
        gpu_limit=None if gpus is None else gpus.value,
    )


driver = Driver(dict(workflow.config_settings.config or {}), workflow.overwrite_configfiles, host)

RUN = driver.run_pattern
SHELL = "{params.command:q} --threads {threads} --log {log:q}"


wildcard_constraints:
    dataset="[^/]+",
    run="[0-9a-f]+",
    job="[0-9]+",


def command(stage):
    in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    return driver.command(stage, in_conda)


def threads_for(stage):
    return lambda wildcards: driver.estimate(stage, wildcards).threads


def memory_for(stage):
    return lambda wildcards, attempt: driver.estimate(stage, wildcards).memory(attempt)


def minutes_for(stage):
    return lambda wildcards, attempt: driver.estimate(stage, wildcards).minutes(attempt)


def jobs_of(*stages, listed_by):
    """An input function for all jobs of some stages, which a checkpoint lists."""

    def stamps(wildcards):
        lists = getattr(checkpoints, listed_by).get(dataset=wildcards.dataset, run=wildcards.run)
        return [*lists.output, *driver.stamps(wildcards, *stages)]

    return stamps


def preparations(wildcards):
    """Local files that store their types need none, which saves a job."""
    if not driver.setting(wildcards, "needs_inventory"):
        return []
    return jobs_of("fetch", "fetch_model", "survey", listed_by="inventory")(wildcards)


def downloads(wildcards):
    return driver.stamps(wildcards, "fetch")


def conversions(wildcards):
    return driver.stamps(wildcards, "convert")


def gpus_for_embedding(wildcards):
    return int(driver.setting(wildcards, "device") == "cuda")
