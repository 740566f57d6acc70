"""The output `huggingface`: what `datasets.load_from_disk` opens."""
