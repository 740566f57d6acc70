"""Building datasets and opening results from Python."""
