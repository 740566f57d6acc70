import pyarrow as pa

from shardwright.plugin import Source, TextStream, make_batch, row_key


class LinesSource(Source):
    def unify_schemas(self, inferred, wanted):
        return pa.schema({"text": pa.string()})

    def read(self, item, schema, ledger):
        start = 0
        for block in TextStream(item.path):  # whole lines, in UTF-8
            lines, texts = block.split(b"\n")[:-1], {}
            for position, line in enumerate(lines, start):
                try:
                    texts[position] = line.decode().rstrip("\r")
                except UnicodeDecodeError:
                    ledger.reject_unread(position, row_key(item.name, position), "not UTF-8")
            start += len(lines)
            arrays = [pa.array(texts.values(), field.type) for field in schema]
            keys = [row_key(item.name, position) for position in texts]
            yield make_batch(schema, arrays, keys, list(texts))
