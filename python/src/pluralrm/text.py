"""The text that is embedded for a prompt and a response, as `pluralrm embed` makes it."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, cast

from pluralrm.errors import InputError

DEFAULT_TEMPLATE = "{prompt}\n\n{response}"

# What ShareGPT and Gemma call the roles.
_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant"}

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


def split_transcripts(texts: list[str]) -> tuple[str, list[str]] | None:
    """Cut "Human: ... Assistant: ..." texts after the last "Assistant:" that they share."""
    mark = "\nAssistant:"
    at = texts[0].rfind(mark) if texts[0].lstrip().startswith("Human:") else -1
    while at >= 0 and not all(text.startswith(texts[0][: at + len(mark)]) for text in texts):
        at = texts[0].rfind(mark, 0, at)
    if at < 0:
        return None
    end = at + len(mark)
    return texts[0][:end].strip(), [text[end:].strip() for text in texts]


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
    if content is not None and not isinstance(content, str):
        parts = [part if isinstance(part, str) else part.get("text") for part in content]
        if None in parts:
            raise InputError("a message holds something other than text, which cannot be embedded")
        content = "\n".join(parts)
    role = str.lower(cast(str, role))
    return Message(_ROLES.get(role, role), content or "")
