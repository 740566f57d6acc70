"""The Google text-normalization corpus. Worker processes import no Arrow: only `source` does."""
