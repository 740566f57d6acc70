"""The published versions of a dataset, in a folder or an object store."""
