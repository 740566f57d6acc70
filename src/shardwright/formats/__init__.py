"""A folder a format, with its `settings.py`, its `read.py` and its `write.py`."""

MOST_COLUMNS = 20_000
