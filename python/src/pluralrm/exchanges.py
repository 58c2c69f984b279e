"""Finding the prompts and responses in a table, as `pluralrm embed` does."""

import ast
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from pluralrm import columns, tables, text
from pluralrm.errors import InputError

# The standard columns of text, with the names that other data sets give them.
TEXT_COLUMNS = {
    "prompt": (),
    "response": ("completion",),
    "messages": ("conversations",),
    "chosen": (),
    "rejected": (),
}


class Side(NamedTuple):
    """The plain text of each row's response, or of one of its pair."""

    prompts: list[str]
    responses: list[str]


class Batch(NamedTuple):
    """Rows with all their columns, and the text in standard ones."""

    columns: dict[str, pa.Array]
    sides: dict[str, Side]


def read(path: Path, mapping: dict[str, str]) -> Iterator[Batch]:
    """Yield a file's rows. mapping names the columns that stand for standard ones."""
    done = 0
    try:
        for rows in tables.read(path, lambda names: bool(_find(names, mapping))):
            yield _batch(rows, mapping, done + 1)
            done += len(rows)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _batch(rows: pa.RecordBatch, mapping: dict[str, str], first_row: int) -> Batch:
    found = _find(rows.schema.names, mapping)
    if not found:
        raise InputError(
            f"its columns are {rows.schema.names}: name the text to embed with "
            "--column response=NAME and --column prompt=NAME, or --column messages=NAME"
        )
    prompts = rows[found["prompt"]].to_pylist() if "prompt" in found else []
    sides = {
        side: _side(prompts, rows[column].to_pylist(), side, first_row)
        for side, column in found.items()
        if side != "prompt"
    }
    transcripts = "prompt" not in found and _split_transcripts(list(sides.values()))
    # An Arrow file holds one dictionary for a column, and each batch may bring its own.
    out = {
        name: column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        for name, column in zip(rows.schema.names, rows.columns, strict=True)
    }
    chat = "messages" in found or any(pa.types.is_nested(out[c].type) for c in found.values())
    chat = chat or transcripts
    # Later commands group by the prompt and show the response, so both must be plain text.
    plain = {"response" if n == "messages" else n: side.responses for n, side in sides.items()}
    if chat or "prompt" in found:
        plain = {"prompt": next(iter(sides.values())).prompts, **plain}
    for name, values in plain.items():
        taken = columns.find(list(out), name)
        if taken and (chat or taken != found.get(name)):
            out["input_" + taken] = out.pop(taken)
        elif taken:
            continue
        out[name] = pa.array(values, pa.string())
    return Batch(out, sides)


def _find(names: Sequence[str], mapping: dict[str, str]) -> dict[str, str]:
    """Return the file's column for the prompt, if any, and for each response."""
    found = {}
    for name, others in TEXT_COLUMNS.items():
        wanted = [mapping[name]] if name in mapping else [name, *others]
        if column := columns.find(names, *wanted):
            found[name] = column
        elif name in mapping:
            return {}
    layouts = [["response"], ["chosen", "rejected"], ["messages"]]
    for sides in sorted(layouts, key=lambda sides: sides[0] not in mapping):
        if all(side in found for side in sides):
            return {name: found[name] for name in ["prompt", *sides] if name in found}
    return {}


def _side(prompts: list[Any], responses: list[Any], side: str, first_row: int) -> Side:
    plain = Side([], [])
    for row, (prompt, response) in enumerate(itertools.zip_longest(prompts, responses), first_row):
        try:
            turns = _spelled(response) if side == "messages" else _cell(response)
            exchange = text.split(_cell(prompt), turns)
            if not "".join(exchange).strip():
                raise InputError("there is no text to embed; fill it in or drop the row")
        except InputError as error:
            raise InputError(f"row {row}, {side}: {error}") from None
        plain.prompts.append(exchange[0])
        plain.responses.append(exchange[1])
    return plain


def _split_transcripts(sides: list[Side]) -> bool:
    """Move the prompt out of each response that is a transcript, and say if any was."""
    found = False
    for row, prompt in enumerate(sides[0].prompts):
        if not prompt and (cut := text.split_transcripts([s.responses[row] for s in sides])):
            found = True
            for side, response in zip(sides, cut[1], strict=True):
                side.prompts[row], side.responses[row] = cut[0], response
    return found


def _cell(value: Any) -> text.Turns:
    return value if isinstance(value, list) else "" if value is None else str(value)


def _spelled(messages: Any) -> Any:
    """Read messages that a CSV cell spells in JSON, or as Python prints them."""
    if not isinstance(messages, str):
        return messages
    for parse in (json.loads, ast.literal_eval):
        try:
            return list(parse(messages))
        except (ValueError, SyntaxError, TypeError):
            continue
    raise InputError(f"{messages!r:.60} is not a list of chat messages")
