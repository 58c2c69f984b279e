import pickle

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
import torch

import pluralrm
from pluralrm import InputError, Reward, verl


@pytest.fixture
def panel(panels):
    return panels.get("people-bent")


@pytest.fixture
def model(panel):
    return pluralrm.load(panel.model)


@pytest.fixture
def table(panel):
    as_text = pyarrow.csv.ConvertOptions(column_types={"annotator": pa.string()})
    return pyarrow.csv.read_csv(panel.jury, convert_options=as_text)


def test_a_jury_is_the_same_in_any_form(panel, model, table, binary, tmp_path):
    pyarrow.parquet.write_table(table, tmp_path / "jury.parquet")
    excel = tmp_path / "excel.csv"
    pyarrow.csv.write_csv(table, excel, pyarrow.csv.WriteOptions(delimiter=";"))
    excel.write_text(excel.read_text("utf-8").replace(".", ","), "utf-8-sig")
    table.to_pandas().to_json(
        tmp_path / "jury.jsonl", orient="records", lines=True, double_precision=15
    )
    table.to_pandas().to_feather(tmp_path / "jury.arrow")
    forms = [*tmp_path.glob("jury.*"), excel, table, table.to_pydict(), model.jury(table)]
    forms += [table.take(np.arange(len(table))[::-1]), table.filter(table["weight"].to_numpy() > 0)]
    want = model(panel.embeddings, jury=panel.jury)
    for jury in forms:
        torch.testing.assert_close(model(panel.embeddings, jury=jury), want)


def test_ids_survive_the_binarys_own_csv(panel, model, binary, tmp_path):
    jury = tmp_path / "jury.csv"
    binary.run("annotators", panel.model, panel.model.with_name("rated.arrow"), "-o", jury)
    x = np.repeat(panel.embeddings[50:51], 7, axis=0)
    means = model(x, jury=jury, annotator=["007", "7", "=x", "NA", 100, 7.0, "100"])[
        "mean"
    ].tolist()
    assert len({*means[:5], model(x)["mean"][0].item()}) == 6
    assert means[5:] == pytest.approx([means[1], means[4]])
    assert model(x, jury=jury, annotator="=x")["mean"].tolist() == pytest.approx([means[2]] * 7)


def test_an_unknown_person_gets_the_pooled_head(panel, model, table):
    with pytest.warns(match="unknown annotator.*newcomer"):
        got = model(panel.embeddings, jury=table, annotator="newcomer")
    torch.testing.assert_close(got, model(panel.embeddings))
    with pytest.raises(InputError, match="'0100' is unknown, and looks like '100'"):
        model(panel.embeddings, jury=table, annotator="0100")


@pytest.mark.parametrize(
    ("column", "first", "message"),
    [
        ("model", "sha256:0", "made with another model"),
        ("model", ..., "made without MODEL"),
        ("axis_1", ..., "lacks one of .*axis_1"),
        ("annotator", "100", '"100" is in row 1 too'),
        ("annotator", None, "row 1.* the id is empty"),
        ("offset", None, "row 1.* is not a number"),
        ("weight", -1, "row 1.* is not a weight"),
        ("weight", "many", "row 1.* is not a weight"),
        ("weight", None, "row 1.* is not a weight"),
    ],
)
def test_a_bad_jury_is_refused(column, first, message, model, table):
    columns = table.to_pydict()
    columns[column][0] = first
    if first is ...:
        del columns[column]
    with pytest.raises(InputError, match=message):
        model.jury(columns)


def test_wrong_calls_are_refused(panel, panels, model, table):
    x, pooled = panel.embeddings, panels.get("gaussian").model
    for call, message in [
        (lambda: model.jury(table.slice(0, 0)), "has no rows"),
        (lambda: model.jury(table.filter(table["weight"].to_numpy() == 0)), "sum to 0"),
        (lambda: model.jury(table.rename_columns({"weight": "weights"})), "rename it"),
        (lambda: model.jury(table.rename_columns({"weight": "wieght"})), "rename it"),
        (lambda: model(x, jury=table, group="KR"), "keep one"),
        (lambda: model(x, annotator="7"), "give jury"),
        (lambda: model(x, jury=table, annotator=["7"]), "one for each"),
        (lambda: Reward(model, jury=table, by="worst-group"), "use bridging"),
        (lambda: Reward([model, pooled], jury=table), "belongs to one model"),
        (lambda: Reward(panels.get("people-cloud").model, jury=model.jury(table)), "another model"),
        (lambda: Reward(pooled, jury=table), "knows of annotators"),
        (lambda: Reward(pooled, by="bridging"), "knows of annotators"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_bridging_without_an_axis_is_the_mean(panels):
    panel = panels.get("people-habits")
    with pytest.warns(match="no axis of viewpoint"):
        bridging = Reward(panel.model, by="bridging")
    want = Reward(panel.model).of_embeddings(panel.embeddings)
    torch.testing.assert_close(bridging.of_embeddings(panel.embeddings), want)


class Lookup:
    """Stands for an embedder: a response is the number of a row."""

    template = "{response}"

    def __init__(self, embeddings):
        self.embeddings, self.settings = embeddings, {}

    def __call__(self, _, responses):
        return self.embeddings[[int(response) for response in responses]]


def test_trainers_name_each_rows_person(panel, panels, model):
    x, users, pooled = panel.embeddings[50:52], ["007", "101"], panels.get("gaussian").model
    want = model(x, jury=panel.jury, annotator=users)["mean"] + pluralrm.load(pooled)(x)["mean"]
    options = {"models": [panel.model, pooled], "jury": [panel.jury, None]}
    options |= {"annotator_column": "user", "embedder": Lookup(x)}
    reward = pickle.loads(pickle.dumps(Reward(**options)))
    assert reward(["", ""], ["0", "1"], user=users) == pytest.approx(want.tolist())
    got = verl.compute_score(None, "1", extra_info={"user": 101}, **options)
    assert got["score"] == pytest.approx(want[1].item(), abs=1e-5)
    with pytest.raises(InputError, match="no column 'user'"):
        reward([""], ["0"], users=["7"])
