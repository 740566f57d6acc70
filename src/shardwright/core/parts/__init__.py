"""A part is one converted input in the cache. These modules write, read and check it."""
