"""Answers what the Snakefile's rules ask: what is to be built, by which jobs, with what."""
