"""The source `datasets`: files as the loaders of Hugging Face read them."""
