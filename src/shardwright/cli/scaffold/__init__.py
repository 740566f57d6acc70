"""`init`: proposes readings of some files, measures each, and takes the one that explains the most.

A `Reading` is a source's settings, with a count of the cells and files that they tie to samples.
Its samples are files (`samples`), rows that load files (`manifests`), or plain rows (`rows`).
`joins` and `splits` then extend any of them alike, `sources` takes the best, `checks` names what
that leaves unexplained, and `text` writes it down.
"""
