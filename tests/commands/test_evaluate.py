import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from hlf.commands import paper
from hlf.models.system import Channel
from tests.scenes import CONCEPTS, QUICK, SMALL, read_metrics, write_scenes


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("other"), count=40, first=500, size=(96, 64))


def test_all_rows_are_scored_for_the_concepts_that_both_know(hlf, trained, other, tmp_path):
    labels = pd.read_csv(other).rename(columns={"Snow": "SNOW", "Sky": "Sea"})
    labels.assign(path=f"{other.parent}/" + labels["path"]).to_csv("mine.csv", index=False)
    outcome = hlf("eval", f"model={trained}/model", "data.path=mine.csv", "output=out")
    assert "no labels for Sky" in outcome.err
    assert "trained on" not in outcome.err
    scores, metrics = pd.read_csv("out/scores.csv"), read_metrics(tmp_path / "out")
    assert set(metrics["concepts"]) == {"Vegetation", "SNOW"}
    expected = average_precision_score(labels["SNOW"], scores["SNOW"])
    assert metrics["concepts"]["SNOW"]["ap"] == pytest.approx(expected)


def test_marked_test_rows_give_the_training_runs_scores(hlf, trained, own_table):
    split = pd.read_csv(trained / "split.csv")["split"]
    pd.read_csv(own_table).assign(split=split).to_csv(own_table, index=False)
    hlf("eval", f"model={trained}/model", f"data.path={own_table}", "output=out", "cache=cold")
    ours, theirs = pd.read_csv("out/scores.csv"), pd.read_csv(trained / "scores.csv")
    np.testing.assert_allclose(ours[CONCEPTS], theirs[CONCEPTS], atol=1e-6)


def test_scoring_on_training_pictures_is_pointed_out(hlf, trained, table):
    trained_on = (pd.read_csv(trained / "split.csv")["split"] == "train").sum()
    for _ in ("first", "finished already"):
        outcome = hlf("eval", f"model={trained}", f"data.path={table}")
        assert f"trained on {trained_on} of these 72" in outcome.err


@pytest.mark.parametrize(
    ("blanked", "message"), [([0], "data.blank=absent"), ([0, 1], "nothing to score")]
)
def test_labels_without_negatives_get_no_perfect_score(hlf, trained, own_table, blanked, message):
    pd.read_csv(own_table).replace(blanked, "").to_csv(own_table, index=False)
    assert message in hlf("eval", f"model={trained}", f"data.path={own_table}", status=1).err


def test_accents_match_however_they_are_encoded(hlf, own_table, tmp_path):
    labels = pd.read_csv(own_table)
    labels.rename(columns={"Snow": "ne\u0301ve\u0301"}).to_csv(own_table, index=False)
    hlf("train", f"data.path={own_table}", "output=a", "concept=névé", *QUICK)
    labels.rename(columns={"Snow": "NÉVÉ"}).to_csv(own_table, index=False)
    hlf("eval", "model=a", f"data.path={own_table}", "output=b")
    assert read_metrics(tmp_path / "b")["concepts"]["NÉVÉ"]["positives"] == labels["Snow"].sum()


def test_a_marked_copy_of_a_labelled_keyframe_is_scored_once(hlf, trained, table):
    shutil.copy(table.parent / "images" / "000.png", "copy.png")
    pd.read_csv(table)[:1].assign(path="copy.png", picked=1).to_csv("marks.csv", index=False)
    hlf("eval", f"model={trained}", f"data.path=[{table},marks.csv]", "output=out")
    assert len(pd.read_csv("out/scores.csv")) == 72


def test_figures_from_hand_picked_labels_are_flagged(hlf, own_table, trained, tmp_path):
    pd.read_csv(own_table).assign(picked=1).to_csv(own_table, index=False)
    assert "not representative" in hlf("train", f"data.path={own_table}", "output=out", *QUICK).err
    assert not read_metrics(tmp_path / "out")["representative"]
    assert read_metrics(trained)["representative"]


def test_the_prior_cut_shortens_runs_but_not_scores(hlf, trained, table, other):
    hlf("eval", f"model={trained}", f"data.path={other}", "output=out", "ranking.prior_cut=true")
    training = pd.read_csv(table)[pd.read_csv(trained / "split.csv")["split"] == "train"]
    listed = pd.read_csv("out/run.txt", sep=" ", header=None)[0].value_counts().sort_index()
    assert listed.tolist() == np.ceil(40 * training[CONCEPTS].mean()).tolist()
    assert len(pd.read_csv("out/scores.csv")) == 40


def test_compare_tells_a_better_run_from_an_equal_one(hlf, trained, other, tmp_path):
    hlf("eval", f"model={trained}", f"data.path={other}", "output=real")
    for name, sign in (("perfect", 1), ("reversed", -1)):
        scores = pd.read_csv(shutil.copytree("real", tmp_path / name) / "scores.csv")
        scores[CONCEPTS] = 0.5 + sign * (pd.read_csv(other)[CONCEPTS] - 0.5)
        scores.to_csv(f"{name}/scores.csv", index=False)
    assert "perfect beats reversed" in hlf("compare", "a=reversed", "b=perfect").out
    assert "Neither" in hlf("compare", "a=real", "b=real", "output=same").out
    mean = json.loads((tmp_path / "same" / "comparison.json").read_text())["mean"]
    assert mean["ap_a"] == pytest.approx(read_metrics(tmp_path / "real")["mean_ap"])
    assert "same test set" in hlf("compare", "a=real", f"b={trained}", status=1).err


def test_the_papers_tables_and_figures(hlf, table, trained, tmp_path):
    outcome = hlf(
        "paper", f"data.path={table}", "output=out", "protocol.train_ratios=[1,5]", *QUICK
    )
    assert "Table 5" in outcome.out
    counts, by_ratio, chosen, by_test = (
        pd.read_csv(f"out/tables/table{n}.csv", index_col="concept") for n in (2, 3, 4, 5)
    )
    assert counts["all data"].tolist() == pd.read_csv(table)[CONCEPTS].sum().tolist()
    assert counts["testing"]["Snow"] == read_metrics(trained)["concepts"]["Snow"]["positives"]
    assert np.isnan(by_ratio["tr=5"]["Sky"])  # most scenes have sky, so the negatives run out
    assert chosen["tr"]["Sky"] == 1
    assert set(chosen["threshold"]) <= {n / 10 for n in range(10)}
    assert (by_test["AP ts=max"] <= by_ratio.max(axis=1) + 1e-9).all()
    plots = {path.stem for path in (tmp_path / "out" / "plots").rglob("*.png")}
    assert plots == {"figure4", "figure5", *CONCEPTS}


@pytest.mark.parametrize("detector", ["mlp", "svm", "ridge"])
def test_the_paper_trains_on_each_ratio_and_tests_on_all_that_remains(
    hlf, table, monkeypatch, detector
):
    fitted, tested, fit, measure = [], [], Channel.fit, paper.at_test_ratio

    def watched_fit(channel, features, relevant, task, memo):
        assert getattr(channel.detector, "negatives_per_positive", None) is None
        fitted.append(np.bincount(task.labels[task.labels >= 0]).tolist())
        return fit(channel, features, relevant, task, memo)

    def watched_measure(scores, labels, *arguments, **options):
        tested.append(np.bincount(labels[labels >= 0]).tolist())
        return measure(scores, labels, *arguments, **options)

    monkeypatch.setattr(Channel, "fit", watched_fit)
    monkeypatch.setattr(paper, "at_test_ratio", watched_measure)
    settings = [*SMALL, "thesaurus.k=12", f"detector={detector}", "protocol.train_ratios=[1,2]"]
    hlf("paper", f"data.path={table}", "concept=snow", "output=out", *settings)

    total, trained = pd.read_csv("out/tables/table2.csv").loc[0, ["all data", "training"]]
    assert fitted == [[trained, trained], [2 * trained, trained]]
    assert tested[:2] == [[72 - total - ratio * trained, total - trained] for ratio in (1, 2)]
    assert tested[-1] == tested[pd.read_csv("out/tables/table4.csv")["tr"][0] - 1]
