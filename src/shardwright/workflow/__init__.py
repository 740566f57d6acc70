"""Runs a build: `driver/` answers the Snakefile, and `stages/` has a module for each rule."""
