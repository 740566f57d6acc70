"""Decisions about the whole dataset, from the parts' indexes: joins, curation, the shard plan."""
