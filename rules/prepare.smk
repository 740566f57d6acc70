"""Before conversion.

Needs: the listing of the inputs, which the driver wrote.
Makes: downloads/, models/ and surveys/ in the cache; the schema; the lists of missing parts.
"""


checkpoint:
    """Wait for the files that a dataset `needs`, which the user's own rules make."""
    name:
        _sw.rule_name("needs")
    input:
        _sw.goals.needs,
    output:
        touch(_sw.paths.needs_met()),
    localrule: True


rule:
    """Fail for a dataset that cannot be built, while other jobs go on."""
    name:
        _sw.rule_name("refuse")
    input:
        _sw.goals.stale_marker,
    output:
        _sw.paths.refusal(),
    log:
        _sw.paths.refusal() + ".log",
    priority: 100
    retries: 0
    localrule: True
    conda:
        "../envs/cpu.yaml"
    shell:
        "false"


checkpoint inventory:
    """List the remote files, models and slow surveys that are missing."""
    output:
        touch(_sw.paths.done("inventory")),
    log:
        _sw.paths.log("inventory"),
    localrule: True
    conda:
        "../envs/cpu.yaml"
    resources:
        mem_mb=_sw.jobs.memory("inventory"),
        runtime=_sw.jobs.minutes("inventory"),
    params:
        command=_sw.jobs.command("inventory"),
    shell:
        _sw.jobs.shell


rule fetch:
    """Download one remote file."""
    output:
        touch(_sw.paths.done("fetch/{file}")),
    log:
        _sw.paths.log("fetch/{file}"),
    localrule: True
    conda:
        "../envs/cpu.yaml"
    resources:
        mem_mb=_sw.jobs.memory("fetch"),
        runtime=_sw.jobs.minutes("fetch"),
    params:
        command=_sw.jobs.command("fetch"),
    shell:
        _sw.jobs.shell


rule fetch_model:
    """Download the models, so that compute nodes need no network."""
    output:
        touch(_sw.paths.done("fetch_model/{model}")),
    log:
        _sw.paths.log("fetch_model/{model}"),
    localrule: True
    conda:
        "../envs/cpu.yaml"
    resources:
        mem_mb=_sw.jobs.memory("fetch_model"),
        runtime=_sw.jobs.minutes("fetch_model"),
    params:
        command=_sw.jobs.command("fetch_model"),
    shell:
        _sw.jobs.shell


rule survey:
    """Learn the types in inputs that store none."""
    input:
        _sw.jobs.of("fetch"),
    output:
        touch(_sw.paths.done("survey/{input}")),
    log:
        _sw.paths.log("survey/{input}"),
    benchmark:
        _sw.paths.benchmark("survey/{input}")
    conda:
        "../envs/cpu.yaml"
    threads: _sw.jobs.threads("survey")
    resources:
        mem_mb=_sw.jobs.memory("survey"),
        runtime=_sw.jobs.minutes("survey"),
    params:
        command=_sw.jobs.command("survey"),
    shell:
        _sw.jobs.shell


checkpoint scan:
    """Settle the schema, slice the table, and name each input's part."""
    input:
        _sw.jobs.preparations,
    output:
        touch(_sw.paths.done("scan")),
    log:
        _sw.paths.log("scan"),
    benchmark:
        _sw.paths.benchmark("scan")
    conda:
        "../envs/cpu.yaml"
    resources:
        mem_mb=_sw.jobs.memory("scan"),
        runtime=_sw.jobs.minutes("scan"),
        gpu=_sw.jobs.gpus("scan"),
    params:
        command=_sw.jobs.command("scan"),
    shell:
        _sw.jobs.shell
