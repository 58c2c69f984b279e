"""What every part of the benchmark needs: data, cache, the product, and Markdown output."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pyarrow.json import read_json

from .backbones import embedded
from .metrics import interval
from .product import Product
from .sets import Array, Columns, Items, cached, out_of_fold

ROOT = Path(__file__).resolve().parents[2]
OURS = "pluralrm"


@dataclass
class Study:
    source: Path
    cache: Path
    product: Product
    sets: Sequence[str] = ()
    backbones: Sequence[str] = ()
    missed: list[str] = field(default_factory=list)

    def cases(self, sets: Sequence[str], backbones: Sequence[str]) -> list[tuple[str, str]]:
        """Return the pairs of set and backbone that the user has not left out."""
        return [
            (name, backbone)
            for name in sets
            for backbone in backbones
            if name in (self.sets or sets) and backbone in (self.backbones or backbones)
        ]

    def load(self, name: str, backbone: str) -> Items:
        return Items.read(embedded(self.source, self.cache, name, backbone))

    def simulated(self, panel: str) -> tuple[Items, Path]:
        """Return a simulated panel, and the file of its groups' features if it has any."""
        folder = self.product.folder / panel
        command = ["go", "run", "./bench/quality/panels", panel, str(folder)]
        subprocess.run(command, cwd=ROOT, check=True)
        return Items(read_json(folder / "items.jsonl")), folder / "features.csv"

    def peer(self, key: str, compute: Callable[[], Columns]) -> Columns:
        """Return a peer's predictions, computed once."""
        return self._cached("peers", key, compute)

    def ours(self, key: str, compute: Callable[[], Columns]) -> Columns:
        """Return the product's predictions, computed once for each binary."""
        return self._cached(f"ours/{self.product.version}", key, compute)

    def out_of_fold(self, key: str, items: Items, *flags: str) -> Columns:
        """Return the columns of `score`, each fold's from a `train` on the other folds."""

        def head(train: Items, test: Items) -> Columns:
            return self.product.score(self.product.train(train, *flags), test)

        return self.ours(key + "".join(flags), lambda: out_of_fold(head, items))

    def _cached(self, folder: str, key: str, compute: Callable[[], Columns]) -> Columns:
        path = self.cache / folder / f"{key.replace(' ', '-')}.npz"
        if not path.exists():
            print(f"computing {folder}/{path.stem}", file=sys.stderr, flush=True)
        return cached(path, compute)

    def verdict(self, met: bool, target: str, found: str) -> None:
        print(f"- **{'pass' if met else 'FAIL'}**: {target}: {found}", flush=True)
        if not met:
            self.missed.append(target)


def heading(text: str) -> None:
    print(f"\n## {text}", flush=True)


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = ["| " + " | ".join(row) + " |" for row in (header, *rows)]
    lines.insert(1, "|" + "---|" * len(header))
    print(f"\n{caption}\n\n" + "\n".join(lines) + "\n", flush=True)


def with_interval(figure: Array, form: str = ".3f") -> str:
    low, high = interval(figure)
    return f"{figure[0]:{form}} ({low:{form}}, {high:{form}})"
