"""The default recipe, from text, beside one vector of the last layer and a fine-tuned encoder.

`train` with no flags fits folds 0-2, on which the recipe was chosen, and is judged on folds 3
and 4. R squared is the share of the squared error in item means that is saved beside the training
mean. Pairs are those within a prompt, ordered by the default reward with its floor. Intervals are
from a paired bootstrap over prompts.
"""

from functools import partial

import numpy as np

from .backbones import with_vectors
from .finetune import fine_tuned
from .sets import Array, Columns, Items
from .study import Study, heading, table, with_interval
from .texts import ENCODER, SETS, Sample

SECOND_ENCODER = "intfloat/e5-small-v2"
DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The decoder takes ten times as long, so it reads less.
DECODER_SETS, DECODER_ITEMS = ("simpeval", "webnlg", "csc"), 1000
# Fine-tuning takes ten minutes of a core for each set. These have several responses to a prompt.
FINE_TUNED_SETS = ("simpeval", "webnlg")
NO_COPIES = "--junk-copies=0"


def judged(sample: Sample, train: Items, test: Items) -> Columns:
    product = sample.study.product
    return product.score(product.train(train), test, command="rank")


def head(sample: Sample, model: str, *flags: str) -> Columns:
    def compute() -> Columns:
        return judged(sample, *(sample.embedded(side, model, *flags) for side in ("known", "test")))

    return sample.study.ours(
        f"recipe-{sample.key}-{model.replace('/', '-')}{''.join(flags)}", compute
    )


def last_token(sample: Sample) -> Columns:
    """Train on the decoder's own vector alone, which is one block of the default recipe."""

    def own(side: str) -> Items:
        items = sample.embedded(side, DECODER, NO_COPIES)
        listed = items.table.schema.metadata[b"pluralrm.embedding.blocks"].decode().split(",")
        names, widths = zip(*(block.split(":") for block in listed), strict=True)
        blocks = np.split(items.x.astype(np.float32), np.cumsum(list(map(int, widths))), axis=1)
        vectors = np.ascontiguousarray(blocks[names.index("summary.last")])
        return Items(with_vectors(items.table, vectors).replace_schema_metadata())

    return sample.study.ours(
        f"last-token-{sample.key}", lambda: judged(sample, own("known"), own("test"))
    )


def compare(
    caption: str, samples: list[Sample], tried: dict[str, list[Columns]]
) -> dict[str, Array]:
    """Print each method's figures beside the first's, and return its R squared for each set."""
    figures = {
        name: np.array([s.r_squared(found["mean"]) for s, found in zip(samples, each, strict=True)])
        for name, each in tried.items()
    }
    first, rows = next(iter(figures.values())).mean(0), []
    for name, each in tried.items():
        pairs = [s.pairs(f.get("reward", f["mean"])) for s, f in zip(samples, each, strict=True)]
        cells = [
            f"{r2[0]:.3f}" + ("" if share is None else f", {share[0]:.3f}")
            for r2, share in zip(figures[name], pairs, strict=True)
        ]
        mean = figures[name].mean(0)
        rows.append([name, *cells, f"{mean[0]:.3f}", with_interval(mean - first, "+.3f")])
    header = ["", *(sample.name for sample in samples), "mean R squared", "beside the first"]
    table(f"{caption}: R squared, and pairs within a prompt:", header, rows)
    return figures


def encoder(study: Study, samples: list[Sample], model: str) -> None:
    default = [] if model == ENCODER else [NO_COPIES]
    tried = {
        "one vector": [head(sample, model, "--pooling=own", NO_COPIES) for sample in samples],
        "default": [head(sample, model, *default) for sample in samples],
    }
    figures = compare(model, samples, tried)
    least = (figures["default"] - figures["one vector"])[:, 0].min()
    study.verdict(least > -0.02, f"{model}: no set loses more than 0.02", f"{least:+.3f}")


def fine_tuning(study: Study, samples: list[Sample]) -> None:
    """A few prompts calibrate the peer badly, so it also gets the line that fits the test items."""
    found = [study.peer(f"fine-tuned-{s.key}", partial(fine_tuned, s))["mean"] for s in samples]
    lines = [np.polyfit(means, s.test.mean, 1) for means, s in zip(found, samples, strict=True)]
    tried = {
        "fine-tuned, with the best line": [
            {"mean": np.polyval(line, means)} for line, means in zip(lines, found, strict=True)
        ],
        "fine-tuned": [{"mean": means} for means in found],
        "default": [head(sample, ENCODER) for sample in samples],
    }
    compare(f"{ENCODER}, fine-tuned end to end", samples, tried)


def run(study: Study) -> None:
    heading("Recipes")
    if samples := [Sample(study, name) for name, _ in study.cases(SETS, ["sentence"])]:
        encoder(study, samples, ENCODER)
        encoder(study, samples, SECOND_ENCODER)
    if samples := [Sample(study, name) for name, _ in study.cases(FINE_TUNED_SETS, ["sentence"])]:
        fine_tuning(study, samples)
    if samples := [Sample(study, n, DECODER_ITEMS) for n, _ in study.cases(DECODER_SETS, ["lm"])]:
        tried = {
            "last token": [last_token(sample) for sample in samples],
            "default": [head(sample, DECODER, NO_COPIES) for sample in samples],
        }
        compare(DECODER, samples, tried)
