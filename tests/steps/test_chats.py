"""The step `tokenize` with `chat`. `tests/trainers/test_trl.py` has real models' templates."""

import html
import json
import math
import re

import pytest

from shardwright.config.load import load_config
from shardwright.steps.tokenize.messages import BadChat, Chat
from shardwright.steps.tokenize.turns import TurnFinder
from shardwright.util.errors import BuildError
from support.chats import (
    CHATML,
    TOOLS,
    assistant,
    calling,
    finetuning,
    trained,
    user,
    write_chat_model,
    write_lines,
)
from support.inputs import write, write_parquet

pytestmark = pytest.mark.xdist_group("chats")

END = "<|im_end|>\n"
SYSTEM = {"role": "system", "content": "Be brief."}
TALK = [user("Q1"), assistant("A1"), user("Q2 é東"), assistant("A2 🙂")]
CALL = '{"name": "add", "arguments": {"x": 1}}'


def configured(project, rows, chat="messages", template=CHATML, **step):
    write_lines(project / "a.jsonl", rows)
    step |= {"model": write_chat_model(project / "model", template), "chat": chat}
    source = {"format": "jsonl", "files": "a.jsonl"}
    return project.configure(
        source=source, steps=[{"tokenize": step}], output={"format": "parquet"}
    )


def auto(project):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(project / "model")


def sharegpt(*pairs):
    return [{"from": speaker, "value": value} for speaker, value in pairs]


SHAPES = {
    "openai": ("messages", {"messages": TALK}, TALK, ["A1", "A2 🙂"]),
    "json text": ("messages", {"messages": json.dumps(TALK)}, TALK, ["A1", "A2 🙂"]),
    "weight": (
        "messages",
        {"messages": [user("Q"), assistant("A", weight=0), *TALK[:2]]},
        [user("Q"), assistant("A"), *TALK[:2]],
        ["A1"],
    ),
    "openai's spellings": (
        "messages",
        {
            "messages": [
                user([{"type": "text", "text": "Q"}]),
                calling('{"x":1}') | {"content": None},
            ]
        },
        [user("Q"), calling({"x": 1})],
        [CALL],
    ),
    "sharegpt": (
        "conversations",
        {
            "system": "Be brief.",
            "tools": json.dumps(TOOLS),
            "conversations": sharegpt(
                ("human", "Q"), ("function_call", CALL), ("observation", "2"), ("gpt", "A")
            ),
        },
        [SYSTEM, user("Q"), calling({"x": 1}), {"role": "tool", "content": "2"}, assistant("A")],
        [CALL, "A"],
    ),
    "alpaca": (
        "instruction",
        {"instruction": "Q", "input": "I", "output": "A", "history": [["Q1", "A1"]]},
        [*TALK[:2], user("Q\nI"), assistant("A")],
        ["A1", "A"],
    ),
    "pair of lists": ("prompt", {"prompt": TALK[:3], "completion": TALK[3:]}, TALK, ["A2 🙂"]),
    "any pair": (["q", "a"], {"q": "Q", "a": 4}, [user("Q"), assistant("4")], ["4"]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_templates_ids_and_trains_on_the_replies(project, shape):
    chat, given, messages, replies = SHAPES[shape]
    configured(project, [given], chat).build()
    (row,), tokenizer = project.rows(), auto(project)
    assert row["input_ids"] == tokenizer.apply_chat_template(messages)["input_ids"]
    assert trained(tokenizer, row) == [reply + END for reply in replies]
    assert all(
        label in (-100, own) for label, own in zip(row["labels"], row["input_ids"], strict=True)
    )


def test_bad_chats_are_rejected_and_those_without_a_reply_filtered(project):
    reasons = {
        "null in column 'messages'": None,
        "bad chat: a message is not an object": ["Q", "A"],
        "bad chat: a message has no content": [user("Q"), assistant(None)],
        "bad chat: the speaker 'cat' is unknown": sharegpt(("cat", "Q")),
        "bad chat: a tool call has no name": [user("Q"), assistant("", tool_calls=[{}])],
        "nothing to learn (no reply of the assistant)": [user("Q"), assistant(" ")],
    }
    rows = [{"messages": chat} for chat in [*reasons.values(), [], TALK]]
    configured(project, rows).configure(max_rejected=1).build()
    assert [drop["reason"] for drop in project.dropped()][:-1] == list(reasons)
    assert project.counts() == {"read": 8, "written": 1, "filtered": 2, "rejected": 5}


def rendered(template, messages):
    finder = TurnFinder(template, {"eos_token": "</s>"}, ["</s>", "<|im_end|>", "<|user|>"])
    replies = {n for n, m in enumerate(messages) if m["role"] == "assistant" and m.get("weight", 1)}
    return finder.text(Chat(messages, None, replies))


def turns(template, messages=TALK):
    text = rendered(template, messages)
    return [text.text[start:end] for start, end in text.trained]


TEMPLATES = {
    "no header": "{% for m in messages %}{% if m.role == 'user' %}[{{ m.content }}]"
    "{% else %}{{ m.content + eos_token }}{% endif %}{% endfor %}",
    "no prompt": "{% for m in messages %}{{ m.role }}: {{ m.content }}</s>{% endfor %}",
    "earlier turns change": "{% for m in messages %}{{ m.role }}{{ '!' if loop.revindex > 9 }}:"
    "{{ m.content }}</s>{% endfor %}{{ messages | length }}",
    "no loop to watch": "{% for n in range(messages | length) %}{{ messages[n].role }}:"
    "{{ messages[n].content }}</s>{% endfor %}{{ 'assistant:' if add_generation_prompt }}",
    "only parts": "{% for m in messages %}{{ m.role }}:{% for part in m.content %}{{ part.text }}"
    "{% endfor %}</s>{% endfor %}{{ 'assistant:' if add_generation_prompt }}",
    "only the first part": "{% for m in messages %}{{ m.role }}:{{ m.content[0].text }}</s>"
    "{% endfor %}{{ 'assistant:' if add_generation_prompt }}",
    "tags without the end": "{% for m in messages %}{% if m.role == 'user' %}{{ m.content }}"
    "{% else %}{% generation %}{{ m.content }}{% endgeneration %}</s>{% endif %}{% endfor %}",
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_turns_are_found_with_their_end_token(name):
    assert turns(TEMPLATES[name]) == ["A1</s>", "A2 🙂</s>"]


def tagged(*expressions):
    return "".join(f"{{% generation %}}{{{{ {one} }}}}{{% endgeneration %}}" for one in expressions)


@pytest.mark.parametrize(
    "skipped", [assistant("A", thinking="R"), calling({}) | {"content": "A"}, calling({})]
)
def test_nothing_of_a_reply_without_weight_is_trained_on_between_tags(skipped):
    reply = tagged("'('", "m.thinking", "m.content", "')'")
    template = (
        "{% for m in messages %}{% if m.role == 'user' %}{{ m.content }}"
        "{% else %}" + reply + "{% endif %}{% endfor %}" + tagged("'.'")
    )
    first, second = [user("Q"), skipped | {"weight": 0}], [user("Q"), assistant("B", thinking="S")]
    assert "".join(turns(template, first + second)) == "(SB)."
    assert "".join(turns(template, second + first)) == "(SB)"


def test_a_tools_result_within_the_assistants_round_is_not_taken_for_its_turn():
    template = (
        "{% macro text(m) %}{% if m.content is string %}{{ m.content }}{% endif %}"
        "{% for part in m.content if part.type == 'text' %}{{ part.text }}{% endfor %}"
        "{% endmacro %}{% for m in messages if m.role != 'tool' %}{{ m.role }}:{{ text(m) }}"
        "{% if m.role == 'assistant' and messages[-1].role == 'tool' %}[{{ text(messages[-1]) }}]"
        "{% endif %}{% endfor %}{{ 'assistant:' if add_generation_prompt }}"
    )
    result = {"role": "tool", "content": [{"text": "T", "score": 1}]}
    assert turns(template, [user("Q"), assistant("A"), result]) == ["A"]


ONE_CALL = CHATML.replace("in m.tool_calls", "in (m.tool_calls or [])[:1]")
CALLS_ALONE = CHATML.replace("m.content", "m.content if not m.tool_calls")


@pytest.mark.parametrize(
    ("template", "reply", "whole"),
    [
        (CHATML, assistant("A", thinking="R"), False),
        (CHATML, assistant("A", thinking=""), True),
        (CHATML, calling({}) | {"content": "A"}, True),
        (CALLS_ALONE, calling({}) | {"content": "A"}, False),
        (CALLS_ALONE, calling({}), True),
    ],
)
def test_a_part_that_the_template_leaves_out_is_noticed(template, reply, whole):
    assert rendered(template, [user("Q"), reply]).whole == whole


def test_a_reply_that_repeats_the_question_or_a_header_is_found_in_its_own_place():
    echo = "<|im_start|>assistant\nQ"
    assert turns(CHATML, [user(echo), assistant(echo), user("Q")]) == [echo + END]


@pytest.mark.parametrize(
    ("template", "messages", "reason"),
    [
        ("{{ messages | map(attribute='content') | reverse | join }}", TALK, "turns not found"),
        (
            "{% for m in messages if m.role == 'assistant' %}"
            "{{ messages[0].content }}{{ m.content }}{% endfor %}",
            TALK,
            "turns not found",
        ),
        (TEMPLATES["no header"], [user("Q"), calling({})], "leaves out tool calls"),
        (ONE_CALL, [user("Q"), assistant("", tool_calls=TOOLS * 2)], "leaves out tool calls"),
        ("{{ raise_exception('No system.') }}", TALK, "refused by the template: No system."),
    ],
)
def test_what_a_template_cannot_write_for_certain_is_rejected(template, messages, reason):
    with pytest.raises(BadChat, match=reason):
        turns(template, messages)


def test_a_template_file_with_a_clock_and_its_mistakes(project):
    configured(project, [{"messages": TALK}], template=None)
    with pytest.raises(BuildError, match=r"has no chat template.* as `template`"):
        project.build()
    project.config["datasets"]["data"]["steps"][0]["tokenize"]["template"] = "t.jinja"
    for source, message in [
        (None, "`template` cannot be read"),
        ("\n{% for %}", "line 2 of the chat template"),
        ("{{ ''.__class__.__mro__ }}", "sandbox"),
    ]:
        if source:
            write(project / "t.jinja", source)
        with pytest.raises(BuildError, match=message):
            project.build()
    for form, shown in [("%d %b %Y", "26 Jul 2024"), ("%H:%M", "00:00")]:
        write(project / "t.jinja", f"{{{{ strftime_now('{form}') }}}}{CHATML}")
        project.build()
        assert auto(project).decode(project.rows()[0]["input_ids"]).startswith(shown)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"chat": "m", "documents": True}, "does nothing with `chat`"),
        ({"chat": "m", "max_length": 9}, "does nothing with `chat`"),
        ({"template": "t"}, "needs `chat`"),
        ({"start_token": False}, "needs `documents: true`"),
    ],
)
def test_mistakes_in_the_config(project, step, message):
    source = {"format": "jsonl", "files": "a"}
    project.configure(source=source, steps=[{"tokenize": step}], output={"format": "parquet"})
    with pytest.raises(BuildError, match=message):
        load_config(project.config)


def test_a_mix_keeps_each_message_as_it_was_written(project):
    nulls = {"role": "user", "content": "Q", "tool_calls": None}
    chats = {
        "plain": [TALK],
        "named": [[user("Q") | {"name": "a"}]],
        "calls": [[nulls, calling({"x": number})] for number in (1, 1.5)],
    }
    for name, own in chats.items():
        write_lines(project / f"{name}.jsonl", ({"messages": chat} for chat in own))
        source = {"format": "jsonl", "files": f"{name}.jsonl"}
        project.configure(name, source=source, output={"format": "parquet"})
    for names in (["plain", "named"], list(chats)):
        mix = {"mix": dict.fromkeys(names, 1)}
        project.configure(source=mix, output={"format": "parquet"})
        for name in [*names, "data"]:
            project.build(name)
        written = [json.dumps(chat) for name in names for chat in chats[name]]
        assert [json.dumps(json.loads(row["messages"])) for row in project.rows()] == written


def test_the_example_packs_each_chat_once_and_shows_what_is_trained(project):
    finetuning(project).build("chats")
    project.build("finetuning")
    assert project.counts("chats") == {"read": 120, "written": 100, "duplicate": 20}
    assert project.counts("finetuning") == {"read": 100, "written": 100}
    rows = project.rows("finetuning")
    assert sum(len(row["seq_lengths"]) for row in rows) == len(project.rows("chats"))
    page = (project.result("finetuning") / "report.html").read_text()
    marked = set(map(html.unescape, re.findall(r"<mark [^>]*>([^<]*)</mark>", page)))
    assert marked and all(text.startswith("yes ") and text.endswith(END) for text in marked)
    assert "&lt;|im_start|&gt;user\nQuestion" in page
    assert "a packed sample&#39;s length, in tokens" in page
    assert "The marked part is trained on" in page and "-100, -100" not in page


def test_what_tables_and_older_formats_do_to_a_chat_is_not_learnt(project):
    legacy = assistant(None, function_call={"name": "add", "arguments": {"x": 1}})
    picture = user([{"type": "image"}, {"type": "text", "text": "Q"}])
    rows = [{"messages": [user("Q"), legacy]}, {"messages": [picture, assistant("A")]}]
    configured(project, rows).configure(max_rejected=0.5).build()
    tokenizer = auto(project)
    assert [trained(tokenizer, row) for row in project.rows()] == [[CALL + END]]
    assert project.dropped()[0]["reason"].endswith("cannot write content that is not text")

    chats = [[user("Q"), calling(arguments)] for arguments in ({"x": 1}, {"y": 2})]
    write_parquet(project / "a.parquet", {"messages": chats, "system": [math.nan] * 2})
    project.configure(source={"format": "parquet", "files": "a.parquet"}).build()
    assert tokenizer.decode(project.rows()[0]["input_ids"]) == (
        f"<|im_start|>user\nQ{END}<|im_start|>assistant\n{CALL}{END}"
    )


@pytest.mark.parametrize("replies", [["2", "2.5", "0.00001"], ["true", "false"]])
def test_replies_that_have_lost_their_spelling_are_refused(project, replies):
    write(project / "a.csv", "prompt,completion\n" + "".join(f"Why?,{one}\n" for one in replies))
    source = {"format": "csv", "files": "a.csv"}
    configured(project, [], "prompt").configure(source=source)
    with pytest.raises(BuildError, match=r"source.text_columns: \[completion\]"):
        project.build()
    project.configure(source=source | {"text_columns": ["completion"]}).build()
    learnt = ([label for label in row["labels"] if label >= 0] for row in project.rows())
    assert [auto(project).decode(ids).partition("<")[0] for ids in learnt] == replies
