"""Runs a chat template as `transformers` does, and watches which part wrote which text."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from shardwright.steps.tokenize.messages import BadChat, Message
from shardwright.util.errors import BuildError
from shardwright.util.words import one_line

TODAY = datetime(2024, 7, 26)
"""What a template's clock shows. Llama's templates have this date as their own default."""
WATCH, TAG = "__watch__", 0

Span = tuple[int, int]


class Rendered(NamedTuple):
    text: str
    tagged: list[Span]
    """What `generation` tags wrote."""
    turns: list[Span]
    """What loops wrote while they were at a message of the assistant."""
    end: int
    """Where the last message ends, or 0 if no loop wrote one."""


class Template:
    def __init__(self, source: str, special_tokens: Mapping[str, str]) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, loopcontrols]
        )
        environment.filters["tojson"] = _to_json
        environment.globals.update(raise_exception=_refuse, strftime_now=TODAY.strftime)
        watcher = Watcher()
        try:
            tree = watcher.visit(environment.parse(source)).set_environment(environment)
            self._template = environment.from_string(tree, dict(special_tokens))
        except jinja2.TemplateSyntaxError as error:
            raise BuildError(
                f"line {error.lineno} of the chat template is not Jinja ({error.message}). Give a "
                "mended copy as `template`."
            ) from None
        self.has_tags = watcher.tags > 0

    def render(
        self, messages: list[Message], tools: list[Any] | None, prompt: bool = False
    ) -> Rendered:
        """Render a chat, or raise `BadChat`. `prompt` adds the opening of the next reply."""
        pieces: list[str] = []
        written = 0
        opened: dict[int, tuple[int, Any]] = {}
        spans: list[tuple[int, int, Any]] = []

        def watch(block: int, item: Any = None) -> None:
            if block in opened:
                start, role = opened.pop(block)
                if written > start:
                    spans.append((start, written, role))
            if block == TAG and item:
                opened[block] = written, TAG
            elif isinstance(item, dict) and "role" in item:
                opened[block] = written, item["role"]

        values = {"messages": messages, "tools": tools, "documents": None, WATCH: watch}
        try:
            for piece in self._template.generate(values, add_generation_prompt=prompt):
                pieces.append(piece)
                written += len(piece)
            text = "".join(pieces)
            text.encode()  # JSON can spell half a character
        except jinja2.exceptions.SecurityError as error:
            raise BuildError(
                f"the chat template does what Jinja's sandbox forbids ({error}). Give another as "
                "`template`."
            ) from None
        except Exception as error:  # a template is a program, and fails as any does
            raise BadChat(f"refused by the template: {one_line(str(error))[:200]}") from None
        return Rendered(
            text,
            tagged=[(start, end) for start, end, role in spans if role == TAG],
            turns=[(start, end) for start, end, role in spans if role == "assistant"],
            end=max((end for _, end, _ in spans), default=0),
        )


class GenerationTag(Extension):
    """`{% generation %}`, by which a template marks what the model writes."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


class Watcher(NodeTransformer):
    """Makes a template call `WATCH` at each round of a loop, and at both ends of a tag."""

    def __init__(self) -> None:
        self.loops = self.tags = 0

    def visit_For(self, node: nodes.For) -> nodes.Node | list[nodes.Node]:
        self.generic_visit(node)
        if node.recursive or not isinstance(node.target, nodes.Name):
            return node
        self.loops += 1
        node.body.insert(0, _watch(self.loops, nodes.Name(node.target.name, "load")))
        return [node, _watch(self.loops)]

    def visit_Scope(self, node: nodes.Scope) -> list[nodes.Node]:
        self.tags += 1
        return [_watch(TAG, nodes.Const(True)), self.generic_visit(node), _watch(TAG)]

    def _leave(self, node: nodes.Node) -> nodes.Node:
        """Leave a block that writes into a buffer: its place in the text is not known yet."""
        return node

    visit_Macro = visit_CallBlock = visit_FilterBlock = visit_AssignBlock = _leave


def _watch(block: int, *item: nodes.Expr) -> nodes.Node:
    call = nodes.Call(nodes.Name(WATCH, "load"), [nodes.Const(block), *item], [], None, None)
    return nodes.ExprStmt(call).set_lineno(1)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own `tojson` escapes for HTML, and sorts keys."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
