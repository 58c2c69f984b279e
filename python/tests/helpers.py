"""Simulated panels, models trained on them by the binary, and tiny language models."""

import contextlib
import functools
import http.client
import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import safetensors.numpy

from pluralrm import checkpoint

ROOT = Path(__file__).parents[2]
# How far a text's reward may move with its batch or the CPU. The backbone sums in
# another order, and the head magnifies that; the tests' rewards differ by 0.1 or more.
TEXT_TOLERANCE = 1e-3
DIM, ITEMS, NEW_ITEMS = 24, 400, 300
# One name needs every escape that the checksum's JSON has.
GROUPS = ["KR", "US", 'R&D <"한\\국\u2028어">']
# Ids that files and tools are apt to change.
PEOPLE = ["007", "7", "=x", "NA", 'é, "q"', *map(str, range(100, 143))]
FEATURES = {
    GROUPS[0]: {"north": 1.0, "east": 3.0},
    GROUPS[1]: {"north": -1.0, "east": 1.0},
    GROUPS[2]: {"north": 0.0, "east": -2.0},
    "far": {"north": 2.0, "east": None},
}


@dataclass(frozen=True)
class Binary:
    path: str

    def run(self, *args):
        done = subprocess.run([self.path, "--threads=1", *map(str, args)], capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def table(self, *args):
        return pa.ipc.open_stream(self.run(*args, "--format=arrow")).read_all()

    def served(self, route, items, *args):
        """Return the answer of a new server to an Arrow file."""
        command = [self.path, "--threads=1", "serve", "--listen=127.0.0.1:0", *map(str, args)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                ready = next(line for line in server.stderr if line.startswith("listening on"))
                address = ready.strip().rpartition("/")[2]
                with contextlib.closing(http.client.HTTPConnection(address)) as connection:
                    connection.request("POST", route, items.read_bytes())
                    reply = connection.getresponse()
                    assert reply.status == 200, reply.read()
                    return pa.ipc.open_stream(reply.read()).read_all()
            finally:
                server.kill()


@dataclass
class Recipe:
    flags: tuple = ()
    groups: bool = False
    adapter: bool = False
    features: bool = False
    levels: int = 0
    votes: bool = False
    noise: bool = False
    outliers: bool = False
    bent: bool = False
    # How the annotators, who then have ids, differ: in "habits" alone, a "cloud" or "camps".
    people: str = ""
    scale: float = 1
    offset: float = 0


REFERENCE = ("--preset=reference", "--hidden=64")
RECIPES = {
    "gaussian": Recipe(),
    "reference": Recipe(REFERENCE),
    "ordinal": Recipe(levels=5),
    "binary": Recipe(levels=2),
    "comparisons": Recipe(votes=True),
    "comparisons-groups": Recipe(votes=True, groups=True),
    "constant": Recipe(noise=True),
    "groups": Recipe(groups=True, adapter=True),
    "adapter-alone": Recipe(adapter=True),
    "features": Recipe(groups=True, features=True),
    "ordinal-groups": Recipe(groups=True, adapter=True, levels=7, scale=0.25, offset=-1),
    "lower-is-better": Recipe(("--lower-is-better",), groups=True),
    "large-scores": Recipe(groups=True, scale=1000, offset=50000),
    "large-ordinal": Recipe(groups=True, levels=5, scale=1000, offset=50000),
    "large-reference": Recipe(REFERENCE, scale=1000, offset=50000),
    "small-scores": Recipe(groups=True, scale=1e-6),
    "outlier-dimensions": Recipe(groups=True, outliers=True),
    "bent": Recipe(groups=True, adapter=True, bent=True),
    "bent-ordinal": Recipe(groups=True, levels=3, bent=True),
    "people-habits": Recipe(people="habits"),
    "people-cloud": Recipe(("--lower-is-better",), people="cloud", scale=1000, offset=50000),
    "people-bent": Recipe(people="camps", groups=True, adapter=True, bent=True),
    "people-ordinal": Recipe(people="camps", levels=5),
    "people-votes": Recipe(people="cloud", votes=True),
}


@dataclass
class Panel:
    """A trained model, and new items for it of which some are unfamiliar."""

    model: Path
    items: Path
    embeddings: np.ndarray
    ratings_std: float
    # The same added groups for the binary and for load.
    flags: list = field(default_factory=list)
    options: dict = field(default_factory=dict)
    # Some of its people with weights, and a name for each new item in the column "who".
    jury: Path | None = None
    who: list = field(default_factory=list)


class Panels:
    def __init__(self, binary, folder):
        self.get = functools.cache(lambda name: train(binary, folder / name, RECIPES[name]))


def vectors(x):
    return pa.FixedSizeListArray.from_arrays(pa.array(x.astype(np.float32).ravel()), x.shape[1])


def write_arrow(path, columns):
    table = pa.table(columns)
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)
    return path


def embed(traits, recipe, rng):
    mixing = np.random.default_rng(0).normal(size=(traits.shape[1], DIM))
    x = traits @ mixing + 0.2 * rng.normal(size=(len(traits), DIM))
    if recipe.outliers:  # as in a language model's hidden states, and one that is constant
        x[:, 0], x[:, 1], x[:, 2] = 400 * x[:, 0] - 3000, 8 * x[:, 1] + 900, 7
    return x.astype(np.float32)


def rate(traits, recipe, rng, tastes, views=0):
    """Return a rating for each item and taste. Groups split where the third trait is high."""
    if recipe.noise:
        traits = np.zeros_like(traits)
    spread = np.exp(0.5 * traits[:, 1:2] - 1)
    y = traits[:, :1] + np.maximum(traits[:, 2:3], 0) * tastes + views
    y = y + spread * rng.normal(size=y.shape)
    if recipe.levels:
        y = np.clip(np.round(y + (recipe.levels + 1) / 2), 1, recipe.levels)
    return y * recipe.scale + recipe.offset


def views_of(traits, kind, rng):
    """Return how each of PEOPLE departs on each item."""
    offset, slope, first, second = rng.normal(size=(4, len(PEOPLE)))
    if kind == "camps":
        first, second = np.where(np.arange(len(PEOPLE)) % 4, -0.5, 1.5) + 0.05 * first, 0
    views = traits[:, 3:] * first + 0.7 * traits[:, 2:3] * second
    return 0.4 * offset + 0.2 * slope * traits[:, :1] + views * (kind != "habits")


def seat_jury(binary, panel, data, flags):
    """Drop a fifth of the people, and weigh the rest, some by zero."""
    placed = binary.table("annotators", panel.model, data, *flags)
    kept = placed.filter([name in PEOPLE[:-10] for name in placed["annotator"].to_pylist()])
    panel.jury = panel.model.with_name("jury.csv")
    pyarrow.csv.write_csv(kept.append_column("weight", [np.arange(len(kept)) % 5]), panel.jury)


def bend(path):
    """Set what training may leave idle: constants, bounds that clamp, and every cause."""
    file = checkpoint.read(path, checkpoint.MODEL)
    head, card = file.section("head"), file.section("card")
    unit = 2 * np.log(head["score_scale"])
    head |= {"curvature": -0.1, "narrowing": -0.7, "group_log_var": [0.2, -0.3, 0]}
    head["log_var_bounds"] = [unit - 2, unit]
    if "people" in head:
        head["people"]["reach"] = [0.4, 0.5, -0.3]
    card["thresholds"]["contested"] = 0.4 * head["score_scale"]
    card["embedding"] = {"pooling": "mean"}
    for check in card["evidence"].values():
        check["shown"] = True
    metadata = file.metadata | {"head": json.dumps(head), "card": json.dumps(card)}
    metadata["checksum"] = checkpoint.checksum(file.tensors, metadata)
    safetensors.numpy.save_file(file.tensors, path, metadata)


def train(binary, folder, recipe):
    folder.mkdir()
    rng = np.random.default_rng(1)
    traits = rng.normal(size=(ITEMS, 4))
    trios = len(PEOPLE) // 3 if recipe.people else 4
    views = views_of(traits, recipe.people, rng) if recipe.people else 0
    scores = rate(traits, recipe, rng, np.tile([1.5, -1.5, 0], trios) * recipe.groups, views)
    rated = {"embedding": vectors(embed(traits, recipe, rng))}
    model, flags = folder / "model.safetensors", list(recipe.flags)

    new = embed(rng.normal(size=(NEW_ITEMS, 4)), recipe, rng)
    new[:10] *= 4
    new[10:20] = rng.permuted(new[10:20], axis=1) if not recipe.outliers else -new[10:20]
    new[20] = 0
    who = np.resize(["", *PEOPLE], NEW_ITEMS).tolist()
    items = write_arrow(folder / "items.arrow", {"embedding": vectors(new), "who": who})
    panel = Panel(model, items, new, 1 if recipe.votes else scores.std(), who=who)

    if recipe.votes:
        a = rng.integers(ITEMS, size=3000)
        b = (a + rng.integers(1, ITEMS, size=len(a))) % ITEMS
        if recipe.people:  # views show where voters share pairs
            a, b = a[:600].repeat(15), b[:600].repeat(15)
        seat = rng.integers(scores.shape[1], size=len(a))
        winner = np.where(scores[a, seat] > scores[b, seat], "a", "b")
        votes = {"a": a, "b": b, "winner": winner}
        if recipe.groups:
            votes["group"] = np.array(GROUPS)[seat % len(GROUPS)]
        if recipe.people:
            votes["annotator"] = np.array(PEOPLE)[seat]
        judgements = ["--comparisons", write_arrow(folder / "votes.arrow", votes)]
    else:
        rated["scores"], judgements = scores.tolist(), []
        if recipe.people:
            rated["annotators"] = [PEOPLE] * ITEMS
    if recipe.groups and not recipe.votes:
        rated["groups"] = [GROUPS * trios] * ITEMS
    if recipe.levels:
        flags += ["--likelihood=ordinal"]
    if recipe.features:
        rows = [{"group": name, **values} for name, values in FEATURES.items()]
        pyarrow.csv.write_csv(pa.Table.from_pylist(rows), folder / "features.csv")
        panel.flags = ["--group-features", folder / "features.csv"]
        panel.options = {"group_features": FEATURES}
    data = write_arrow(folder / "rated.arrow", rated)
    binary.run("train", data, "-o", model, "--epochs=20", *flags, *judgements, *panel.flags)
    if recipe.bent:
        bend(model)
    if recipe.people:
        seat_jury(binary, panel, data, judgements)

    if recipe.adapter:
        theirs = {"embedding": rated["embedding"], "scores": rate(traits, recipe, rng, np.ones(2))}
        theirs["scores"] = theirs["scores"].tolist()
        data, adapter = write_arrow(folder / "nz.arrow", theirs), folder / "nz.safetensors"
        binary.run("adapt", model, data, "--group=NZ", "-o", adapter)
        panel.flags, panel.options = ["--adapter", adapter], {"adapters": [adapter]}
    return panel


KIND, RUDE, PLAIN = ["thanks", "please", "gladly"], ["no", "never", "fool"], ["the", "a", "tea"]
WORDS = [*KIND, *RUDE, *PLAIN, "why", "how", "user", "assistant", "system", ":"]


def text_panel():
    """Simulated ratings of made-up replies, with lists spelled as a CSV holds them."""
    rng = np.random.default_rng(2)
    rows = []
    for i in range(300):
        words = rng.choice(KIND + RUDE + PLAIN, size=rng.integers(2, 9))
        kind, rude = np.isin(words, KIND).mean(), np.isin(words, RUDE).mean()
        scores = 3 + 2 * (kind - rude) + np.array([1, -1, 1, -1]) * rude + rng.normal(0, 0.2, 4)
        rows.append(
            {
                "id": f"{i:04}",
                "prompt": " ".join(rng.choice(["why", "how", *PLAIN], size=4)),
                "response": " ".join(words),
                "scores": json.dumps(scores.tolist()),
                "groups": json.dumps(["KR", "US", "KR", "US"]),
                "rudeness": json.dumps((rude + rng.normal(0, 0.1, 4)).tolist()),
            }
        )
    return pa.Table.from_pylist(rows)


def save_tiny_model(folder, kind, known=WORDS):
    import tokenizers
    import torch
    import transformers

    vocabulary = {word: i for i, word in enumerate(["<pad>", "<s>", "</s>", "<unk>", *known])}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    size = {"vocab_size": len(vocabulary), "hidden_size": 32, "max_position_embeddings": 32}
    size |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    if kind == "encoder":
        words.post_processor = tokenizers.processors.TemplateProcessing(
            single="<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
        )
        model = transformers.BertModel(transformers.BertConfig(intermediate_size=32, **size))
    else:
        config = transformers.GPT2Config(pad_token_id=0, bos_token_id=1, eos_token_id=2, **size)
        model = transformers.GPT2LMHeadModel(config)
    model.save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=words,
        pad_token="<pad>",
        eos_token="</s>",
        model_input_names=["input_ids", "attention_mask"],
        chat_template="{% for m in messages %}{{ m.role }} : {{ m.content }} {% endfor %}",
    ).save_pretrained(folder)
