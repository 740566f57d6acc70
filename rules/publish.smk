"""From shards to the dataset.

Needs: the plan and all its shards.
Makes: <output_dir>/<name>/. That is no declared output, since Snakemake would delete it first:
       the driver swaps in the folder that `write_indexes` made.
       With `publish`, also <to>/<name>/<version>/.
"""


checkpoint write_indexes:
    """Link the shards into a new folder, with index files, accounts and the report."""
    input:
        _sw.jobs.inputs("write_indexes"),
    output:
        touch(_sw.paths.done("write_indexes")),
    log:
        _sw.paths.log("write_indexes"),
    conda:
        "../envs/cpu.yaml"
    threads: _sw.jobs.threads("write_indexes")
    resources:
        mem_mb=_sw.jobs.memory("write_indexes"),
        runtime=_sw.jobs.minutes("write_indexes"),
    params:
        command=_sw.jobs.command("write_indexes"),
    shell:
        _sw.jobs.shell_with_memory


checkpoint:
    """Send what is new to `publish.to`, and then let LATEST name it."""
    name:
        _sw.rule_name("publish_version")
    input:
        _sw.goals.stale_marker("publish_version"),
    output:
        touch(_sw.paths.done("publish_version")),
    log:
        _sw.paths.log("publish_version"),
    localrule: True
    conda:
        "../envs/cpu.yaml"
    resources:
        mem_mb=_sw.jobs.memory("publish_version"),
        runtime=_sw.jobs.minutes("publish_version"),
    params:
        command=_sw.jobs.command("publish_version"),
    shell:
        _sw.jobs.shell


if _sw.reporting:

    rule report_page:
        """Only for `snakemake --report`, which runs no job but shows what rules declare."""
        output:
            report(
                _sw.paths.of_result("{dataset}", "report.html"),
                category="Datasets",
                labels={"dataset": "{dataset}"},
            ),
