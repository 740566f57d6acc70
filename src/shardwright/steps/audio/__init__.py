"""The step `audio`."""
