"""Training from Python. Every figure is the binary's."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from pluralrm import binary, checkpoint, cli, columns, commands, frames, keywords, summaries
from pluralrm.checkpoint import StrPath
from pluralrm.commands import Options, Source
from pluralrm.errors import InputError
from pluralrm.frames import Data, Frame
from pluralrm.summaries import Report

# How ratings are laid out, which holds for other rated data too.
_LAYOUT = frozenset(
    {"annotators", "column", "counts", "encoding", "group_by", "item_columns", "missing", "scale"}
    | {"explode", "header", "repeats", "score_columns", "score_map", "strict", "winner_map"}
)
# What belongs to the training data alone.
_OWN = frozenset(
    {"allow_embedding_mismatch", "comparisons", "embeddings", "heard", "ratings", "split", "where"}
)
_JUDGEMENTS = ("ratings", "comparisons")
_RUNNING = frozenset({"quiet", "threads"})
_TEXTS = ("chosen", "messages", "prompt", "rejected", "response", "system")
_VECTORS = ("embedding", "chosen_embedding")


def fit(
    data: Data,
    *,
    embedding_model: StrPath | None = None,
    embedding_options: Options | None = None,
    output: StrPath | None = None,
    **options: Any,
) -> "Fit":
    """Train a reward head, as `pluralrm train` does.

    data is a pandas or polars frame, a Dataset, an Arrow table, a dict of columns, or paths.
    options are the command's flags, as in group_by="country", annotators=frame or
    column={"response": "answer"}. quiet=True hides progress and notes.

    embedding_model names a Hugging Face model that embeds the text first, with the flags of
    `pluralrm-embed` in embedding_options. output saves the checkpoint, and lets an interrupted
    run go on with resume=True.
    """
    if options.get("resume") and output is None:
        raise InputError("resume needs the place of the interrupted run: give its output too")
    if embedding_options and embedding_model is None:
        raise InputError("embedding_options say how embedding_model runs: give that too")
    options = commands.settled(options) | {"heard": set()}
    rows = commands.source(data, split=options.get("split"))
    _check_not_input(output, rows, options)
    names = set(getattr(rows, "column_names", ()))
    if embedding_model is not None:
        if options.get("embeddings") is not None:
            raise InputError("embeddings and embedding_model both give the vectors; keep one")
        recipe = {"embedding_model": embedding_model, **(embedding_options or {})}
        rows = _embed(rows, recipe, options)
        if options.get("val") is not None:
            reading = options | {"split": options.pop("val_split", None)}
            options["val"] = _embed(options["val"], recipe, reading)
        options = _once_embedded(options)
    with commands.scratch() as folder:
        path = folder / "model" if output is None else os.path.expanduser(output)
        said = commands.call("train", [], rows, {**options, "output": path}).decode()
        result = Fit(path, embedding_model=embedding_model, embedding_options=embedding_options)
    result._summary = said.rpartition("\nSaved ")[0].strip()
    result._data, result._columns, result._polars = rows, names, frames.is_polars(data)
    result._index = data.index if frames.is_a(data, "pandas", "DataFrame") else None
    result._options = {
        k: v for k, v in options.items() if k in _LAYOUT | _OWN | _RUNNING and v is not None
    }
    return result


class Fit:
    """A trained head. `fit` returns one, and Fit(path) opens a checkpoint.

    Each method runs the command of its name, and takes its flags as options. Without data it
    uses the training data. Text is embedded as the training data was. A Fit stands for its
    checkpoint wherever a path does, as in Reward(fitted) or fit(more, init_from=fitted).
    """

    def __init__(
        self,
        path: StrPath,
        *,
        embedding_model: StrPath | None = None,
        embedding_options: Options | None = None,
    ) -> None:
        path = os.path.expanduser(path)
        #: The model's card: its settings, thresholds and held-out figures.
        self.card: dict[str, Any] = checkpoint.read(path, checkpoint.MODEL).section("card")
        self._content = Path(path).read_bytes()
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        if embedding_model is not None and os.path.isdir(embedding_model):
            embedding_model = os.path.abspath(embedding_model)
        how = embedding_options or {}
        self._embedding = {k: how[k] for k in cli.RUNNING if k in how}
        self._embedding["embedding_model"] = embedding_model
        self._data: Source | None = None
        self._columns: set[str] = set()
        self._index: Any = None
        self._options: dict[str, Any] = {}
        self._polars, self._summary = False, ""

    def __fspath__(self) -> str:
        if self._folder is None or not os.path.exists(self._folder.name):
            self._folder = tempfile.TemporaryDirectory(prefix=binary.SCRATCH)
            Path(self._folder.name, "model").write_bytes(self._content)
        return os.path.join(self._folder.name, "model")

    def __getstate__(self) -> dict[str, Any]:
        # The training data stays behind: a checkpoint is passed on because it holds no text.
        running = {k: v for k, v in self._options.items() if k in _RUNNING}
        left = dict.fromkeys(("_folder", "_data", "_index"))
        return self.__dict__ | left | {"_columns": set(), "_options": running}

    def __repr__(self) -> str:
        return self._summary or commands.call("inspect", [os.fspath(self)], [], {}).decode().strip()

    @property
    def data(self) -> Source | None:
        """The training data with its embeddings, as an Arrow table or paths, for another fit."""
        return self._data

    def score(self, data: Data = None, **options: Any) -> Frame:
        """Predict each item's mean, std and disagreement. A pandas frame's index is kept."""
        rows, given = self._read("score", data, options)
        scores = self._table("score", data, rows, given)
        index: Any = self._index if data is None else getattr(data, "index", None)
        row_for_row = not (given.get("where") or given.get("comparisons") is not None)
        if frames.is_series(index) and row_for_row and len(index) == len(scores):
            # An index that is named like a column would make that name ambiguous.
            scores.index = index.set_names([None if n in scores else n for n in index.names])
        return scores

    def rank(self, data: Data = None, **options: Any) -> Frame:
        """Order the candidates of each prompt, as in rank(new, by="quantile=0.1", top=1)."""
        return self._table("rank", data, *self._read("rank", data, options))

    def contested(self, data: Data = None, **options: Any) -> Frame:
        """List the prompts that people disagree on, most contested first."""
        return self._table("contested", data, *self._read("contested", data, options))

    def annotators(self, data: Data = None, **options: Any) -> Frame:
        """Give each person's offset, viewpoint and camp. Any of its rows are a jury."""
        return self._table("annotators", data, *self._read("annotators", data, options))

    def explain(self, data: Data = None, **options: Any) -> Frame:
        """Say why items are contested or, with terms=True or topics=True, which words are."""
        return self._table("explain", data, *self._read("explain", data, options))

    def evaluate(self, data: Data = None, **options: Any) -> Frame:
        """Give a row for each figure on rated data, or without data the held-out figures.

        json=True gives the command's whole result instead, as a dict.
        """
        whole = options.pop("json", False)
        if data is not None:
            rows, given = self._read("eval", data, options)
            said = commands.call("eval", [os.fspath(self)], rows, {**given, "json": True})
            result = json.loads(said)
            return result if whole else summaries.figures(result, self._gives_polars(data))
        if options:
            raise InputError(
                f"{', '.join(options)}: the held-out figures take no options: give data"
            )
        cards = self.card.get("attributes")
        held_out = {c["attribute"]: c.get("held_out") for c in cards} if cards else None
        if not (figures := held_out or self.card.get("held_out")):
            raise InputError("nothing was held out in training: give rated data to measure on")
        return figures if whole else summaries.figures(figures, self._polars)

    def report(self, data: Data = None, output: StrPath | None = None, **options: Any) -> Report:
        """Make the page, which a notebook shows. report("report.html") or output saves it."""
        if output is None and frames.is_path(data) and Path(data).suffix in (".html", ".md"):
            data, output = None, data
        rows, given = self._read("report", data, options)
        if isinstance(rows, pa.Table):
            given.setdefault("title", "Where people disagree")
        with commands.scratch() as folder:
            path = Path(os.path.expanduser(output or folder / "report.html"))
            commands.call("report", [os.fspath(self)], rows, {**given, "output": path})
            return Report(path.read_text(encoding="utf-8"))

    def save(self, path: StrPath) -> None:
        """Write the checkpoint, whole or not at all."""
        _check_not_input(path, self._data or [], self._options)
        summaries.write(path, self._content)

    def save_pretrained(self, folder: StrPath, **options: Any) -> None:
        """Write backbone and head as a folder for transformers. options are those of Reward."""
        from pluralrm.pretrained import save_pretrained

        own = {
            k: v
            for k, v in self._embedding.items()
            if k in ("embedding_model", "trust_remote_code")
        }
        save_pretrained(self, folder, **own | options)

    def _gives_polars(self, data: Data) -> bool:
        return self._polars if data is None else frames.is_polars(data)

    def _table(self, command: str, data: Data, rows: Source, options: Options) -> Frame:
        table = commands.table(command, [os.fspath(self)], rows, options)
        return frames.frame(table, self._gives_polars(data))

    def _read(self, command: str, data: Data, options: Options) -> tuple[Source, dict[str, Any]]:
        """Return the embedded data of a call, and its options with those that fit passes on."""
        given = commands.settled(options)
        if given.get("reference") is not None:
            given["reference"] = self._embedded(given["reference"], {})
        if data is None:
            if self._data is None and command != "contested":
                raise InputError(
                    f"this Fit was opened without its training data: give {command} data"
                )
            voted = command in ("annotators", "contested", "report")
            unknown = set() if voted else {"comparisons"}
            rows: Source = [] if self._data is None else self._data
            return rows, self._passed_on(_LAYOUT | _OWN - unknown) | given

        if getattr(frames.as_numpy(data), "ndim", 0) == 2 and not frames.is_table(data):
            data = {"embedding": data}
        rows = commands.source(data, split=given.get("split"))
        names = set(getattr(rows, "column_names", ()))
        alike = bool(self._columns) and self._columns <= names
        # Other items may have the same ids, so ratings that came apart are never joined unasked.
        lacking = [n for n in _JUDGEMENTS if n in self._options and given.get(n) is None]
        needs_ratings = command in ("annotators", "eval")
        if needs_ratings and alike and lacking and self._columns == names:
            raise InputError(f"fit was given {lacking[0]}= apart from the items: give it here too")
        passed = _LAYOUT if needs_ratings or (alike and not lacking) else frozenset()
        if command == "explain" and not passed and self._is_reference(given):
            given["reference"], passed = self._data, _LAYOUT | {"ratings"}
        given = self._passed_on(passed) | given
        embedded = self._embedded(rows, given)
        return embedded, given if embedded is rows else _once_embedded(given)

    def _passed_on(self, names: frozenset[str]) -> dict[str, Any]:
        return {name: v for name, v in self._options.items() if name in names | _RUNNING}

    def _is_reference(self, options: Options) -> bool:
        """Say whether explain can set the training items beside new ones."""
        own = any(name in options for name in ("reference", "ratings", "score_columns"))
        partial = any(name in self._options for name in ("embeddings", "split", "where"))
        return self._data is not None and not own and not partial

    def _embedded(self, rows: Source, options: Options) -> Source:
        options = {"column": self.card.get("reading", {}).get("columns"), **options}
        if isinstance(rows, pa.Table):
            needed = _is_text(rows, options) and "model" in self.card.get("embedding", {})
        else:  # a file is taken for what the training data was
            needed = self._embedding["embedding_model"] and options.get("embeddings") is None
        return _embed(rows, {"like": self, **self._embedding}, options) if needed else rows


def _mapping(options: Options) -> dict[str, str]:
    """Return what the option column says, however it is spelled."""
    given = options.get("column") or {}
    if isinstance(given, Mapping):
        return dict(given)
    pairs = (
        pair for text in ([given] if isinstance(given, str) else given) for pair in text.split(",")
    )
    return {name.strip(): column for name, _, column in (pair.partition("=") for pair in pairs)}


def _is_text(rows: Source, options: Options) -> bool:
    """Say whether a table has no vectors. Its options may name them, and a pair may be them."""
    if isinstance(rows, list) or options.get("embeddings") is not None or options.get("config"):
        return False
    mapping = _mapping(options)
    if any(name in mapping for name in _VECTORS) or columns.find(rows.column_names, *_VECTORS):
        return False
    chosen = columns.find(rows.column_names, mapping.get("chosen", "chosen"))
    kind = rows.schema.field(chosen).type if chosen else None
    return not pa.types.is_floating(getattr(kind, "value_type", pa.null()))


def _once_embedded(options: Options) -> dict[str, Any]:
    """Return the options without those that embedding has used up, by making a row of each item."""
    mapping, apart = _mapping(options), any(options.get(n) is not None for n in _JUDGEMENTS)
    used = {"explode"} if apart else {"explode", "header", "split"}
    left = {name: value for name, value in options.items() if name not in used}
    if "responses" in mapping or options.get("explode"):
        own = {"id", "prompt_id", "responses", "ranks", "best", *_TEXTS}
        own |= {"score", "scores"} if "responses" in mapping else set()
        left["column"] = {name: column for name, column in mapping.items() if name not in own}
    return left


def _embed(rows: Source, recipe: Options, options: Options) -> pa.Table:
    """Return the rows with their embeddings, as `pluralrm-embed` makes them."""
    with commands.scratch() as folder:
        output = folder / "embedded.arrow"
        # The other standard columns may be a side file's, and are mapped when they are read.
        left = _mapping(_once_embedded(options))
        text = {
            k: v
            for k, v in _mapping(options).items()
            if k in _TEXTS or "@file" in v or k not in left
        }
        given = {**recipe, "column": text, "explode": options.get("explode"), "output": output}
        if isinstance(rows, list):
            given |= {name: options.get(name) for name in ("encoding", "header", "split")}
        messages = binary.Messages(bool(options.get("quiet")), respell=keywords.of("embed"))
        try:
            words = [*commands.flags(given, folder), *commands.files(rows, "data", folder)]
            cli.run(words, messages)
        except SystemExit:  # argparse has printed why
            raise InputError(f"embedding_options are not pluralrm-embed's: {recipe}") from None
        with pa.OSFile(str(output)) as file:
            return pa.ipc.open_file(file).read_all()


def _check_not_input(path: StrPath | None, rows: Source, options: Options) -> None:
    if path is None or not os.path.exists(path := os.path.expanduser(path)):
        return
    for paths in [rows, *(options.get(name) for name in commands.TABLES | {"embeddings"})]:
        for given in paths if isinstance(paths, list) else []:
            if os.path.exists(given) and os.path.samefile(given, path):
                raise InputError(f"the output {path} is also an input; write to another file")
