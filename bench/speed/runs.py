"""Start each contestant as a process on the same files and threads, and time it."""

import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
AVX2 = {
    "PLURALRM_CPU": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


class RunError(Exception):
    """A process failed, or a peer's scores were not ours."""


@dataclass(frozen=True)
class Shape:
    dim: int
    hidden: int
    batch: int
    rows: int = 0  # of the training file
    model: Path | None = None  # one to score with, if not the reference preset's

    def __str__(self) -> str:
        return f"D {self.dim}, hidden {self.hidden}, batch {self.batch}"


@dataclass(frozen=True)
class Contestant:
    name: str
    variant: str  # ours: the precision; a peer's: its name in peer.py
    ours: bool = False
    env: Mapping[str, str] = field(default_factory=dict, compare=False)


@dataclass
class Sample:
    """One run. A figure that it did not give is None."""

    rate: float | None = None  # rows a second
    seconds: float | None = None  # of the whole command
    megabytes: float | None = None


class Bench:
    def __init__(self, folder: Path, threads: int, seconds: float) -> None:
        self.folder, self.threads, self.seconds = folder, threads, seconds
        self.binary, self.steady_binary = folder / "pluralrm", folder / "steady"
        self.run("go", "build", "-o", folder, "./cmd/pluralrm", "./bench/speed/...")
        self.run("go", "test", "-c", "-o", folder / "kernel.test", "./internal/kernel")
        cpu = json.loads(self.run(self.steady_binary)[0])
        self.tier: str = cpu["tier"]
        self.bf16: bool = cpu["bf16"]

    def run(self, *command: object, env: Mapping[str, str] | None = None) -> tuple[str, Sample]:
        """Return a command's output, with its time and peak resident memory."""
        words = [str(word) for word in command]
        limits = dict.fromkeys(
            ("GOMAXPROCS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(self.threads)
        )
        variables = {**os.environ, **limits, **(env or {})}
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            began = time.perf_counter()
            process = subprocess.Popen(words, cwd=ROOT, env=variables, stdout=out, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            errors.seek(0)
            if process.returncode != 0:
                raise RunError(f"{shlex.join(words)}\n{errors.read()[-2000:]}")
            unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
            return out.read(), Sample(None, seconds, usage.ru_maxrss / unit)

    def files(self, *words: object) -> str:
        return self.run(sys.executable, "-m", "bench.speed.files", *words)[0]

    def peer(self, job: str, who: Contestant, **flags: object) -> tuple[str, Sample]:
        words = [f"--{name}={value}" for name, value in {**flags, "threads": self.threads}.items()]
        module = (sys.executable, "-m", "bench.speed.peer")
        return self.run(*module, job, who.variant, *words, env=who.env)

    def panel(self, dim: int, rows: int) -> Path:
        path = self.folder / f"{rows}x{dim}.arrow"
        if not path.exists():
            self.files("panel", path, rows, dim)
        return path

    def model(self, shape: Shape) -> Path:
        """Return a checkpoint for all to score with, which has an ONNX file beside it."""
        path = shape.model or self.folder / f"{shape.hidden}x{shape.dim}.safetensors"
        if not path.exists():
            self.run(*self.train_command(shape, 1), "-o", path)
            self.files("onnx", path, path.with_suffix(".onnx"))
        return path

    def train_command(self, shape: Shape, epochs: int) -> list[object]:
        sizes = ["--hidden", shape.hidden, "--batch-size", shape.batch, "--epochs", epochs]
        data = self.panel(shape.dim, shape.rows)
        return [self.binary, "train", data, "--preset", "reference", *sizes]

    def peaks(self) -> dict[str, float]:
        """Return the GFLOP/s of multiplying and adding in registers, by precision."""
        test = (self.folder / "kernel.test", "-test.run=^$", "-test.bench=Peak")
        out, _ = self.run(*test, "-test.benchtime=0.5s")
        return {name: float(x) for name, x in re.findall(r"Peak/(\w+).*\s(\S+) GFLOP/s", out)}

    def train(self, who: Contestant, shape: Shape, epochs: int) -> Sample:
        out, log = self.folder / "trained.safetensors", self.folder / "log.jsonl"
        if who.ours:
            flags = ("--precision", who.variant, "--log", log, "-o", out)
            _, sample = self.run(*self.train_command(shape, epochs), *flags, env=who.env)
            rates = [json.loads(line)["rows_per_second"] for line in log.read_text().splitlines()]
            sample.rate = statistics.median(rates[1:])
            return sample
        # Without the instructions PyTorch emulates bf16, which could take hours.
        limit = self.seconds if who.variant == "bf16" and not self.bf16 else float("inf")
        sizes = {"hidden": shape.hidden, "batch": shape.batch, "epochs": epochs, "seconds": limit}
        data = self.panel(shape.dim, shape.rows)
        text, sample = self.peer("train", who, data=data, out=out, **sizes)
        result = json.loads(text)
        sample.rate = result["rate"]
        return sample if result["finished"] else Sample(sample.rate)

    def steady(self, who: Contestant, shape: Shape) -> Sample:
        rows = min(shape.rows, 256 * shape.batch, 4096)
        flags = {"model": self.model(shape), "batch": shape.batch, "rows": rows}
        flags["seconds"] = self.seconds
        if who.ours:
            words = (f"-{name}={value}" for name, value in flags.items())
            text, _ = self.run(self.steady_binary, "-precision", who.variant, *words)
        else:
            text, _ = self.peer("steady", who, data=self.panel(shape.dim, rows), **flags)
        return Sample(json.loads(text)["rate"])

    def score(self, who: Contestant, shape: Shape, rows: int) -> Sample:
        """Score a file. Ours in f32 must come first: the others are checked against it."""
        model, data = self.model(shape), self.panel(shape.dim, rows)
        first = self.folder / "scores-f32-True.arrow"
        out = self.folder / f"scores-{who.variant}-{who.ours}.arrow"
        if who.ours:
            _, sample = self.run(
                self.binary, "score", model, data, "--precision", who.variant, "-o", out
            )
        else:
            _, sample = self.peer("score", who, model=model, data=data, out=out)
        if out != first:
            gap = json.loads(self.files("compare", first, out))["gap"]
            if not gap < (0.2 if who.variant == "bf16" else 1e-3):
                raise RunError(f"{who.name} differs from ours by {gap:.2g} standard deviations")
        return sample
