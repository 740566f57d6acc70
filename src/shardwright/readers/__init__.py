"""Readers of file formats, which sources and tables share."""
