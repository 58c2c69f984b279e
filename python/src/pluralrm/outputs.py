"""The columns of `pluralrm score`. outputs.jsonl is generated from the binary's own table."""

import json
from collections.abc import Iterator
from importlib import resources

_LINES = resources.files("pluralrm").joinpath("outputs.jsonl").read_text().splitlines()
OUTPUTS = list(map(json.loads, _LINES))


def fields(parts: dict[str, list[str]]) -> Iterator[tuple[str, str, int]]:
    """Yield each column's name, output and member, given the members of a model's parts."""
    for output in OUTPUTS:
        members = parts.get(output["of"], []) if "of" in output else [""]
        if len(members) >= output.get("least", 1):
            for i, member in enumerate(members if "each" in output else [""]):
                yield output["name"] + member, output["name"], i
