"""Samples as Arrow record batches: their columns, and the ledger that accounts for them."""
