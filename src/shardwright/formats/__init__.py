"""Readers of file formats, which sources and tables share."""

MOST_COLUMNS = 20_000
