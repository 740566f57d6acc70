"""Small helpers that know nothing of datasets: errors, files, names and numbers."""
