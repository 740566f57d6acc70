"""Reads the usual shapes of chat data as the messages that a chat template takes."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from shardwright.core.samples import columns
from shardwright.core.samples.free_json import json_values
from shardwright.core.samples.nested import plain_values
from shardwright.core.samples.notes import Notes
from shardwright.util.errors import BuildError

Message = dict[str, Any]

BESIDE = ("system", "history", "tools", "functions")
"""The columns that belong to a chat, if they are there."""
PAIRS = {"instruction": ("instruction", "input", "output"), "prompt": ("prompt", "completion")}
"""The columns for which the first one stands."""
ROLES = {
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "gpt", "chatgpt", "bing", "bard", "model"], "assistant"),
    **dict.fromkeys(["tool", "function", "observation", "function_response"], "tool"),
    "system": "system",
}
REASONING = ("reasoning_content", "thinking", "reasoning")


class BadChat(Exception):
    """A chat to reject. The message is the reason."""


@dataclass(frozen=True)
class Chat:
    messages: list[Message]
    tools: list[Any] | None
    trained: set[int]
    """The numbers of the messages to learn."""

    @property
    def teaches(self) -> bool:
        """Whether a message to learn has anything in it."""
        turns = (self.messages[number] for number in self.trained)
        said = (turn.get(key) for turn in turns for key in ("content", "tool_calls", "thinking"))
        return any(value.strip() if isinstance(value, str) else value for value in said)


class ChatColumns:
    """One column that holds whole chats, or several of which the last is the reply."""

    def __init__(self, names: list[str], schema: pa.Schema) -> None:
        pair = PAIRS.get(names[0], ()) if len(names) == 1 else ()
        if pair and pair[-1] in schema.names:
            names = [name for name in pair if name in (names[0], *schema.names)]
        for name in names:
            field = columns.field_of(schema, name)
            if columns.item_type(field.type) == pa.binary():
                raise BuildError(f"'{name}' is {columns.describe(field)}. `cast` it to string.")
        self._names = names
        self._beside = [name for name in BESIDE if name in schema.names and name not in names]

    def rows(self, batch: pa.RecordBatch) -> Iterator[dict[str, Any]]:
        names = [*self._names, *self._beside]
        for cells in zip(*(_values(batch, name) for name in names), strict=True):
            yield dict(zip(names, cells, strict=True))

    def chat(self, row: dict[str, Any]) -> Chat:
        """Make the chat of one of `rows`, or raise `BadChat`."""
        *asking, last = self._names
        if row[last] is None:
            raise BadChat(f"null in column '{last}'")
        if asking:
            _refuse_respelt({name: row[name] for name in self._names})
            prompt = _prompt([row[name] for name in asking])
            turns = [*_history(row.get("history")), *prompt, *_turns(row[last], "assistant")]
        else:
            prompt, turns = [], _list(row[last], last)
        if row.get("system") and not (turns and _message(turns[0])["role"] == "system"):
            turns = [{"role": "system", "content": row["system"]}, *turns]
        messages = [_message(turn) for turn in turns]
        given = set(map(id, prompt))  # a prompt's own replies are only context
        trained = {
            number
            for number, (turn, message) in enumerate(zip(turns, messages, strict=True))
            if message["role"] == "assistant" and id(turn) not in given and turn.get("weight") != 0
        }
        return Chat(messages, _tools(row) or None, trained)


def _refuse_respelt(cells: dict[str, Any]) -> None:
    """A fraction or a truth value has lost its spelling: `2` would be trained as `2.0`."""
    for name, value in cells.items():
        if isinstance(value, float | bool):
            raise BuildError(
                f"'{name}' holds values such as {value!r}, and not their text. For CSV or JSON, "
                f"set `source.text_columns: [{name}]`. Otherwise `cast` it to string."
            )


def _values(batch: pa.RecordBatch, name: str) -> list[Any]:
    is_json = Notes.of(batch.schema.field(name)).free_json
    return json_values(batch[name]) if is_json else _without_gaps(plain_values(batch[name]))


def _without_gaps(value: Any) -> Any:
    """Undo what a table adds: a struct has every other row's fields, and pandas writes NaN."""
    if isinstance(value, dict):
        return {key: _without_gaps(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_gaps(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _tools(row: dict[str, Any]) -> list[Any]:
    """Return the chat's tools. OpenAI's older format has `functions`."""
    if row.get("tools"):
        return _list(row["tools"], "tools")
    functions = parsed(row.get("functions"))
    usable = isinstance(functions, list) and all(map(_is_call, functions))
    return [_as_tool(function) for function in functions] if usable else []


def _as_tool(function: Any) -> Message:
    return {"type": "function", "function": function}


def parsed(value: Any) -> Any:
    """Return the value that a text spells in JSON. Anything else stays as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _list(value: Any, column: str) -> list[Any]:
    value = parsed(value)
    if not isinstance(value, list):
        hint = "" if column in BESIDE else " (for a text and its reply, write `chat: [one, other]`)"
        raise BadChat(f"no list in column '{column}'{hint}")
    return value


def _turns(value: Any, role: str) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value if isinstance(value, dict) else {"role": role, "content": str(value)}]


def _prompt(values: list[Any]) -> list[Any]:
    values = [value for value in values if value not in (None, "", [])]
    if not values:
        raise BadChat("bad chat: it has no prompt")
    if not any(isinstance(value, list | dict) for value in values):
        values = ["\n".join(map(str, values))]
    return [turn for value in values for turn in _turns(value, "user")]


def _history(value: Any) -> list[Any]:
    """Return the messages of Alpaca's earlier pairs."""
    turns = []
    for pair in _list(value or [], "history"):
        if not isinstance(pair, list) or len(pair) != 2:
            raise BadChat("bad chat: 'history' is not a list of pairs")
        turns += [*_turns(pair[0], "user"), *_turns(pair[1], "assistant")]
    return turns


def _message(turn: Any) -> Message:
    """Make a message as `apply_chat_template` hands it to a template."""
    if not isinstance(turn, dict):
        raise BadChat("bad chat: a message is not an object")
    message = {key: value for key, value in turn.items() if value is not None}
    if "role" not in message and "from" in message:
        message = _from_sharegpt(message)
    if not isinstance(message.get("role"), str):
        raise BadChat("bad chat: a message has neither `role` nor `from`")
    message["role"] = ROLES.get(message["role"].strip().lower(), message["role"])
    if "function_call" in message and not message.get("tool_calls"):  # OpenAI's older format
        message = {"content": "", **message, "tool_calls": [_as_tool(message["function_call"])]}
    reasoning = next((message[key] for key in REASONING if key in message), None)
    if reasoning is not None:
        message = {"thinking": reasoning, **message, "reasoning_content": reasoning}
    if not message.keys() & {"content", "tool_calls", "thinking"}:
        raise BadChat("bad chat: a message has no content")
    calls = message.get("tool_calls", [])
    if not isinstance(calls, list) or not all(map(_is_call, calls)):
        raise BadChat("bad chat: a tool call has no name")
    return message


def _from_sharegpt(turn: Message) -> Message:
    speaker, value = str(turn.pop("from")).strip().lower(), turn.pop("value", None)
    if speaker == "function_call":
        calls = parsed(value)
        calls = calls if isinstance(calls, list) else [calls]
        return {"role": "assistant", "content": "", "tool_calls": list(map(_as_tool, calls))}
    if speaker not in ROLES:
        raise BadChat(f"bad chat: the speaker {speaker[:40]!r} is unknown")
    return {**turn, "role": speaker} | ({} if value is None else {"content": value})


def _is_call(call: Any) -> bool:
    function = call.get("function") or call if isinstance(call, dict) else None
    return isinstance(function, dict) and isinstance(function.get("name"), str)


def is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and isinstance(part.get("text"), str)


def with_functions(message: Message, key: str, change: Callable[[Any], Any]) -> Message:
    """Return the message with one field of each function that it calls changed."""

    def changed(call: Message) -> Message:
        if call.get("function"):
            return call | {"function": changed(call["function"])}
        return call | {key: change(call[key])} if key in call else call

    if not message.get("tool_calls"):
        return message
    return message | {"tool_calls": [changed(call) for call in message["tool_calls"]]}
