"""A module for each decision about the whole dataset. See `index/selection.py`."""
