"""What every source, step and output stands on: their interfaces, batches, the ledger, parts."""
