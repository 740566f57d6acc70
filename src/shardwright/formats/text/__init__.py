"""Reads delimited text and JSONL as people save them, for sources and tables alike."""
