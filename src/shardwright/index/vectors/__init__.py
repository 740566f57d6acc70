"""Finds close vectors, for `dedup` and `decontaminate` with `near`."""
