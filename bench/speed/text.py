"""Time pluralrm from text to reward beside sentence-transformers, and print Markdown tables.

From the root of the repository, with ./python installed:

    PLURALRM_DATA=FOLDER python -m bench.speed.text [PART ...] --peers ENVIRONMENT/bin/python

That second environment has bench/speed/text_requirements.txt, for ONNX Runtime and OpenVINO.
Contestants take turns, forwards and then backwards. The exit status is 1 if a run fails.
"""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from huggingface_hub import hf_hub_download

from ..quality.product import Product
from ..quality.study import Study
from ..quality.texts import ENCODER, Sample
from .runs import ROOT, RunError
from .tables import markdown

DECODER = "distilbert/distilgpt2"
PEER = Path(__file__).with_name("text_peer.py")
EXPORTED = ("onnx", "openvino")
#: sentence-transformers' default batch size, and the one at which it is fastest on a CPU.
BATCHES = (32, 8)
PROMPTS, RESPONSES = 8, 16

Times = dict[str, list[float]]
Batch = tuple[list[str], list[str]]


def in_turns(rounds: Sequence[Mapping[str, Callable[[], float]]]) -> Times:
    """Return each contestant's seconds in each round."""
    times: Times = {name: [] for name in rounds[0]}
    for turn, field in enumerate(rounds):
        for name in list(field)[:: -1 if turn % 2 else 1]:
            time.sleep(0.05)  # the last contestant's idle threads spin for a while
            times[name].append(field[name]())
    return times


def result(case: str, times: Times, ours: list[str]) -> list[list[str]]:
    """Return a row for each of ours: the seconds, and how many times as fast it is."""
    mean = {name: statistics.mean(each) for name, each in times.items()}
    print(case, {name: round(value, 3) for name, value in mean.items()}, file=sys.stderr)
    best = min(mean.keys() - set(ours), key=mean.__getitem__)
    seconds = [f"{mean['default']:.3g}", f"{mean[best]:.3g} ({best})"]
    return [
        [f"{case}, {name}", f"{mean[name]:.3g}", *seconds]
        + [f"{mean[peer] / mean[name]:.1f}" for peer in ("default", best)]
        for name in ours
    ]


@dataclass
class Race:
    args: argparse.Namespace
    folder: Path

    def __post_init__(self) -> None:
        self.binary = self.args.binary or self.folder / "pluralrm"
        threads = ("GOMAXPROCS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")
        self.env = os.environ | dict.fromkeys(threads, str(self.args.threads))
        self.env["PLURALRM_BIN"] = str(self.binary)
        self.env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        if not self.args.binary:
            subprocess.run(["go", "build", "-o", self.binary, "./cmd/pluralrm"], check=True)
        self.study = Study(self.args.data, self.folder, Product(self.binary, self.folder))

    def run(self, *commands: list[Any]) -> float:
        """Return the seconds that some commands take, one after another."""
        began, before = time.perf_counter(), os.times()
        for command in commands:
            words = list(map(str, command))
            done = subprocess.run(words, env=self.env, capture_output=True, text=True, check=False)
            if done.returncode:
                raise RunError(f"{' '.join(words)}\n{done.stderr[-2000:]}")
        if self.args.clock == "cpu":
            return sum(os.times()[2:4]) - sum(before[2:4])
        return time.perf_counter() - began

    def rows(self, name: str) -> pd.DataFrame:
        frame = Sample(self.study, name, 10_000).items.table.to_pandas()
        frame["scores"] = [json.dumps(scores.tolist()) for scores in frame["scores"]]
        return frame.reindex(columns=["prompt", "response", "scores"], fill_value="").fillna("")

    def csv(self, name: str, rows: pd.DataFrame) -> Path:
        rows.to_csv(path := self.folder / f"{name}.csv", index=False)
        return path

    @staticmethod
    def files(model: str) -> str:
        """Return a model's folder, so that nobody waits for the hub."""
        return os.path.dirname(hf_hub_download(model, "config.json"))

    def peer(self, job: str, model: str, variant: str) -> list[Any]:
        if variant not in EXPORTED:
            return [sys.executable, PEER, job, self.files(model), variant]
        folder = self.args.cache / f"{Path(model).name}-{variant}"
        if not folder.exists():
            self.run([self.args.peers, PEER, "export", model, variant, self.folder / "export"])
            shutil.move(self.folder / "export", folder)
        return [self.args.peers, PEER, job, folder, variant]

    def variants(self, *names: str) -> list[str]:
        return [name for name in names if self.args.peers or name not in EXPORTED]

    def embed(self, data: Path, model: str, *flags: object) -> list[Any]:
        options = [f"--embedding-model={model}", "-o", self.folder / "rows.arrow", *flags]
        return [sys.executable, "-m", "pluralrm.cli", data, *options]

    def train(self, head: Path) -> list[Any]:
        return [self.binary, "train", self.folder / "rows.arrow", "-o", head]

    def head(self, model: str) -> Path:
        """Return a head to reward with. Making it also fetches the model."""
        if not (path := self.folder / f"{Path(model).name}.safetensors").exists():
            data = self.csv("few", self.rows("webnlg").head(400))
            self.run(self.embed(data, model, "--junk-copies=200"), self.train(path))
        return path

    def from_file(self, job: str, data: Path, ours: dict[str, list[list[Any]]]) -> Times:
        """Time whole commands. ONNX Runtime is left out, since it is never the best on a batch."""
        commands = dict(ours)
        for variant in self.variants("bf16", "default", "openvino"):
            size = BATCHES[0 if variant == "default" else -1]
            commands[variant] = [
                [*self.peer(job, ENCODER, variant), size, data, self.folder / "out"]
            ]
        field = {name: partial(self.run, *each) for name, each in commands.items()}
        return in_turns([field] * self.args.rounds)

    def heads(self) -> Iterator[list[str]]:
        self.head(ENCODER)
        model, head = self.files(ENCODER), self.folder / "head.safetensors"
        for name in ("webnlg", "crehate"):
            data = self.csv(name, self.rows(name))
            ours = {"shell": [[*self.embed(data, model)], self.train(head)]}
            ours["`fit`"] = [[*self.peer("head", ENCODER, "pluralrm"), 0, data, head]]
            yield from result(f"`{name}` to a head", self.from_file("head", data, ours), list(ours))

    def scores(self) -> Iterator[list[str]]:
        rows = pd.concat(map(self.rows, ("simpeval", "csc")))
        data, head = self.csv("large", rows), self.head(ENCODER)
        score = [self.binary, "score", head, self.folder / "rows.arrow"]
        ours = {"shell": [self.embed(data, self.files(ENCODER), f"--like={head}"), score]}
        times = self.from_file("score", data, ours)
        yield from result(f"scoring {len(rows):,} rows", times, list(ours))

    @contextlib.contextmanager
    def started(self, command: list[Any]) -> Iterator[Any]:
        words, pipe, both = list(map(str, command)), subprocess.PIPE, subprocess.STDOUT
        with subprocess.Popen(
            words, env=self.env, stdin=pipe, stdout=pipe, stderr=both, text=True
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    def ask(self, process: Any, size: int, batch: Batch) -> float:
        print(json.dumps([*batch, size]), file=process.stdin, flush=True)
        return float(json.loads(line_of(process, '{"wall"'))[self.args.clock])

    def batches(self, model: str, cases: dict[str, list[Batch]]) -> Iterator[list[str]]:
        """Time rewards in processes that have loaded their model. One batch warms them up."""
        head, folder = self.head(model), self.files(model)
        with contextlib.ExitStack() as stack:
            own = [sys.executable, PEER, "rewards", f"{head}{os.pathsep}{folder}", "pluralrm"]
            askers = {"`Reward`": partial(self.ask, stack.enter_context(self.started(own)), 0)}
            if self.args.clock == "wall":
                serve = [self.binary, "serve", head, "--listen=127.0.0.1:0"]
                server = stack.enter_context(self.started([*serve, "--embedding-model", folder]))
                askers["`serve`"] = partial(post, line_of(server, "listening on").split()[-1])
            ours = list(askers)
            # The exported forms of a decoder fail for want of its positions.
            for variant in self.variants("default", "bf16", *EXPORTED * (model == ENCODER)):
                process = stack.enter_context(self.started(self.peer("rewards", model, variant)))
                if variant == "default":
                    askers[variant] = partial(self.ask, process, BATCHES[0])
                    continue
                for size in BATCHES if variant == "openvino" else BATCHES[-1:]:
                    askers[f"{variant}, {size}"] = partial(self.ask, process, size)
            prompts, responses = next(iter(cases.values())).pop()
            for ask in askers.values():
                ask((prompts[:RESPONSES], responses[:RESPONSES]))
            for case, batches in cases.items():
                rounds = [{name: partial(ask, b) for name, ask in askers.items()} for b in batches]
                yield from result(case, in_turns(rounds), ours)

    def rewards(self) -> Iterator[list[str]]:
        groups = [rows for _, rows in self.rows("webnlg").groupby("prompt", sort=False)]
        groups = [rows.head(RESPONSES) for rows in groups if len(rows) >= RESPONSES]
        chats, rounds = self.rows("dices990"), 2 * self.args.rounds

        def short(turn: int) -> Batch:
            rows = pd.concat(groups[turn * PROMPTS :][:PROMPTS])
            return list(rows["prompt"]), list(rows["response"])

        def long(turn: int) -> Batch:
            """Make a prompt of a dialogue and a short one, and a response of three short ones."""
            parts = [short(turn + step) for step in range(3)]
            before = chats["prompt"][turn * PROMPTS :].head(PROMPTS).repeat(RESPONSES)
            prompts = map(" ".join, zip(before, parts[0][0], strict=True))
            return list(prompts), list(map(" ".join, zip(*(r for _, r in parts), strict=True)))

        def single(turn: int) -> Batch:
            rows = chats[turn * PROMPTS * RESPONSES :].head(PROMPTS * RESPONSES)
            return list(rows["prompt"]), list(rows["response"])

        def some(batch: Callable[[int], Batch], count: int) -> list[Batch]:
            return [batch(turn) for turn in range(count)]

        cases = {"short texts": some(short, 3 * rounds + 1), "long texts": some(long, rounds)}
        yield from self.batches(ENCODER, cases | {"one response a prompt": some(single, rounds)})
        yield from self.batches(DECODER, {"a decoder": some(short, rounds + 1)})


def line_of(process: Any, start: str) -> str:
    """Return a process's next line that starts so."""
    others = []
    for line in process.stdout:
        if line.startswith(start):
            return str(line)
        others.append(line)
    raise RunError(f"{process.args}\n{''.join(others)[-2000:]}")


def post(address: str, batch: Batch) -> float:
    items = [{"prompt": p, "response": r} for p, r in zip(*batch, strict=True)]
    body, began = json.dumps({"items": items}).encode(), time.perf_counter()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{address}/v1/score", body) as reply:
        reply.read()
    return time.perf_counter() - began


PARTS = {"rewards": Race.rewards, "heads": Race.heads, "scores": Race.scores}


def main() -> int:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "python -m bench.speed.text", None, __doc__, formatter_class=raw
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    add("--peers", help="the Python that has ONNX Runtime and OpenVINO (default: leave them out)")
    add("--binary", type=Path, help="pluralrm (default: build it from this repository)")
    add("--data", type=Path, default=os.getenv("PLURALRM_DATA"), help="default: $PLURALRM_DATA")
    add("--cache", type=Path, default=ROOT / "bench/.cache/text", help="for exported models")
    add("--rounds", type=int, default=1, help="of whole commands; batches get more")
    add("--threads", type=int, default=os.cpu_count())
    add("--clock", choices=["wall", "cpu"], default="wall", help="cpu suits a busy machine")
    args = parser.parse_args()
    if args.data is None or set(args.parts) - set(PARTS):
        parser.error(f"give --data or PLURALRM_DATA, and parts among {', '.join(PARTS)}")
    args.cache.mkdir(parents=True, exist_ok=True)
    header = ["", "pluralrm, s", "defaults, s", "best, s", "× defaults", "× best"]
    try:
        with tempfile.TemporaryDirectory(prefix="pluralrm-text-") as folder:
            race = Race(args, Path(folder))
            rows = [row for part in args.parts or PARTS for row in PARTS[part](race)]
            markdown(f"Beside sentence-transformers, on {args.threads} threads", header, rows)
    except RunError as error:
        print(f"failed: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
