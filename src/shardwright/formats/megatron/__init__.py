"""The output `megatron`: token ids for Megatron's `IndexedDataset`."""
