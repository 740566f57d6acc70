"""Opens DuckDB, and words its errors."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect(threads: int = 1, **settings: str) -> "DuckDBPyConnection":
    """Open a database in memory that downloads no extension, and opens no file of a query's."""
    import duckdb

    connection = duckdb.connect(
        config={
            "threads": threads,
            "temp_directory": "",
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            **settings,
        }
    )
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL enable_external_access = false")
    return connection


def syntax_tree(sql: str) -> dict[str, Any]:
    """Parse a text. The tree has `statements`, or if they are not all queries an `error`."""
    query = "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true)"
    with connect() as connection:
        ((answer,),) = connection.execute(query, [sql]).fetchall()
    return dict(json.loads(answer))


def cause_of(error: Exception) -> tuple[str, int | None]:
    """Return an error's message and its byte in the query. It needs `errors_as_json`."""
    try:
        details = json.loads(str(error).partition(" Error: ")[2])
    except ValueError:
        return str(error), None
    message = " ".join(details["exception_message"].split("\n\tCandidate")[0].split())
    return message, int(details["position"]) if "position" in details else None


def pointer(text: str, byte: int) -> list[str]:
    """Return the line of the text that holds this byte, and a line with a caret below it."""
    before = text.encode()[: max(byte, 0)].decode(errors="ignore")
    start = before.rfind("\n") + 1
    return ["  " + text[start:].partition("\n")[0], "  " + " " * (len(before) - start) + "^"]
