import json
import shutil

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from PIL import Image
from sklearn.metrics import average_precision_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import hlf as api
from hlf.extraction import loading
from hlf.launch.config import compose
from tests.descriptors.tiny_models import tiny_dinov2
from tests.scenes import CONCEPTS, QUICK, SMALL, contents, read_metrics


def train(hlf, table, *arguments, output="out", status=0):
    return hlf("train", f"data.path={table}", f"output={output}", *QUICK, *arguments, status=status)


def test_the_demo_is_learned_and_says_that_it_is_synthetic(hlf, tmp_path):
    outcome = hlf("train", "concept=sky", "thesaurus.k=100", "cache=cold")
    assert "synthetic" in outcome.err
    assert "data.path=" in outcome.err
    assert "FAISS K-means on" in outcome.err
    sky = read_metrics(tmp_path / "runs" / "concept=sky,thesaurus.k=100")["concepts"]["Sky"]
    assert sky["chance"] + 0.15 < sky["ap"] < 1
    assert f"{sky['ap']:.3f}" in outcome.out


def test_metrics_agree_with_scikit_learn_on_the_written_scores(trained, table):
    scores = pd.read_csv(trained / "scores.csv", index_col="path")
    labels, metrics = pd.read_csv(table, index_col="path").loc[scores.index], read_metrics(trained)
    assert list(scores.columns) == ["shot", "start_s", "end_s", *CONCEPTS]
    assert len(scores) == pytest.approx(0.3 * 72, abs=2)
    expected = [average_precision_score(labels[name], scores[name]) for name in CONCEPTS]
    assert [own["ap"] for own in metrics["concepts"].values()] == pytest.approx(expected)
    assert metrics["mean_ap"] == pytest.approx(np.mean(expected))
    split = pd.read_csv(trained / "split.csv")
    assert split["path"][split["split"] == "test"].tolist() == scores.index.tolist()


def test_pytrec_eval_gives_the_written_run_the_same_score(hlf, trained, tmp_path):
    hlf("eval", f"run={trained}/run.txt", f"qrels={trained}/qrels.txt", "output=scored")
    with (trained / "run.txt").open() as run, (trained / "qrels.txt").open() as qrels:
        scorer = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {"map", "infAP"})
        expected = scorer.evaluate(pytrec_eval.parse_run(run))
    for topic, own in read_metrics(tmp_path / "scored")["concepts"].items():
        assert own["ap"] == pytest.approx(expected[topic]["map"], abs=1e-9)
        assert own["inf_ap"] == pytest.approx(expected[topic]["infAP"], abs=1e-9)
    assert read_metrics(trained)["mean_ap"] == pytest.approx(
        read_metrics(tmp_path / "scored")["mean_ap"]
    )


def test_tensorboard_has_curves_for_each_concept(trained):
    tags = EventAccumulator(str(trained / "tensorboard")).Reload().Tags()
    assert {f"{curve}/{c}" for curve in ("loss", "val_ap") for c in CONCEPTS} <= {*tags["scalars"]}
    assert {f"pr/{name}" for name in CONCEPTS} <= {*tags["tensors"]}


def test_another_k_and_concept_open_no_image(hlf, trained, table, monkeypatch):
    monkeypatch.setattr(loading, "load_image", None)
    assert "Described 0 of 72" in train(hlf, table, "thesaurus.k=20", "concept=SNOW").err


def test_one_concept_gets_the_split_thesaurus_and_scores_that_it_has_among_all(
    hlf, trained, table, tmp_path
):
    assert "K-means" not in train(hlf, table, "concept=snow").err
    alone, among = (pd.read_csv(run / "scores.csv") for run in (tmp_path / "out", trained))
    assert alone["path"].tolist() == among["path"].tolist()
    np.testing.assert_allclose(alone["Snow"], among["Snow"], atol=1e-4)


def test_neither_row_order_nor_test_labels_change_the_model(hlf, trained, own_table, tmp_path):
    labels = pd.read_csv(own_table)
    labels[::-1].to_csv(own_table, index=False)
    train(hlf, own_table, "cache=cold")
    assert read_metrics(tmp_path / "out") == read_metrics(trained)

    labels["split"] = ["train", "train", "test"] * 24
    for name in ("true", "false"):
        labels.to_csv(own_table, index=False)
        train(hlf, own_table, output=name)
        labels.loc[labels["split"] == "test", CONCEPTS] ^= 1
    first, second = (contents(tmp_path / name / "model") for name in ("true", "false"))
    assert sorted(first.values()) == sorted(second.values())


def test_with_every_row_train_there_is_no_test_score(hlf, own_table, tmp_path):
    pd.read_csv(own_table).assign(split="train").to_csv(own_table, index=False)
    train(hlf, own_table)
    metrics = read_metrics(tmp_path / "out")
    assert metrics["mean_ap"] is None
    assert metrics["mean_val_ap"] > 0
    assert len(api.load(tmp_path / "out" / "model").system.state["trained_on"]) == 72


def test_blank_cells_are_not_scored_and_a_concept_without_test_positives_has_no_ap(
    hlf, own_table, tmp_path
):
    labels = pd.read_csv(own_table).assign(split=["train", "train", "test"] * 24).astype(object)
    test = labels.index[labels["split"] == "test"]
    labels.loc[test, "Snow"] = 0
    labels.loc[test[:10], "Sky"] = ""
    labels.to_csv(own_table, index=False)
    train(hlf, own_table)
    metrics = read_metrics(tmp_path / "out")
    sky, vegetation, snow = metrics["concepts"].values()
    assert (sky["judged"], snow["ap"]) == (14, None)
    assert metrics["mean_ap"] == pytest.approx((sky["ap"] + vegetation["ap"]) / 2)


def test_copies_of_a_picture_stay_together_or_are_reported(hlf, own_table, tmp_path):
    labels = pd.read_csv(own_table)
    twins = labels[:30].assign(path=labels["path"][:30] + ".copy.bmp")
    for path in labels["path"][:30]:
        Image.open(own_table.parent / path).save(own_table.parent / f"{path}.copy.bmp")
    pd.concat([labels, twins]).to_csv(own_table, index=False)
    train(hlf, own_table)
    split = pd.read_csv(tmp_path / "out" / "split.csv")[["split", "fold"]].fillna(-1)
    assert split[:30].to_numpy().tolist() == split[72:].to_numpy().tolist()

    pd.concat([labels.assign(split="train"), twins.assign(split="test")]).to_csv(
        own_table, index=False
    )
    assert "same picture in both train and test" in train(hlf, own_table, output="leaky").err


def test_an_unreadable_file_is_skipped_but_most_being_so_stops_the_run(hlf, own_table, tmp_path):
    images = sorted((own_table.parent / "images").iterdir())
    images[3].write_bytes(images[3].read_bytes()[:200])
    assert "Skipped 1 " in train(hlf, own_table).err
    assert pd.read_csv(tmp_path / "out" / "skipped.csv")["path"].tolist() == ["images/003.png"]
    for image in images[:50]:
        image.write_text(image.name)
    assert "50 of 72 files are unreadable" in train(hlf, own_table, output="b", status=1).err


def test_a_folder_per_concept_trains(hlf, table, tmp_path):
    for row in pd.read_csv(table).itertuples():
        folder = tmp_path / "sorted" / ("sky" if row.Sky else "other")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(table.parent / row.path, folder)
    train(hlf, "sorted", "concept=sky")
    assert list(read_metrics(tmp_path / "out")["concepts"]) == ["sky"]
    shutil.move("sorted/other", "sorted/path")
    assert 'cannot be called "path"' in train(hlf, "sorted", output="b", status=1).err


def test_places365_trains_from_its_shipped_config(hlf, table, tmp_path, monkeypatch):
    monkeypatch.setattr("torchvision.datasets.places365.download_and_extract_archive", None)
    mapping = compose("train", ["data=places365"]).data.scenes
    scenes = ["alley", *sorted({scene for listed in mapping.values() for scene in listed})]
    root, labels = tmp_path / "places", pd.read_csv(table)
    shutil.copytree(table.parent / "images", root / "val_256")
    names = [f"/{scene[0]}/{scene} {number}" for number, scene in enumerate(scenes)]
    (root / "categories_places365.txt").write_text("\n".join(names))
    numbers = (labels["Snow"] * scenes.index("snowfield")).astype(str)
    (root / "places365_val.txt").write_text("\n".join(labels["path"].str[7:] + " " + numbers))
    hlf("train", "data=places365", f"data.root={root}", "output=out", *QUICK)
    assert list(read_metrics(tmp_path / "out")["concepts"]) == ["Snow"]


def test_awkward_names_stay_text_and_inside_the_output(hlf, own_table, tmp_path):
    labels, names = pd.read_csv(own_table), ["=1+1", "<b>", "../x", "a/b", "007", "${seed}"]
    shutil.move(own_table.parent / labels["path"][2], own_table.parent / "=cmd.png")
    labels.loc[2, "path"] = "=cmd.png"
    labels[["path"]].assign(**dict.fromkeys(names, labels["Sky"])).to_csv(own_table, index=False)
    train(hlf, own_table, output="runs/a")
    assert list(read_metrics(tmp_path / "runs/a")["concepts"]) == names
    train(hlf, own_table, "concept=[007,${seed}]", output="runs/b")
    assert list(read_metrics(tmp_path / "runs/b")["concepts"]) == names[4:]

    hlf("detect", "model=runs/a/model", f"input={own_table.parent}", "output=runs/found")
    assert (
        (tmp_path / "runs/found/scores.csv").read_text().startswith("path,shot,start_s,end_s,'=1")
    )
    assert len(list((tmp_path / "runs/found/ranked").iterdir())) == len(names)
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["a", "b", "found"]
    assert "<b>" not in (tmp_path / "runs/found/report.html").read_text().split("<script")[0]


@pytest.mark.parametrize(
    "system",
    [
        ["experiment=karlsruhe"],
        [
            "experiment=karlsruhe",
            "detector=mlp",
            "trainer.max_epochs=3",
            "fusion=svm",
            "~channels.edges",
        ],
        ["detector=svm"],
        ["experiment=handcrafted"],
        ["experiment=pretrained", "backbone.side=56"],
    ],
    ids=" ".join,
)
def test_every_system_learns_and_its_saved_model_gives_the_same_scores(
    hlf, table, tmp_path, device, system
):
    if "experiment=pretrained" in system:
        system = [*system, f"backbone.weights={tiny_dinov2(tmp_path / 'tiny')}"]
    small = SMALL[:1] if "experiment=karlsruhe" in system else SMALL
    hlf(
        "train",
        f"data.path={table}",
        "output=out",
        f"device={device}",
        "thesaurus.k=12",
        *small,
        *system,
    )
    metrics = read_metrics(tmp_path / "out")
    assert (
        metrics["mean_ap"] > np.mean([own["chance"] for own in metrics["concepts"].values()]) + 0.1
    )
    scores = pd.read_csv(tmp_path / "out" / "scores.csv")
    model = api.load(tmp_path / "out" / "model", device=str(device))
    predicted = model.predict([table.parent / path for path in scores["path"]])
    np.testing.assert_allclose(predicted, scores[CONCEPTS], atol=1e-4)


def test_fused_results_show_each_channels_ap_and_its_weight_by_validation_ap(hlf, table, tmp_path):
    arguments = [f"data.path={table}", "output=out", SMALL[0], "experiment=karlsruhe"]
    assert "wavelet" in hlf("train", *arguments, "~channels.geometric_blur").out
    channels = pd.DataFrame(read_metrics(tmp_path / "out")["concepts"]["Snow"]["channels"]).T
    assert len(channels) == 6
    np.testing.assert_allclose(channels["weight"], channels["val_ap"] / channels["val_ap"].sum())
    assert json.loads((tmp_path / "out" / "run.json").read_text())["versions"]["torch"]


@pytest.mark.parametrize("cell", ["", 0])
def test_all_leaves_out_a_concept_that_nothing_shows_yet(hlf, own_table, tmp_path, cell):
    pd.read_csv(own_table).assign(Vegetation=cell).to_csv(own_table, index=False)
    assert "labelled as showing them: Vegetation." in train(hlf, own_table).err
    assert list(read_metrics(tmp_path / "out")["concepts"]) == ["Sky", "Snow"]
    named = train(hlf, own_table, "concept=[sky,vegetation]", output="b", status=1)
    assert 'Too few positives for "Vegetation"' in named.err


def test_a_table_of_test_rows_alone_is_refused_as_such(hlf, own_table):
    pd.read_csv(own_table).assign(split="test").to_csv(own_table, index=False)
    assert "none is left to learn from" in train(hlf, own_table, status=1).err


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("sky, blue", ["Sky, blue"]), ("[null,sky,blue]", ["null", "Sky, blue"]), ("null", ["null"])],
)
def test_a_concept_may_hold_a_comma_or_be_called_null(hlf, own_table, tmp_path, typed, expected):
    labels = pd.read_csv(own_table).rename(columns={"Sky": "Sky, blue", "Snow": "null"})
    labels.to_csv(own_table, index=False)
    train(hlf, own_table, f"concept={typed}")
    assert list(read_metrics(tmp_path / "out")["concepts"]) == expected


def test_positives_that_are_too_few_because_they_are_unreadable_say_so(hlf, own_table):
    for path in pd.read_csv(own_table).query("Snow == 1")["path"][2:]:
        (own_table.parent / path).write_text(path)
    message = train(hlf, own_table, status=1).err
    assert 'Too few positives for "Snow"' in message
    assert "without 17 unreadable" in message
