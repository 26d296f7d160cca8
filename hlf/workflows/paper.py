"""``hlf paper``: the experiments of the Spyrou paper's section 6, on any data.

As in the paper, and unlike ``hlf train``, ratios and thresholds are chosen on the test set.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from hlf.data.collection import ABSENT, PRESENT
from hlf.errors import InputError
from hlf.evaluation.protocol import at_test_ratio, threshold_curves
from hlf.files import safe_name, write_csv
from hlf.report.plots import plot_lines
from hlf.report.terminal import print_table
from hlf.workflows.config import number
from hlf.workflows.job import Job
from hlf.workflows.preparation import Dataset, Preparation, build_system
from hlf.workflows.run_folder import RunFolder

_TITLES = {
    "table2": "Table 2: positive examples",
    "table3": "Table 3: AP by training ratio, on as many negatives as positives",
    "table4": "Table 4: the best training ratio, and the threshold where precision meets recall",
    "table5": "Table 5: precision, recall and AP by test ratio",
}
_THRESHOLDS = torch.arange(10, dtype=torch.float64) / 10
_TABLE_5_RATIO = 4


def run(job: Job) -> None:
    folder = RunFolder(job.output, job.command, job.settings)
    protocol = job.settings["protocol"]
    number(job.settings, "protocol.draws", 1)
    for key in ("train_ratios", "test_ratios"):
        if not isinstance(protocol[key], list) or not protocol[key]:
            raise InputError(f"protocol.{key} must be a list, such as [1,2,4].")
    preparation = Preparation(job, build_system(job.settings))
    with folder.opened(preparation.inputs()) as finished:
        if not finished:
            dataset = preparation.dataset()
            if not len(dataset.split.test):
                raise InputError("The paper's tables need a test set, and every row is train.")
            for name, table in _experiments(job, dataset, **protocol).items():
                write_csv(job.output / "tables" / f"{name}.csv", table.reset_index())
    for name, title in _TITLES.items():
        path = job.output / "tables" / f"{name}.csv"
        print_table(pd.read_csv(path, converters={"concept": str}), title)
    job.observer.note(f"The tables and figures are in {job.output}")


def _experiments(
    job: Job, dataset: Dataset, train_ratios: list[float], test_ratios: list[float], draws: int
) -> dict[str, pd.DataFrame]:
    test, task = dataset.test, dataset.task(job.seed, job.observer)
    labels, known = torch.from_numpy(test.collection.labels), task.labels.cpu()
    concepts = pd.Index(task.concepts, name="concept", dtype=object)

    def table(columns: Mapping[str, Any]) -> pd.DataFrame:
        return pd.DataFrame({key: np.asarray(v) for key, v in columns.items()}, index=concepts)

    def figures(scores: torch.Tensor, ratio: float | None, thresholds: Any = 0.5) -> Any:
        return at_test_ratio(scores, labels, thresholds, ratio, draws=draws, seed=job.seed)

    by_ratio = []
    for ratio in train_ratios:
        system = build_system(_with_ratio(job.settings, ratio))
        system.fit(dataset.training, task)
        by_ratio.append(torch.from_numpy(system.score(test).confidences))
    balanced = torch.stack([figures(scores, 1).ap for scores in by_ratio])
    trained, tested = (known == PRESENT).sum(0), (labels == PRESENT).sum(0)
    # A ratio that the negatives cannot fill is left blank, as for the paper's Outdoor.
    reached = torch.tensor(train_ratios)[:, None] * trained <= (known == ABSENT).sum(0)
    reached[0] = True
    balanced[~reached] = torch.nan
    best = balanced.nan_to_num(-1).argmax(0)
    scores = torch.stack(by_ratio).gather(0, best.expand(1, len(labels), -1))[0]

    precision, recall = threshold_curves(scores, labels, _THRESHOLDS)
    gap = (precision - recall).abs().where(recall > 0, torch.inf)
    thresholds = _THRESHOLDS[gap.argmin(0)]
    for column, name in enumerate(concepts):
        lines = {"precision": precision[:, column].tolist(), "recall": recall[:, column].tolist()}
        path = job.output / "plots" / "figure3" / f"{safe_name(name)}.png"
        plot_lines(path, _THRESHOLDS.tolist(), lines, xlabel="threshold", ylabel="", title=name)

    falling = table({str(ratio): figures(scores, ratio).ap for ratio in test_ratios})
    falling["all"] = figures(scores, None).ap.numpy()
    _plot_falling(job.output, falling, tested.numpy())
    at_4, at_most = (figures(scores, ratio, thresholds) for ratio in (_TABLE_5_RATIO, None))
    return {
        "table2": table({"all data": trained + tested, "training": trained, "testing": tested}),
        "table3": table({f"tr={r}": aps for r, aps in zip(train_ratios, balanced, strict=True)}),
        "table4": table({"tr": np.take(train_ratios, best.numpy()), "threshold": thresholds}),
        "table5": table(
            {
                f"{measure} ts={ratio}": values
                for ratio, found in ((_TABLE_5_RATIO, at_4), ("max", at_most))
                for measure, values in zip(("P", "R", "AP"), found, strict=True)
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
            plot_lines(
                folder / "plots" / f"figure{number_in_paper}.png",
                list(part.columns),
                part.T.to_dict("list"),
                xlabel="negatives per positive in the test set",
                ylabel="AP",
            )


def _with_ratio(spec: Any, ratio: float) -> Any:
    if not isinstance(spec, dict):
        return spec
    return {
        key: ratio if key == "negatives_per_positive" else _with_ratio(value, ratio)
        for key, value in spec.items()
    }
