"""Reads the side tables of `source.table`. `index/join/` matches them to samples."""
