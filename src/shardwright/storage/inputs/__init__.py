"""Lists and downloads a dataset's inputs. Listing runs inside Snakemake, and opens none."""
