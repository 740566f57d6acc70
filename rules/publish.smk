"""From shards to the dataset.

Needs: the plan and all its shards.
Makes: <output_dir>/<name>/. That is no declared output, since Snakemake would delete it first.
"""


rule write_indexes:
    """Link the shards into a new folder, with index files, accounts and the report."""
    input:
        jobs_of("merge_remainders", listed_by="drop_to_factor"),
    output:
        touch(f"{RUN}/done/write_indexes"),
    log:
        f"{RUN}/logs/write_indexes.log",
    conda:
        "../envs/cpu.yaml"
    threads: threads_for("write_indexes")
    resources:
        mem_mb=memory_for("write_indexes"),
        runtime=minutes_for("write_indexes"),
    params:
        command=command("write_indexes"),
    shell:
        SHELL


rule publish:
    """Swap the new folder in, and free the cache entries that nothing refers to."""
    input:
        rules.write_indexes.output,
    output:
        touch(f"{RUN}/done/publish"),
    log:
        f"{RUN}/logs/publish.log",
    localrule: True
    conda:
        "../envs/cpu.yaml"
    resources:
        mem_mb=memory_for("publish"),
        runtime=minutes_for("publish"),
    params:
        command=command("publish"),
    shell:
        SHELL


if driver.reporting:

    rule report_page:
        """Only for `snakemake --report`, which runs no job but shows what rules declare."""
        output:
            report(
                f"{driver.config.output_dir}/{{dataset}}/report.html",
                category="Datasets",
                labels={"dataset": "{dataset}"},
            ),
