"""Steps change or drop the rows of record batches. `config/steps/` lists them."""
