"""`source.table`: extra columns for the members of archives and folders."""
