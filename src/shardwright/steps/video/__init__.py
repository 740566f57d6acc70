"""The step `video`."""
