"""Sources read one input as Arrow record batches. `config/sources/` lists them."""
