"""The source `jsonl`: one JSON object a line."""
