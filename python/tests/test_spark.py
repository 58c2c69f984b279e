"""Spark, with two executors in processes of their own, gives the rows of one `score`."""

import datetime
import decimal
import os
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import TEXT_TOLERANCE, text_panel, vectors

from pluralrm import InputError, Reward, cli

pytestmark = pytest.mark.slow

ROWS = 60_000  # each partition is several Arrow batches, and far more than a pipe holds


@pytest.fixture(scope="module", params=["classic", "connect"])
def spark(request):
    import pyspark

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_HOME", os.path.dirname(pyspark.__file__))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = (
            pyspark.sql.SparkSession.builder.master("local-cluster[2,1,1024]")
            .config("spark.api.mode", request.param)
            .config("spark.connect.grpc.binding.address", "127.0.0.1")
            .config("spark.ui.enabled", False)
            .config("spark.task.maxFailures", 1)
            .config("spark.scheduler.minRegisteredResourcesRatio", 1)
            .config("spark.scheduler.maxRegisteredResourcesWaitingTime", "120s")
            .config("spark.cores.max", 2)
            .config("spark.sql.execution.arrow.maxRecordsPerBatch", 4000)
            .getOrCreate()
        )
        assert ("connect" in type(session).__module__) == (request.param == "connect")
        yield session
        session.stop()


@pytest.fixture
def classic(spark):
    if "connect" in type(spark).__module__:
        pytest.skip("Spark Connect differs only in how files and columns travel")


@pytest.fixture
def score(binary):
    from pluralrm import spark

    return lambda *args, **options: spark.score(*args, binary=binary.path, **options)


@pytest.fixture(scope="module")
def shards(panels, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("shards"), np.random.default_rng(0)
    known = panels.get("groups").embeddings
    x = known[rng.integers(len(known), size=ROWS)] + rng.normal(0, 0.1, (ROWS, known.shape[1]))
    table = pa.table(
        {
            "id": np.arange(ROWS),
            "prompt": [f"prompt {i // 4}" for i in range(ROWS)],
            "embedding": vectors(x),
            "reader": (["KR", None, "NZ", "US"] * ROWS)[:ROWS],
            "mean": rng.normal(size=ROWS),
        }
    )
    for i in range(4):
        pq.write_table(table.slice(i * ROWS // 4, ROWS // 4), folder / f"part-{i}.parquet")
    return folder


@pytest.mark.parametrize("name", ["groups", "ordinal-groups"])
@pytest.mark.usefixtures("classic")
def test_two_executors_give_the_rows_of_one_score(name, spark, score, shards, panels, binary):
    from pyspark.sql import functions as sql

    panel = panels.get(name)  # both files are called model.safetensors
    flags = ["--keep=reader,mean", "--group-column=reader", "--mix=KR=1,US=3", *panel.flags]
    want = binary.table("score", panel.model, shards, *flags)

    options = {"keep": ["reader", "mean"], "group_column": "reader", "mix": {"KR": 1, "US": 3}}
    scored = score(spark.read.parquet(str(shards)), panel.model, **options, **panel.options)
    executor = sql.expr("reflect('java.lang.System', 'getProperty', 'user.dir')")
    got = scored.withColumn("executor", executor).toArrow().sort_by("id")
    assert len(got["executor"].unique()) == 2
    assert got.drop_columns("executor").to_pydict() == want.to_pydict()


def test_a_jury_and_its_people_score_as_in_one_score(spark, score, panels, binary, tmp_path):
    panel = panels.get("people-bent")
    table = pa.table({"id": range(len(panel.who)), "embedding": vectors(panel.embeddings)})
    pq.write_table(table.append_column("who", [panel.who]), tmp_path / "items.parquet")
    items, means = spark.read.parquet(str(tmp_path)).repartition(2), []
    for people in ({}, {"annotator_column": "who"}):
        flags = [f"--jury={panel.jury}", *(["--annotator-column=who"] if people else [])]
        want = binary.table("score", panel.model, tmp_path / "items.parquet", *flags)
        got = score(items, panel.model, jury=panel.jury, **people).toArrow().sort_by("id")
        assert got.to_pydict() == want.to_pydict()
        means.append(got["mean"])
    assert means[0] != means[1]
    with pytest.raises(InputError, match="with a jury"):
        score(items, panel.model, annotator_column="who")
    with pytest.raises(InputError, match="keep one"):
        score(items, panel.model, jury=panel.jury, group="KR")


def test_columns_pass_through_with_their_types(spark, score, panels):
    from pyspark.ml.linalg import Vectors

    panel = panels.get("gaussian")
    extra = {
        "score": decimal.Decimal("1.50"),
        "a.b,c": datetime.datetime(2020, 1, 2, 3, 4, 5),
        "tags": {"k": [1, None]},
    }
    rows = [
        {"ID": i // 2, "Prompt ID": "007", "embedding": Vectors.dense(x), **extra}
        for i, x in enumerate(panel.embeddings[:3])
    ]
    items = spark.createDataFrame(rows).repartition(5)  # some partitions are empty
    got = score(items, panel.model, keep=list(extra)).sort("id").collect()
    assert [(row.id, row.prompt_id) for row in got] == [(0, "007"), (0, "007"), (1, "007")]
    assert all({name: row[name] for name in extra} == extra for row in got)


@pytest.mark.usefixtures("classic")
def test_bad_rows_stop_the_job_or_get_nulls(spark, score, panels):
    panel = panels.get("gaussian")
    rows = [(0, panel.embeddings[0].tolist()), (1, None), (2, [1.0])]
    items = spark.createDataFrame(rows, "id int, embedding array<float>").coalesce(1)
    with pytest.raises(Exception, match=r"partition 0, exit code 2: .*row 2"):
        score(items, panel.model).collect()
    got = score(items, panel.model, on_bad_row="null").collect()
    assert [(row.mean is None, row.error is None) for row in got] == [
        (False, True),
        (True, False),
        (True, False),
    ]


@pytest.mark.usefixtures("classic")
def test_a_limit_ends_the_binary_early(spark, score, shards, panels):
    scored = score(spark.read.parquet(str(shards)), panels.get("groups").model)
    assert len(scored.limit(3).collect()) == 3
    assert scored.count() == ROWS


@pytest.mark.usefixtures("classic")
def test_a_wrong_call_fails_on_the_driver(spark, score, shards, panels):
    items, panel = spark.read.parquet(str(shards)), panels.get("groups")
    with pytest.raises(InputError, match="not a whole pluralrm model"):
        score(items, panel.items)
    with pytest.raises(InputError, match="no column 'embedding'"):
        score(items.drop("embedding"), panel.model)
    with pytest.raises(InputError, match="keep one"):
        score(items, panel.model, group="KR", mix="US=1")
    with pytest.raises(InputError, match='no group "Mars"'):
        score(items, panel.model, group="Mars")


def test_text_is_embedded_on_the_executors(spark, score, binary, text_models, tiny, tmp_path):
    model, options = text_models / "kind.safetensors", {"embedding_model": tiny / "encoder"}
    rows = text_panel().select(["id", "prompt", "response"]).to_pylist()
    rows += [{"id": "junk", "prompt": "why", "response": "<think>thanks"}]
    pq.write_table(pa.Table.from_pylist(rows), texts := tmp_path / "texts.parquet")
    like = [f"--like={model}", f"--embedding-model={tiny}/encoder"]
    cli.run([str(texts), *like, f"-o{tmp_path}/embedded.arrow"])
    want = binary.table("score", model, tmp_path / "embedded.arrow", "--keep=response")

    items = spark.read.parquet(str(texts)).repartition(2)
    got = score(items, model, keep=["response"], embedding_options=options).toArrow().sort_by("id")
    assert got.column_names == want.column_names
    for name in ("id", "prompt_id", "unfamiliar", "response"):
        assert got[name].to_pylist() == want[name].to_pylist()
    np.testing.assert_allclose(got["mean"], want["mean"], atol=TEXT_TOLERANCE)


@pytest.mark.usefixtures("classic")
def test_chats_are_read_and_bad_text_is_named(spark, score, text_models, tiny, panels):
    model = text_models / "kind.safetensors"
    how = {"embedding_options": {"embedding_model": tiny / "encoder"}}
    asked = {"role": "user", "content": "why the tea"}
    chats = [[asked, {"role": "assistant", "content": "thanks gladly"}], [asked]]
    schema = "id int, messages array<struct<role: string, content: string>>"
    items = spark.createDataFrame(list(enumerate(chats)), schema).coalesce(1)
    good, bad = score(items, model, on_bad_row="null", **how).collect()
    want = Reward(model, embedding_model=tiny / "encoder")(["why the tea"], ["thanks gladly"])
    assert [good.mean] == pytest.approx(want, abs=TEXT_TOLERANCE)
    assert bad.mean is None and bad.error
    with pytest.raises(Exception, match=r"partition 0, exit code 2: .*row 2"):
        score(items, model, **how).collect()
    with pytest.raises(Exception, match="name the embedding server"):  # this head has no recipe
        score(items, panels.get("gaussian").model).collect()
