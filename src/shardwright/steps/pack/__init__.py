"""The step `pack`."""
