"""Measure pluralrm beside its peers, and print Markdown tables and the result of each check.

From the root of the repository, with bench/requirements.txt and ./python installed:

    PLURALRM_DATA=FOLDER python -m bench.quality [PART ...]

Embeddings and the peers' predictions are cached until their files are deleted; ours are
cached for each binary. The exit status is 1 if a check or a call fails.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from . import (
    annotators,
    attributes,
    classes,
    groups,
    junk,
    ordinal,
    pairs,
    ratings,
    recipes,
    stress,
    texts,
    unfamiliar,
    unseen,
)
from .backbones import BACKBONES, embedded
from .product import CallError, Product
from .study import ROOT, Study

SETS = sorted({*ratings.SETS, "opinions", "convarg", *annotators.FOLDS, *texts.SETS})


def embed(study: Study) -> None:
    others = study.cases(("opinions", "convarg"), ("words", "sentence"))
    for name, backbone in study.cases(ratings.SETS, BACKBONES) + others:
        print(embedded(study.source, study.cache, name, backbone), flush=True)


PARTS = {
    "ratings": ratings.run,
    "stress": stress.run,
    "groups": groups.run,
    "unseen": unseen.run,
    "ordinal": ordinal.run,
    "pairs": pairs.run,
    "annotators": annotators.run,
    "attributes": attributes.run,
    "classes": classes.run,
    "unfamiliar": unfamiliar.run,
    "recipes": recipes.run,
    "junk": junk.run,
}
PREPARATIONS = {"embed": embed, "peers": ratings.run_peers}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench.quality",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    parts = f"{', '.join(PARTS)} (default: all these); or, needing no binary, embed or peers"
    add("parts", nargs="*", metavar="PART", help=parts)
    add("--binary", type=Path, help="pluralrm (default: build it from this repository)")
    add("--data", type=Path, default=os.getenv("PLURALRM_DATA"), help="default: $PLURALRM_DATA")
    add("--cache", type=Path, default=ROOT / "bench/.cache", help="default: bench/.cache")
    add("--set", action="append", choices=SETS, default=[], help="only this set; repeatable")
    add("--backbone", action="append", choices=BACKBONES, default=[], help="likewise")
    add("--train-flags", type=shlex.split, default=[], help="as in --train-flags='--hidden 128'")
    args = parser.parse_args()
    if unknown := set(args.parts) - {*PARTS, *PREPARATIONS}:
        parser.error(f"no part is named {', '.join(sorted(unknown))}")
    if args.data is None or not args.data.is_dir():
        parser.error("name the folder of the public data sets with --data or PLURALRM_DATA")
    if args.binary and not args.binary.is_file():
        parser.error(f"--binary {args.binary} is not a file")
    return args


def main() -> int:
    args = parse()
    parts = args.parts or list(PARTS)
    with tempfile.TemporaryDirectory() as scratch:
        binary = args.binary.resolve() if args.binary else Path(scratch, "pluralrm")
        if not args.binary and PARTS.keys() & parts:
            subprocess.run(["go", "build", "-o", binary, "./cmd/pluralrm"], cwd=ROOT, check=True)
        product = Product(binary, Path(scratch), args.train_flags)
        study = Study(args.data, args.cache, product, args.set, args.backbone)
        for part in parts:
            try:
                (PARTS | PREPARATIONS)[part](study)
            except CallError as error:
                study.verdict(False, f"the part `{part}` runs", str(error))
    return 1 if study.missed else 0


if __name__ == "__main__":
    sys.exit(main())
