"""The step `images`."""
