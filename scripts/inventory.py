"""The rule `inventory`. See `--help` to rerun one of its jobs by hand."""

from shardwright.workflow.job import main

if __name__ == "__main__":
    main("inventory")
