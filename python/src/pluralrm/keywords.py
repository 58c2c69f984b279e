"""The binary's messages for a caller in Python, who gives arguments and not flags."""

import difflib
import functools
import re
import shlex
import subprocess
from collections.abc import Callable

from pluralrm import binary

_FLAG = r"(?<![\w\"'-])--([a-z][a-z-]*[a-z])\b"
# A value is quoted, or ends at a space or at a sentence's punctuation.
_VALUE = r"""'[^']*'|"[^"]*"|\S+?(?=[,;:.)]*(?:\s|$))"""
# A plain word after a flag is its value only if the flag's help lists it, and none of these is.
_PROSE = re.compile(r"a|an|and|are|as|for|from|if|in|is|it|of|on|or|out|the|to|too|when|with|\w+s")


@functools.cache
def _flags(program: str, command: str) -> dict[str, str | None]:
    """Return the help of each of a command's flags, or None for one that takes no value."""
    usage = subprocess.run([program, command, "--help"], capture_output=True, check=False)
    found = re.findall(r"(?m)^ +(?:-\w, )?--([\w-]+)( \S+)?  +(.*)", usage.stdout.decode())
    return {name: about if value else None for name, value, about in found}


def of(command: str, program: str | None = None) -> Callable[[str], str]:
    """Return a function that rewrites a line of a command's messages."""
    return functools.partial(_respell, program or binary.find(), command)


def _respell(program: str, command: str, line: str) -> str:
    if unknown := re.match(r"pluralrm: unknown flag: --(\S+)", line):
        name, known = _name(unknown[1]), list(map(_name, _flags(program, command)))
        nearest = difflib.get_close_matches(name, known, 1)
        advice = f"did you mean {nearest[0]}?" if nearest else f"it has {', '.join(known)}"
        return f"pluralrm: {command} has no option {name}; {advice}"
    if command == "train" and 'has no column "embedding"' in line:
        return (
            f"{line.rpartition('; name it')[0] or line}; name a model that embeds its text, as in "
            'embedding_model="sentence-transformers/all-MiniLM-L6-v2", or give the vectors with '
            'embeddings=matrix or column={"embedding": NAME}'
        )
    if line.startswith("try: "):
        return _call(line)
    # What follows "pluralrm COMMAND" is for a shell.
    prose, *shell = re.split(r"(\bpluralrm(?:-embed| [a-z]+) [^;]*--.*)", line, maxsplit=1)
    pattern = rf"{_FLAG}(?:[ =](?!--)({_VALUE}))?"
    return "".join([re.sub(pattern, functools.partial(_argument, program, command), prose), *shell])


def _argument(program: str, command: str, found: re.Match[str]) -> str:
    """Spell one flag, and the value after it, as a keyword argument."""
    flags, (flag, word) = _flags(program, command), found.groups("")
    if flag not in flags:
        return found[0]
    name, about = _name(flag), flags[flag]
    if about is None:
        return f"{name}={word.title() if word in ('true', 'false') else f'True {word}'.strip()}"
    listed = word in re.findall(r"[a-z]+", about) and not _PROSE.fullmatch(word)
    if not word or word[0] == "(" or (word.isalpha() and word.islower() and not listed):
        return f"{name}= {word}".strip()
    literal = re.fullmatch(r"""['"].*|[A-Z]+|[\d.]+""", word)
    return f"{name}={word if literal else repr(word)}"


def _call(advice: str) -> str:
    """Spell the flags of a suggested command as keywords."""
    values: dict[str, list[str]] = {}
    words = iter(shlex.split(advice))
    for word in words:
        if word.startswith("--"):
            name, joined, value = word[2:].partition("=")
            values.setdefault(_name(name), []).append(value if joined else next(words, ""))
    return "try: " + ", ".join(f"{k}={v[0] if len(v) == 1 else v!r}" for k, v in values.items())


def _name(flag: str) -> str:
    return flag.replace("-", "_")
