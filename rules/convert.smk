"""The work that grows with the data.

Needs: the lists that `scan` wrote.
Makes: parts/ and vectors/ in the cache, one entry an input.
"""


rule convert:
    """Stream inputs through the steps into the output's format."""
    output:
        touch(_sw.paths.done("convert/{input}")),
    log:
        _sw.paths.log("convert/{input}"),
    conda:
        "../envs/cpu.yaml"
    threads: _sw.jobs.threads("convert")
    resources:
        mem_mb=_sw.jobs.memory("convert"),
        runtime=_sw.jobs.minutes("convert"),
        gpu=_sw.jobs.gpus("convert"),
    params:
        command=_sw.jobs.command("convert"),
    shell:
        _sw.jobs.shell


checkpoint:
    """List the parts whose values have no vectors yet."""
    name:
        _sw.rule_name("list_vectors")
    input:
        _sw.jobs.inputs("list_vectors"),
    output:
        touch(_sw.paths.done("list_vectors")),
    log:
        _sw.paths.log("list_vectors"),
    localrule: True
    conda:
        "../envs/cpu.yaml"
    resources:
        mem_mb=_sw.jobs.memory("list_vectors"),
        runtime=_sw.jobs.minutes("list_vectors"),
    params:
        command=_sw.jobs.command("list_vectors"),
    shell:
        _sw.jobs.shell


rule embed:
    """Compute the vectors of many parts with one load of the model."""
    output:
        touch(_sw.paths.done("embed/{input}")),
    log:
        _sw.paths.log("embed/{input}"),
    conda:
        "../envs/embed.yaml"
    threads: _sw.jobs.threads("embed")
    resources:
        mem_mb=_sw.jobs.memory("embed"),
        runtime=_sw.jobs.minutes("embed"),
        gpu=_sw.jobs.gpus("embed"),
    params:
        command=_sw.jobs.command("embed"),
    shell:
        _sw.jobs.shell
