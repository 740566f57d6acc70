"""The rule `fetch_model`. See `--help` to rerun one of its jobs by hand."""

import os
import sys

from shardwright.workflow.job import main

if __name__ == "__main__":
    # transformers spends seconds importing torch if it can, and a tokenizer does not need it.
    sys.modules["torch"] = None  # type: ignore[assignment]
    os.environ["TRANSFORMERS_NO_ADVISORY_WARNINGS"] = "1"
    main("fetch_model")
