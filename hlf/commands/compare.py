"""``hlf compare``: does one run beat another on the same test set?"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hlf.collection import PLACE_COLUMNS, UNJUDGED, Collection
from hlf.errors import InputError
from hlf.evaluation.shots import by_shot
from hlf.evaluation.significance import compare
from hlf.files import unguard_cell, user_path, write_json
from hlf.launch.job import Job
from hlf.report.terminal import print_table
from hlf.text import caseless

_SIGNIFICANCE = 0.05


def run(job: Job) -> None:
    names = [str(job.settings[key]) for key in ("a", "b")]
    folder = job.run_folder()
    (shots, scores_a), (other, scores_b) = (_read_run(user_path(n)) for n in names)
    theirs = {caseless(name): column for column, name in enumerate(other.concepts)}
    columns = [c for c, name in enumerate(shots.concepts) if caseless(name) in theirs]
    if not columns:
        raise InputError(f"{names[0]} and {names[1]} have no concept in common.")
    matching = [theirs[caseless(shots.concepts[column])] for column in columns]
    shots, other = shots.with_concepts(columns), other.with_concepts(matching)
    same_rows = shots.keyframes[["path", "shot"]].equals(other.keyframes[["path", "shot"]])
    if not same_rows or not np.array_equal(shots.labels, other.labels):
        raise InputError(
            f"{names[0]} and {names[1]} were not scored on the same test set with the same labels. "
            "Score both models on one table with `hlf eval`, and compare those runs."
        )
    videos = shots.keyframes["video"].to_numpy()
    groups = np.where(videos == "", -1 - np.arange(len(videos)), pd.factorize(videos)[0])
    scores, resamples = (scores_a[:, columns], scores_b[:, matching]), job.settings["resamples"]
    outcome = compare(
        *scores, shots.labels, shots.concepts, groups, resamples=resamples, seed=job.seed
    )
    with folder.opened():
        write_json(job.output / "comparison.json", {"a": names[0], "b": names[1], **outcome})
    _print(outcome, names, "videos" if (videos != "").any() else "keyframes")


def _read_run(folder: Path) -> tuple[Collection, NDArray[Any]]:
    """A run's shots in a fixed order, and their scores."""
    try:
        scores, truth = (
            pd.read_csv(folder / name, dtype=object, header=None, na_filter=False).to_numpy()
            for name in ("scores.csv", "truth.csv")
        )
        values = scores[1:, len(PLACE_COLUMNS) :].astype(float)
        labels = np.where(truth[1:, 3:] == "", UNJUDGED, truth[1:, 3:]).astype(int)
        if values.shape != labels.shape or (scores[:, 0] != truth[:, 0]).any():
            raise ValueError("its scores.csv and truth.csv list different keyframes")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot compare {folder}: {error}. Give the output folder of `hlf train` or "
            "`hlf eval`, as it was written."
        ) from error
    path, shot, video = truth[1:, :3].T
    columns = {"path": path, "file": path, "shot": shot, "video": video}
    order = np.lexsort((shot.astype(str), path.astype(str)))
    keyframes = Collection.of(columns, list(map(unguard_cell, truth[0, 3:])), labels).take(order)
    return by_shot(keyframes, values[order])[:2]


def _print(outcome: dict[str, Any], names: list[str], units: str) -> None:
    mean = outcome["mean"]
    rows = [
        (name, own["ap_a"], own["ap_b"], own["difference"], *own["interval"], own["p_value"])
        for name, own in [*outcome["concepts"].items(), ("mean", mean)]
        if own["interval"]
    ]
    print_table(
        pd.DataFrame(rows, columns=["concept", "AP a", "AP b", "a - b", "from", "to", "p"]),
        f"{outcome['confidence']:.0%} bootstrap intervals over {outcome['groups']:,} {units}",
    )
    winner, loser = names if mean["difference"] > 0 else names[::-1]
    if mean["p_value"] < _SIGNIFICANCE:
        print(f"{winner} beats {loser} in mean AP (p = {mean['p_value']:.4f}).")
    else:
        print(f"Neither run is shown to beat the other in mean AP (p = {mean['p_value']:.2f}).")
