"""Culture from text: which variety of its language a MultiPICo reply is in.

Folds 0-2 train and folds 3-4 test, under the multilingual sentence encoder. The peer is a
multinomial logistic regression on the standardised embedding, with a penalty cross-validated
by prompt. For the mixture, English annotators are grouped by nationality, and each variety
is named after the country whose it is. The error is squared, on single ratings of irony.
"""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import log_softmax

from .annotators import Panel
from .linear import fit_linear
from .metrics import Bootstrap
from .product import Product
from .sets import FIRST_UNTOUCHED_FOLD, Array, Columns, Items
from .study import Study, heading, table, with_interval

LANGUAGES = ("en", "es", "ar", "de", "fr", "pt")
COUNTRIES = {
    "en-au": "Australia",
    "en-gb": "United Kingdom",
    "en-ie": "Ireland",
    "en-in": "India",
    "en-us": "United States",
}
CATEGORICAL = ("--likelihood", "categorical", "--attribute")


def sides(items: Items, language: str) -> tuple[Items, Items]:
    own, late = items.column("language") == language, items.fold >= FIRST_UNTOUCHED_FOLD
    return items.take(np.flatnonzero(own & ~late)), items.take(np.flatnonzero(own & late))


def regression(train: Items, test: Items) -> Columns:
    labels, given = np.unique(train.column("variety"), return_inverse=True)
    hot = np.eye(len(labels))[given]

    def loss(logits: Array, mask: Array) -> tuple[float, Array]:
        logs = log_softmax(logits, axis=1)
        return -(hot * logs)[mask].sum(), (np.exp(logs) - hot) * mask[:, None]

    shares = np.exp(log_softmax(fit_linear(train, test, len(labels), loss), axis=1))
    return {f"p__{label}": shares[:, k] for k, label in enumerate(labels)}


def our_head(product: Product, train: Items, test: Items) -> Columns:
    return product.score(product.train(train, *CATEGORICAL, "variety"), test)


def mixture(study: Study, items: Items) -> Columns:
    """Return each English test rating's prompt, and its error under three audiences."""
    product, folder = study.product, study.source / "people/multipico"
    train, test = sides(items, "en")
    people = pd.read_parquet(folder / "annotators.parquet")[["annotator", "nationality"]]
    ratings = pd.read_parquet(folder / "ratings.parquet").merge(people).dropna()
    seen = product.path(".parquet")
    ratings[ratings.id.isin(train.column("id"))].to_parquet(seen)
    head = product.train(train, "--ratings", seen, "--group-by=nationality", "--no-annotators")
    named = train.replace("country", pa.array([COUNTRIES[v] for v in train.column("variety")]))
    guess = product.train(named, *CATEGORICAL, "country")

    ratings = ratings[ratings.id.isin(test.column("id"))]
    row, y = pd.Index(test.column("id")).get_indexer(ratings.id), ratings.score.to_numpy()
    pooled, mixed = product.score(head, test), product.score(head, test, "--mix-model", guess)
    stated = [
        pooled.get(f"mean__{group}", pooled["mean"])[i]
        for group, i in zip(ratings.nationality, row, strict=True)
    ]
    home = np.array([COUNTRIES[v] for v in test.column("variety")])[row]
    return {
        "prompt": test.prompt[row],
        "at home": home == ratings.nationality.to_numpy(),
        "pooled": (y - pooled["mean"][row]) ** 2,
        "inferred mixture": (y - mixed["mean"][row]) ** 2,
        "stated group": (y - np.array(stated)) ** 2,
    }


def run(study: Study) -> None:
    heading("Culture from text")
    items, rows, gaps, prompts = Items(Panel(study, "multipico").items), [], [], []
    for language in LANGUAGES:
        train, test = sides(items, language)
        found = (
            study.ours(f"variety-{language}", partial(our_head, study.product, train, test)),
            study.peer(f"variety-{language}", partial(regression, train, test)),
        )
        given = list(enumerate(test.column("variety")))
        ours, theirs = (-np.log([by[f"p__{v}"][i] for i, v in given]) for by in found)
        gap = Bootstrap(test.prompt).ratio(ours - theirs, np.ones(len(test)))
        rows.append([language, f"{ours.mean():.3f}", f"{theirs.mean():.3f}", with_interval(gap)])
        gaps.append(ours - theirs)
        prompts.append(test.column("prompt_id"))
    table("Log loss for variety:", ["Language", "pluralrm", "regression", "difference"], rows)
    every = np.concatenate(gaps)
    boot = Bootstrap(np.unique(np.concatenate(prompts), return_inverse=True)[1])
    gap = boot.ratio(every, np.ones(len(every)))
    study.verdict(gap[0] <= 0, "log loss is at most the regression's", with_interval(gap, "+.4f"))

    errors = study.ours("inferred-mixture", partial(mixture, study, items))
    boot = Bootstrap(np.unique(errors["prompt"], return_inverse=True)[1])
    raters = {"all": np.ones(len(errors["prompt"])), "from the text's country": errors["at home"]}
    audiences = ["inferred mixture", "stated group"]
    table(
        f"Squared error less the pooled head's, which is {errors['pooled'].mean():.4f}:",
        ["Raters", *audiences],
        (
            [who]
            + [
                with_interval(boot.ratio((errors[a] - errors["pooled"]) * own, own), "+.5f")
                for a in audiences
            ]
            for who, own in raters.items()
        ),
    )
