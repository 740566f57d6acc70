"""The step `tokenize`."""
