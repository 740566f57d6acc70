"""A folder a step, with its `settings.py` and its code. Steps change or drop rows."""
