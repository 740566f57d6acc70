"""From parts to shards.

Needs: every part's index.
Makes: the plan, and in the cache shards/ for those that no part already holds.
"""


checkpoint drop_to_factor:
    """Plan the shards, hold back those past a multiple of `factor`, and list the merges."""
    input:
        _sw.jobs.inputs("drop_to_factor"),
    output:
        touch(_sw.paths.done("drop_to_factor")),
    log:
        _sw.paths.log("drop_to_factor"),
    conda:
        "../envs/cpu.yaml"
    threads: _sw.jobs.threads("drop_to_factor")
    resources:
        mem_mb=_sw.jobs.memory("drop_to_factor"),
        runtime=_sw.jobs.minutes("drop_to_factor"),
    params:
        command=_sw.jobs.command("drop_to_factor"),
    shell:
        _sw.jobs.shell_with_memory


rule merge_remainders:
    """Build shards by copying samples out of parts."""
    output:
        touch(_sw.paths.done("merge_remainders/{shard}")),
    log:
        _sw.paths.log("merge_remainders/{shard}"),
    conda:
        "../envs/cpu.yaml"
    resources:
        mem_mb=_sw.jobs.memory("merge_remainders"),
        runtime=_sw.jobs.minutes("merge_remainders"),
    params:
        command=_sw.jobs.command("merge_remainders"),
    shell:
        _sw.jobs.shell
