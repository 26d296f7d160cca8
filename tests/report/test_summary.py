import itertools
import json

import pandas as pd
import pytest

from hlf.launch.sweep.summary import summarize_sweep


def write_job(folder, swept, **aps):
    job = folder / ",".join(swept)
    job.mkdir()
    (job / "run.json").write_text(json.dumps({"swept": swept, "files": ["metrics.json"]}))
    concepts = {name: {"ap": ap, "val_ap": 0.5} for name, ap in aps.items()}
    (job / "metrics.json").write_text(json.dumps({"concepts": concepts}))


def rows(out):
    return [" ".join(line.split()) for line in out.splitlines()]


def test_folds_alone_are_summarized_by_concept(tmp_path, capsys):
    for fold, (sky, snow) in enumerate([(0.7, 0.1), (0.8, 0.4), (0.9, 0.7)]):
        write_job(tmp_path, [f"split.fold={fold}"], sky=sky, snow=snow)
    summarize_sweep(tmp_path)
    printed = rows(capsys.readouterr().out)
    assert printed[1] == "concept jobs val AP test AP s.d. over folds"
    assert printed[3:6] == [
        "sky 3 0.500 0.800 0.100",
        "snow 3 0.500 0.400 0.300",
        "mean of concepts 3 0.500 0.600 0.200",
    ]


def test_a_folds_seeds_are_averaged_before_the_spread_over_folds(tmp_path, capsys):
    for k, fold, seed in itertools.product((1, 2), (0, 1, 2), (0, 1)):
        sky = 0.3 + 0.1 * k * fold + (-0.25, 0.25)[seed]
        write_job(tmp_path, [f"k={k}", f"split.fold={fold}", f"seed={seed}"], sky=sky, snow=0.5)
    summarize_sweep(tmp_path)
    printed = rows(capsys.readouterr().out)
    assert printed[1] == "k jobs val AP test AP s.d. over folds AP: sky AP: snow"
    assert printed[4] == "2 6 0.500 0.500 0.100 0.500 (0.200) 0.500 (0.000)"
    means = pd.read_csv(tmp_path / "tables" / "means.csv", index_col=["k", "concept"])
    columns = ["jobs", "folds", "ap", "ap_sd"]
    assert means.loc[(1, "sky"), columns].tolist() == pytest.approx([6, 3, 0.4, 0.1])
    assert means.loc[(1, "mean of concepts"), columns].tolist() == pytest.approx([6, 3, 0.45, 0.05])


def test_a_fold_without_positives_is_not_counted(tmp_path):
    for fold, snow in enumerate([0.2, None, 0.4]):
        write_job(tmp_path, [f"split.fold={fold}"], sky=0.5, snow=snow)
    summarize_sweep(tmp_path)
    snow = pd.read_csv(tmp_path / "tables" / "means.csv", index_col="concept").loc["snow"]
    assert snow[["jobs", "folds", "ap", "ap_sd"]].tolist() == pytest.approx([3, 2, 0.3, 0.02**0.5])
