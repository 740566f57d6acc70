"""`source.table`: extra columns for a source's samples."""
