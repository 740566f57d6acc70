"""The source `csv`: CSV, TSV and their kin, as people save them."""
