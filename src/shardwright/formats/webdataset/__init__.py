"""WebDataset shards: the source `tar`, and the output `webdataset`."""
