"""fit and its result against the command line, on every kind of table."""

import io
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pytest
from helpers import ROOT, TEXT_TOLERANCE, text_panel, vectors

import pluralrm
from pluralrm import InputError, frames

pytestmark = [
    pytest.mark.usefixtures("binary"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

QUICK = {"epochs": 3, "threads": 1, "quiet": True}
RATERS = [f"r{i}" for i in range(12)]
PEOPLE = pd.DataFrame({"annotator": RATERS, "region": ["north", "south"] * 6})
WIDE = {"score_columns": "r?,r1?", "annotators": PEOPLE, "group_by": "region"}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(240, 8))
    y = x[:, :1] + np.outer(np.maximum(x[:, 1], 0), [1, -1] * 6) + rng.normal(0, 0.3, (240, 12))
    ids = np.arange(240)
    texts = {"prompt": [f"p{i // 3}" for i in ids], "response": [f"text {i}" for i in ids]}
    lists = {"scores": y.tolist(), "annotators": [RATERS] * 240}
    groups = [list(PEOPLE.region)] * 240
    return pa.table({"id": ids, **texts, **lists, "groups": groups, "embedding": vectors(x)})


@pytest.fixture(scope="module")
def files(binary, table, tmp_path_factory):
    """The table, and the command line's model of it."""
    folder = tmp_path_factory.mktemp("fit")
    pyarrow.feather.write_feather(table, folder / "items.arrow")
    binary.run("train", folder / "items.arrow", "--epochs=3", "-o", folder / "m.safetensors")
    return folder / "m.safetensors", folder / "items.arrow"


@pytest.fixture(scope="module")
def fitted(binary, table):
    return pluralrm.fit(table.to_pandas(), **QUICK)


@pytest.fixture(scope="module")
def wide(table):
    ratings = pd.DataFrame(table["scores"].to_pylist(), columns=RATERS)
    return table.select(["id", "prompt", "embedding"]).to_pandas().join(ratings)


def reversed_twice(table):
    backwards = range(len(table) - 1, -1, -1)
    return datasets.Dataset(table.take(list(backwards))).select(backwards).with_format("numpy")


def with_clutter(table):
    frame = table.to_pandas().set_index("id")
    frame["mixed"], frame[7] = [1, "a", None, {2: 3}, 2**80, object()] * 40, pd.Timestamp(0)
    frame["complex"], frame["broken"] = 1j, pd.Series(["\ud800"] * 240, frame.index, object)
    frame["period"], frame["cut"] = pd.Period("2020"), pd.cut(np.arange(240), 3)
    return frame.astype({"prompt": "category"}).assign(embedding=[v[None] for v in frame.embedding])


def with_polars_clutter(table):
    objects = pl.Series([object()] * len(table), dtype=pl.Object)
    frame = pl.from_arrow(table).cast({"prompt": pl.Categorical})
    return frame.with_columns(things=objects, huge=pl.lit(1, pl.Int128), nothing=None)


KINDS = {
    "pandas": pa.Table.to_pandas,
    "pandas-arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-clutter": with_clutter,
    "polars": pl.from_arrow,
    "polars-lazy": lambda table: pl.from_arrow(table).lazy(),
    "polars-clutter": with_polars_clutter,
    "dataset": reversed_twice,
    "dataset-dict": lambda table: datasets.DatasetDict(train=datasets.Dataset(table)),
    "dataset-stream": lambda table: datasets.Dataset(table).to_iterable_dataset(2),
    "arrow": lambda table: table,
    "arrow-reader": lambda table: table.to_reader(50),
    "columns": lambda t: t.to_pydict() | {"embedding": np.stack(t["embedding"].to_numpy())},
    "rows": pa.Table.to_pylist,
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_table_gives_the_command_lines_bytes(kind, table, files):
    assert Path(pluralrm.fit(KINDS[kind](table), **QUICK)).read_bytes() == files[0].read_bytes()


def test_paths_and_side_tables_give_those_bytes_too(table, files, tmp_path, monkeypatch):
    monkeypatch.chdir(files[1].parent)
    by_path = pluralrm.fit("items.arrow", output=tmp_path / "out.safetensors", **QUICK)
    monkeypatch.chdir(tmp_path)
    assert len(by_path.score()) == len(table)
    frame, lists = table.to_pandas(), ["scores", "annotators", "groups"]
    long = (
        frame[["id", *lists]].explode(lists).set_axis(["id", "score", "annotator", "group"], axis=1)
    )
    x = np.stack(frame.embedding)
    texts = frame[["id", "prompt", "response"]]  # the card has a figure of the responses' lengths
    pluralrm.fit(texts, ratings=long, embeddings=x, **QUICK).save("apart")
    assert Path("apart").read_bytes() == Path("out.safetensors").read_bytes()
    assert Path("apart").read_bytes() == files[0].read_bytes()
    with pytest.raises(InputError, match="is also an input"):
        by_path.save(files[1])


@pytest.mark.parametrize(
    ("command", "options", "flags"),
    [
        ("score", {"mix": {"north": 3, "south": 1}}, ["--mix=north=3,south=1"]),
        ("rank", {"top": 1, "keep": ["response"]}, ["--top=1", "--keep=response"]),
        ("contested", {"all": True}, ["--all"]),
        ("annotators", {}, []),
        ("explain", {"id": [3, 4], "neighbours": 1}, ["--id=3", "--id=4", "--neighbours=1"]),
    ],
)
def test_frames_hold_the_commands_tables(command, options, flags, binary, fitted, table, files):
    expected = pl.from_arrow(binary.table(command, *files, *flags))
    assert len(expected)
    assert getattr(fitted, command)(pl.from_arrow(table), **options).equals(expected)
    result = getattr(fitted, command)(**options)
    assert isinstance(result, pd.DataFrame)
    assert pl.from_pandas(result).to_dicts() == expected.to_dicts()


def test_scores_line_up_with_a_filtered_frame(fitted, table):
    frame = table.to_pandas().sample(20, random_state=0)
    assert (frame.assign(back=fitted.score(frame)["id"]).back == frame.id).all()
    assert fitted.score(frame.set_index("id")).groupby("id").ngroups == 20


def test_a_jury_is_any_rows_of_the_annotators(fitted):
    people, pooled = fitted.annotators(), fitted.score()["mean"]
    harsh = fitted.score(jury=people.assign(offset=people.offset - 1))["mean"]
    assert harsh.mean() < pooled.mean() - 0.5


def test_figures_are_the_commands(binary, fitted, table, files):
    expected = json.loads(binary.run("eval", *files, "--json"))
    assert fitted.evaluate(table, json=True) == expected
    figures = fitted.evaluate(table)
    assert figures.index.is_unique
    assert figures.loc["nll", ["value", "low", "high"]].to_dict() == expected["nll"]
    assert fitted.evaluate().loc["nll", "value"] == fitted.card["held_out"]["nll"]["value"]
    assert "NLL" in repr(fitted) and "Saved" not in repr(fitted)


def test_training_items_are_cross_validated_in_any_precision(fitted, table):
    frame = table.to_pandas()
    frame["embedding"] = [np.asarray(row, np.float16) for row in frame["embedding"]]
    figures = fitted.evaluate(frame, json=True)
    assert figures["overlap"]["value"] == 1
    held_out = fitted.card["held_out"]["nll"]["value"]
    assert figures["nll"]["value"] == pytest.approx(held_out, abs=1e-3)


def test_new_ratings_are_read_as_the_old_were(wide):
    fitted = pluralrm.fit(wide[:180], **WIDE, **QUICK)
    assert any(name.endswith("north.ratings") for name in fitted.evaluate(wide[180:]).index)
    assert list(fitted.annotators().region[:2]) == ["north", "south"]
    assert set(fitted.contested(wide[180:], all=True).ratings) == {36}
    unrated = wide[180:][["prompt", "embedding"]]
    assert len(fitted.score(unrated)) == 60
    assert len(fitted.contested(unrated, all=True)) == 20


def test_ratings_that_came_apart_are_not_joined_to_other_items(table):
    items, ratings = table.select(["id", "embedding"]), table.select(["id", "scores", "annotators"])
    fitted = pluralrm.fit(
        items[:180], ratings=ratings, annotators=PEOPLE, group_by="region", **QUICK
    )
    with pytest.raises(InputError, match="give it here too"):
        fitted.evaluate(items[180:])
    assert fitted.evaluate(items[180:], ratings=ratings).loc["ratings", "value"] == 720
    assert set(fitted.contested(items[180:], all=True).ratings) == {0}
    assert fitted.explain(items[180:], id=200).neighbour_1_id[0] < 180


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(3, None, 2)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_vectors_keep_their_values_however_they_lie_in_memory(rows, order):
    x = np.asarray(np.arange(15000, dtype=np.float32).reshape(-1, 3), order=order)
    assert frames.column(pd.Series(list(x))[rows]).to_pylist() == x[rows].tolist()


def test_bare_vectors_are_scored(fitted, table):
    series, expected = pl.from_arrow(table)["embedding"], fitted.score()["mean"]
    assert fitted.score(series.to_numpy())["mean"].equals(expected)
    assert fitted.score(table.select(["id"]), embeddings=series)["mean"].equals(expected)


def test_suggested_flags_are_keywords_that_work(capsys):
    frame = pd.DataFrame(
        {"id": np.arange(60) // 3, "worker": [*"abc"] * 20, "rating": [1, 2, 5, 4] * 15}
    )
    pluralrm.inspect(frame)
    options = eval(f"dict({capsys.readouterr().err.rpartition('try: ')[2]})")
    assert pluralrm.inspect(frame, **options)["ratings"] == 60


def test_inspect_needs_no_embeddings(binary, wide, files):
    summary = pluralrm.inspect(wide.drop(columns="embedding"), **WIDE)
    expected = json.loads(binary.run("inspect", files[1], "--json"))["alpha_interval"]
    assert summary["alpha_interval"] == expected
    assert summary.figures.loc["alpha_interval", "value"] == expected["value"]
    assert "Krippendorff" in repr(summary)
    assert (len(summary.annotators()), len(summary.gaps())) == (12, 80)
    assert set(summary.traits().trait) == {"region"}


def test_names_with_commas_and_quotes_stay_whole():
    names = ['Is it "kind", really?', "--ok"]
    frame = pd.DataFrame(np.arange(20).reshape(10, 2) % 5, columns=names)
    assert pluralrm.inspect(frame, score_columns=names, scale=(0, 4))["ratings"] == 20


def test_votes_train_and_every_method_runs(table):
    a, b = np.random.default_rng(1).permutation(np.arange(2400) % 240).reshape(2, -1)
    x = np.stack(table["embedding"].to_numpy())[:, 0]
    votes = pl.DataFrame({"a": a, "b": b, "winner": np.where(x[a] > x[b], "a", "b")})
    votes = votes.with_columns(annotator=pl.Series(np.resize(RATERS, len(a))))
    fitted = pluralrm.fit(table.select(["id", "embedding"]), comparisons=votes, **QUICK)
    assert np.corrcoef(fitted.score()["mean"], x)[0, 1] > 0.9
    assert len(fitted.annotators()) == 12 and len(fitted.contested(all=True)) == 240


def test_the_report_is_shown_and_saved(fitted, tmp_path):
    page = fitted.report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page.text
    assert "<script" in page.text and "<script" not in page._repr_html_()
    assert tempfile.gettempdir() not in page.text


def test_a_fit_travels_without_its_data(fitted, table, files):
    content = pickle.dumps(fitted)
    assert b"text 17" not in content and b"r11" not in content
    for other in (pickle.loads(content), pluralrm.Fit(files[0])):
        assert other.score(table).equals(fitted.score(table))
        assert len(other.contested())
        with pytest.raises(InputError, match="without its training data"):
            other.score()
    assert pluralrm.load(fitted).dim == 8


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f, {"epoch": 2}, "no option epoch; did you mean epochs"),
        (lambda f: f, {"hidden": "many"}, 'invalid argument "many"'),
        (lambda f: f, {"resume": True}, "give its output"),
        (lambda f: f, {"scale": (1, 5)}, ': data, row 1, column "scores"'),
        (lambda f: f, {"where": PEOPLE}, "where takes no table"),
        (lambda f: f.drop(columns="scores"), {}, "score_columns="),
        (lambda f: f.drop(columns="embedding"), {}, "embedding_model="),
        (lambda f: f.assign(embedding=[*f.embedding[:-1], [1.0]]), {}, "^data, row 240"),
        (lambda f: f[["id", "id"]], {}, "two columns are called 'id'"),
        (lambda f: f[:0], {}, "no rows"),
        (lambda f: np.zeros((3, 2)), {}, "ndarray is no table"),
        (lambda f: None, {}, "NoneType is no table"),
        (lambda f: {"embedding": np.zeros((3, 2)), "scores": [1]}, {}, "expected length"),
        (lambda f: datasets.DatasetDict(), {}, "no split 'train'"),
        (lambda f: "nowhere.csv", {}, "nowhere.csv"),
    ],
)
def test_bad_input_is_an_input_error(change, options, message, table):
    with pytest.raises(InputError, match=message) as raised:
        pluralrm.fit(change(table.to_pandas()), **options)
    assert "pluralrm-python" not in str(raised.value) and "--help" not in str(raised.value)


def test_warnings_point_at_the_caller_and_notes_come_once(table, capsys):
    noise = table.to_pandas().assign(scores=table["scores"].to_pylist()[::-1], groups=None)
    noise.loc[1, "response"] = "text 0"
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        pluralrm.fit(noise, epochs=2).contested()
    assert [w.filename for w in seen if "no better than a constant" in str(w.message)] == [__file__]
    assert capsys.readouterr().err.count("repeat the embedding or the text") == 1


def test_text_is_embedded_quietly_and_then_as_it_was(tiny, capsys):
    frame = text_panel().to_pandas().rename(columns={"response": "answer"}).assign(instruction="x")
    how = {"embedding_model": tiny / "encoder", "column": {"response": "answer"}}
    with pytest.warns(UserWarning, match='^data.*"instruction"'):
        fitted = pluralrm.fit(frame[:250], val=frame[250:], **how, **QUICK)
    again = fitted.score(frame[["prompt", "answer"]][:5])["mean"]
    assert list(again) == pytest.approx(list(fitted.score()["mean"][:5]), abs=TEXT_TOLERANCE)
    assert "embedded" not in capsys.readouterr().err
    with pytest.raises(InputError, match="embed has no option colour"):
        pluralrm.fit(frame, embedding_options={"colour": 1}, **how)


def test_rankings_and_lists_are_embedded_and_trained_on(tiny):
    texts = text_panel().to_pandas()["response"].drop_duplicates().to_list()[:60]
    rows = [
        {"prompt": f"ask {i}", "outs": texts[i : i + 3], "at": [2, 1, 3], "marks": [[1], [2], [3]]}
        for i in range(0, len(texts) - 2, 3)
    ]
    frame, how = pd.DataFrame(rows), {"embedding_model": tiny / "encoder", **QUICK}
    ranked = pluralrm.fit(frame, column={"responses": "outs", "ranks": "at"}, **how)
    assert (ranked.card["likelihood"], len(ranked.score())) == ("comparisons", 3 * len(rows))
    mapping = {"response": "outs", "scores": "marks"}
    rated = pluralrm.fit(frame, explode=["outs", "marks"], column=mapping, **how)
    assert rated.card["data"]["ratings"] == 3 * len(rows)
    assert len(rated.score(frame[:2], explode=["outs", "marks"], column=mapping)) == 6


class Notebook(io.StringIO):
    """Takes stderr, and is interrupted as a kernel is once a run shows its progress."""

    def isatty(self):
        return True

    def flush(self):
        if "epoch" in self.getvalue() and not getattr(self, "interrupted", False):
            self.interrupted = True
            signal.raise_signal(signal.SIGINT)


def test_an_interrupt_stops_the_run_and_it_resumes(table, tmp_path, monkeypatch):
    slow = {"val_share": 0, "epochs": 100, "hidden": 512, "no_annotators": True, "threads": 1}
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setattr(sys, "stderr", shown := Notebook())
    with pytest.raises(KeyboardInterrupt):
        pluralrm.fit(table, output=tmp_path / "m", **slow)
    assert "\r" in shown.getvalue() and "\x1b" not in shown.getvalue()
    assert "go on with resume=True" in shown.getvalue()
    assert sorted(p.name for p in tmp_path.rglob("*")) == ["m.resume", "tmp"]
    resumed = pluralrm.fit(table, output=tmp_path / "m", resume=True, **slow)
    assert Path(resumed).read_bytes() == Path(pluralrm.fit(table, **slow)).read_bytes()


def test_a_run_ends_when_its_caller_does(binary, files, tmp_path):
    command = [binary.path, "train", files[1], "--val-share=0", "--epochs=1000000"]
    env, pipe = os.environ | {"PLURALRM_SUPERVISED": "1"}, subprocess.PIPE
    done = subprocess.run([*command, "-o", tmp_path / "m"], env=env, stdin=pipe, timeout=120)
    assert done.returncode == 130


def test_training_loads_no_torch(files):
    code = f"""
import sys, pluralrm
fitted = pluralrm.fit({str(files[1])!r}, epochs=2)
fitted.score(), fitted.evaluate(), pluralrm.inspect(fitted.data)
print(sorted({{"torch", "transformers", "datasets", "polars"}} & set(sys.modules)))
"""
    env = os.environ | {"PYTHONPATH": str(ROOT / "python" / "src")}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "[]\n"


def test_a_wrong_binary_is_named(monkeypatch):
    monkeypatch.setenv("PLURALRM_BIN", "nowhere")
    with pytest.raises(InputError, match="PLURALRM_BIN is 'nowhere'"):
        pluralrm.inspect({"scores": [[1, 2]]})


def test_cells_of_no_common_type_are_read_as_a_csv_s():
    cells = [{1: 4, 2: np.int64(5)}, [3, "NA", pd.NA, np.nan], None]
    assert frames.column(cells).to_pylist() == ['{"1": 4, "2": 5}', '[3, "NA", null, NaN]', None]
    rated = {"scores": [{1: 4, 2: 5}, {1: 2, 3: 1}]}
    assert pluralrm.inspect(rated, column={"annotator": "@column"})["annotators"] == 3


def test_an_unmet_requirement_raises_and_keeps_the_model(table, fitted, tmp_path):
    output = tmp_path / "m.safetensors"
    with pytest.raises(pluralrm.RequirementError, match="resists_junk is unknown"):
        pluralrm.fit(table, output=output, require=["predicts", "resists_junk"], **QUICK)
    assert pluralrm.Fit(output).card["verdicts"]["predicts"]["value"] == "yes"
    with pytest.raises(pluralrm.RequirementError, match="require= is not met"):
        fitted.evaluate(table, require="resists_junk")
    verdicts = fitted.evaluate(table.to_pandas(), require="predicts").filter(like="verd", axis=0)
    assert verdicts.value["verdicts.predicts"] == 1
    assert verdicts.value.isna()["verdicts.resists_junk"]
