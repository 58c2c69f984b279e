"""Time pluralrm beside scikit-learn, PyTorch and ONNX Runtime, and print Markdown tables.

From the root of the repository, with Go and bench/requirements.txt installed:

    python -m bench.speed [--quick] [--only PART] [--against BINARY] [--million]

Contestants take turns, so that a slow spell of the machine falls on all of them.
The exit status is 1 if a run fails.
"""

import argparse
import os
import platform
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from . import default
from .runs import AVX2, Bench, Contestant, RunError, Sample, Shape
from .tables import Rounds, best, markdown, median, race, ratio, show

OURS = Contestant("pluralrm", "f32", ours=True)
OURS_BF16 = Contestant("pluralrm, bf16", "bf16", ours=True)
OURS_AVX2 = Contestant("pluralrm, held to AVX2", "f32", ours=True, env=AVX2)
DEFAULT = Contestant("PyTorch, default Adam", "default")
FUSED = Contestant("PyTorch, fused Adam", "fused")
COMPILED = Contestant("PyTorch, fused Adam, torch.compile", "compile")
FUSED_AVX2 = Contestant("PyTorch, fused Adam, held to AVX2", "fused", env=AVX2)
TORCH = Contestant("PyTorch", "default")
TORCH_BF16 = Contestant("PyTorch, bf16", "bf16")
ONNX = Contestant("ONNX Runtime", "onnx")
F32_TRAINERS = (DEFAULT, FUSED, COMPILED)


@dataclass(frozen=True)
class Plan:
    rounds: int
    epochs: int
    seconds: float  # of each steady scoring run, and of emulated bf16
    scored_rows: int
    large: Shape
    small: Shape
    compiles: bool


FULL = Plan(3, 5, 2, 100_000, Shape(4096, 1024, 256, 8192), Shape(384, 256, 64, 32768), True)
QUICK = Plan(1, 4, 0.7, 20_000, Shape(4096, 1024, 256, 2560), Shape(384, 256, 64, 16384), False)


class Study:
    def __init__(self, bench: Bench, plan: Plan) -> None:
        self.bench, self.plan = bench, plan
        self.ours = [OURS, OURS_BF16] if bench.bf16 else [OURS]
        self.peaks: list[dict[str, float]] = []
        self.ratios: dict[str, float | None] = {}

    def turns(self, field: Sequence[Contestant], run: Callable[[Contestant], Sample]) -> Rounds:
        rounds: Rounds = {who: [] for who in field}
        for _ in range(self.plan.rounds):
            self.peaks.append(self.bench.peaks())
            for who in field:
                rounds[who].append(run(who))
        return rounds

    def peak(self, products: int, shape: Shape) -> dict[str, float]:
        """Return the rows a second that the shared layer's products alone would allow."""
        flops, recent = products * 2 * shape.dim * shape.hidden, self.peaks[-self.plan.rounds :]
        return {p: statistics.median(x[p] for x in recent) * 1e9 / flops for p in recent[0]}

    def train(self, shape: Shape) -> Rounds:
        field = [*self.ours, DEFAULT, FUSED, *[COMPILED] * self.plan.compiles, TORCH_BF16]
        if self.bench.tier == "avx512" and shape == self.plan.large:
            field += [OURS_AVX2, FUSED_AVX2]
        epochs = self.plan.epochs
        rounds = self.turns(field, lambda who: self.bench.train(who, shape, epochs))
        title = f"Training at {shape} ({epochs} epochs of {shape.rows:,} rows)"
        race(title, rounds, rounds, self.peak(2, shape))
        return rounds

    def score(self, shape: Shape) -> tuple[Rounds, Rounds]:
        field, rows = [*self.ours, ONNX, TORCH], self.plan.scored_rows
        emulated = [] if self.bench.bf16 else [TORCH_BF16]
        field += [TORCH_BF16] * self.bench.bf16
        if shape.batch == 1:
            steady = self.turns(field, lambda who: self.bench.steady(who, shape))
            race(f"Scoring at {shape}", steady, {}, self.peak(1, shape))
            return steady, {}
        steady = self.turns(field + emulated, lambda who: self.bench.steady(who, shape))
        peak = self.peak(1, shape)
        whole = self.turns(field, lambda who: self.bench.score(who, shape, rows))
        race(f"Scoring at {shape} (the command reads {rows:,} rows)", steady, whole, peak)
        return steady, whole

    def versus(
        self, what: str, rounds: Rounds, us: Contestant, peers: Sequence[Contestant]
    ) -> None:
        self.ratios[what] = ratio(best(rounds, [us]), best(rounds, peers))

    def training(self) -> None:
        large = self.train(self.plan.large)
        share = ratio(best(large, [OURS]), self.peak(2, self.plan.large).get("f32"))
        self.versus("Training, to the best PyTorch in f32", large, OURS, F32_TRAINERS)
        self.versus("Training, to PyTorch's default Adam", large, OURS, [DEFAULT])
        self.ratios["Training, to the peak"] = share
        self.versus("Training in bf16, to PyTorch's", large, OURS_BF16, [TORCH_BF16])
        held = (OURS, F32_TRAINERS) if self.bench.tier == "avx2" else (OURS_AVX2, [FUSED_AVX2])
        self.versus("Training on AVX2, to PyTorch on AVX2", large, held[0], held[1])
        small = self.train(self.plan.small)
        self.versus("Training the small shape, to the best in f32", small, OURS, F32_TRAINERS)

    def scoring(self) -> None:
        steady, whole = self.score(self.plan.large)
        self.versus("Scoring, to ONNX Runtime", steady, OURS, [ONNX])
        peers = [ONNX, TORCH, TORCH_BF16]
        self.versus("Scoring in bf16, to the fastest peer", steady, OURS_BF16, peers)
        kept = ratio(
            ratio(self.plan.scored_rows, median(whole[OURS], "seconds")), best(steady, [OURS])
        )
        self.ratios[f"Scoring {self.plan.scored_rows:,} rows, to our steady rate"] = kept
        self.score(self.plan.small)
        for shape in (self.plan.large, self.plan.small):
            self.score(replace(shape, batch=1))

    def default_head(self, shape: Shape) -> None:
        steady, whole = self.score(shape)
        what = f"Scoring the default head of {shape.rows:,} x {shape.dim}, to ONNX Runtime"
        self.versus(what, steady, OURS, [ONNX])
        seconds = (median(whole[who], "seconds") for who in (ONNX, OURS))
        self.ratios[f"{what}, from file to file"] = ratio(*seconds)

    def summary(self) -> None:
        rows = [[what, show(value, "{:.2f}")] for what, value in self.ratios.items()]
        markdown("Ratios", ["", "Ratio"], rows)
        for precision in self.peaks[0]:
            low, *_, high = values = sorted(peak[precision] for peak in self.peaks)
            middle = statistics.median(values)
            print(f"\nPeak in {precision}: {middle:.0f} GFLOP/s ({low:.0f} to {high:.0f}).")


def describe(bench: Bench, plan: Plan) -> None:
    path = Path("/proc/cpuinfo")
    info = dict(re.findall(r"(.+?)\s*: (.*)", path.read_text() if path.exists() else ""))
    cpu = info.get("model name", platform.machine())
    if "cpu family" in info:
        cpu += f" (family {info['cpu family']}, model {info['model']})"
    go = bench.run("go", "env", "GOVERSION")[0].strip()
    print(f"{cpu}, {bench.threads} threads, tier `{bench.tier}`; medians of {plan.rounds}.")
    print(f"{go}, PyTorch {version('torch')}, ONNX Runtime {version('onnxruntime')}.")
    if "amx_bf16" in info.get("flags", ""):
        print("This CPU has AMX, which PyTorch uses for bf16 and pluralrm does not.")
    if not bench.bf16:
        print(f"pluralrm has no bf16 here. PyTorch's is timed for about {plan.seconds:g} s.")


def main() -> int:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("python -m bench.speed", None, __doc__, formatter_class=raw)
    parser.add_argument("--quick", action="store_true", help="one short round, no torch.compile")
    parser.add_argument("--only", choices=["default", "training", "scoring"])
    parser.add_argument("--against", type=Path, help="another pluralrm to time the default run of")
    parser.add_argument("--million", action="store_true", help="time a million rows too")
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    parser.add_argument("--threads", type=int, default=cores)
    args = parser.parse_args()
    plan = QUICK if args.quick else FULL
    try:
        with tempfile.TemporaryDirectory(prefix="pluralrm-speed-") as folder:
            study = Study(Bench(Path(folder), args.threads, plan.seconds), plan)
            describe(study.bench, plan)
            if args.only in (None, "default"):
                sizes = default.SIZES + [default.MILLION] * args.million
                default.study(study.bench, sizes, plan.rounds, args.against, study.default_head)
            if args.only in (None, "training"):
                study.training()
            if args.only in (None, "scoring"):
                study.scoring()
            study.summary()
    except RunError as error:
        print(f"failed: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
