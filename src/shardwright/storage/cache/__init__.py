"""One dataset's cache, which alone decides what is stale."""
