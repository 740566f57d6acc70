"""Parquet, as a source and as an output."""
