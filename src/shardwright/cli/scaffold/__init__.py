"""`init`: proposes readings of some files, measures each, and takes the one that explains the most.

| the question | proposed in | measured by |
|---|---|---|
| which files are samples, and which go with them | `pairs` | the files that templates reach |
| how a table is parsed, and which column is its key | `sheets`, `keys` | the files that it names |
| which files are one table | `tables` | the same |
| which column a further table goes by | `joins` | the values that the two share |
| whether files or rows are the samples | `media`, `manifests` | the rows and files that reach one |

What the chosen reading leaves unexplained becomes a `check:` line.
"""
