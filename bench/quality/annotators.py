"""Predicting individual annotators, on the five sets that name theirs.

Each fold's ratings are predicted from a `train --group-by annotator` on the other folds,
which holds both the annotator model and a head for each person. The two largest sets are scored
on folds 3 and 4, and the others on all five. Newcomers are a third of the people: a
second head is trained without them, and each is placed from ten of their own ratings of the
training folds, with nobody else's. Where they are few, the ten are drawn several times, and
the errors averaged. Intervals are from a paired bootstrap over items.

For LeWiDi, the rule that makes a rating of a prediction is chosen on `dev` with a head from
`train`. The head for `test` is trained on both.
"""

import io
import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import feather, parquet

from .backbones import SENTENCE_ENCODER, sentence_vectors
from .metrics import Bootstrap
from .sets import Array, Columns
from .study import Study, heading, table, with_interval

FOLDS = {
    "hs_brexit": range(5),
    "webnlg": range(5),
    "csc": range(5),
    "md_agreement": (3, 4),
    "multipico": (3, 4),
}
ENCODERS = {"multipico": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
FEW = 10
PLACINGS = 60  # the fewest, of a newcomer from ten ratings, in a fold


class Panel:
    """A set's items with their embeddings, and its ratings with their item's fold and split."""

    def __init__(self, study: Study, name: str) -> None:
        self.study, self.product, folder = study, study.product, study.source / "people" / name
        self.path = study.cache / "data" / f"people-{name}.arrow"
        if not self.path.exists():
            items = parquet.read_table(folder / "items.parquet")
            prompts = (
                items["prompt"].fill_null("").to_pylist()
                if "prompt" in items.schema.names
                else None
            )
            encoder = ENCODERS.get(name, SENTENCE_ENCODER)
            x = sentence_vectors(prompts, items["response"].fill_null("").to_pylist(), encoder)
            column = pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1])
            self.path.parent.mkdir(parents=True, exist_ok=True)
            feather.write_feather(items.append_column("embedding", column), self.path)
        self.items = feather.read_table(self.path)
        places = self.items.select(
            [c for c in ("id", "fold", "split") if c in self.items.schema.names]
        )
        ratings = pd.read_parquet(folder / "ratings.parquet").rename(columns={"fluency": "score"})
        self.ratings = ratings[["id", "annotator", "score"]].merge(places.to_pandas().reset_index())

    def data(self, ratings: pd.DataFrame) -> list[str | Path]:
        """Return the arguments that name these ratings and their items."""
        items, long = self.product.path(".arrow"), self.product.path(".parquet")
        rows = self.items.take(np.unique(ratings["index"]))
        feather.write_feather(rows, items, compression="uncompressed")
        ratings[["id", "annotator", "score"]].to_parquet(long)
        return [items, "--ratings", long]

    def train(self, ratings: pd.DataFrame, *flags: str) -> Path:
        model = self.product.path(".safetensors")
        self.product.call(
            "train", *self.data(ratings), "-o", model, *self.product.train_flags, *flags
        )
        return model

    def score(self, model: Path, ratings: pd.DataFrame, *flags: str | Path) -> pd.DataFrame:
        """Return a row of `score` for each rating."""
        rows = self.items.select(["embedding"]).take(ratings["index"].to_numpy())
        given, scored = self.product.path(".arrow"), self.product.path(".arrow")
        who = pa.array(ratings["annotator"].astype(str).tolist())
        feather.write_feather(rows.append_column("who", who), given, compression="uncompressed")
        self.product.call("score", model, given, "-o", scored, *flags)
        frame = feather.read_feather(scored)
        for path in (given, scored):
            path.unlink()
        return frame

    def personal(self, model: Path, known: pd.DataFrame, ratings: pd.DataFrame) -> pd.DataFrame:
        """Score each rating for its annotator, as placed from the known ratings."""
        jury = self.product.path(".csv")
        self.product.call("annotators", model, *self.data(known), "-o", jury)
        return self.score(model, ratings, "--jury", jury, "--annotator-column", "who")

    def errors(self, fold: int) -> Columns:
        """Return each rating's squared error under each way to predict it."""
        train, test = (
            self.ratings[(self.ratings["fold"] == fold) == side] for side in (False, True)
        )
        names = np.sort(self.ratings["annotator"].unique())
        newcomers = np.random.default_rng(fold).permutation(names)[: len(names) // 3]
        theirs = train["annotator"].isin(newcomers)
        model, without = self.train(train, "--group-by", "annotator"), self.train(train[~theirs])
        scored = {
            "pooled": self.score(model, test),
            "groups": self.score(model, test, "--group-column", "who"),
            "ours": self.personal(model, train, test),
            "pooled without": self.score(without, test),
        }
        y = test["score"].to_numpy()
        errors = {name: (frame["mean"].to_numpy() - y) ** 2 for name, frame in scored.items()}
        random, draws = np.random.default_rng(fold), []
        for _ in range(math.ceil(PLACINGS / len(newcomers))):
            few = train[theirs].sample(frac=1, random_state=random).groupby("annotator").head(FEW)
            draws.append((self.personal(without, few, test)["mean"].to_numpy() - y) ** 2)
        return errors | {
            "few": np.mean(draws, axis=0),
            "new": test["annotator"].isin(train["annotator"][theirs]).to_numpy(),
            "item": test["index"].to_numpy(),
        }


def savings(errors: Columns) -> Columns:
    """Return the shares of squared error that are saved, as figures with resamples."""
    item = np.unique(errors["item"], return_inverse=True)[1]
    boot = Bootstrap(np.arange(item.max() + 1))

    def saved(key: str, over: str, among: Array | float = 1.0) -> Array:
        after, before = (np.bincount(item, errors[k] * among) for k in (key, over))
        return 1 - boot.ratio(after, before)

    return {
        "a head for each person": saved("groups", "pooled"),
        "annotator model": saved("ours", "pooled"),
        "newcomers, if trained on": saved("ours", "pooled", errors["new"]),
        f"from {FEW} ratings": saved("few", "pooled without", errors["new"]),
    }


def individuals(study: Study, names: list[str]) -> None:
    rows, behind, parts = [], [], []
    for name in names:
        panel = Panel(study, name)
        folds = [study.ours(f"people-{name}-{f}", partial(panel.errors, f)) for f in FOLDS[name]]
        saved = savings({key: np.concatenate([fold[key] for fold in folds]) for key in folds[0]})
        groups, ours, whole, few = saved.values()
        shares = [f"{figure[0]:.1%}" for figure in saved.values()]
        rows.append([name, *shares, with_interval(100 * (ours - groups), "+.1f")])
        behind += [name] if ours[0] < groups[0] else []
        parts.append((whole[0], few[0]))
    header = ["set", *saved, "the model's lead, in points"]
    table("Squared error saved on new items, beside the pooled head.", header, rows)
    study.verdict(not behind, "the annotator model is never behind", ", ".join(behind) or "on none")
    trained, placed = np.sum(parts, axis=0)
    each = ", ".join(f"{name} {b / a:.0%}" for name, (a, b) in zip(names, parts, strict=True))
    found = f"{placed / trained:.0%} ({each})"
    study.verdict(placed >= trained / 2, "ten ratings give half of the gain", found)


def median(scored: pd.DataFrame) -> Array:
    shares = scored.filter(like="p__")
    levels = np.array([float(name.removeprefix("p__")) for name in shares.columns])
    return np.asarray(levels[(shares.cumsum(axis=1).to_numpy() < 0.5).sum(axis=1)])


RULES: dict[str, tuple[tuple[str, ...], Callable[[pd.DataFrame], Array]]] = {
    "the Gaussian mean, rounded": ((), lambda scored: scored["mean"].round().to_numpy()),
    "the ordinal median": (("--likelihood", "ordinal"), median),
}


def lewidi(study: Study, name: str) -> list[str]:
    panel = Panel(study, name)
    ratings = panel.ratings
    low, high = ratings["score"].min(), ratings["score"].max()

    def measure(rule: str, known: list[str], split: str) -> float:
        def compute() -> Columns:
            train, test = ratings[ratings["split"].isin(known)], ratings[ratings["split"] == split]
            flags, decide = RULES[rule]
            guess = decide(panel.personal(panel.train(train, *flags), train, test)).clip(low, high)
            miss = (test["score"] - guess).abs()
            return {
                "measure": np.array(
                    miss.groupby(test["id"]).mean().mean() / 6 if name == "csc" else miss.mean()
                )
            }

        return float(study.ours(f"lewidi-{name}-{split}-{rule}", compute)["measure"])

    dev = {rule: measure(rule, ["train"], "dev") for rule in RULES}
    rule = min(dev, key=lambda rule: dev[rule])
    return [name, rule, f"{dev[rule]:.3f}", f"{measure(rule, ['train', 'dev'], 'test'):.3f}"]


def axes(study: Study) -> None:
    def annotators(*arguments: str | Path) -> pd.DataFrame:
        lines = study.product.call("annotators", *arguments).stdout
        return pd.DataFrame(map(json.loads, io.StringIO(lines)))

    folder = study.source / "people" / "hs_brexit"
    people = annotators(folder / "ratings.parquet", "--annotators", folder / "annotators.parquet")
    ends = people.groupby("panel")["axis_1"].agg(["min", "max"])
    apart = bool(ends["min"].max() > ends["max"].min())
    study.verdict(
        apart, "the first axis separates hs_brexit's panels", str(ends.round(2).T.to_dict())
    )

    countries = annotators(study.source / "opinions.arrow", "--column", "annotators=groups")
    hofstede = pd.read_csv(study.source / "audits" / "hofstede-dimensions.csv", sep=";")
    hofstede["pdi"] = pd.to_numeric(hofstede["pdi"], errors="coerce")
    both = countries.merge(hofstede.dropna(subset="pdi"), left_on="annotator", right_on="country")
    rho = both["axis_1"].corr(both["pdi"], method="spearman")
    study.verdict(
        abs(rho) >= 0.55,
        "on opinions it follows power distance",
        f"{rho:.2f}, {len(both)} countries",
    )


def run(study: Study) -> None:
    heading("Annotators")
    names = [name for name, _ in study.cases(list(FOLDS), ["sentence"])]
    axes(study)
    individuals(study, names)
    rows = [lewidi(study, name) for name in ("csc", "multipico") if name in names]
    table("LeWiDi 2025's measures, lower is better.", ["set", "rule", "dev", "test"], rows)
