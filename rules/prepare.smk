"""Before conversion.

Needs: the listing of the inputs, which the driver wrote.
Makes: downloads/, models/ and schemas/ in the cache; the dataset's schema; the lists of missing parts.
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
        _sw.goals.stale_marker("refuse"),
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
    """Infer the schemas of inputs that store none, where converting cannot do so on the way."""
    output:
        touch(_sw.paths.done("survey/{input}")),
    log:
        _sw.paths.log("survey/{input}"),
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
    """Unify the schemas, slice the table, and name each input's part. It may take two rounds."""
    input:
        _sw.jobs.inputs("scan"),
        _sw.goals.stale_marker("scan"),
    output:
        touch(_sw.paths.done("scan/{round}")),
    log:
        _sw.paths.log("scan/{round}"),
    conda:
        "../envs/cpu.yaml"
    resources:
        mem_mb=_sw.jobs.memory("scan"),
        runtime=_sw.jobs.minutes("scan"),
        gpu=_sw.jobs.gpus("scan"),
    params:
        command=_sw.jobs.command("scan"),
    shell:
        _sw.jobs.shell_with_memory
