"""Shardwright: `snakemake --cores N` builds every dataset, `snakemake --cores N <name>` one.

    scan > convert > embed > plan_shards > drop_to_factor > merge_remainders > write_indexes > publish

The cache decides what is stale, and Snakemake schedules what is missing: see docs/design.md.
"""

from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/prepare.smk"
include: "rules/convert.smk"
include: "rules/plan.smk"
include: "rules/publish.smk"


# One target for each dataset, and `all`. One that is up to date asks for no job.
rule all:
    input:
        driver.goal(*driver.config.datasets),
    localrule: True


for dataset_name in driver.config.datasets:

    rule:
        name:
            dataset_name
        input:
            driver.goal(dataset_name),
        localrule: True


onstart:
    driver.start()


onsuccess:
    driver.report_success()
    driver.finish()


onerror:
    driver.report_failure()
