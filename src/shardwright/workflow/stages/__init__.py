"""One module a rule, each with a function `run(job)`. They know nothing of Snakemake."""
