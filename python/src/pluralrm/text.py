"""The text that is embedded for a prompt and a response, as `pluralrm embed` makes it."""

import contextlib
import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from pluralrm.errors import InputError

DEFAULT_TEMPLATE = "{prompt}\n\n{response}"
#: Cuts a template into parts, whose vectors stand side by side in an embedding.
PART_MARK = "{+}"
#: Stands between the settings of models that are joined.
MODEL_MARK = "{&}"
#: The parts of the template that is called "apart".
APART = ("{prompt}", "{response}")

# What ShareGPT and Gemma call the roles.
_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant"}

# What reasoning models write around their thoughts, as in internal/chat/templates.go.
_THOUGHTS_BEGIN = (
    r"<(?:\w+:)?think>|\[THINK\]|<\|START_THINKING\|>|<\|channel>thought"
    r"|<\|channel\|>analysis<\|message\|>|to=self<\|message\|>"
    r"|<\|(?:content_thinking|inner_prefix)\|>"
)
_THOUGHTS_END = (
    r"</(?:\w+:)?think>|\[/THINK\]|<\|(?:END_THINKING|inner_suffix)\|>|<channel\|>"
    r"|<\|(?:end|eom)\|><\|start\|>assistant|<\|end_message\|><\|message_model\|>"
)

#: Plain text, or chat messages that each have a role and a content.
Turns = str | Iterable[Mapping[str, Any]]


class Message(NamedTuple):
    """One turn of a chat, as text."""

    role: str
    content: str


class Rendered(NamedTuple):
    """A filled template, with the characters that the prompt and the response take."""

    text: str
    prompt: tuple[range, ...]
    response: tuple[range, ...]


def check_template(template: str) -> None:
    """Refuse a template that would give every response the same embedding."""
    if "{response}" not in template:
        raise InputError(f"the template {template!r} leaves the response out: add {{response}}")
    if MODEL_MARK in template:
        raise InputError(f"the template {template!r} holds {MODEL_MARK}, which joins models")
    if not all("{prompt}" in part or "{response}" in part for part in template.split(PART_MARK)):
        raise InputError(
            f"a part of the template {template!r} has neither {{prompt}} nor {{response}}: "
            "write it as {prompt}{+}{response}"
        )


def render(template: str, prompt: str, response: str, max_chars: int | None = None) -> Rendered:
    """Fill the template in one pass, so that braces in users' text stay text.

    A text of more than max_chars characters loses the beginning of its prompt.
    """
    values = {"{prompt}": prompt, "{response}": response}
    spans: dict[str, list[range]] = {name: [] for name in values}
    text = ""
    for piece in re.split(r"(\{prompt\}|\{response\})", template):
        start = len(text)
        text += values.get(piece, piece)
        if piece in spans:
            spans[piece].append(range(start, len(text)))
    if max_chars and len(text) > max_chars and spans["{prompt}"]:
        excess = math.ceil((len(text) - max_chars) / len(spans["{prompt}"]))
        return render(template, prompt[excess:], response)
    return Rendered(text, tuple(spans["{prompt}"]), tuple(spans["{response}"]))


def split(prompt: Turns | None, response: Turns) -> tuple[str, str]:
    """Return the prompt and the response as plain text.

    Where the response is messages, the assistant's last is the response, and all that
    precedes it is the prompt. Unless the assistant speaks first, they are the whole chat.
    """
    before = [] if prompt is None else _messages(prompt)
    if isinstance(response, str):
        return _transcript(before), response
    turns = _messages(response)
    if turns and turns[0].role == "assistant":
        turns = before + turns
    answers = [i for i, message in enumerate(turns) if message.role == "assistant"]
    if not answers:
        raise InputError("no message is the assistant's, so there is no response")
    return _transcript(turns[: answers[-1]]), turns[answers[-1]].content


def unanswered(prompt: str, response: str) -> bool:
    """Say whether a response is blank, or is reasoning that never ends or has nothing after it.

    The prompt may have opened that reasoning.
    """
    opened = re.search(rf"(?:{_THOUGHTS_BEGIN})\s*\Z", prompt[-64:])
    if opened or re.match(rf"\s*(?:{_THOUGHTS_BEGIN}|{_THOUGHTS_END})", response):
        response = "".join(re.split(_THOUGHTS_END, response, maxsplit=1)[1:])
    return not response.strip()


def _transcript(messages: list[Message]) -> str:
    if len(messages) == 1 and messages[0].role == "user":
        return messages[0].content
    return "\n\n".join(f"{role}: {content}" for role, content in messages)


def _messages(turns: Turns) -> list[Message]:
    if isinstance(turns, str):
        return [Message("user", turns)] if turns else []
    try:
        return [_message(turn) for turn in turns]
    except (TypeError, AttributeError):
        raise InputError(
            f"{turns!r:.60} is neither text nor a list of messages such as "
            '{"role": "user", "content": "..."}'
        ) from None


def _message(turn: Mapping[str, Any]) -> Message:
    """Read a role and a content, or ShareGPT's from and value."""
    role = turn.get("role") or turn.get("from")
    content = turn.get("value") if turn.get("content") is None else turn["content"]
    said = _content(content)
    calls = _decoded(_member(turn, "tool_calls", "function_call"))
    if isinstance(calls, Mapping | str):
        calls = [calls] if str(calls).strip() and calls else []
    for call in () if calls is None else calls:
        said += ("\n" if said else "") + _call(call)
    role = str.lower(cast(str, role))
    return Message(_ROLES.get(role, role), said)


def _content(content: Any) -> str:
    """Read text, or a list of parts such as {"type": "text", "text": "..."}."""
    if content is None or isinstance(content, str):
        return content or ""
    parts = []
    for part in content:
        if isinstance(part, str):
            parts.append(part)
        elif part.get("type") == "tool_use":
            parts.append(_call(part))
        elif part.get("type") == "tool_result":
            parts.append(_content(part.get("content")))
        elif part.get("text") is None:
            raise InputError("a message holds something other than text, which cannot be embedded")
        else:
            parts.append(part["text"])
    return "\n".join(parts)


def _call(call: Any) -> str:
    """Write a call of a tool as name(key=value, ...)."""
    if isinstance(_member(call, "function"), Mapping):
        call = call["function"]
    if not (name := _member(call, "name")):
        return _argument(call)
    arguments = _decoded(_member(call, "arguments", "input"))
    written = _argument(arguments)
    return f"{name}({written[1:-1] if isinstance(arguments, Mapping | list) else written})"


def _argument(value: Any) -> str:
    """Sort keys and leave nulls out, since Arrow gives every record the keys of all."""
    if isinstance(value, Mapping):
        members = [f"{k}={_argument(value[k])}" for k in sorted(value) if value[k] is not None]
        return "{" + ", ".join(members) + "}" if members else "[]"
    if isinstance(value, list | tuple | np.ndarray):
        return "[" + ", ".join(map(_argument, value)) + "]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and abs(value) < 1e21:
        return np.format_float_positional(value, trim="-")
    return "" if value is None else str(value)


def _member(record: Any, *names: str) -> Any:
    found = (record.get(name) for name in names) if isinstance(record, Mapping) else ()
    return next((value for value in found if value is not None), None)


def _decoded(value: Any) -> Any:
    """Read a list or a record that is spelled in JSON, as OpenAI's arguments are."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
