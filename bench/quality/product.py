"""pluralrm, called through its binary as a user calls it."""

import hashlib
import itertools
import os
import subprocess
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pyarrow.compute as pc
from pyarrow import feather

from .sets import Columns, Items

Argument = str | Path | Items


class CallError(RuntimeError):
    """A call of the binary failed."""


@dataclass
class Product:
    """The binary, with flags added to each `train` and a folder for its files."""

    binary: Path
    folder: Path
    train_flags: list[str] = field(default_factory=list)
    serial: "itertools.count[int]" = field(default_factory=itertools.count)

    @cached_property
    def version(self) -> str:
        """A name for this binary and these flags, under which results are cached."""
        digest = hashlib.sha256(self.binary.read_bytes() + repr(self.train_flags).encode())
        return digest.hexdigest()[:12]

    @property
    def environment(self) -> dict[str, str]:
        """That in which the Python package finds this binary."""
        return os.environ | {"PLURALRM_BIN": str(self.binary)}

    def path(self, suffix: str) -> Path:
        return self.folder / f"{next(self.serial)}{suffix}"

    def write(self, items: Items) -> Path:
        path = self.path(".arrow")
        feather.write_feather(items.table, path, compression="uncompressed")
        return path

    def call(self, *arguments: Argument) -> subprocess.CompletedProcess[str]:
        """Run one command. Items are passed as a file that lasts as long as the call."""
        files = {i: self.write(a) for i, a in enumerate(arguments) if isinstance(a, Items)}
        words = [str(files.get(i, a)) for i, a in enumerate(arguments)]
        done = subprocess.run([self.binary, *words], capture_output=True, text=True, check=False)
        for path in files.values():
            path.unlink()
        if done.returncode:
            raise CallError(f"pluralrm {' '.join(words)}: {done.stderr.strip()}")
        return done

    def train(self, items: Items, *flags: Argument) -> Path:
        model = self.path(".safetensors")
        self.call("train", items, "-o", model, *self.train_flags, *flags)
        return model

    def adapt(self, model: Path, items: Items, group: str) -> Path:
        adapter = self.path(".safetensors")
        self.call("adapt", model, items, "--group", group, "-o", adapter)
        return adapter

    def score(self, model: Path, items: Items, *flags: Argument, command: str = "score") -> Columns:
        """Return the output's columns: numbers as float64, text as strings, empty for null."""
        output = self.path(".arrow")
        self.call(command, model, items, "-o", output, *flags)
        table = feather.read_table(output)
        output.unlink()
        if command == "rank":  # back to the items' order
            table = table.take(pc.index_in(items.table["id"].cast(table["id"].type), table["id"]))
        columns = {}
        for name in table.column_names:
            if "string" in str(table[name].type):
                columns[name] = table[name].cast("string").fill_null("").to_numpy().astype(str)
            else:
                columns[name] = table[name].cast("float64").to_numpy()
        return columns
