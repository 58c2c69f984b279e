"""Pairwise votes: convarg under the sentence encoder, across held-out topics.

Log loss is per vote, a tie counting half to each side. Accuracy is on the pairs whose
votes favour one side. A pair is split when both sides got a vote. Intervals are from a
bootstrap over the 16 topics.

The Bradley-Terry head is linear in the standardised embedding, with a penalty
cross-validated by topic; it expects a split where its probability is nearest a half.
"The longer one wins" counts characters, and gives the longer argument the share of
votes that it had on the training topics.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from .linear import fit_linear
from .metrics import Bootstrap
from .product import Product
from .sets import FIRST_UNTOUCHED_FOLD, Array, Columns, Items
from .study import OURS, Study, heading, table, with_interval

PairMethod = Callable[[pd.DataFrame, Items, Items], pd.DataFrame]
RIVAL = "Bradley-Terry"


def among(votes: pd.DataFrame, items: Items) -> pd.DataFrame:
    ids = items.column("id")
    return votes[votes.a.isin(ids) & votes.b.isin(ids)]


def tally(votes: pd.DataFrame, items: Items) -> pd.DataFrame:
    """Return a row for each pair of these items, with their rows `i` < `j` and its votes."""
    votes, ids = among(votes, items), pd.Index(items.column("id"))
    a, b = ids.get_indexer(votes.a), ids.get_indexer(votes.b)
    share = votes.winner.map({"a": 1.0, "tie": 0.5, "b": 0.0}).to_numpy()
    share = np.where(a < b, share, 1 - share)
    each = {"n": 1, "won": share, "for_i": share == 1, "for_j": share == 0}
    pairs = pd.DataFrame({"i": np.minimum(a, b), "j": np.maximum(a, b), **each})
    pairs = pairs.groupby(["i", "j"], as_index=False).sum()
    return pairs.assign(a=ids[pairs.i], b=ids[pairs.j])


def bradley_terry(votes: pd.DataFrame, train: Items, test: Items) -> pd.DataFrame:
    seen = tally(votes, train)
    i, j, n, won = (seen[column].to_numpy() for column in ("i", "j", "n", "won"))

    def loss(scores: Array, mask: Array) -> tuple[float, Array]:
        lead, counted = scores[i, 0] - scores[j, 0], mask[i] & mask[j]
        value = -(counted @ (won * log_expit(lead) + (n - won) * log_expit(-lead)))
        slope = counted * (n * expit(lead) - won)
        gradient = np.bincount(i, slope, len(scores)) - np.bincount(j, slope, len(scores))
        return value, gradient[:, None]

    scores, pairs = fit_linear(train, test, 1, loss)[:, 0], tally(votes, test)
    p = expit(scores[pairs.i] - scores[pairs.j])
    return pairs[["a", "b"]].assign(p_a=p, p_split=p * (1 - p))


def longer_wins(votes: pd.DataFrame, train: Items, test: Items) -> pd.DataFrame:
    def leads(items: Items) -> tuple[pd.DataFrame, Array]:
        pairs, length = tally(votes, items), np.log([len(r) for r in items.column("response")])
        return pairs, length[pairs.i] - length[pairs.j]

    seen, lead = leads(train)
    edge = np.sign(lead) @ (seen.won - seen.n / 2) / seen.n.sum()
    pairs, lead = leads(test)
    return pairs[["a", "b"]].assign(p_a=0.5 + edge * np.sign(lead), p_split=-np.abs(lead))


def our_head(product: Product, votes: pd.DataFrame, train: Items, test: Items) -> pd.DataFrame:
    seen, asked = product.path(".csv"), product.path(".csv")
    among(votes, train).to_csv(seen, index=False)
    among(votes, test).to_csv(asked, index=False)
    model = product.train(train, "--comparisons", seen)
    return pd.DataFrame(product.score(model, test, "--comparisons", asked))


def held_out(method: PairMethod, votes: pd.DataFrame, items: Items) -> Columns:
    """Return `p_a` and `p_split` for each row of the tally, from the other folds."""
    one_way = pd.concat(method(votes, items.take(a), items.take(b)) for a, b in items.splits())
    other_way = one_way.assign(a=one_way.b, b=one_way.a, p_a=1 - one_way.p_a)
    both = pd.concat([one_way, other_way]).drop_duplicates(["a", "b"]).set_index(["a", "b"])
    found = both.loc[pd.MultiIndex.from_frame(tally(votes, items)[["a", "b"]])]
    return {name: found[name].to_numpy() for name in ("p_a", "p_split")}


def figures(pairs: pd.DataFrame, predicted: Columns, boot: Bootstrap) -> Columns:
    p, n, won = predicted["p_a"], pairs.n.to_numpy(), pairs.won.to_numpy()
    side = np.sign(won - n / 2)
    split = ((pairs.for_i > 0) & (pairs.for_j > 0)).to_numpy()
    loss, untouched = -won * np.log(p) - (n - won) * np.log1p(-p), pairs.untouched.to_numpy()
    return {
        "log loss": boot.ratio(loss, n),
        "on folds 3 and 4": boot.ratio(loss * untouched, n * untouched),
        "split AUROC": boot.auroc(predicted["p_split"], split),
        "accuracy": boot.ratio(np.abs(side) * (1 + side * np.sign(p - 0.5)) / 2, np.abs(side)),
    }


def run(study: Study) -> None:
    heading("Pairwise votes")
    items = study.load("convarg", "sentence")
    votes = pd.read_csv(study.source / "convarg-comparisons.csv")
    predictions = {
        name: study.peer(f"convarg-{name}", partial(held_out, method, votes, items))
        for name, method in ((RIVAL, bradley_terry), ("the longer one wins", longer_wins))
    }
    head = partial(held_out, partial(our_head, study.product), votes, items)
    predictions = {OURS: study.ours("convarg", head), **predictions}
    pairs = tally(votes, items)
    pairs["untouched"] = items.fold[pairs.i] >= FIRST_UNTOUCHED_FOLD
    boot = Bootstrap(items.prompt[pairs.i])
    results = {name: figures(pairs, predicted, boot) for name, predicted in predictions.items()}
    table(
        f"{len(votes):,} votes on {len(pairs):,} pairs, with 95% intervals:",
        ["Method", *results[OURS]],
        ([name, *map(with_interval, by.values())] for name, by in results.items()),
    )
    print("The data's authors published accuracies of 0.76-0.78, on pairs that they filtered.\n")
    for figure, sign, margin in (("log loss", 1, 0.005), ("split AUROC", -1, 0.01)):
        gap = results[OURS][figure] - results[RIVAL][figure]
        target = f"{figure} is within {margin} of {RIVAL}, or better"
        study.verdict(sign * gap[0] <= margin, target, with_interval(gap, "+.4f"))
