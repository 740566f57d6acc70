"""Files of one JSON object a line."""

from shardwright.config.sources.text import Jsonl
from shardwright.readers.text.jsonl import JsonlFile
from shardwright.sources.text import TextSource


class JsonlSource(TextSource[Jsonl]):
    reader = JsonlFile
