"""What users wait for: `train` with no flags, and `score` with the head that it makes."""

import json
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .runs import Bench, Contestant, Sample, Shape
from .tables import markdown, median, ratio, show

SIZES = [(2_400, 4608), (5_000, 768), (45_000, 768), (20_000, 4096)]
MILLION = (1_000_000, 768)
PHASES = ["read", "prepare", "epochs", "finish", "save"]
RIDGE = Contestant("RidgeCV", "ridge")
RECIPES = [Contestant("the recipe in PyTorch", "fused"), Contestant("in bf16", "bf16")]
VARIANTS = {
    "with groups": ["--no-annotators"],
    "with annotators": ["--no-groups"],
    "with three attributes": ["--no-groups", "--no-annotators", "--attributes", "score,b,c"],
}


class DefaultRun:
    """The runs on one simulated file."""

    def __init__(self, bench: Bench, rows: int, dim: int) -> None:
        self.bench, self.name = bench, f"{rows:,} x {dim}"
        self.data, self.ratings = bench.folder / "crowd.arrow", bench.folder / "crowd.parquet"
        self.model = bench.folder / f"default-{rows}x{dim}.safetensors"
        self.log = bench.folder / "default.jsonl"
        bench.files("crowd", self.data, self.ratings, rows, dim)
        text, _ = bench.run(
            bench.binary, "train", self.data, "-o", self.model, "--json", "--log", self.log
        )
        self.card: dict[str, Any] = json.loads(text)
        self.epochs = [json.loads(line) for line in self.log.read_text().splitlines()]
        self.shape = Shape(dim, self.card["hidden"], 256, rows, self.model)
        bench.files("onnx", self.model, self.model.with_suffix(".onnx"))

    def train(self, binary: Path, *flags: object) -> Sample:
        out = self.bench.folder / "trained.safetensors"
        return self.bench.run(binary, "train", self.data, "-o", out, *flags)[1]

    def peer(self, who: Contestant) -> Sample:
        """Time a peer from its file to its fit, without its imports."""
        towers = [
            tower | {"epochs": sum(epoch["tower"] == t for epoch in self.epochs)}
            for t, tower in enumerate(self.card["recipe"]["towers"], 1)
        ]
        recipe = json.dumps(self.card["recipe"] | {"towers": towers})
        text, sample = self.bench.peer("default", who, data=self.data, recipe=recipe)
        return Sample(None, json.loads(text)["seconds"], sample.megabytes)

    def phases(self, threads: int) -> dict[str, float]:
        out, limit = self.bench.folder / "trained.safetensors", {"GOMAXPROCS": str(threads)}
        text, _ = self.bench.run(self.bench.folder / "phases", self.data, out, env=limit)
        return dict(json.loads(text))

    def flops(self) -> float:
        """Count the shared layer's two products in every step."""
        recipe = self.card["recipe"]
        units = recipe["members"] * recipe["hidden"]
        return float(4 * self.shape.rows * self.shape.dim * units * len(self.epochs))


def race(run: DefaultRun, rounds: int, against: Path | None) -> None:
    bench, ours = run.bench, partial(run.train, run.bench.binary)
    field: dict[str, Callable[[], Sample]] = {"pluralrm": ours}
    if against:
        field[against.name] = partial(run.train, against)
    if bench.bf16:
        field["--precision bf16"] = partial(ours, "--precision", "bf16")
    once = {
        name: partial(ours, "--ratings", run.ratings, *flags) for name, flags in VARIANTS.items()
    }
    for who in [RIDGE, RECIPES[0], *RECIPES[1:] * bench.bf16]:
        field[who.name] = partial(run.peer, who)
    samples: dict[str, list[Sample]] = {name: [] for name in field}
    for _ in range(rounds):
        for name, call in field.items():
            samples[name].append(call())
    samples |= {name: [call()] for name, call in once.items()}
    own = median(samples["pluralrm"], "seconds")
    rows = [
        [
            name,
            show(median(taken, "seconds"), "{:.2f}"),
            show(ratio(median(taken, "seconds"), own), "{:.2f}"),
            show(median(taken, "megabytes"), "{:,.0f}"),
        ]
        for name, taken in samples.items()
    ]
    title = f"Default train on {run.name}: {len(run.epochs)} epochs"
    markdown(title, ["", "Seconds", "Over ours", "Peak MB"], rows)


def split(run: DefaultRun, rounds: int) -> None:
    """Print the phases, and the serial share that Amdahl's law infers from the gain of threads."""
    threads, totals, rows = run.bench.threads, {}, []
    for count in sorted({1, threads}):
        runs = [run.phases(count) for _ in range(rounds)]
        seconds = {phase: statistics.median(x[phase] for x in runs) for phase in PHASES}
        totals[count] = sum(seconds.values())
        rows.append([str(count), *(f"{s:.2f}" for s in (*seconds.values(), totals[count]))])
    markdown(f"Phases on {run.name}, in seconds", ["Threads", *PHASES, "all"], rows)
    if peak := run.bench.peaks().get("f32"):
        steps, whole = (run.flops() / 1e9 / peak / s for s in (seconds["epochs"], totals[threads]))
        print(f"\nOf a peak of {peak:.0f} GFLOP/s, epochs reach {steps:.0%}, the run {whole:.0%}.")
    if threads > 1:
        serial = max(0, (threads * totals[threads] / totals[1] - 1) / (threads - 1))
        gain = 1 / (serial + (1 - serial) / 32)
        print(f"The serial share is {serial:.0%}, so 32 threads would be {gain:.1f} times one.")


def study(
    bench: Bench,
    sizes: Sequence[tuple[int, int]],
    rounds: int,
    against: Path | None,
    score: Callable[[Shape], None],
) -> None:
    for size in sizes:
        run, repeats = DefaultRun(bench, *size), 1 if size == MILLION else rounds
        race(run, repeats, against)
        split(run, repeats)
        score(run.shape)
