"""Outputs encode record batches once, and later only link or copy them.

`config/outputs/` lists them.
"""
