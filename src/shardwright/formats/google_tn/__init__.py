"""The Google text-normalization corpus. Worker processes import no Arrow: only `read` does."""
