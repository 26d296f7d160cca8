"""``hlf paper``: the experiments of the Spyrou paper's section 6, on any data.

As in the paper, and unlike ``hlf train``, ratios and thresholds are chosen on the test set.
"""

import functools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from hlf.collection import ABSENT, PRESENT, UNJUDGED
from hlf.commands.train import inputs  # noqa: F401 - sweeps ask for inputs
from hlf.component import with_setting
from hlf.errors import InputError
from hlf.evaluation.protocol import at_test_ratio, threshold_curves
from hlf.files import safe_name, write_csv
from hlf.launch.job import Job
from hlf.launch.overrides import key_of, readable
from hlf.models.task import Task
from hlf.report.plots import plot_lines
from hlf.report.terminal import print_table
from hlf.results.outputs import note_unlogged
from hlf.results.scoring import score
from hlf.training.fitting import fit_system
from hlf.training.preparation import Dataset, Preparation, build_system

_TITLES = {
    "table2": "Table 2: positive examples",
    "table3": "Table 3: AP by training ratio, on as many negatives as positives",
    "table4": "Table 4: the best training ratio, and the threshold where precision meets recall",
    "table5": "Table 5: precision, recall and AP by test ratio",
}
_THRESHOLDS = torch.arange(10, dtype=torch.float64) / 10
_TABLE_5_RATIO = 4


def run(job: Job) -> None:
    folder = job.run_folder()
    note_unlogged(job)
    protocol = dict(job.settings["protocol"])
    for key in ("train_ratios", "test_ratios"):
        protocol[key] = protocol[key] if isinstance(protocol[key], list) else [protocol[key]]
    for override in job.overrides:
        if key_of(override).endswith("negatives_per_positive"):
            raise InputError(
                f"{readable(override)} would change nothing: protocol.train_ratios sets the ratios."
            )
    preparation = Preparation(job, build_system(job.settings))
    with folder.opened(preparation.inputs(), swept=job.swept) as finished:
        if not finished:
            dataset = preparation.dataset()
            job.note(*dataset.split.leaks)
            if not len(dataset.split.test):
                raise InputError("The paper's tables need a test set, and every row is train.")
            for name, table in _experiments(job, dataset, **protocol).items():
                write_csv(job.output / "tables" / f"{name}.csv", table.reset_index())
    for name, title in _TITLES.items():
        path = job.output / "tables" / f"{name}.csv"
        print_table(pd.read_csv(path, converters={"concept": str}), title)
    job.note(f"The tables and figures are in {job.output}")


def _experiments(
    job: Job, dataset: Dataset, train_ratios: list[float], test_ratios: list[float], draws: int
) -> dict[str, pd.DataFrame]:
    task = dataset.task(job.seed, job.observer)
    known = task.labels.cpu()
    concepts = pd.Index(task.concepts, name="concept", dtype=object)

    def table(columns: Mapping[str, Any]) -> pd.DataFrame:
        return pd.DataFrame({key: np.asarray(v) for key, v in columns.items()}, index=concepts)

    trials = [_trial(job, dataset, task, ratio) for ratio in train_ratios]
    measure = functools.partial(at_test_ratio, draws=draws, seed=job.seed)
    balanced = torch.stack([measure(*trial, 0.5, 1).ap for trial in trials])
    trained, tested = (known == PRESENT).sum(0), (trials[0][1] == PRESENT).sum(0)
    # A ratio that the negatives cannot fill is left blank, as for the paper's Outdoor.
    reached = torch.tensor(train_ratios)[:, None] * trained <= (known == ABSENT).sum(0)
    reached[0] = True
    balanced[~reached] = torch.nan
    best = balanced.nan_to_num(-1).argmax(0)
    scores, labels = (
        torch.stack(parts).take_along_dim(best[None, None], 0)[0]
        for parts in zip(*trials, strict=True)
    )
    precision, recall = threshold_curves(scores, labels, _THRESHOLDS)
    gap = (precision - recall).abs().where(recall > 0, torch.inf)
    thresholds = _THRESHOLDS[gap.argmin(0)]
    for column, name in enumerate(concepts):
        lines = {"precision": precision[:, column].tolist(), "recall": recall[:, column].tolist()}
        path = job.output / "plots" / "figure3" / f"{safe_name(name)}.png"
        plot_lines(path, _THRESHOLDS.tolist(), lines, xlabel="threshold", ylabel="", title=name)

    falling = table({str(ratio): measure(scores, labels, 0.5, ratio).ap for ratio in test_ratios})
    falling["all"] = measure(scores, labels, 0.5, None).ap.numpy()
    _plot_falling(job.output, falling, tested.numpy())
    at_4, at_most = (measure(scores, labels, thresholds, ratio) for ratio in (_TABLE_5_RATIO, None))
    return {
        "table2": table({"all data": trained + tested, "training": trained, "testing": tested}),
        "table3": table({f"tr={r}": aps for r, aps in zip(train_ratios, balanced, strict=True)}),
        "table4": table({"tr": np.take(train_ratios, best.numpy()), "threshold": thresholds}),
        "table5": table(
            {
                f"{name} ts={ratio}": values
                for ratio, found in ((_TABLE_5_RATIO, at_4), ("max", at_most))
                for name, values in zip(("P", "R", "AP"), found, strict=True)
            }
        ),
        "figures4and5": falling,
    }


def _plot_falling(folder: Path, aps: pd.DataFrame, positives: Any) -> None:
    """Figure 4 has the commoner half of the concepts, and figure 5 the rarer."""
    halves = np.array_split(np.argsort(-positives, kind="stable"), 2)
    for number_in_paper, rows in zip((4, 5), halves, strict=True):
        part = aps.iloc[rows].dropna(axis=1, how="all")
        if not part.empty:
            path, lines = folder / "plots" / f"figure{number_in_paper}.png", part.T.to_dict("list")
            xlabel = "negatives per positive in the test set"
            plot_lines(path, list(part.columns), lines, xlabel=xlabel, ylabel="AP")


def _trial(
    job: Job, dataset: Dataset, task: Task, ratio: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Train on ``ratio`` negatives a positive. Gives all keyframes' scores and test labels.

    As in the paper, the negatives that training did not see join the test set.
    """
    drawn = task.fitted_rows(ratio)
    system = build_system(with_setting(job.settings, "negatives_per_positive", lambda _: None))
    sampled = replace(task, labels=task.labels.masked_fill(~drawn, UNJUDGED))
    fit_system(system, dataset.training, sampled)
    split, keyframes = dataset.split, dataset.chosen(dataset.features)
    known, used = keyframes.collection.labels, drawn.cpu().numpy()
    groups = np.unique(split.groups, return_inverse=True)[1]
    touched = np.zeros(used.shape, bool)
    np.logical_or.at(touched, groups, used)  # nor may it have seen a copy, or the same shot
    labels = np.full_like(known, UNJUDGED)
    labels[split.train] = np.where(touched[groups], UNJUDGED, known[split.train])
    labels[split.test] = known[split.test]
    labels[split.shared] = UNJUDGED
    return torch.from_numpy(score(system, keyframes).confidences), torch.from_numpy(labels)
