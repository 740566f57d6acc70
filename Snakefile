"""Shardwright: `snakemake --cores N` builds every dataset, `snakemake --cores N <name>` one.

    scan > convert > embed > drop_to_factor > merge_remainders > write_indexes

The cache decides what is stale, and Snakemake schedules what is missing: see docs/design.md.
Your own rules can come before and after a dataset: see docs/workflows.md.
"""

from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"


rule:
    name:
        _sw.rule_name("all")
    input:
        _sw.target(*_sw.config.names),
        _sw.manifests(*_sw.config.names),
        _sw.unchanging,
    localrule: True


# A rule for each dataset. It only waits: the driver brings the manifest, with all the other files.
for _dataset in _sw.config.names:

    rule:
        name:
            _dataset
        input:
            _sw.target(_dataset),
            _sw.unchanging,
        output:
            _sw.manifests(_dataset),
        localrule: True


include: "rules/prepare.smk"
include: "rules/convert.smk"
include: "rules/plan.smk"
include: "rules/publish.smk"


if _sw.invocation.standalone:

    onsuccess:
        _sw.hurry()
