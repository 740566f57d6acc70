"""Files at rest: inputs, the cache, a build's folder, results and versions. It needs no Arrow."""
