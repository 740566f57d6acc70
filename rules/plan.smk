"""From parts to shards.

Needs: every part's index.
Makes: the plan, and in the cache shards/ for those that no part already holds.
"""


rule plan_shards:
    """Settle splits and curation, and give each shard a recipe."""
    input:
        _sw.jobs.parts,
    output:
        touch(_sw.paths.done("plan_shards")),
    log:
        _sw.paths.log("plan_shards"),
    benchmark:
        _sw.paths.benchmark("plan_shards")
    conda:
        "../envs/cpu.yaml"
    threads: _sw.jobs.threads("plan_shards")
    resources:
        mem_mb=_sw.jobs.memory("plan_shards"),
        runtime=_sw.jobs.minutes("plan_shards"),
    params:
        command=_sw.jobs.command("plan_shards"),
    shell:
        _sw.jobs.shell


checkpoint drop_to_factor:
    """Hold back the last few shards, and list the merges that are missing."""
    input:
        _sw.paths.done("plan_shards"),
    output:
        touch(_sw.paths.done("drop_to_factor")),
    log:
        _sw.paths.log("drop_to_factor"),
    localrule: True
    conda:
        "../envs/cpu.yaml"
    resources:
        mem_mb=_sw.jobs.memory("drop_to_factor"),
        runtime=_sw.jobs.minutes("drop_to_factor"),
    params:
        command=_sw.jobs.command("drop_to_factor"),
    shell:
        _sw.jobs.shell


rule merge_remainders:
    """Build shards by copying samples out of parts."""
    output:
        touch(_sw.paths.done("merge_remainders/{shard}")),
    log:
        _sw.paths.log("merge_remainders/{shard}"),
    benchmark:
        _sw.paths.benchmark("merge_remainders/{shard}")
    conda:
        "../envs/cpu.yaml"
    resources:
        mem_mb=_sw.jobs.memory("merge_remainders"),
        runtime=_sw.jobs.minutes("merge_remainders"),
    params:
        command=_sw.jobs.command("merge_remainders"),
    shell:
        _sw.jobs.shell
