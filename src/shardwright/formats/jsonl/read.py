"""Files of one JSON object a line."""

from shardwright.formats.jsonl.file import JsonlFile
from shardwright.formats.text.read import TextSource
from shardwright.formats.text.settings import Jsonl


class JsonlSource(TextSource[Jsonl]):
    reader = JsonlFile
