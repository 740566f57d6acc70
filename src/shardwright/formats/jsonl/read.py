"""Files of one JSON object a line."""

from shardwright.formats.jsonl.file import JsonlFile
from shardwright.formats.jsonl.settings import Jsonl
from shardwright.formats.text.read import TextSource


class JsonlSource(TextSource[Jsonl]):
    reader = JsonlFile
