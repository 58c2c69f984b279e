"""Medians over rounds, and their Markdown."""

import statistics
from collections.abc import Iterable, Sequence

from .runs import Contestant, Sample

Rounds = dict[Contestant, list[Sample]]


def median(samples: Sequence[Sample], figure: str = "rate") -> float | None:
    values = [getattr(sample, figure) for sample in samples]
    return statistics.median(values) if values and None not in values else None


def best(rounds: Rounds, among: Iterable[Contestant]) -> float | None:
    """Return the highest median rate of those who ran."""
    return max(filter(None, (median(rounds.get(who, [])) for who in among)), default=None)


def ratio(a: float | None, b: float | None) -> float | None:
    return a / b if a and b else None


def show(value: float | None, form: str) -> str:
    return "" if value is None else form.format(value)


def show_rate(rate: float | None) -> str:
    return show(None if rate is None else float(f"{rate:.3g}"), "{:,.0f}")


def markdown(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in [header, ["---", *["--:"] * (len(header) - 1)], *rows]:
        print("| " + " | ".join(row) + " |", flush=True)


def race(title: str, steady: Rounds, whole: Rounds, peak: dict[str, float]) -> None:
    """Print a row for each contestant. The first is ours, and peak is in rows a second."""
    ours = median(next(iter(steady.values())))
    header = ["", "Rows/s", "Range", "Ours in f32 is", "Of the peak"]
    rows = []
    for who, samples in steady.items():
        rates = sorted(sample.rate for sample in samples if sample.rate)
        rate, ceiling = median(samples), peak.get("bf16" if who.variant == "bf16" else "f32")
        row = [who.name, show_rate(rate), f"{show_rate(rates[0])} to {show_rate(rates[-1])}"]
        row += [show(ratio(ours, rate), "{:.2f}x"), show(ratio(rate, ceiling), "{:.0%}")]
        if whole:
            row.append(show(median(whole.get(who, []), "seconds"), "{:.2f}"))
            row.append(show(median(whole.get(who, []), "megabytes"), "{:,.0f}"))
        rows.append(row)
    markdown(title, header + (["Command, s", "Peak MB"] if whole else []), rows)
