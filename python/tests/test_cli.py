import contextlib
import gzip
import hashlib
import io
import json
import re
import sqlite3

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import TEXT_TOLERANCE, WORDS, write_arrow

import pluralrm
from pluralrm import cli, probe
from pluralrm.backbone import Backbone
from pluralrm.joined import JoinedEmbedder

ROWS = [
    {"id": "007", "prompt": "why; tea", "response": 'thanks,\n"gladly"'},
    {"id": "008", "prompt": "how", "response": "no café"},
]
CSV = 'id,prompt,response\n007,why; tea,"thanks,\n""gladly"""\n008,how,no café\n'
SEMICOLONS = (
    "Ratings;;\r\n;;\r\nid;prompt;response\r\n"
    '007;"why; tea";"thanks,\n""gladly"""\r\n008;how;no café\r\n\r\n'
)


@pytest.fixture
def embed(binary, tiny, tmp_path, capsys):
    """Run the command on a file's content, and return the output or the message."""

    def run(content, *flags, code=0):
        source, output = tmp_path / "data", tmp_path / "out.parquet"
        if callable(content):
            content(source)
        else:
            source.write_bytes(content.encode() if isinstance(content, str) else content)
        model = ["--embedding-model", tiny / "encoder"]
        assert cli.main([*map(str, [source, "-o", output, *model, *flags])]) == code
        if code == 0:
            return pq.read_table(output)
        assert list(tmp_path.iterdir()) == [source]
        return capsys.readouterr().err

    return run


@pytest.fixture(scope="module")
def want(tiny):
    prompts, responses = ([row[name] for row in ROWS] for name in ("prompt", "response"))
    return pluralrm.Embedder(tiny / "encoder").embed(prompts, responses)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        SEMICOLONS.encode("utf-8-sig"),
        lines(ROWS),
        gzip.compress(CSV.encode()),
        json.dumps(ROWS, indent=1),
        lambda path: pq.write_table(pa.Table.from_pylist(ROWS), path),
        lambda path: write_arrow(path, pa.Table.from_pylist(ROWS)),
    ],
    ids=["csv", "bom", "utf-16", "spreadsheet", "jsonl", "gzip", "json", "parquet", "arrow"],
)
def test_every_format_keeps_its_columns(content, embed, want):
    table = embed(content)
    assert table.drop_columns(["embedding", "tokens"]).to_pylist() == ROWS
    np.testing.assert_allclose(table["embedding"].to_pylist(), want.embeddings, atol=1e-4)
    assert table["tokens"].to_pylist() == want.tokens


def test_chats_and_other_names_give_the_standard_columns(embed, want):
    def messages(row):
        turns = [("user", row["prompt"]), ("assistant", row["response"])]
        return [{"role": role, "content": content} for role, content in turns]

    for rows, flags in [
        ([{"messages": messages(row)} for row in ROWS], []),
        ([{"Messages": str(messages(row))} for row in ROWS], []),
        ([{"prompt": messages(row)[:1], "completion": messages(row)[1:]} for row in ROWS], []),
        (
            [{"q": row["prompt"], "a": row["response"], "response": "tea"} for row in ROWS],
            ["--column", "prompt=q", "--column", "response=a"],
        ),
    ]:
        table = embed(lines(rows), *flags)
        np.testing.assert_allclose(table["embedding"].to_pylist(), want.embeddings, atol=1e-4)
        for name in ("prompt", "response"):
            assert table[name].to_pylist() == [row[name] for row in ROWS]


def test_categories_may_differ_between_row_groups(embed):
    def write(path):
        parts = [pa.table({"response": pa.array([word]).dictionary_encode()}) for word in "ab"]
        with pq.ParquetWriter(path, parts[0].schema) as writer:
            for part in parts:
                writer.write_table(part)

    assert embed(write)["response"].type == pa.string()


def test_pairs_become_two_items_each(embed, binary, text_models, tmp_path):
    embed(lines([{"prompt": "why", "chosen": "thanks gladly", "rejected": "never fool"}]))
    scores = binary.table("score", text_models / "kind.safetensors", tmp_path / "out.parquet")
    assert scores["id"].to_pylist() == ["0/chosen", "0/rejected"]
    assert scores["mean"][0].as_py() > scores["mean"][1].as_py() + 1


def test_the_settings_reach_the_card_and_come_back(embed, text_models):
    model = text_models / "kind.safetensors"
    settings = {"model": "encoder", "pooling": "layers", "template": "{prompt}{+}{response}"}
    settings |= {"normalized": "false", "max_tokens": "32"}
    recorded = pluralrm.load(model).card["embedding"]
    assert recorded == settings | {key: recorded[key] for key in ("blocks", "probe")}

    def settings_of(table):
        metadata = table.schema.metadata.items()
        return {k.decode().removeprefix("pluralrm.embedding."): v.decode() for k, v in metadata}

    assert settings_of(embed(CSV, "--like", model)) == recorded
    other = embed(CSV, "--pooling=last-token", r"--template=Q: {prompt}\n{response}", "--normalize")
    changed = {"pooling": "last-token", "template": "Q: {prompt}\n{response}", "normalized": "true"}
    assert not probe.same(settings_of(other)["probe"], recorded["probe"])
    assert settings_of(other) == settings | changed | {"probe": settings_of(other)["probe"]}


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", [], "empty"),
        ("question,answer\na,b\n", [], "name the text"),
        (CSV, ["--column", "prompt=question"], 'no column "question"'),
        (CSV + "009,,\n", [], "there is no text"),
        (lines([{"response": "a"}] * 1100 + [{"response": None}]), [], "row 1101"),
        (b"PAR1 and no more", [], "cut short"),
        ("instruction,response\nwhy,tea\n", ["--strict"], "--column prompt=instruction"),
        (CSV, ["--like", "model.safetensors", "--pooling=mean"], "drop them"),
        (CSV, ["-o", "out.txt"], "end its name in .arrow"),
        (CSV, ["--endpoint", "http://localhost:1"], "use pluralrm embed"),
        (CSV, ["--layer", "3"], "unknown flag: --layer"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_named_and_leaves_no_file(content, flags, message, embed):
    assert message in embed(content, *flags, code=2)


def test_standard_input_is_read(binary, tiny, tmp_path, monkeypatch, want):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    cli.run(["-", f"--embedding-model={tiny}/encoder", "-o", str(tmp_path / "out.parquet")])
    got = pq.read_table(tmp_path / "out.parquet")["embedding"].to_pylist()
    np.testing.assert_allclose(got, want.embeddings, atol=1e-4)


def test_long_texts_are_counted(embed, capsys):
    embed("response\n" + "tea " * 40 + "\nno\n")
    assert "1 texts have more than 32 tokens" in capsys.readouterr().err


def test_an_input_is_never_overwritten(tmp_path, capsys):
    path = str(write_arrow(tmp_path / "rows.arrow", pa.Table.from_pylist(ROWS)))
    assert cli.main([path, "-o", path, "--embedding-model", str(tmp_path)]) == 2
    assert re.search("also an input|would overwrite", capsys.readouterr().err)
    for holder in (tmp_path, tmp_path / "*.arrow"):
        assert cli.main([str(holder), "-o", path, "--embedding-model", str(tmp_path)]) == 2
        assert re.search("also an input|would overwrite", capsys.readouterr().err)


def test_the_binary_s_flags_and_warnings_pass_through(embed, capsys):
    content = "system,response,keep\nwhy,tea,1\nhow,no,0\n,,1\n"
    table = embed(content, "--where", "keep=1", "--on-bad-row", "skip")
    assert table["response"].to_pylist() == ["tea"]
    said = capsys.readouterr().err
    assert '"system" is not embedded' in said
    assert "row 3" in said


@pytest.fixture
def passes(monkeypatch):
    """The token sequences that have gone through the network. Setting stop interrupts it."""

    class Passes(list):
        stop = None

    seen, pad = Passes(), Backbone._padded

    def counted(self, sequences):
        if seen.stop is not None and len(seen) >= seen.stop:
            raise KeyboardInterrupt
        seen.extend(map(tuple, sequences))
        return pad(self, sequences)

    monkeypatch.setattr(Backbone, "_padded", counted)
    return seen


# Each of 225 texts ten times, further apart than the rows that are read at once.
LONG = "prompt,response\n" + "".join(f"{p},{r}\n" for p in WORDS for r in WORDS) * 10
ONE_VECTOR = ["--pooling=own", "--junk-copies=0"]


@pytest.mark.parametrize(
    ("flags", "distinct"), [(ONE_VECTOR, 225), ([*ONE_VECTOR, "--template=apart"], 30)]
)
def test_each_text_is_embedded_once(flags, distinct, embed, passes, capsys):
    vectors = np.stack(embed(LONG, "--batch-tokens=40", *flags)["embedding"].to_pylist())
    assert len(passes) == distinct + 1 + ("--template=apart" in flags)  # and the probe's parts
    assert (vectors.reshape(10, 225, -1) == vectors[:225]).all()
    assert len(np.unique(vectors, axis=0)) == 225
    assert "0 failed; 225 texts were new" in capsys.readouterr().err


def test_an_interrupted_run_goes_on(embed, passes, tiny, tmp_path, capsys):
    whole = embed(LONG, "--batch-tokens=40", *ONE_VECTOR)
    output, kept = tmp_path / "again.parquet", tmp_path / "again.parquet.resume"
    call = [f"{tmp_path}/data", f"-o{output}", f"--embedding-model={tiny}/encoder", *ONE_VECTOR]
    passes.clear()
    passes.stop = 100
    assert cli.main([*call, "--batch-tokens=40"]) == 130
    assert "100 embeddings are kept" in capsys.readouterr().err
    assert not output.exists()
    assert b"thanks" not in kept.read_bytes()

    passes.stop = None
    assert cli.main([*call, "--batch-tokens=40"]) == 0
    assert len(passes) - 1 == len(set(passes)) == 225 + 1  # and the probe, in each run
    assert pq.read_table(output) == whole
    assert not kept.exists()


def test_a_cache_serves_only_its_own_recipe(embed, passes, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache") / "kept"
    for flags, total in [([], 3), ([], 4), (["--pooling=cls"], 7), (["--dtype=bfloat16"], 10)]:
        embed(CSV, "--cache", cache, "--pooling=own", *flags)
        assert len(passes) == total  # the probe is embedded every time


def test_a_cache_of_format_2_still_serves(embed, tiny, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache") / "kept"
    own = pluralrm.Embedder(tiny / "encoder", pooling="own")
    weights = (tiny / "encoder/model.safetensors").stat()
    maker = (own.settings, "float32", [("model.safetensors", weights.st_size, weights.st_mtime_ns)])
    said = r"Rendered(text='why\n\ntea', prompt=(range(0, 3),), response=(range(5, 8),))"
    key = hashlib.sha256(f"({repr(maker)!a}, {said})".encode()).digest()[:16]
    fresh = own(["how"], ["no fool"])[0].numpy()
    planted = np.arange(len(fresh), dtype="<f4")
    with contextlib.closing(sqlite3.connect(cache)) as db, db:
        db.execute(f"PRAGMA application_id = {int.from_bytes(b'plrm', 'big')}")
        db.execute("CREATE TABLE vectors (key PRIMARY KEY, tokens, bytes)")
        db.execute("INSERT INTO vectors VALUES (?, 7, ?)", [key, planted.tobytes()])
    for _ in range(2):
        table = embed("prompt,response\nhow,no fool\nwhy,tea\n", "--cache", cache, "--pooling=own")
        np.testing.assert_allclose(table["embedding"].to_pylist(), [fresh, planted], atol=1e-4)
        assert table["tokens"][1].as_py() == 7


def test_another_file_is_not_taken_for_a_cache(embed, tmp_path):
    assert "is not a cache of embeddings" in embed(CSV, "--cache", tmp_path / "data", code=2)
    assert (tmp_path / "data").read_text(encoding="utf-8") == CSV


def test_a_stored_recipe_of_joined_models_is_followed(embed, binary, tiny, tmp_path):
    first = pluralrm.Embedder(tiny / "encoder", pooling="mean", template="apart")
    second = pluralrm.Embedder(tiny / "decoder", pooling="response-mean")
    texts = ["why", "how"], ["tea", "no fool"]
    want = np.hstack([first(*texts), second(*texts)])
    stored = pa.table({"embedding": list(want), "score": [1, 3]})
    stored = stored.replace_schema_metadata(JoinedEmbedder([first, second]).metadata)
    pq.write_table(stored, tmp_path / "stored.parquet")
    model = tmp_path / "head.safetensors"
    binary.run(
        "train", tmp_path / "stored.parquet", "--preset=reference", "--hidden=4", "-o", model
    )

    folders = f"{tiny}/encoder{{&}}{tiny}/decoder"
    content = "prompt,response\nwhy,tea\nhow,no fool\n"
    table = embed(content, "--like", model, "--embedding-model", folders)
    np.testing.assert_allclose(table["embedding"].to_pylist(), want, atol=1e-4)
    scores = binary.table("score", model, tmp_path / "out.parquet")["mean"]
    reward = pluralrm.Reward(model, embedding_model=folders, unfamiliar="keep")
    np.testing.assert_allclose(reward(*texts), scores, atol=TEXT_TOLERANCE)
    with pytest.raises(pluralrm.InputError, match="say where each is"):
        pluralrm.Reward(model, embedding_model=tiny / "encoder")(*texts)
    with pytest.raises(pluralrm.InputError, match="needs one backbone"):
        pluralrm.save_pretrained(model, tmp_path / "folder", embedding_model=folders)
